"""The passes on tile copies. Most kernels have none, and import nothing more."""

from xdsl.ir import Operation

from .... import dialect as nv
from ....analysis.tiles import loads_tiles
from ....dialect.ops.copies import CopyOp
from ....dialect.traversal import ops_within
from ....dialect.types.layout import memory_of
from ...base import DevicePass
from ...preconditions import AXES, BARRIERS, DISTRIBUTION, PREDICATES, SPLIT, TILE_COPIES, require


def _has_copies(kernel: nv.KernelOp) -> bool:
    return any(
        isinstance(op, CopyOp | nv.RowCopyOp)
        or (isinstance(op, nv.ForOp) and op.binding is nv.ParallelType.Bulk)
        or (isinstance(op, nv.ForOp) and op.stages and not loads_tiles(op))
        for op in ops_within(kernel)
    )


def _stores_a_load(op: Operation) -> bool:
    """To shared memory, perhaps through a branch."""
    is_shared = isinstance(op, nv.StoreOp) and memory_of(op.memref) is nv.Memory.SHARED
    return is_shared and isinstance(op.operands[0].owner, nv.LoadOp | nv.IfOp)


class FindTileCopiesPass(DevicePass):
    """Replaces Bulk nests, and the nests that start a loop with stages, with copy ops."""

    name = "nv-find-tile-copies"

    def run_on_kernel(self, kernel: nv.KernelOp) -> None:
        require(kernel, self.name, AXES)
        if kernel.idle_axes is None and _has_copies(kernel):
            from .recognition import find_tile_copies

            find_tile_copies(kernel)


class WidenTileCopiesPass(DevicePass):
    """Replaces other nests that load a tile element by element with `nv.row_copy`.

    It runs once the launch is planned, so that the block is still the one that the loops ask for.
    """

    name = "nv-widen-tile-copies"

    def run_on_kernel(self, kernel: nv.KernelOp) -> None:
        require(kernel, self.name, AXES, SPLIT, PREDICATES, BARRIERS)
        if DISTRIBUTION.is_pending(kernel) and any(map(_stores_a_load, ops_within(kernel))):
            from .widening import widen_tile_copies

            widen_tile_copies(kernel, self.index_bits)


class PipelineCopiesPass(DevicePass):
    """Turns tile copies into asynchronous ones, in the stages that their loop asks for."""

    name = "nv-pipeline-copies"

    def run_on_kernel(self, kernel: nv.KernelOp) -> None:
        if _has_copies(kernel):
            from .lowering import pipeline_copies

            require(kernel, self.name, AXES, TILE_COPIES, DISTRIBUTION)
            pipeline_copies(kernel, nv.Arch.named(self.arch), self.index_bits)
