"""What stock `xdsl-opt` finds. Every user of it imports this, so the rest loads only on use."""

from functools import partial

from xdsl.ir import Dialect
from xdsl.passes import ModulePass
from xdsl.universe import Universe
from xdsl.utils.target import Target

__all__ = ["UNIVERSE"]

_PASSES = {
    "lower-nv-to-cuda": "LowerNvToCudaPass",
    "convert-to-nv": "ConvertToNvPass",
    "convert-linalg-to-nv": "ConvertLinalgToNvPass",
    "nv-specialize": "SpecializePass",
    "nv-split-launches": "SplitLaunchesPass",
    "nv-expand-reductions": "ExpandReductionsPass",
    "nv-add-predicates": "AddPredicatesPass",
    "nv-insert-barriers": "InsertBarriersPass",
    "nv-vectorize": "VectorizePass",
    "nv-map-loops": "MapLoopsPass",
    "nv-pipeline": "PipelinePass",
    "nv-unroll": "UnrollPass",
    "nv-legalize": "LegalizePass",
}


def _dialect() -> Dialect:
    from ..dialect import NV

    return NV


def _pass(name: str) -> type[ModulePass]:
    from .. import passes

    return getattr(passes, name)


def _cuda_target() -> type[Target]:
    from ..passes import CudaTarget

    return CudaTarget


UNIVERSE = Universe(
    all_dialects={"nv": _dialect},
    all_passes={name: partial(_pass, cls) for name, cls in _PASSES.items()},
    all_targets={"cuda": _cuda_target},
)
