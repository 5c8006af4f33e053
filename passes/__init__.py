"""Passes to nv IR and on it, ending in `lower-nv-to-cuda`."""

from ..analysis.uniformity import Uniformity as Variation
from .base import DevicePass
from .bufferize import BufferizePass
from .conversion import ConvertLinalgToNvPass, ConvertToNvPass
from .host.passes import (
    ConvertToHostPass,
    ExpandLaunchesPass,
    MakeHostProgramsPass,
    MergeKernelsPass,
    OutlineKernelsPass,
    PlanBuffersPass,
    RaiseContractionsPass,
)
from .legalize import LegalizePass
from .lower import CudaTarget, LowerNvToCudaPass
from .pipeline import (
    AddPredicatesPass,
    ExpandReductionsPass,
    InsertBarriersPass,
    MapLoopsPass,
    PipelinePass,
    SplitLaunchesPass,
    UnrollPass,
    VectorizePass,
)
from .specialize import SpecializePass
from .variants import MakeVariantsPass

__all__ = [
    "AddPredicatesPass",
    "BufferizePass",
    "ConvertLinalgToNvPass",
    "ConvertToHostPass",
    "ConvertToNvPass",
    "CudaTarget",
    "DevicePass",
    "ExpandLaunchesPass",
    "ExpandReductionsPass",
    "InsertBarriersPass",
    "LegalizePass",
    "LowerNvToCudaPass",
    "MakeHostProgramsPass",
    "MakeVariantsPass",
    "MapLoopsPass",
    "MergeKernelsPass",
    "OutlineKernelsPass",
    "PipelinePass",
    "PlanBuffersPass",
    "RaiseContractionsPass",
    "SpecializePass",
    "SplitLaunchesPass",
    "UnrollPass",
    "Variation",
    "VectorizePass",
]
