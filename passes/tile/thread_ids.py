"""A block's threads, numbered as the hardware groups them into warps."""

from collections.abc import Callable
from functools import reduce

from ... import dialect as nv
from ...dialect.arch import WARP_SIZE
from ...dialect.builder import Term, extent, thread_id
from ...dialect.builder.control import branch, flattened, index
from ...dialect.builder.terms import checked
from ...dialect.ops.base import axes_in
from ...dialect.types.axes import TIDS


class LinearThreadId:
    """Its ops are inserted where it is constructed."""

    def __init__(self, kernel: nv.KernelOp) -> None:
        axes = list(TIDS - axes_in(kernel.idle_axes))[::-1]
        extents = [*map(extent, axes)]
        self.number = flattened([*map(thread_id, axes)], extents).named("thread")
        self.size = reduce(Term.__mul__, extents or [index(1)]).named("threads")
        self.usual_size = kernel.thread_limit or 0

    def in_one_thread(self, work: Callable[[], None]) -> None:
        """With an elected lane, ptxas need not write a loop over the lanes around a bulk copy."""

        def in_first_warp() -> None:
            branch(checked(nv.ElectSyncOp()).named("is_elected"), work, kind=nv.Predicate.ElectSync)

        branch(self.number < WARP_SIZE, in_first_warp)
