"""What stock `xdsl-opt` finds. Every user of it imports this, so the rest loads only on use."""

from xdsl.ir import Dialect
from xdsl.passes import ModulePass
from xdsl.universe import Universe
from xdsl.utils.target import Target

__all__ = ["UNIVERSE"]


def _dialect() -> Dialect:
    from ..dialect import NV

    return NV


def _lower_nv_to_cuda() -> type[ModulePass]:
    from ..passes import LowerNvToCudaPass

    return LowerNvToCudaPass


def _legalize() -> type[ModulePass]:
    from ..passes import LegalizePass

    return LegalizePass


def _cuda_target() -> type[Target]:
    from ..passes import CudaTarget

    return CudaTarget


UNIVERSE = Universe(
    all_dialects={"nv": _dialect},
    all_passes={"lower-nv-to-cuda": _lower_nv_to_cuda, "nv-legalize": _legalize},
    all_targets={"cuda": _cuda_target},
)
