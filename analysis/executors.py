"""Which threads execute each op, given that code outside an axis behaves as if executed once."""

from collections.abc import Mapping
from functools import cached_property

from xdsl.ir import Block, Operation

from .. import dialect as nv
from ..dialect import OpError, ParallelTypeBitmap
from ..dialect.ops.base import replicated_along
from ..dialect.ops.control.structured import is_control_flow
from ..dialect.ops.effects import Fence, MayAbort, Scope
from ..dialect.ops.tiles.base import touches_tiles
from ..dialect.traversal import blocks_of, is_terminator, ops_within
from ..dialect.types.axes import ALL_AXES, NO_AXES, TIDS
from .aliasing import memory_at, root_of
from .axes import Axes
from .effects import (
    OWNERS,
    changed_scopes,
    convergence,
    declared,
    is_block_barrier,
    is_speculatable,
    memory_effects,
)
from .uniformity import Uniformity


def _axes_within(scope: Scope) -> ParallelTypeBitmap:
    """Along these, one thread can act for the whole group."""
    return ALL_AXES if scope is Scope.GRID else TIDS if scope is Scope.BLOCK else NO_AXES


def _follows_its_block(op: Operation) -> bool:
    """Whether it is executed by whoever executes the code around it."""
    is_users_fence = bool(declared(op, Fence)) and not replicated_along(op)
    only_waits = is_block_barrier(op) and not op.operands and not op.results
    return is_terminator(op) or is_users_fence or only_waits or isinstance(op, nv.AllocOp)


class Executors:
    def __init__(
        self, kernel: nv.KernelOp, axes: Axes, each: Mapping[Operation, ParallelTypeBitmap] = {}
    ) -> None:
        """`each` adds to what the ops' own `nv.each` says."""
        self.only_first: dict[Operation, ParallelTypeBitmap] = {}
        """The axes along which only position 0 executes it: it writes, or no other needs it."""
        self.needs_broadcast: dict[Operation, ParallelTypeBitmap] = {}
        """Those of them along which the others need its results all the same."""
        self._kernel, self._axes, self._each = kernel, axes, each
        self._uniformity = Uniformity(kernel, axes) if axes.explicit & axes.bound else None
        self._writers: set[Operation] = set()
        self._guards: set[Operation] = set()
        """The ops that may abort, and the branches and serial loops around them."""
        self._limit(kernel.body.block, axes.managed)
        self._demand(kernel.body.block, NO_AXES, ALL_AXES)

    def _limit(self, block: Block, free: ParallelTypeBitmap) -> ParallelTypeBitmap:
        """Finds the axes along which each op's own effects allow it to be skipped."""
        for_all = ALL_AXES
        for op in block.ops:
            taken = replicated_along(op) | self._each.get(op, NO_AXES) | self._axes.of(op)
            limit = ~taken
            for inner in blocks_of(op) if isinstance(op, nv.NvOp) else ():
                limit &= self._limit(inner, free - taken)
                if not self._axes.of(op) and not self._guards.isdisjoint(inner.ops):
                    self._guards.add(op)
            if declared(op, MayAbort):
                self._guards.add(op)
            if convergence(op) is Scope.BLOCK or touches_tiles(op):
                limit -= TIDS
            if not is_control_flow(op) and not _follows_its_block(op):
                limit &= self._skippable(op, free & limit)
            self.only_first[op] = limit & free
            for_all &= limit
        return for_all

    def _skippable(self, op: Operation, free: ParallelTypeBitmap) -> ParallelTypeBitmap:
        if not (scopes := changed_scopes(op)):
            return ALL_AXES
        self._writers.add(op)
        unknown = (e for e in memory_effects(op) if e.writes and e.root is None and e.trait)
        if any(effect.memory is nv.Memory.GLOBAL for effect in unknown):
            scopes |= self._scopes_with_pointers
        choices = [_axes_within(scope) - self._divergent_by_hand(op) for scope in sorted(scopes)]
        if choices[0] & free != choices[-1] & free:
            raise OpError(
                op,
                "may write to more than global memory, so it is not known how many threads are to "
                "run it; use each buffer directly, in a branch of its own",
            )
        return choices[0]

    @cached_property
    def _scopes_with_pointers(self) -> set[Scope]:
        """Where a pointer of unknown origin may lead."""
        addresses = (op for op in ops_within(self._kernel) if isinstance(op, nv.AddressOp))
        return {OWNERS[memory_at(root_of(op.buffer))] for op in addresses}

    def _divergent_by_hand(self, op: Operation) -> ParallelTypeBitmap:
        if self._uniformity is None:
            return NO_AXES
        divergent = self._uniformity.control(op)
        for operand in op.operands:
            divergent |= self._uniformity.of(operand)
        return divergent & self._axes.explicit

    def _demand(self, block: Block, outer: ParallelTypeBitmap, later: ParallelTypeBitmap) -> None:
        """Along `later`, only position 0 executes what follows the block."""
        for op in reversed(block.ops):
            unneeded = later if op in self._guards else ALL_AXES
            for result in op.results:
                for use in result.uses:
                    unneeded &= self.only_first.get(use.operation, NO_AXES)
            if _follows_its_block(op):
                self.only_first[op] = outer
            elif op not in self._writers:
                self.only_first[op] &= unneeded
            elif missing := self.only_first[op] - unneeded:
                self.needs_broadcast[op] = missing
            if self._guards and not (_follows_its_block(op) or is_speculatable(op)):
                later &= self.only_first[op]
            for inner in blocks_of(op) if isinstance(op, nv.NvOp) else ():
                self._demand(inner, self.only_first[op], self.only_first[op])
