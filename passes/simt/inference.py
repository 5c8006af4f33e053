"""Settles, once for a whole kernel, what its program leaves unsaid about threads and blocks."""

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, StringAttr, UnitAttr

from ... import dialect as nv
from ...analysis.axes import Axes, AxisUses
from ...analysis.tiles import has_tiles
from ...dialect import ParallelType, ParallelTypeBitmap, ParallelTypeBitmapAttr
from ...dialect.ops.tiles.base import BlockTileOp
from ...dialect.traversal import ops_within
from ...dialect.types.axes import ALL_AXES, BIDS, NO_AXES
from ..base import DevicePass
from ..preconditions import AXES, is_parallel
from ..rewriting import remove_dead_code
from .inlining import InlinePass


class InferAxesPass(DevicePass):
    """Removes dead code, and states a kernel's synchronisation and the axes it indexes by hand."""

    name = "nv-infer-axes"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        # What a callee does counts too, and no property tells whether calls have been inlined.
        InlinePass(self.index_bits, self.arch, self.fold).apply(ctx, op)
        super().apply(ctx, op)

    def run_on_kernel(self, kernel: nv.KernelOp) -> None:
        if not AXES.is_pending(kernel):
            return
        loops = (op for op in ops_within(kernel) if not isinstance(op, BlockTileOp))
        has_parallel_loops = bool(kernel.runs_once) or any(map(is_parallel, loops))
        remove_dead_code(kernel)
        # An unused tile must not change what the rest of the kernel means.
        has_parallel_loops = has_parallel_loops or has_tiles(kernel)
        uses = AxisUses(kernel)
        axes = Axes(stream=_axis_for_stream(kernel, uses))
        bound = axes.bitmap(uses.bound)
        # Without parallel loops, every thread of every block executes all of the kernel.
        explicit = axes.bitmap(uses.ids) if has_parallel_loops else ALL_AXES
        if kernel.synchronization is None:
            is_manual = explicit.has_tid() or (uses.has_warp_ops and not bound.has_tid())
            kernel.synchronization = StringAttr("manual" if is_manual else "auto")
        kernel.runs_once = UnitAttr()
        kernel.explicit_axes, kernel.bound_axes = map(ParallelTypeBitmapAttr, (explicit, bound))
        kernel.stream_axis = ParallelTypeBitmapAttr(axes.stream) if axes.stream else None


def _axis_for_stream(kernel: nv.KernelOp, uses: AxisUses) -> ParallelTypeBitmap:
    if ParallelType.Stream not in uses.all:
        return NO_AXES
    if not (spare := BIDS - Axes().bitmap(uses.all)):
        kernel.fail("can use at most three of BIDx, BIDy, BIDz and Stream")
    return ParallelTypeBitmap.of([*spare][-1])
