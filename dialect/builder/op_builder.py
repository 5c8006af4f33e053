"""The IR builder: an insertion point, and the source position that new ops get."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import reduce
from types import FrameType
from typing import TypeVar

from xdsl.dialects.builtin import FileLineColLoc, IntAttr, LocationAttr, MemRefType, StringAttr
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue

from ... import dialect as nv
from ..numerics.dtypes import INDEX
from ..traversal import block_of, body_of, is_terminator
from ..types.constants import Plain, constant_type_problem
from ..types.elements import without_tile
from ..xdsl_internals import implicit_builder, implicitly

_Op = TypeVar("_Op", bound=Operation)
_LIBRARIES = ("xdsl_nv", "xdsl", "contextlib", "functools")


class OpBuilder:
    """Inserts ops into a block, before `anchor` or else at its end.

    New ops take the location of `origin`, or without one that of the Python line that made them.
    Inside `with builder.active()`, terms and ops' constructors insert here too.
    """

    def __init__(self, block: Block, anchor: Operation | None, origin: Operation | None) -> None:
        self.block, self.anchor, self.origin = block, anchor, origin

    @staticmethod
    def before(op: Operation) -> "OpBuilder":
        return OpBuilder(block_of(op), op, op)

    @staticmethod
    def after(op: Operation) -> "OpBuilder":
        return OpBuilder(block_of(op), op.next_op, op)

    @staticmethod
    def current() -> "OpBuilder | None":
        """The one that is active in this thread."""
        found = implicit_builder()
        return found if isinstance(found, OpBuilder) else None

    def at(self, block: Block, anchor: Operation | None) -> "OpBuilder":
        return OpBuilder(block, anchor, self.origin)

    def inside(self, block: Block) -> "OpBuilder":
        return self.at(block, None)

    def active(self) -> AbstractContextManager[None]:
        return implicitly(self)

    def move(self, op: _Op) -> _Op:
        """Takes an op from wherever it is, and keeps its location."""
        if op.parent is not None:
            op.parent.detach_op(op)
        if self.anchor is None:
            self.block.add_op(op)
        else:
            self.block.insert_op_before(op, self.anchor)
        return op

    def insert(self, op: _Op) -> _Op:
        op.location = python_line() if self.origin is None else self.origin.location
        return self.move(op)

    def clone(self, op: _Op, mapping: dict[SSAValue, SSAValue] | None = None) -> _Op:
        """`mapping` replaces its operands, and gains its results."""
        with implicitly(None):
            return self.move(op.clone({} if mapping is None else mapping))

    def copy(self, ops: Iterable[Operation], mapping: dict[SSAValue, SSAValue]) -> list[Operation]:
        with implicitly(None):
            return [self.move(op.clone(mapping)) for op in ops]

    def inline(
        self, region: Region, arguments: Sequence[SSAValue], outer: Mapping[SSAValue, SSAValue] = {}
    ) -> list[SSAValue]:
        """Copies a region here, and gives what its terminator passes."""
        block = region.block
        mapping = {**outer, **dict(zip(block.args, arguments, strict=True))}
        self.copy(body_of(block), mapping)
        passed = last.operands if (last := block.last_op) and is_terminator(last) else ()
        return [mapping.get(value, value) for value in passed]

    # Unlike terms, these neither promote nor verify, which makes them several times faster.

    def value(self, op: Operation, name: str | None = None) -> SSAValue:
        result = self.insert(op).results[0]
        result.name_hint = name
        return result

    def constant(self, value: Plain, type: Attribute = INDEX.type) -> SSAValue:
        properties = {"value": nv.ConstantAttr(nv.Constant.of(value, without_tile(type)))}
        return self.value(nv.ConstantOp.create(result_types=[type], properties=properties))

    def apply(
        self,
        op: type[nv.ScalarOp],
        first: SSAValue,
        second: SSAValue | int,
        name: str | None = None,
    ) -> SSAValue:
        second = self.constant(second, first.type) if isinstance(second, int) else second
        types = [op.result_type(first.type)]
        return self.value(op.create(operands=[first, second], result_types=types), name)

    def all(self, conditions: Iterable[SSAValue], name: str | None = None) -> SSAValue:
        first, *others = list(conditions) or [self.value(nv.ConstantOp(True))]
        result = reduce(lambda a, b: self.apply(nv.LogicalAndOp, a, b, name), others, first)
        result.name_hint = result.name_hint or name
        return result

    def is_first_along(self, axes: Iterable[nv.ParallelType]) -> SSAValue:
        return self.all([self.apply(nv.EqOp, self.value(nv.IdOp(a)), 0) for a in axes], "is_first")

    def select(
        self, condition: SSAValue, chosen: Sequence[SSAValue], others: Sequence[SSAValue]
    ) -> list[SSAValue]:
        return [self.value(nv.WhereOp(condition, *p)) for p in zip(chosen, others, strict=True)]

    def undefined(self, type: Attribute) -> SSAValue:
        """A value that nothing depends on."""
        if not constant_type_problem(without_tile(type)):
            return self.constant(nv.Bits(0), type)
        space = nv.MemoryAttr(nv.Memory.REGISTER)
        buffer = self.value(nv.AllocOp(MemRefType(type, [], memory_space=space)))
        return self.value(nv.LoadOp(buffer, []))

    def yield_(self, values: Sequence[SSAValue]) -> None:
        if values:
            self.insert(nv.YieldOp(*values))


def placed(op: Operation) -> None:
    """Verifying at once puts the faulty line of Python in the traceback."""
    if op.parent is None:
        raise RuntimeError(
            "there is nothing to build into; do this inside `with KernelBuilder(...)`"
        )
    op.verify()


def users_frame() -> FrameType:
    """The innermost one outside this package and xDSL."""
    frame = sys._getframe(1)  # pyright: ignore[reportPrivateUsage]
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] in _LIBRARIES:
        frame = frame.f_back
    return frame


def python_line() -> LocationAttr:
    frame = users_frame()
    file, line = StringAttr(frame.f_code.co_filename), IntAttr(frame.f_lineno)
    return FileLineColLoc(file, line, IntAttr(0))
