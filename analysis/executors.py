"""Code outside a loop's axis behaves as if run once: which threads run each op."""

from collections.abc import Mapping

from xdsl.ir import Block, Operation

from .. import dialect as nv
from ..dialect import ParallelTypeBitmap, marks
from ..dialect.types.axes import ALL_AXES, BIDS, NO_AXES, TIDS
from ..passes.simt.building import blocks_of, is_terminator
from .axes import Axes
from .effects import Reach, reach_of
from .uniformity import Variation

_MAY_SKIP = {Reach.NOBODY: ALL_AXES, Reach.THREAD: NO_AXES, Reach.BLOCK: TIDS, Reach.GRID: ALL_AXES}


def _goes_with_its_block(op: Operation) -> bool:
    is_users_fence = isinstance(op, nv.FenceOp) and marks.EACH not in op.attributes
    return is_terminator(op) or is_users_fence or isinstance(op, nv.AllocOp | nv.BarrierOp)


class Executors:
    def __init__(
        self, kernel: nv.KernelOp, axes: Axes, each: Mapping[Operation, ParallelTypeBitmap] = {}
    ) -> None:
        """`each` adds to what the ops' own marks say."""
        self.only: dict[Operation, ParallelTypeBitmap] = {}
        """The axes along which only position 0 runs it: it writes, or no other needs it."""
        self.wanted_elsewhere: dict[Operation, ParallelTypeBitmap] = {}
        """Those of them along which the others need its results all the same."""
        self._axes, self._each = axes, each
        self._variation = Variation(kernel, axes) if axes.by_hand & axes.bound else None
        self._writers: set[Operation] = set()
        self._limit(kernel.body.block, axes.managed)
        self._demand(kernel.body.block, NO_AXES)

    def _limit(self, block: Block, free: ParallelTypeBitmap) -> ParallelTypeBitmap:
        """Finds the axes along which each op's own effects allow it to be skipped."""
        for_all = ALL_AXES
        for op in block.ops:
            taken = marks.axes_in(op, marks.EACH) | self._each.get(op, NO_AXES) | self._axes.of(op)
            limit = ~taken
            for inner in blocks_of(op) if isinstance(op, nv.NvOp) else ():
                limit &= self._limit(inner, free - taken)
            if isinstance(op, nv.BlockReduceOp | nv.BarrierOp | nv.BarrierAnyOp):
                limit &= BIDS
            elif isinstance(op, nv.TileCopyOp):
                limit &= NO_AXES if op.is_load else BIDS
            elif not (op.regions and isinstance(op, nv.NvOp)) and not _goes_with_its_block(op):
                reach = reach_of(op)
                limit &= _MAY_SKIP[reach]
                if reach is not Reach.NOBODY:
                    limit -= self._told_apart_by_hand(op)
                    self._writers.add(op)
            self.only[op] = limit & free
            for_all &= limit
        return for_all

    def _told_apart_by_hand(self, op: Operation) -> ParallelTypeBitmap:
        if self._variation is None:
            return NO_AXES
        varying = self._variation.control(op)
        for operand in op.operands:
            varying |= self._variation.of(operand)
        return varying & self._axes.by_hand

    def _demand(self, block: Block, outer: ParallelTypeBitmap) -> None:
        for op in reversed(block.ops):
            wanted = ALL_AXES
            for result in op.results:
                for use in result.uses:
                    wanted &= self.only.get(use.operation, NO_AXES)
            if _goes_with_its_block(op):
                self.only[op] = outer
            elif op not in self._writers:
                self.only[op] &= wanted
            elif missing := self.only[op] - wanted:
                self.wanted_elsewhere[op] = missing
            for inner in blocks_of(op) if isinstance(op, nv.NvOp) else ():
                self._demand(inner, self.only[op])
