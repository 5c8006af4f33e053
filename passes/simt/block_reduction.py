"""Makes `nv.block_reduce` ops, and the shared buffers that they go through."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeAlias, cast

from xdsl.dialects.builtin import MemRefType
from xdsl.ir import Attribute, SSAValue

from ... import dialect as nv
from ...dialect import ParallelTypeBitmap
from ...dialect.arch import THREADS_PER_BLOCK_LIMIT
from ...dialect.builder.op_builder import OpBuilder
from ...dialect.ops.control.combining import partials_needed
from ...dialect.traversal import ops_within
from .monoid import Monoid, Values, join_each

Join: TypeAlias = Callable[[OpBuilder, Values, Values], Values]
ROOM_FOR_PARTIALS = 16 * 1024


def packed(builder: OpBuilder, values: Values, type: Attribute | None = None) -> SSAValue:
    """One value as it is; several as a struct."""
    if len(values) == 1:
        return values[0]
    if type is None:
        hints = [re.sub(r"\W", "_", value.name_hint or "") for value in values]
        is_usable = len(set(hints)) == len(hints) and all(hint[:1].isalpha() for hint in hints)
        names = hints if is_usable else [f"value{n}" for n in range(len(values))]
        type = nv.StructType({name: value.type for name, value in zip(names, values, strict=True)})
    return builder.value(nv.ConstructOp(values, type), "parts")


def unpacked(builder: OpBuilder, value: SSAValue, count: int) -> Values:
    if count == 1:
        return [value]
    names = cast(nv.StructType, value.type).names
    return [builder.value(nv.ExtractOp(value, name), f"{value.name_hint}_{name}") for name in names]


class BlockReductions:
    def __init__(self, kernel: nv.KernelOp) -> None:
        self._kernel = kernel
        self._buffers: dict[Attribute, SSAValue] = {}
        self._bytes = 0
        # Those that an earlier pass made count against the same room.
        for op in ops_within(kernel):
            if isinstance(op, nv.BlockReduceOp) and op.partials.owner.parent_op() is kernel:
                self._buffers[op.partials.type] = op.partials
                self._bytes += self.bytes_for(op.axes.data, op.value.type)

    def bytes_for(self, axes: ParallelTypeBitmap, type: Attribute) -> int:
        return nv.layout_of(type).size * self._length(axes)

    def _length(self, axes: ParallelTypeBitmap) -> int:
        return partials_needed(axes, self._kernel.thread_limit or THREADS_PER_BLOCK_LIMIT)

    def reduce(
        self, builder: OpBuilder, axes: ParallelTypeBitmap, values: Values, join: Join
    ) -> Values:
        if not axes:
            return values
        value, count = packed(builder, values), len(values)
        op = builder.insert(nv.BlockReduceOp(axes, value, self._buffer(builder, axes, value.type)))
        inner, sides = builder.inside(op.body.block), op.body.block.args
        sides[0].name_hint, sides[1].name_hint, op.results[0].name_hint = "a", "b", "of_block"
        left, right = (unpacked(inner, side, count) for side in sides)
        inner.yield_([packed(inner, join(inner, left, right), value.type)])
        return unpacked(builder, op.results[0], count)

    def reduce_each(
        self,
        builder: OpBuilder,
        axes: ParallelTypeBitmap,
        values: Values,
        monoids: Sequence[Monoid],
    ) -> Values:
        """All at once, unless their partial results would take too much room."""
        if sum(self.bytes_for(axes, value.type) for value in values) <= ROOM_FOR_PARTIALS:
            return self.reduce(builder, axes, values, partial(join_each, monoids))
        totals: list[SSAValue] = []
        for monoid in monoids:
            own = values[len(totals) : len(totals) + len(monoid.identity)]
            totals += self.reduce(builder, axes, own, monoid.join)
        return totals

    def _buffer(self, builder: OpBuilder, axes: ParallelTypeBitmap, element: Attribute) -> SSAValue:
        """Sharing one can cost a barrier, so that begins only when they grow large."""
        type = MemRefType(
            element, [self._length(axes)], memory_space=nv.MemoryAttr(nv.Memory.SHARED)
        )
        self._bytes += self.bytes_for(axes, element)
        if type not in self._buffers or self._bytes <= ROOM_FOR_PARTIALS:
            top = self._kernel.body.block
            self._buffers[type] = builder.at(top, top.first_op).value(nv.AllocOp(type), "partials")
        return self._buffers[type]
