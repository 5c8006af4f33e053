"""Inserts the block barriers that a kernel's accesses need."""

from xdsl.dialects.builtin import StringAttr

from ... import dialect as nv
from ...analysis.axes import Axes
from ...analysis.barriers import BarrierAnalysis
from ...dialect.builder.op_builder import OpBuilder
from ..base import DevicePass
from ..preconditions import AXES, DISTRIBUTION, PREDICATES, require
from ..rewriting import keep_apart


class PlaceBarriersPass(DevicePass):
    """Inserts barriers: with manual synchronisation, only those that block reductions need."""

    name = "nv-place-barriers"

    def run_on_kernel(self, kernel: nv.KernelOp) -> None:
        require(kernel, self.name, AXES, PREDICATES)
        if DISTRIBUTION.is_pending(kernel):
            analysis = BarrierAnalysis(kernel, Axes.stated_on(kernel))
            for place in analysis.places:
                OpBuilder(*place).insert(nv.BarrierOp())
            keep_apart(kernel, ((each, each) for each in analysis.accesses.assumed_injective))
            kernel.synchronization = StringAttr("manual")
