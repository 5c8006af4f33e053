"""Refuses to read, from a block's or a thread's own buffer, what another one wrote to its own."""

from ... import dialect as nv
from ...analysis.axes import Axes
from ...analysis.private_memory import PrivateMemory
from ...dialect import OpError
from ...dialect.errors import describe
from ...dialect.traversal import ancestors, ops_within
from ..base import DevicePass
from ..preconditions import AXES, MMA, SPLIT, is_parallel, require


class CheckPrivateMemoryPass(DevicePass):
    """Rejects a read of a shared or register buffer that may miss another copy's write."""

    name = "nv-check-private-memory"

    def run_on_kernel(self, kernel: nv.KernelOp) -> None:
        require(kernel, self.name, AXES, MMA)
        if SPLIT.is_pending(kernel) and _may_scatter(kernel):
            for _, read in PrivateMemory(kernel, Axes.of_launch(kernel)).lost:
                assert read.root is not None
                is_shared = read.effect.memory is nv.Memory.SHARED
                who, where = ("block", "global") if is_shared else ("thread", "shared")
                raise OpError(
                    read.op,
                    f"each {who} has its own copy of {describe(read.root)}, and this may read what "
                    f"an earlier loop gave to another; read it in that loop, or use {where} "
                    "memory. If it is only reused here, allocate it inside this loop",
                )


def _may_scatter(kernel: nv.KernelOp) -> bool:
    """Whether a parallel loop stands anywhere under a block that allocates a buffer."""
    ops = list(ops_within(kernel))
    homes = {op.parent for op in ops if isinstance(op, nv.AllocOp)}
    loops = filter(is_parallel, ops if homes else ())
    return any(each.parent in homes for loop in loops for each in (loop, *ancestors(loop)))
