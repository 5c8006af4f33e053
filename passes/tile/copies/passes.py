"""The passes on tile copies. Most kernels have none, and import nothing more."""

from .... import dialect as nv
from ....analysis.tiles import loads_tiles
from ....dialect.ops.copies import CopyOp
from ....dialect.traversal import ops_within
from ...base import DevicePass
from ...preconditions import AXES, DISTRIBUTION, TILE_COPIES, require


def _has_copies(kernel: nv.KernelOp) -> bool:
    return any(
        isinstance(op, CopyOp | nv.RowCopyOp)
        or (isinstance(op, nv.ForOp) and op.binding is nv.ParallelType.Bulk)
        or (isinstance(op, nv.ForOp) and op.stages and not loads_tiles(op))
        for op in ops_within(kernel)
    )


class FindTileCopiesPass(DevicePass):
    """Replaces Bulk nests, and the nests that start a loop with stages, with copy ops."""

    name = "nv-find-tile-copies"

    def run_on_kernel(self, kernel: nv.KernelOp) -> None:
        require(kernel, self.name, AXES)
        if kernel.idle_axes is None and _has_copies(kernel):
            from .recognition import find_tile_copies

            find_tile_copies(kernel)


class PipelineCopiesPass(DevicePass):
    """Turns tile copies into asynchronous ones, in the stages that their loop asks for."""

    name = "nv-pipeline-copies"

    def run_on_kernel(self, kernel: nv.KernelOp) -> None:
        if _has_copies(kernel):
            from .lowering import pipeline_copies

            require(kernel, self.name, AXES, TILE_COPIES, DISTRIBUTION)
            pipeline_copies(kernel, nv.Arch.named(self.arch), self.index_bits)
