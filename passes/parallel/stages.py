"""What each pass on bound loops does to one function."""

from xdsl.ir import Operation

from ... import dialect as nv
from ...dialect import marks
from ..simplify import simplify
from .axes import Axes
from .barriers import insert_barriers
from .convergence import map_loops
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


def start(function: Operation, names: set[str], index_bits: int, fold: bool) -> list[Operation]:
    """Gives the launches that a kernel becomes."""
    simplify(function, index_bits, fold)
    hoist(function)
    simplify(function, index_bits, folds=False)
    return [*split(function, names)] if isinstance(function, nv.KernelOp) else [function]


def run_stage(stage: str, function: Operation, index_bits: int, fold: bool) -> None:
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
    elif is_managed and stage in _ON_SPREAD_KERNELS:
        _ON_SPREAD_KERNELS[stage](function, axes)
