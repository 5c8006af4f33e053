"""The outermost loop of each reduction, after which threads and blocks join their shares."""

from collections.abc import Sequence
from typing import NamedTuple

from xdsl.ir import Operation, OpResult, SSAValue

from ... import dialect as nv
from ...analysis.axes import Axes
from ...analysis.effects import is_speculatable
from ...dialect import OpError, ParallelType, ParallelTypeBitmap, marks
from ...dialect.ops.control.reductions import Nested, Reduction, reductions_of, steps_of
from ...dialect.types.axes import BIDS
from .building import block_of, is_terminator, loops_in


class Spread(NamedTuple):
    reduction: Reduction
    types: frozenset[ParallelType]
    """Those of the loops that it passes through."""


class Root(NamedTuple):
    loop: nv.ForOp
    reductions: Sequence[Spread]
    """They are joined together."""
    axes: ParallelTypeBitmap

    @property
    def grid_axes(self) -> ParallelTypeBitmap:
        return self.axes & BIDS

    @property
    def results(self) -> list[OpResult]:
        return [self.loop.results[n] for each in self.reductions for n in each.reduction.slots]

    def left_to_last_block(self) -> list[Operation]:
        """The ops after a grid reduction, up to the last that depends on it."""
        if not self.grid_axes:
            return []
        block = block_of(self.loop)

        def users(values: Sequence[SSAValue]) -> set[Operation | None]:
            return {block.find_ancestor_op_in_block(u.operation) for v in values for u in v.uses}

        ops: dict[Operation, None] = {}
        waiting, op = users(self.results), self.loop.next_op
        while waiting and op is not None:
            if is_terminator(op):
                raise OpError(
                    self.loop,
                    "only the last block to arrive has a grid reduction's result, so it cannot "
                    "leave the region that holds the loop; store it there",
                )
            if op in waiting or not (is_speculatable(op) or isinstance(op, nv.AllocOp)):
                ops[op] = None
                waiting.discard(op)
                waiting |= users(op.results)
            op = op.next_op
        return list(ops)


def find_roots(kernel: nv.KernelOp, axes: Axes) -> list[Root]:
    roots: list[Root] = []
    taken: set[tuple[Operation, int]] = set()
    for loop in loops_in(kernel):
        if marks.PRIVATE in loop.attributes:
            continue
        groups: dict[ParallelTypeBitmap | None, list[Spread]] = {}
        for reduction in reductions_of(loop, all_must_be=loop.binding.spreads):
            nested = [
                s for path in reduction.paths for s in steps_of(path) if isinstance(s, Nested)
            ]
            loops = [loop, *(step.op for step in nested if isinstance(step.op, nv.ForOp))]
            types = frozenset(each.binding for each in loops if each.binding.spreads)
            if types and (loop, reduction.slots[0]) not in taken:
                taken.update((step.op, step.slot) for step in nested)
                along = axes.bitmap(types)
                # There is one last block, so all that cross blocks go together.
                groups.setdefault(None if along.has_bid() else along, []).append(
                    Spread(reduction, types)
                )
        for group in groups.values():
            roots.append(Root(loop, group, axes.bitmap(t for each in group for t in each.types)))
    return roots
