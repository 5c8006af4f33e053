"""A block's threads, numbered as the hardware groups them into warps."""

from collections.abc import Callable
from functools import cached_property, reduce
from math import prod
from typing import cast

from xdsl.ir import Operation

from .... import dialect as nv
from ....dialect.arch import WARP_SIZE
from ....dialect.builder import Term, constant, extent, thread_id
from ....dialect.builder.control import branch, current, flattened, index
from ....dialect.builder.op_builder import OpBuilder
from ....dialect.builder.terms import checked
from ....dialect.numerics.dtypes import I32, UI32
from ....dialect.ops.base import axes_in
from ....dialect.types.axes import TIDS


class LinearThreadId:
    """Its ops are inserted where it is constructed."""

    def __init__(self, kernel: nv.KernelOp) -> None:
        block, axes = kernel.required_block, list(TIDS - axes_in(kernel.idle_axes))[::-1]
        sizes = dict(zip(TIDS, block or (), strict=False))
        axes = [axis for axis in axes if sizes.get(axis) != 1]
        extents = [index(sizes[axis]) if block else extent(axis) for axis in axes]
        self.number = flattened([*map(thread_id, axes)], extents).named("thread")
        self.size = reduce(Term.__mul__, extents or [index(1)]).named("threads")
        self.count = prod(sizes[axis] for axis in axes) if block else None
        """The size, if every launch must have it."""
        self.usual_size = kernel.thread_limit or 0
        self._last = cast(Operation, current().constant(0).owner)

    @cached_property
    def warp(self) -> Term:
        """From a shuffle, by which ptxas knows that a branch on it keeps the lanes together."""
        with OpBuilder.before(self._last).active():
            own = self.number.to(UI32.type) // WARP_SIZE
            return checked(nv.ShuffleOp("idx", own.value, constant(0, I32.type).value)).named(
                "warp"
            )

    @property
    def is_in_first_warp(self) -> Term:
        return (self.warp == 0).named("is_first_warp")

    def in_one_thread(self, work: Callable[[], None]) -> None:
        branch(self.is_in_first_warp, lambda: in_one_lane(work))


def in_one_lane(work: Callable[[], None]) -> None:
    """With an elected lane, ptxas need not write a loop over the lanes around a bulk copy."""
    branch(checked(nv.ElectSyncOp()).named("is_elected"), work, kind=nv.Predicate.ElectSync)
