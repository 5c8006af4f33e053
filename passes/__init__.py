"""Passes on nv IR, ending in `lower-nv-to-cuda`."""

from .legalize import LegalizePass
from .lower import CudaTarget, LowerNvToCudaPass
from .parallel.pipeline import (
    AddPredicatesPass,
    ExpandReductionsPass,
    InsertBarriersPass,
    MapLoopsPass,
    SplitLaunchesPass,
    UnrollPass,
    VectorizePass,
)
from .parallel.variation import Variation
from .specialize import SpecializePass

__all__ = [
    "AddPredicatesPass",
    "CudaTarget",
    "ExpandReductionsPass",
    "InsertBarriersPass",
    "LegalizePass",
    "LowerNvToCudaPass",
    "MapLoopsPass",
    "SpecializePass",
    "SplitLaunchesPass",
    "UnrollPass",
    "Variation",
    "VectorizePass",
]
