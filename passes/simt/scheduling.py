"""Fixes which thread executes which iteration, where that saves a barrier or must be known.

Two loops need no barrier between them if each thread touches only its own elements in both. That
takes the same distribution, `nv.cyclic`, which no later pass may change. To leave room for vectors,
all such loops on an axis are first strip-mined by one width.
"""

from collections.abc import Sequence

from xdsl.dialects.builtin import UnitAttr

from ... import dialect as nv
from ...analysis.axes import Axes
from ...analysis.barriers import BarrierAnalysis
from ...analysis.indices.index_analysis import IndexAnalysis
from ...dialect import ParallelType
from ...dialect.builder.op_builder import OpBuilder
from ...dialect.ops.control.structured import loops_in
from ...dialect.types.axes import TIDS
from ..base import DevicePass
from ..preconditions import AXES, PREDICATES, require
from .vector_plan import NotVectorizable, is_innermost, keeps_registers, plan_vectors


class ScheduleIterationsPass(DevicePass):
    """Gives a cyclic distribution to the thread-bound loops that keep to the same elements."""

    name = "nv-schedule-iterations"

    def run_on_kernel(self, kernel: nv.KernelOp) -> None:
        require(kernel, self.name, AXES, PREDICATES)
        if not kernel.needs_barriers:
            return
        related = BarrierAnalysis(kernel, Axes.stated_on(kernel), assume_cyclic=True).relied_on
        for axis in TIDS:
            loops = [loop for loop in related if loop.binding is axis]
            if not any(loop.cyclic for loop in loops):
                lanes = _common_width(loops)
                for loop in loops:
                    (_strip_mined(loop, lanes) if lanes else loop).cyclic = UnitAttr()
        for loop in loops_in(kernel):
            if loop.binding.is_thread and keeps_registers(loop):
                loop.cyclic = UnitAttr()


def _common_width(loops: Sequence[nv.ForOp]) -> int | None:
    if not loops or not all(map(is_innermost, loops)):
        return None
    indices = IndexAnalysis()
    try:
        return max(plan_vectors(loop, indices).lanes for loop in loops)
    except NotVectorizable:
        return None


def _strip_mined(loop: nv.ForOp, lanes: int) -> nv.ForOp:
    """Gives the outer loop. The inner one is bound to Vectorize."""
    builder = OpBuilder.before(loop)
    step = builder.constant(lanes)
    outer = builder.insert(nv.ForOp(loop.lower, loop.upper, step, loop.initial, None, loop.binding))
    outer.privatized, outer.any_shape = loop.privatized, loop.any_shape
    loop.privatized = loop.any_shape = None
    for old, new in zip(loop.results, outer.results, strict=True):
        old.replace_all_uses_with(new)
    inner, (first, *carried) = builder.inside(outer.body.block), outer.body.block.args
    first.name_hint = "first"
    end = inner.apply(nv.MinOp, inner.apply(nv.AddOp, first, lanes), loop.upper, "end")
    inner.move(loop)
    loop.operands = [first, end, loop.step, *carried]
    loop.parallel = nv.ParallelTypeAttr(ParallelType.Vectorize)
    inner.yield_(loop.results)
    outer.unroll_count = 1
    return outer
