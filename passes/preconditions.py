"""How far a kernel has been lowered, as its properties tell, and what a pass needs of that.

| Property | Set by | Cleared by |
| `nv.explicit` | nv-infer-axes | |
| `nv.idle` | nv-split-kernels | |
| `nv.once` | nv-infer-axes | nv-predicate |
| `synchronization(auto)` | the user, or nv-infer-axes | nv-place-barriers |
| `nv.bound` | nv-infer-axes | nv-distribute-loops |
"""

from collections.abc import Callable
from dataclasses import dataclass

from xdsl.ir import Operation

from .. import dialect as nv
from ..analysis.effects import is_cooperative
from ..analysis.tiles import loads_tiles, touches_tiles
from ..dialect import OpError, ParallelType
from ..dialect.ops.control.structured import loops_in
from ..dialect.ops.sync.threads import AxisOp
from ..dialect.traversal import ops_within


@dataclass(frozen=True)
class Prerequisite:
    """A pass that others depend on."""

    name: str
    is_pending: Callable[[nv.KernelOp], bool]


def require(kernel: nv.KernelOp, user: str, *steps: Prerequisite) -> None:
    for step in steps:
        if step.is_pending(kernel):
            raise OpError(kernel, f"is not ready for {user}; run {step.name} first")


def is_block_wide(op: Operation) -> bool:
    """Whether it is, or will become, work that a block's threads share without a parallel loop."""
    if isinstance(op, nv.ForOp):
        is_staged = op.stages is not None and op.stages.data > 1
        return is_staged or op.binding in (ParallelType.Bulk, ParallelType.Mma)
    return is_cooperative(op)


def is_parallel(op: Operation) -> bool:
    """Whether a kernel that has it leaves the use of its threads and blocks to the compiler."""
    if isinstance(op, AxisOp):
        return op.axis.data is ParallelType.Stream
    return (isinstance(op, nv.ForOp) and op.binding.is_parallel) or is_block_wide(op)


def _lacks_axes(kernel: nv.KernelOp) -> bool:
    return kernel.explicit_axes is None and (
        kernel.runs_once is not None
        or kernel.needs_barriers
        or any(is_parallel(op) or touches_tiles(op) for op in ops_within(kernel))
    )


def _has_copy_nests(kernel: nv.KernelOp) -> bool:
    return any(
        loop.binding is ParallelType.Bulk
        or (
            is_block_wide(loop)
            and loop.stages
            and not (any(map(is_cooperative, loop.body.ops)) or loads_tiles(loop))
        )
        for loop in loops_in(kernel)
    )


def _has_reductions(kernel: nv.KernelOp) -> bool:
    return any(
        op.binding.is_parallel and op.results and not op.privatized for op in loops_in(kernel)
    )


AXES = Prerequisite("nv-infer-axes", _lacks_axes)
TILE_COPIES = Prerequisite("nv-find-tile-copies", _has_copy_nests)
MMA = Prerequisite(
    "nv-expand-mma", lambda k: any(op.binding is ParallelType.Mma for op in loops_in(k))
)
SPLIT = Prerequisite(
    "nv-split-kernels", lambda k: k.explicit_axes is not None and k.idle_axes is None
)
REDUCTIONS = Prerequisite("nv-privatize-reductions", _has_reductions)
PREDICATES = Prerequisite("nv-predicate", lambda k: k.runs_once is not None)
BARRIERS = Prerequisite("nv-place-barriers", lambda k: k.needs_barriers)
DISTRIBUTION = Prerequisite("nv-distribute-loops", lambda k: k.bound_axes is not None)
