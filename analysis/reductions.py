"""The outermost loop of each reduction, after which threads and blocks join their shares."""

from collections.abc import Container, Sequence
from typing import NamedTuple

from xdsl.ir import Operation, OpResult, SSAValue

from .. import dialect as nv
from ..dialect import OpError, ParallelType, ParallelTypeBitmap
from ..dialect.errors import describe
from ..dialect.ops.control.reductions import Nested, Reduction, reductions_of, steps_of
from ..dialect.ops.control.structured import loops_in
from ..dialect.traversal import ancestors, block_of, is_terminator
from ..dialect.types.axes import BIDS
from .aliasing import users_through_views
from .axes import Axes
from .effects import effects_within, is_speculatable, may_abort, memory_effects


class ParallelReduction(NamedTuple):
    reduction: Reduction
    types: frozenset[ParallelType]
    """Those of the loops that it passes through."""


class ReductionLoop(NamedTuple):
    loop: nv.ForOp
    reductions: Sequence[ParallelReduction]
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
        is_guarded = False
        while (waiting or is_guarded) and op is not None:
            if is_terminator(op):
                if not waiting:
                    break
                raise OpError(
                    self.loop,
                    "only the last block to arrive has a grid reduction's result, so it cannot "
                    "leave the region that holds the loop; store it there",
                )
            if op in waiting or not (is_speculatable(op) or isinstance(op, nv.AllocOp)):
                ops[op] = None
                waiting.discard(op)
                is_guarded = is_guarded or may_abort(op)
                waiting |= users(op.results) | self._later_users_of_buffers(op, ops)
            op = op.next_op
        return list(ops)

    def _later_users_of_buffers(
        self, op: Operation, earlier: Container[Operation | None]
    ) -> set[Operation | None]:
        """What the last block writes to a shared or register buffer is only in its own copy."""
        block, found = block_of(self.loop), set[Operation | None]()
        for _, effect in effects_within(op):
            buffer = effect.root
            if not (buffer and effect.writes and effect.memory is not nv.Memory.GLOBAL):
                continue
            if isinstance(buffer.owner, Operation) and op.is_ancestor(buffer.owner):
                continue
            is_in_loop = any(isinstance(o, nv.ForOp | nv.WhileOp) for o in ancestors(self.loop))
            for user in users_through_views(buffer):
                top = block.find_ancestor_op_in_block(user)
                if top is not None and op.is_before_in_block(top):
                    found.add(top)
                elif top not in earlier and (top is None or is_in_loop) and _reads(user, buffer):
                    raise OpError(
                        user,
                        f"reads {describe(buffer)}, which only the last block to arrive writes "
                        "after a grid reduction; read it after that write, in the same region",
                    )
        return found


def _reads(op: Operation, buffer: SSAValue) -> bool:
    return any(effect.reads and effect.root is buffer for effect in memory_effects(op))


def reduction_loops(kernel: nv.KernelOp, axes: Axes) -> list[ReductionLoop]:
    roots: list[ReductionLoop] = []
    taken: set[tuple[Operation, int]] = set()
    for loop in loops_in(kernel):
        if loop.privatized:
            continue
        groups: dict[ParallelTypeBitmap | None, list[ParallelReduction]] = {}
        for reduction in reductions_of(loop, all_must_be=loop.binding.is_parallel):
            nested = [
                s for path in reduction.paths for s in steps_of(path) if isinstance(s, Nested)
            ]
            loops = [loop, *(step.op for step in nested if isinstance(step.op, nv.ForOp))]
            types = frozenset(each.binding for each in loops if each.binding.is_parallel)
            if types and (loop, reduction.slots[0]) not in taken:
                taken.update((step.op, step.slot) for step in nested)
                along = axes.bitmap(types)
                # There is one last block, so all that cross blocks go together.
                groups.setdefault(None if along.has_bid() else along, []).append(
                    ParallelReduction(reduction, types)
                )
        for group in groups.values():
            roots.append(
                ReductionLoop(loop, group, axes.bitmap(t for each in group for t in each.types))
            )
    return roots
