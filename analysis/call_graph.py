"""Facts that pass from a callee up to its callers."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TypeVar, cast

from xdsl.dialects.builtin import StringAttr, SymbolRefAttr
from xdsl.ir import BlockArgument, Operation, SSAValue, Use

from ..dialect import BitAddressOp, BufferCastOp, DimOp, LdMatrixOp, LoadOp, layout_of
from ..dialect.marks import GUARDED
from ..dialect.ops.copies import CopyOp
from ..dialect.ops.memory.buffers import TransferOp
from ..dialect.types.layout import is_memref

_Node = TypeVar("_Node")


def symbol_name(function: Operation) -> str:
    return cast(StringAttr, function.properties["sym_name"]).data


def callee_name(op: Operation) -> str | None:
    """The function that a `func.call` calls; None for any other op."""
    # By name, since importing the func dialect would slow every start that does not use it.
    if op.name != "func.call":
        return None
    return cast(SymbolRefAttr, op.properties["callee"]).root_reference.data


def arguments_of(function: Operation) -> Sequence[BlockArgument]:
    return function.regions[0].block.args


def raise_callers(levels: dict[_Node, int], callers: Mapping[_Node, Iterable[_Node]]) -> None:
    """Raises each node's level to the highest of all that it calls."""
    changed = list(levels)
    while changed:
        callee = changed.pop()
        for caller in callers.get(callee, ()):
            if levels[caller] < levels[callee]:
                levels[caller] = levels[callee]
                changed.append(caller)


def _uses_through_casts(buffer: SSAValue) -> Iterator[Use]:
    views = [buffer]
    while views:
        for use in views.pop().uses:
            if isinstance(use.operation, BufferCastOp):
                views.append(use.operation.result)
            else:
                yield use


class BufferFacts:
    """Whether each memref argument may be written, and the alignment that its accesses need."""

    def __init__(self, functions: Mapping[str, Operation], index_bits: int) -> None:
        self.written: dict[SSAValue, int] = {}
        self.alignment: dict[SSAValue, int] = {}
        passed_from: dict[SSAValue, list[SSAValue]] = defaultdict(list)
        for function in functions.values():
            for buffer in arguments_of(function):
                if not is_memref(buffer.type):
                    continue
                written = False
                alignment = layout_of(buffer.type.element_type, index_bits).alignment
                for use in _uses_through_casts(buffer):
                    user = use.operation
                    if (callee := callee_name(user)) is not None:
                        passed_from[arguments_of(functions[callee])[use.index]].append(buffer)
                    elif isinstance(user, CopyOp):
                        written |= use.index > 0
                        alignment = max(alignment, user.global_alignment)
                    elif not isinstance(user, LoadOp | LdMatrixOp | DimOp | BitAddressOp):
                        written = True
                    if (
                        isinstance(user, TransferOp)
                        and user.lanes
                        and GUARDED not in user.attributes
                    ):
                        alignment = max(alignment, layout_of(user.moved_type, index_bits).alignment)
                self.written[buffer], self.alignment[buffer] = written, alignment
        raise_callers(self.written, passed_from)
        raise_callers(self.alignment, passed_from)
