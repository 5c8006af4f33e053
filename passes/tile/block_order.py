"""Chooses which block takes which tile, by merging a nest of block-bound loops into one loop.

A GPU starts blocks in the order of their ids. With `group = 2`, 3 x 3 tiles are numbered

    0 2 4
    1 3 5
    6 7 8

so the blocks that run together read few rows of one operand and few columns of the other, which
then stay in L2. With `persistent = true` all the tiles are iterations of one BIDx loop, for which
nv-plan-launch asks only for as many blocks as run at once.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from itertools import pairwise
from math import prod

from xdsl.dialects.builtin import ArrayAttr, StringAttr
from xdsl.ir import SSAValue

from ... import dialect as nv
from ...analysis.axes import Axes, AxisUses
from ...analysis.effects import only_computes
from ...analysis.indices.formulas import Formulas
from ...analysis.indices.ranges import Ranges
from ...analysis.uniformity import Uniformity
from ...dialect import ParallelType, ParallelTypeBitmap, ParallelTypeBitmapAttr, marks
from ...dialect.builder.op_builder import OpBuilder
from ...dialect.numerics.dtypes import INDEX, UI32
from ...dialect.ops.constant import constant_integer
from ...dialect.ops.control.structured import loops_in
from ...dialect.traversal import ancestors, block_of, body_of, is_inside, ops_within
from ...dialect.types.axes import BIDS
from ...dialect.types.schedule import ScheduleAttr
from ..base import DevicePass
from ..preconditions import AXES, BARRIERS, DISTRIBUTION, PREDICATES, REDUCTIONS, SPLIT, require
from ..rewriting import dissolve

_MOST_TILES = 2**31 - 1
"""Up to here, tiles are numbered in 32 bits. A 64-bit division is a call of a long subroutine."""


class OrderBlocksPass(DevicePass):
    """Merges block-bound loops, as the `group` and `persistent` of a kernel's schedule ask."""

    name = "nv-order-blocks"

    def run_on_kernel(self, kernel: nv.KernelOp) -> None:
        group, is_persistent = kernel.choices.group or 1, bool(kernel.choices.persistent)
        if group == 1 and not is_persistent:
            return
        require(kernel, self.name, AXES, SPLIT, REDUCTIONS, PREDICATES, BARRIERS)
        loops = _block_loops(kernel) if DISTRIBUTION.is_pending(kernel) else []
        if is_persistent and loops and _is_perfect(kernel, loops):
            nest = loops
        elif group > 1 and len(loops) > 1 and _is_perfect(kernel, loops[-2:]):
            nest = loops[-2:]
        else:
            return
        taken = {loop.binding for loop in loops[: -len(nest)]}
        axis = next(axis for axis in BIDS if axis not in taken)
        merged = ParallelTypeBitmap.of(*(loop.binding for loop in nest))
        if len(nest) == 1:
            nest[0].parallel = nv.ParallelTypeAttr(axis)
        else:
            is_narrow = _limit_tiles(kernel, nest, self.index_bits)
            if not is_narrow and self.index_bits == 32:
                return  # Their number might not fit in an index.
            _merge(nest, axis, group, is_narrow)
            # Otherwise saved IR would be grouped again, with the loop around this one.
            kernel.schedule = ScheduleAttr(replace(kernel.choices, group=1))
        _rename_axes(kernel, merged, axis)


def _block_loops(kernel: nv.KernelOp) -> list[nv.ForOp]:
    """From the outermost in; none if anything could depend on which block takes an iteration."""
    axes = Axes.stated_on(kernel)
    loops = [op for op in loops_in(kernel) if axes.of(op).has_bid()]
    is_observed = axes.explicit.has_bid() or AxisUses(kernel).extents.intersection(BIDS)
    if not loops or is_observed or axes.stream or any(loop.results for loop in loops):
        return []
    # A serial loop may count on a block getting the same iterations each time round.
    around = [op for op in ancestors(loops[-1]) if isinstance(op, nv.ForOp | nv.WhileOp)]
    others = [op for op in around if op not in loops]
    is_free = all(isinstance(op, nv.ForOp) and op.binding is ParallelType.DIDx for op in others)
    return loops if is_free and all(loop in around for loop in loops[:-1]) else []


def _is_perfect(kernel: nv.KernelOp, nest: Sequence[nv.ForOp]) -> bool:
    """Whether its iterations form a box, and what stands between its loops can be repeated."""
    bounds = [value for loop in nest for value in loop.operands]
    if any(is_inside(value, nest[0]) for value in bounds):
        return False
    if Axes.stated_on(kernel).explicit.has_tid():
        uniformity = Uniformity(kernel)
        if any(uniformity.of(value).has_tid() for value in bounds):
            return False
    return all(
        op is inner or only_computes(op) or isinstance(op, nv.BarrierOp)
        for outer, inner in pairwise(nest)
        for op in body_of(outer.body.block)
    )


def _limit_tiles(kernel: nv.KernelOp, nest: Sequence[nv.ForOp], index_bits: int) -> bool:
    """Proves that there are few enough, or else has a launch check it. False if neither can be."""
    ranges = Ranges(index_bits)
    if prod(_most_iterations(loop, ranges) for loop in nest) <= _MOST_TILES:
        return True
    counts = [*map(Formulas((), only_indices=True).trip_count, nest)]
    if None in counts:
        return False
    tiles = " * ".join(filter(None, counts))
    pairs = (*marks.texts_in(kernel.equal_formulas), f"min({tiles}, {_MOST_TILES})", tiles)
    kernel.equal_formulas = ArrayAttr(map(StringAttr, pairs))
    return True


def _most_iterations(loop: nv.ForOp, ranges: Ranges) -> int:
    lower, upper, step = map(ranges.of, loop.operands)
    return max(-((lower.low - upper.high) // max(step.low, 1)), 0)


def _merge(nest: Sequence[nv.ForOp], axis: ParallelType, group: int, is_narrow: bool) -> None:
    builder, ranges = OpBuilder.before(nest[0]), Ranges(None)
    counts = [_trip_count(builder, loop) for loop in nest]
    tiles = reduce(lambda a, b: builder.apply(nv.MulOp, a, b, "tiles"), counts)
    sides = [_side(builder, *each, is_narrow) for each in zip(nest, counts, strict=True)]
    merged = builder.insert(nv.ForOp(builder.constant(0), tiles, builder.constant(1), binding=axis))
    merged.counter.name_hint = "tile"
    if group > 1:
        merged.remark = StringAttr(
            f"Down {group} rows of tiles at a time, so that blocks share L2."
        )
    inner = builder.inside(merged.body.block)
    tile = merged.counter
    if is_narrow:
        tile = inner.value(nv.CastOp(tile, UI32.type), "tile_number")
    for loop, position in zip(nest, _positions(inner, tile, sides, group), strict=True):
        position.name_hint = _named_after(loop, "steps")
        steps = inner.value(nv.CastOp(position, INDEX.type)) if is_narrow else position
        loop.counter.replace_all_uses_with(_counter(inner, loop, steps, ranges))
    inner.move(nest[0])
    for loop in nest:
        dissolve(loop.body, loop)
        block_of(loop).erase_op(loop)


def _named_after(loop: nv.ForOp, role: str) -> str:
    return f"{loop.counter.name_hint or 'loop'}_{role}"


def _trip_count(builder: OpBuilder, loop: nv.ForOp) -> SSAValue:
    count, name = loop.upper, _named_after(loop, "count")
    if constant_integer(loop.lower) != 0:
        count = builder.apply(nv.SubOp, count, loop.lower)
    if constant_integer(loop.step) != 1:
        count = builder.apply(nv.CeilDivOp, count, loop.step, name)
    return count if Ranges(None).of(count).low >= 0 else builder.apply(nv.MaxOp, count, 0, name)


def _side(builder: OpBuilder, loop: nv.ForOp, count: SSAValue, is_narrow: bool) -> SSAValue:
    """The count, if there are any tiles. Its range shows that dividing by it needs no guard."""
    side = builder.apply(nv.MaxOp, count, 1, _named_after(loop, "divisor"))
    if not is_narrow:
        return side
    if Ranges(None).of(side).high > _MOST_TILES:
        side = builder.apply(nv.MinOp, side, _MOST_TILES)
    return builder.value(nv.CastOp(side, UI32.type), _named_after(loop, "side"))


def _positions(
    builder: OpBuilder, tile: SSAValue, sides: Sequence[SSAValue], group: int
) -> list[SSAValue]:
    """Where a tile is along each side. No value on the way exceeds the number of tiles."""

    def divided(a: SSAValue, b: SSAValue | int, name: str | None = None) -> tuple[SSAValue, ...]:
        return builder.apply(nv.DivOp, a, b, name), builder.apply(nv.ModOp, a, b)

    def clamped(position: SSAValue, side: SSAValue) -> SSAValue:
        """Changes no value, but keeps the range of the counter provable."""
        return builder.apply(nv.MinOp, position, builder.apply(nv.SubOp, side, 1))

    positions = [tile]
    for side in reversed(sides[1:]):
        positions[:1] = divided(positions[0], side, "line")
    if len(sides) > 2 or group == 1:
        positions[0] = clamped(positions[0], sides[0])
    if group > 1:
        (row, column), (rows, columns) = positions[-2:], sides[-2:]
        number, above = divided(row, group)
        first = builder.apply(nv.MulOp, number, group, "first_row")
        left = builder.apply(nv.MaxOp, builder.apply(nv.SubOp, rows, first), 1)
        height = builder.apply(nv.MinOp, left, group, "group_rows")
        before = builder.apply(nv.MulOp, above, columns)
        column, down = divided(builder.apply(nv.AddOp, before, column, "in_group"), height)
        row = builder.apply(nv.AddOp, first, down)
        positions[-2:] = clamped(row, rows), clamped(column, columns)
    return positions


def _counter(builder: OpBuilder, loop: nv.ForOp, steps: SSAValue, ranges: Ranges) -> SSAValue:
    counter = steps
    if constant_integer(loop.step) != 1:
        counter = builder.apply(nv.MulOp, counter, loop.step)
    if constant_integer(loop.lower) != 0:
        counter = builder.apply(nv.AddOp, loop.lower, counter)
    if ranges.of(loop.step).low < 0:
        # A step is positive, but only a loop's own counter is known to be helped by that.
        counter = builder.apply(nv.MaxOp, counter, loop.lower)
    counter.name_hint = loop.counter.name_hint
    return counter


def _rename_axes(kernel: nv.KernelOp, old: ParallelTypeBitmap, new: ParallelType) -> None:
    """The only ids of these axes are those of the predicates that pick the first block."""

    def renamed(axes: ParallelTypeBitmap) -> ParallelTypeBitmapAttr:
        return ParallelTypeBitmapAttr((axes - old).set(new) if axes & old else axes)

    for op in ops_within(kernel):
        if isinstance(op, nv.IdOp) and op.axis.data in list(old):
            op.axis = nv.ParallelTypeAttr(new)
        elif isinstance(op, nv.IfOp) and op.only_first:
            op.only_first = renamed(op.only_first.data)
    axes = Axes.stated_on(kernel)
    kernel.bound_axes = renamed(axes.bound)
    kernel.idle_axes = ParallelTypeBitmapAttr((axes.idle | old).clear(new))
