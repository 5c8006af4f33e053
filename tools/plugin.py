"""What stock `xdsl-opt` finds. Every user of it imports this, so the rest loads only on use."""

from functools import partial

from xdsl.ir import Dialect
from xdsl.passes import ModulePass
from xdsl.universe import Universe
from xdsl.utils.frontend import Frontend
from xdsl.utils.target import Target

__all__ = ["UNIVERSE"]

_PASSES = {
    "lower-nv-to-cuda": "LowerNvToCudaPass",
    "convert-to-nv": "ConvertToNvPass",
    "convert-linalg-to-nv": "ConvertLinalgToNvPass",
    "nv-bufferize": "BufferizePass",
    "nv-make-host-programs": "MakeHostProgramsPass",
    "convert-to-nv-host": "ConvertToHostPass",
    "nv-outline-kernels": "OutlineKernelsPass",
    "nv-merge-kernels": "MergeKernelsPass",
    "nv-raise-contractions": "RaiseContractionsPass",
    "nv-plan-buffers": "PlanBuffersPass",
    "nv-expand-launches": "ExpandLaunchesPass",
    "nv-specialize": "SpecializePass",
    "nv-make-variants": "MakeVariantsPass",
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


_SINGLE_PASSES = """
    nv-check-barriers nv-inline nv-simplify nv-infer-axes nv-hoist nv-find-tile-copies nv-expand-mma
    nv-check-private-memory nv-hoist-shared nv-split-kernels nv-privatize-reductions nv-merge-groups
    nv-predicate nv-schedule-iterations nv-place-barriers nv-vectorize-loops nv-plan-launch
    nv-batch-loads nv-schedule-tiles nv-order-blocks nv-assign-layouts nv-lower-tiles
    nv-distribute-loops nv-pass-launch-ids nv-pipeline-copies nv-unroll-loops nv-inline-combiners
    nv-widen-tile-copies nv-use-own-grid nv-raise-loops
"""


def _dialect() -> Dialect:
    from ..dialect import NV

    return NV


def _pass(name: str) -> type[ModulePass]:
    from .. import passes
    from ..passes.pipeline import pass_named

    return getattr(passes, _PASSES[name]) if name in _PASSES else pass_named(name)


def _cuda_target() -> type[Target]:
    from ..passes import CudaTarget

    return CudaTarget


def _frontend() -> type[Frontend]:
    from ..syntax.frontend import NvMlirFrontend

    return NvMlirFrontend


UNIVERSE = Universe(
    all_dialects={"nv": _dialect},
    all_passes={name: partial(_pass, name) for name in (*_PASSES, *_SINGLE_PASSES.split())},
    all_targets={"cuda": _cuda_target},
    all_frontends={"nv-mlir": _frontend},
)
