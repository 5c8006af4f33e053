"""The role that each axis has in a kernel."""

from collections.abc import Iterable
from dataclasses import dataclass

from xdsl.ir import Operation

from .. import dialect as nv
from ..dialect import ParallelType, ParallelTypeBitmap
from ..dialect.ops.base import axes_in
from ..dialect.ops.effects import Scope
from ..dialect.ops.sync.threads import AxisOp
from ..dialect.traversal import ops_within
from ..dialect.types.attributes import THREAD_AXES
from ..dialect.types.axes import ALL_AXES, NO_AXES, TIDS
from .effects import convergence, is_cooperative


class AxisUses:
    """How a kernel's ops use the axes."""

    def __init__(self, kernel: nv.KernelOp) -> None:
        self.bound: set[ParallelType] = set()
        self.ids: set[ParallelType] = set()
        self.extents: set[ParallelType] = set()
        self.has_warp_ops = self.has_cooperative_ops = False
        for op in ops_within(kernel):
            if isinstance(op, nv.ForOp):
                self.bound.add(op.binding)
            elif isinstance(op, AxisOp):
                (self.ids if isinstance(op, nv.IdOp) else self.extents).add(op.axis.data)
            elif scope := convergence(op):
                self.has_warp_ops |= scope < Scope.BLOCK
                self.has_cooperative_ops |= is_cooperative(op)

    @property
    def all(self) -> set[ParallelType]:
        return self.bound | self.ids | self.extents


@dataclass(frozen=True)
class Axes:
    bound: ParallelTypeBitmap = NO_AXES
    explicit: ParallelTypeBitmap = NO_AXES
    """Those whose ids the program uses."""
    idle: ParallelTypeBitmap = NO_AXES
    stream: ParallelTypeBitmap = NO_AXES
    """Launches on several streams are like more blocks, so Stream is analysed as a spare BID."""

    @staticmethod
    def stated_on(kernel: Operation) -> "Axes":
        if not isinstance(kernel, nv.KernelOp):
            return Axes()
        stated = kernel.bound_axes, kernel.explicit_axes, kernel.idle_axes, kernel.stream_axis
        return Axes(*map(axes_in, stated))

    @staticmethod
    def of_launch(kernel: nv.KernelOp) -> "Axes":
        """For a kernel, or a part of one, if it is to be a single launch."""
        whole, uses = Axes.stated_on(kernel), AxisUses(kernel)
        # What the program says of an axis whose id it uses holds in all its launches.
        bound, explicit = whole.bitmap(uses.bound) | whole.bound & whole.explicit, whole.explicit
        copies_by_threads = uses.has_cooperative_ops and whole.bound.has_tid()
        if uses.has_warp_ops and not (bound.has_tid() or copies_by_threads):
            explicit = explicit.set(ParallelType.TIDx)
        live = bound | explicit | whole.bitmap(uses.extents)
        if uses.has_cooperative_ops:
            live = live.set(ParallelType.TIDx)
        sizes = zip(TIDS, kernel.required_block or (), strict=False)
        live |= ParallelTypeBitmap.of(*(axis for axis, size in sizes if size > 1))
        # A reduction counts on all the threads before the last that has work.
        for axis in live & TIDS:
            live |= ParallelTypeBitmap.of(*(a for a in TIDS if a < axis))
        return Axes(bound, explicit, ~live, whole.stream & live)

    @property
    def live(self) -> ParallelTypeBitmap:
        return ALL_AXES - self.idle

    @property
    def managed(self) -> ParallelTypeBitmap:
        """Those along which code outside a loop must behave as if executed once."""
        return self.live - (self.explicit - self.bound)

    def bitmap(self, types: Iterable[ParallelType]) -> ParallelTypeBitmap:
        types = set(types)
        plain = ParallelTypeBitmap.of(*types.intersection(THREAD_AXES))
        return plain | self.stream if ParallelType.Stream in types else plain

    def types(self, axes: ParallelTypeBitmap) -> list[ParallelType]:
        return [ParallelType.Stream if axis in self.stream else axis for axis in axes]

    def of(self, op: Operation) -> ParallelTypeBitmap:
        """The axis that a loop is bound to; none for any other op."""
        return self.bitmap([op.binding]) if isinstance(op, nv.ForOp) else NO_AXES
