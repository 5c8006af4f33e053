"""The part that each axis has in a kernel."""

from collections.abc import Iterable
from dataclasses import dataclass

from xdsl.ir import Operation

from .. import dialect as nv
from ..dialect import ParallelType, ParallelTypeBitmap, ParallelTypeBitmapAttr, marks
from ..dialect.ops.sync.threads import AxisOp, WarpOp
from ..dialect.types.attributes import THREAD_AXES
from ..dialect.types.axes import ALL_AXES, BIDS, NO_AXES, TIDS
from ..passes.device_code import ops_within


@dataclass(frozen=True)
class Axes:
    bound: ParallelTypeBitmap = NO_AXES
    by_hand: ParallelTypeBitmap = NO_AXES
    idle: ParallelTypeBitmap = NO_AXES
    stream: ParallelTypeBitmap = NO_AXES
    """Launches on several streams are like more blocks, so Stream is analysed as a spare BID."""

    @staticmethod
    def found_in(kernel: nv.KernelOp) -> "Axes":
        bound: set[ParallelType] = set()
        by_hand: set[ParallelType] = set()
        measured: set[ParallelType] = set()
        has_warp_ops = False
        for op in ops_within(kernel):
            if isinstance(op, nv.ForOp):
                bound.add(op.binding)
            elif isinstance(op, AxisOp):
                (by_hand if isinstance(op, nv.IdOp) else measured).add(op.axis.data)
            elif isinstance(op, nv.TileCopyOp):
                bound.update(marks.axes_in(op, marks.BOUND))
                measured.add(ParallelType.TIDx)
            has_warp_ops |= isinstance(op, WarpOp)
        if has_warp_ops and not Axes().bitmap(bound).has_tid():
            by_hand.add(ParallelType.TIDx)
        used = bound | by_hand | measured
        stream = NO_AXES
        if ParallelType.Stream in used:
            spare = BIDS - Axes().bitmap(used)
            if not spare:
                kernel.fail("can use at most three of BIDx, BIDy, BIDz and Stream")
            stream = ParallelTypeBitmap.of([*spare][-1])
        known = Axes(stream=stream)
        live = known.bitmap(used)
        # A reduction counts on all the threads before the last that has work.
        for axis in live & TIDS:
            live |= ParallelTypeBitmap.of(*THREAD_AXES[3 : THREAD_AXES.index(axis)])
        return Axes(known.bitmap(bound), known.bitmap(by_hand), ~live, stream)

    @staticmethod
    def recorded_on(function: Operation) -> "Axes":
        return Axes(*(marks.axes_in(function, mark) for mark in _MARKS))

    def record_on(self, kernel: nv.KernelOp) -> None:
        sets = self.bound, self.by_hand, self.idle, self.stream
        for mark, axes in zip(_MARKS, sets, strict=True):
            if axes or mark == marks.BOUND:
                kernel.attributes[mark] = ParallelTypeBitmapAttr(axes)

    @property
    def live(self) -> ParallelTypeBitmap:
        return ALL_AXES - self.idle

    @property
    def managed(self) -> ParallelTypeBitmap:
        """Those along which code outside a loop must behave as if run once."""
        return self.live - (self.by_hand - self.bound)

    def bitmap(self, types: Iterable[ParallelType]) -> ParallelTypeBitmap:
        types = set(types)
        plain = ParallelTypeBitmap.of(*types.intersection(THREAD_AXES))
        return plain | self.stream if ParallelType.Stream in types else plain

    def types(self, axes: ParallelTypeBitmap) -> list[ParallelType]:
        return [ParallelType.Stream if axis in self.stream else axis for axis in axes]

    def of(self, op: Operation) -> ParallelTypeBitmap:
        """The axis that a loop is bound to; none for any other op."""
        return self.bitmap([op.binding]) if isinstance(op, nv.ForOp) else NO_AXES


_MARKS = (marks.BOUND, marks.BY_HAND, marks.IDLE, marks.STREAM)
