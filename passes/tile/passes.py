"""The pass on Mma loops. Most kernels have none, and import nothing more."""

from ... import dialect as nv
from ..base import DevicePass
from ..preconditions import AXES, MMA, require


class ExpandMmaPass(DevicePass):
    """Replaces nests of Mma loops with tensor-core instructions on tiles of registers."""

    name = "nv-expand-mma"

    def run_on_kernel(self, kernel: nv.KernelOp) -> None:
        if MMA.is_pending(kernel):
            from .mma.lowering import expand_mma_loops

            require(kernel, self.name, AXES)
            expand_mma_loops(kernel, nv.Arch.named(self.arch))
