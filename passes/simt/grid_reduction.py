"""Each block leaves its share in a workspace, and the last to arrive joins them all in order."""

from collections.abc import Sequence
from itertools import count

from xdsl.dialects.builtin import UnitAttr
from xdsl.ir import Operation, SSAValue

from ... import dialect as nv
from ...analysis.axes import Axes
from ...analysis.indices.formulas import Formulas, extent_formula
from ...analysis.reductions import ReductionLoop
from ...dialect import OpError, ParallelType, ParallelTypeBitmap, ParallelTypeBitmapAttr
from ...dialect.builder.op_builder import OpBuilder
from ...dialect.numerics.dtypes import INDEX
from ...dialect.traversal import ancestors, block_of
from ...dialect.types.axes import NO_AXES, TIDS
from ..rewriting import add_computed, add_workspace
from .block_reduction import BlockReductions, packed, unpacked
from .monoid import Monoid, Values, join_each


class GridReductions:
    def __init__(self, kernel: nv.KernelOp, axes: Axes, in_block: BlockReductions) -> None:
        self._kernel, self._axes, self._in_block = kernel, axes, in_block
        self._formulas = Formulas(ParallelType)
        self._numbers = count()

    def reduce(
        self,
        builder: OpBuilder,
        root: ReductionLoop,
        monoids: Sequence[Monoid],
        share: Values,
        later: Sequence[Operation],
    ) -> tuple[OpBuilder, Values]:
        """Moves `later` into the last block's branch. Gives the total, and where it is known."""
        free = self._axes.managed & TIDS
        for outer in ancestors(root.loop):
            free -= self._axes.of(outer)
        types = self._axes.types(root.grid_axes)
        instance, instances = self._instance(builder, root.loop)
        slot, blocks = instance, builder.constant(1)
        for axis in types:
            slot = _flattened(
                builder, slot, builder.value(nv.ExtentOp(axis)), builder.value(nv.IdOp(axis))
            )
            blocks = builder.apply(nv.MulOp, blocks, builder.value(nv.ExtentOp(axis)), "blocks")
        value, number = packed(builder, share), next(self._numbers)
        length = " * ".join([*instances, *map(extent_formula, types)])
        shares = add_workspace(self._kernel, value.type, f"shares{number}", length)
        arrived = add_workspace(
            self._kernel, INDEX.type, f"arrived{number}", " * ".join(instances) or "1"
        )
        if free - root.axes:
            # The last block goes on as if all were done, so all of this one's threads must be.
            builder.insert(nv.BarrierOp())
        each = ParallelTypeBitmapAttr(root.grid_axes)
        ticket = nv.AtomicOp("add", builder.constant(1), arrived, [instance])
        for op in (
            nv.StoreOp(value, shares, [slot]),
            nv.FenceOp("device"),
            ticket,
            nv.FenceOp("device"),
        ):
            builder.insert(op).each = each
        ticket.result.name_hint = "ticket"
        is_last = builder.apply(
            nv.EqOp, ticket.result, builder.apply(nv.SubOp, blocks, 1), "is_last"
        )

        branch = nv.IfOp(is_last, [], None, nv.Predicate.ReductionWrite)
        branch.each = each
        # What is left between the later ops depends on none of them, but they may need it.
        builder = builder.at(block_of(root.loop), later[-1].next_op) if later else builder
        inner = builder.inside(builder.insert(branch).then_region.block)
        inner.insert(nv.AtomicOp("exchange", inner.constant(0), arrived, [instance]))
        first = inner.apply(nv.MulOp, instance, blocks)
        helpers = ParallelTypeBitmap.of(next(iter(free))) if free else NO_AXES
        total = self._join_shares(inner, monoids, shares, first, blocks, helpers)
        for op in later:
            inner.move(op)
        return inner.at(branch.then_region.block, later[0] if later else None), total

    def _join_shares(
        self,
        builder: OpBuilder,
        monoids: Sequence[Monoid],
        shares: SSAValue,
        first: SSAValue,
        blocks: SSAValue,
        along: ParallelTypeBitmap,
    ) -> Values:
        identity = [value for monoid in monoids for value in monoid.identity]
        bounds = builder.constant(0), blocks, builder.constant(1)
        loop = builder.insert(nv.ForOp(*bounds, identity, binding=next(iter(along), None)))
        if along:
            loop.privatized = loop.any_shape = UnitAttr()
        inner, (block, *carried) = builder.inside(loop.body.block), loop.body.block.args
        block.name_hint = "block"
        for value, result in zip(carried, loop.results, strict=True):
            value.name_hint, result.name_hint = "joined", "of_thread"
        share = inner.value(nv.LoadOp(shares, [inner.apply(nv.AddOp, first, block)]), "share")
        inner.yield_(join_each(monoids, inner, carried, unpacked(inner, share, len(identity))))
        return self._in_block.reduce_each(builder, along, loop.results, monoids)

    def _instance(self, builder: OpBuilder, loop: nv.ForOp) -> tuple[SSAValue, list[str]]:
        """Numbers the times that the loop is reached, and gives formulas for how many there are."""
        number, formulas = builder.constant(0), list[str]()
        for axis in self._axes.types(self._axes.live - self._axes.managed):
            formulas.append(extent_formula(axis))
            number = _flattened(
                builder, number, builder.value(nv.ExtentOp(axis)), builder.value(nv.IdOp(axis))
            )
        for outer in reversed(list(ancestors(loop))):
            if not isinstance(outer, nv.ForOp | nv.WhileOp):
                continue
            iterations = (
                self._formulas.trip_count_bound(outer) if isinstance(outer, nv.ForOp) else None
            )
            if iterations is None or not isinstance(outer, nv.ForOp):
                raise OpError(
                    outer,
                    "holds a grid reduction, whose workspace needs room for each iteration, but "
                    "the kernel's arguments do not say how many there are",
                )
            formulas.append(f"max({iterations}, 0)")
            name = f"{outer.counter.name_hint or 'loop'}_trips"
            radix = add_computed(self._kernel, INDEX.type, name, formulas[-1])
            iteration = builder.apply(
                nv.DivOp, builder.apply(nv.SubOp, outer.counter, outer.lower), outer.step
            )
            number = _flattened(builder, number, radix, iteration)
        return number, formulas


def _flattened(builder: OpBuilder, outer: SSAValue, size: SSAValue, inner: SSAValue) -> SSAValue:
    return builder.apply(nv.AddOp, builder.apply(nv.MulOp, outer, size), inner, "slot")
