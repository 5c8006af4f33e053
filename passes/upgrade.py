"""Brings IR that was saved between the passes of format 1 to today's properties.

Format 1 named the last pass that had run in `nv.stage`, and left out empty sets of axes.
"""

from xdsl.dialects.builtin import StringAttr, UnitAttr
from xdsl.ir import Operation

from ..dialect import KernelOp, ParallelTypeBitmapAttr, marks
from ..dialect.ops.base import axes_in
from ..dialect.ops.control.structured import loops_in
from ..dialect.types.axes import NO_AXES

_STAGES = (
    *("nv-split-launches", "nv-expand-reductions", "nv-add-predicates", "nv-insert-barriers"),
    *("nv-vectorize", "nv-map-loops", "nv-pipeline", "nv-unroll"),
)


def upgrade(function: Operation) -> None:
    last = function.attributes.pop(marks.STAGE, None)
    if not isinstance(last, StringAttr) or last.data not in _STAGES:
        return
    done = _STAGES[: _STAGES.index(last.data) + 1]
    for loop in loops_in(function):
        if loop.attributes.pop("nv.tied", None) is not None:
            loop.cyclic = UnitAttr()
        if "nv-vectorize" in done and loop.binding.is_thread:
            loop.vectorized = UnitAttr()
    if isinstance(function, KernelOp) and (function.bound_axes or "nv-map-loops" in done):
        empty = ParallelTypeBitmapAttr(NO_AXES)
        is_manual = "nv-insert-barriers" in done or axes_in(function.explicit_axes).has_tid()
        function.synchronization = StringAttr("manual" if is_manual else "auto")
        function.explicit_axes = function.explicit_axes or empty
        function.idle_axes = function.idle_axes or empty
        function.runs_once = None if "nv-add-predicates" in done else UnitAttr()
