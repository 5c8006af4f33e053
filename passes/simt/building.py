"""Making and moving ops, without the checks of the public builder."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import reduce
from typing import TypeVar

from xdsl.dialects.builtin import DYNAMIC_INDEX, IntegerAttr, MemRefType, StringAttr, UnitAttr, i64
from xdsl.ir import Attribute, Block, Operation, OpResult, Region, SSAValue, SSAValues

from ... import dialect as nv
from ...dialect import marks
from ...dialect.numerics.dtypes import INDEX
from ...dialect.ops.control.structured import yielded
from ...dialect.types.constants import Plain, constant_type_problem
from ..device_code import ops_within

_Op = TypeVar("_Op", bound=Operation)


class Build:
    """Adds ops to a block, before `anchor` or else at its end. They take `origin`'s location."""

    def __init__(self, block: Block, anchor: Operation | None, origin: Operation) -> None:
        self._block, self._anchor, self._origin = block, anchor, origin

    @staticmethod
    def before(op: Operation) -> "Build":
        return Build(block_of(op), op, op)

    @staticmethod
    def after(op: Operation) -> "Build":
        return Build(block_of(op), op.next_op, op)

    def at(self, block: Block, anchor: Operation | None) -> "Build":
        return Build(block, anchor, self._origin)

    def inside(self, block: Block) -> "Build":
        return self.at(block, None)

    def place(self, op: _Op) -> _Op:
        """Takes an op that is in no block, and keeps its location."""
        if self._anchor is None:
            self._block.add_op(op)
        else:
            self._block.insert_op_before(op, self._anchor)
        return op

    def move(self, op: Operation) -> None:
        self.place(block_of(op).detach_op(op))

    def add(self, op: _Op) -> _Op:
        op.location = self._origin.location
        return self.place(op)

    def value(self, op: Operation, name: str | None = None) -> SSAValue:
        result = self.add(op).results[0]
        result.name_hint = name
        return result

    def constant(self, value: Plain, type: Attribute = INDEX.type) -> SSAValue:
        properties = {"value": nv.ConstantAttr(nv.Constant.of(value, type))}
        return self.value(nv.ConstantOp.create(result_types=[type], properties=properties))

    def apply(
        self,
        op: type[nv.ScalarOp],
        first: SSAValue,
        second: SSAValue | int,
        name: str | None = None,
    ) -> SSAValue:
        second = self.constant(second, first.type) if isinstance(second, int) else second
        # xDSL's constructors take three times as long, and these passes make many ops.
        types = [op.result_type(first.type)]
        return self.value(op.create(operands=[first, second], result_types=types), name)

    def all(self, conditions: Iterable[SSAValue], name: str | None = None) -> SSAValue:
        first, *others = list(conditions) or [self.value(nv.ConstantOp(True))]
        result = reduce(lambda a, b: self.apply(nv.LogicalAndOp, a, b, name), others, first)
        result.name_hint = result.name_hint or name
        return result

    def is_first_along(self, axes: Iterable[nv.ParallelType]) -> SSAValue:
        return self.all([self.apply(nv.EqOp, self.value(nv.IdOp(a)), 0) for a in axes], "is_first")

    def choose(
        self, condition: SSAValue, chosen: Sequence[SSAValue], others: Sequence[SSAValue]
    ) -> list[SSAValue]:
        return [self.value(nv.WhereOp(condition, *p)) for p in zip(chosen, others, strict=True)]

    def placeholder(self, type: Attribute) -> SSAValue:
        """A value that is never looked at."""
        if not constant_type_problem(type):
            return self.constant(nv.Bits(0), type)
        space = nv.MemoryAttr(nv.Memory.REGISTER)
        return self.value(
            nv.LoadOp(self.value(nv.AllocOp(MemRefType(type, [], memory_space=space))), [])
        )

    def end(self, values: Sequence[SSAValue]) -> None:
        if values:
            self.add(nv.YieldOp(*values))

    def copy(self, ops: Iterable[Operation], mapping: dict[SSAValue, SSAValue]) -> None:
        for op in ops:
            self.place(op.clone(mapping))

    def inline(
        self, region: Region, arguments: Sequence[SSAValue], outer: Mapping[SSAValue, SSAValue] = {}
    ) -> list[SSAValue]:
        """Copies a region that ends in nv.yield or func.return here, and gives what that passes."""
        block = region.block
        mapping = {**outer, **dict(zip(block.args, arguments, strict=True))}
        self.copy(body_of(block), mapping)
        last = block.last_op
        passed = last.operands if last and last.name == "func.return" else yielded(region)
        return [mapping.get(value, value) for value in passed]


def block_of(op: Operation) -> Block:
    assert op.parent is not None
    return op.parent


def is_terminator(op: Operation) -> bool:
    return op.name in ("nv.yield", "nv.condition", "func.return")


def body_of(block: Block) -> list[Operation]:
    return [op for op in block.ops if not is_terminator(op)]


def blocks_of(op: Operation) -> list[Block]:
    return [block for region in op.regions for block in region.blocks]


def loops_in(op: Operation) -> list[nv.ForOp]:
    """Each before those inside it."""
    return [inner for inner in ops_within(op) if isinstance(inner, nv.ForOp)]


def ancestors(op: Operation) -> Iterator[Operation]:
    outer = op.parent_op()
    while outer is not None:
        yield outer
        outer = outer.parent_op()


def is_inside(value: SSAValue, op: Operation) -> bool:
    return value.owner is not op and op.is_ancestor(value.owner)


def needed_for(values: Iterable[SSAValue], ops: Sequence[Operation]) -> list[Operation]:
    """Those of the ops, which are in order, that the values come from."""
    wanted, needed = set(values), list[Operation]()
    for op in reversed(ops):
        if not wanted.isdisjoint(op.results):
            needed.append(op)
            wanted.update(value for inner in (op, *ops_within(op)) for value in inner.operands)
    return needed[::-1]


def replace(op: Operation, values: Sequence[SSAValue]) -> None:
    for result, value in zip(op.results, values, strict=True):
        value.name_hint = value.name_hint or result.name_hint
        result.replace_all_uses_with(value)
    block_of(op).erase_op(op)


def dissolve(region: Region, before: Operation) -> Sequence[SSAValue]:
    """Moves a region's ops out, and gives what it yields."""
    build = Build.before(before)
    for op in body_of(region.block) if region.first_block else ():
        build.move(op)
    return tuple(yielded(region))


def add_result(op: Operation, type: Attribute) -> SSAValue:
    op.results = SSAValues((*op.results, OpResult(type, op, len(op.results))))
    return op.results[-1]


def add_argument(block: Block, type: Attribute, name: str | None = None) -> SSAValue:
    argument = block.insert_arg(type, len(block.args))
    argument.name_hint = name
    return argument


def add_computed(kernel: nv.KernelOp, type: Attribute, name: str, formula: str) -> SSAValue:
    """A new last argument, which the launcher passes."""
    add_argument(kernel.body.block, type, name)
    kernel.mark(kernel.args[-1], marks.COMPUTED, StringAttr(formula))
    return kernel.args[-1]


def add_workspace(kernel: nv.KernelOp, element: Attribute, name: str, length: str) -> SSAValue:
    buffer = add_computed(kernel, MemRefType(element, [DYNAMIC_INDEX]), name, length)
    kernel.mark(kernel.args[-1], marks.RESTRICT, UnitAttr())
    return buffer


def guard(ops: Sequence[Operation], condition: SSAValue, kind: nv.Predicate) -> nv.IfOp:
    """Puts neighbouring ops under a condition. Where it fails, their results are placeholders."""
    build, members, then = Build.before(ops[0]), set(ops), Block()
    block = block_of(ops[0])
    escaping = {
        result: uses
        for op in ops
        for result in op.results
        if (
            uses := [
                u
                for u in result.uses
                if block.find_ancestor_op_in_block(u.operation) not in members
            ]
        )
    }
    branch = build.add(nv.IfOp(condition, Region(then), [] if escaping else None, kind))
    for op in ops:
        build.inside(then).move(op)
    if escaping:
        build.inside(then).end(list(escaping))
        otherwise = build.inside(branch.else_region.block)
        otherwise.end([otherwise.placeholder(value.type) for value in escaping])
    for value, uses in escaping.items():
        result = add_result(branch, value.type)
        result.name_hint = value.name_hint
        for use in uses:
            use.operation.operands[use.index] = result
    return branch


def unbind(loop: nv.ForOp, remark: str | None = None) -> None:
    loop.parallel = None
    for mark in (marks.PRIVATE, marks.TIED, marks.ANY_SHAPE):
        loop.attributes.pop(mark, None)
    if remark:
        loop.attributes[marks.REMARK] = StringAttr(remark)


def set_unroll(loop: nv.ForOp, count: int) -> None:
    loop.attributes[marks.UNROLL] = IntegerAttr(count, i64)
