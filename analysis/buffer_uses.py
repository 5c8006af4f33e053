"""Whether each memref argument may be written, and the alignment that its accesses need."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from xdsl.ir import Operation, SSAValue, Use
from xdsl.traits import MemoryEffectKind

from ..dialect import BitAddressOp, BufferCastOp, DimOp, layout_of
from ..dialect.ops.copies import CopyOp
from ..dialect.ops.effects import OperandEffect
from ..dialect.ops.memory.buffers import TransferOp
from ..dialect.traversal import arguments_of, callee_name
from ..dialect.types.layout import is_memref
from .call_graph import propagate
from .effects import declared


def _uses_through_casts(buffer: SSAValue) -> Iterator[Use]:
    views = [buffer]
    while views:
        for use in views.pop().uses:
            if isinstance(use.operation, BufferCastOp):
                views.append(use.operation.result)
            else:
                yield use


def _may_write(use: Use) -> bool:
    op, buffer = use.operation, use.operation.operands[use.index]
    kinds = {trait.KIND for trait in declared(op, OperandEffect) if trait.value_in(op) is buffer}
    return kinds != {MemoryEffectKind.READ} and not isinstance(op, DimOp | BitAddressOp)


def _alignment(op: Operation, index_bits: int) -> int:
    if isinstance(op, TransferOp) and op.lanes and not op.guarded:
        return layout_of(op.moved_type, index_bits).alignment
    return op.global_alignment if isinstance(op, CopyOp) else 1


class BufferUses:
    def __init__(self, functions: Mapping[str, Operation], index_bits: int) -> None:
        self.written: dict[SSAValue, bool] = {}
        self.alignment: dict[SSAValue, int] = {}
        passed_from: dict[SSAValue, list[SSAValue]] = defaultdict(list)
        for buffer in (a for function in functions.values() for a in arguments_of(function)):
            if not is_memref(buffer.type):
                continue
            written, alignment = False, layout_of(buffer.type.element_type, index_bits).alignment
            for use in _uses_through_casts(buffer):
                if (callee := callee_name(use.operation)) is not None:
                    passed_from[arguments_of(functions[callee])[use.index]].append(buffer)
                else:
                    written = written or _may_write(use)
                    alignment = max(alignment, _alignment(use.operation, index_bits))
            self.written[buffer], self.alignment[buffer] = written, alignment
        propagate(self.written, passed_from, max)
        propagate(self.alignment, passed_from, max)
