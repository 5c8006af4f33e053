"""What each pass on bound loops does to one function."""

from xdsl.ir import Operation

from ... import dialect as nv
from ...analysis.axes import Axes
from ...dialect import ParallelType, marks
from ...dialect.ops.copies import CopyOp
from ...lowering import CudaOptions
from ..device_code import ops_within
from ..simplify import simplify
from .barriers import insert_barriers
from .distribution import map_loops
from .hoisting import hoist
from .launch_shape import plan_launch
from .mapping import forget_axes, pass_launch_ids
from .predicates import add_predicates
from .reductions import expand_reductions
from .splitting import split
from .unroll import unroll_loops
from .vectorize import vectorize_loops

_ON_SPREAD_KERNELS = {
    "nv-expand-reductions": expand_reductions,
    "nv-add-predicates": add_predicates,
    "nv-insert-barriers": insert_barriers,
}


def start(function: Operation, names: set[str], options: CudaOptions) -> list[Operation]:
    """Gives the launches that a kernel becomes."""
    simplify(function, options.index_bits, options.fold)
    hoist(function)
    simplify(function, options.index_bits, folds=False)
    if not isinstance(function, nv.KernelOp):
        return [function]
    if any(map(_is_for_copy_passes, ops_within(function))):
        from ..tile.mma_loops import expand_mma_loops
        from ..tile.recognition import find_tile_copies

        find_tile_copies(function)
        expand_mma_loops(function, nv.Arch.named(options.arch))
    return [*split(function, names)]


def _is_for_copy_passes(op: Operation) -> bool:
    """Most kernels have no such op, and need not wait for those imports."""
    if isinstance(op, nv.ForOp):
        return op.stages is not None or op.binding in (ParallelType.Bulk, ParallelType.Mma)
    return isinstance(op, CopyOp)


def run_stage(stage: str, function: Operation, options: CudaOptions) -> None:
    index_bits, fold = options.index_bits, options.fold
    axes = Axes.recorded_on(function)
    is_managed = marks.BOUND in function.attributes
    if stage == "nv-vectorize":
        vectorize_loops(function)
    elif stage == "nv-unroll":
        unroll_loops(function)
        simplify(function, index_bits, fold)
    elif not isinstance(function, nv.KernelOp):
        return
    elif stage == "nv-map-loops":
        if is_managed:
            plan_launch(function, axes, index_bits)
            map_loops(function, axes, index_bits)
            forget_axes(function, axes)
        pass_launch_ids(function)
    elif stage == "nv-pipeline" and any(map(_is_for_copy_passes, ops_within(function))):
        from ..tile.pipelines import pipeline_copies

        pipeline_copies(function, nv.Arch.named(options.arch))
    elif is_managed and stage in _ON_SPREAD_KERNELS:
        _ON_SPREAD_KERNELS[stage](function, axes)
