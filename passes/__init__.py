"""Passes on nv IR, ending in `lower-nv-to-cuda`."""

from .legalize import LegalizePass
from .lower import CudaTarget, LowerNvToCudaPass

__all__ = ["CudaTarget", "LegalizePass", "LowerNvToCudaPass"]
