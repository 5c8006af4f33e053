"""The order of the passes on device code."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from ..analysis.contents import Contents, FunctionContents
from ..dialect import KernelOp
from .base import DeviceFunctions, DevicePass
from .check_barriers import CheckBarriersPass, check_barriers
from .legalize import legalize
from .simplify import SimplifyPass, simplify
from .specialize import Specializer
from .variants import FastVariants


def loop_passes() -> Sequence[type[DevicePass]]:
    """From bound loops to the code of one thread. Most programs need not wait for these imports."""
    from .simt.barriers import PlaceBarriersPass
    from .simt.batching import BatchLoadsPass
    from .simt.distribution import DistributeLoopsPass
    from .simt.groups import MergeGroupsPass
    from .simt.hoisting import HoistPass, HoistSharedPass
    from .simt.inference import InferAxesPass
    from .simt.inlining import InlineCombinersPass, InlinePass
    from .simt.launch_ids import PassLaunchIdsPass
    from .simt.launch_shape import PlanLaunchPass
    from .simt.own_grid import UseOwnGridPass
    from .simt.predicates import PredicatePass
    from .simt.private_memory import CheckPrivateMemoryPass
    from .simt.reductions import PrivatizeReductionsPass
    from .simt.scheduling import ScheduleIterationsPass
    from .simt.splitting import SplitKernelsPass
    from .simt.unroll import UnrollLoopsPass
    from .simt.vectorize import VectorizeLoopsPass
    from .tile.block_order import OrderBlocksPass
    from .tile.copies.passes import FindTileCopiesPass, PipelineCopiesPass, WidenTileCopiesPass
    from .tile.passes import ExpandMmaPass
    from .tile.tile_passes import (
        AssignLayoutsPass,
        LowerTilesPass,
        RaiseLoopsPass,
        ScheduleTilesPass,
    )

    return (
        InlinePass,
        SimplifyPass,
        RaiseLoopsPass,
        InferAxesPass,
        HoistPass,
        ScheduleTilesPass,
        FindTileCopiesPass,
        ExpandMmaPass,
        CheckPrivateMemoryPass,
        SplitKernelsPass,
        HoistSharedPass,  # After the split, so that saved IR is never checked with it hoisted.
        PrivatizeReductionsPass,
        MergeGroupsPass,
        PredicatePass,
        ScheduleIterationsPass,
        PlaceBarriersPass,
        VectorizeLoopsPass,
        OrderBlocksPass,
        PlanLaunchPass,
        UseOwnGridPass,
        WidenTileCopiesPass,
        DistributeLoopsPass,
        PassLaunchIdsPass,
        AssignLayoutsPass,
        LowerTilesPass,
        PipelineCopiesPass,
        BatchLoadsPass,
        UnrollLoopsPass,
        InlineCombinersPass,
        SimplifyPass,
    )


def pass_named(name: str) -> type[DevicePass]:
    return next(each for each in (CheckBarriersPass, *loop_passes()) if each.name == name)


def run_pipeline(
    device: DeviceFunctions,
    index_bits: int,
    arch: str,
    fold: bool,
    last: str | None = None,
    variants: bool = False,
) -> None:
    """Makes device code legal for the emitter, unless `last` names a pass on loops to stop after.

    An empty name stops after all of those."""
    device.all = Specializer(device.all, index_bits).all_variants(device.needed_by_host)
    device.all = FastVariants(device.all, index_bits, variants).with_all()
    for function in device.all if fold and last is None else ():
        if not (isinstance(function, KernelOp) and function.variant_of):
            simplify(function, index_bits)
    contents = FunctionContents(device.all)
    check_barriers(contents)
    device.finished = {
        function
        for function in device.all
        if not (contents.own[function] & Contents.UNLOWERED)
        and not (contents.with_callees[function] & Contents.KERNEL_ONLY)
    }
    for each in loop_passes() if len(device.finished) < len(device.all) else ():
        each(index_bits, arch, fold).run(device)
        if each.name == last:
            break
    for function in device.all if last is None else ():
        legalize(function)


@dataclass(frozen=True)
class _PipelinePrefix(DevicePass):
    """Runs the pipeline up to a point."""

    LAST: ClassVar[str]

    def run(self, device: DeviceFunctions) -> None:
        run_pipeline(device, self.index_bits, self.arch, self.fold, self.LAST)


class SplitLaunchesPass(_PipelinePrefix):
    """Runs the pipeline up to the splitting of kernels into launches."""

    name, LAST = "nv-split-launches", "nv-hoist-shared"


class ExpandReductionsPass(_PipelinePrefix):
    """Runs the pipeline up to where each thread reduces its own share."""

    name, LAST = "nv-expand-reductions", "nv-merge-groups"


class AddPredicatesPass(_PipelinePrefix):
    """Runs the pipeline up to where one thread makes the writes that several would repeat."""

    name, LAST = "nv-add-predicates", "nv-predicate"


class InsertBarriersPass(_PipelinePrefix):
    """Runs the pipeline up to the insertion of block barriers."""

    name, LAST = "nv-insert-barriers", "nv-place-barriers"


class VectorizePass(_PipelinePrefix):
    """Runs the pipeline up to the vectorisation of loops."""

    name, LAST = "nv-vectorize", "nv-vectorize-loops"


class MapLoopsPass(_PipelinePrefix):
    """Runs the pipeline up to where parallel loops are strided ones, with a launch shape."""

    name, LAST = "nv-map-loops", "nv-pass-launch-ids"


class PipelinePass(_PipelinePrefix):
    """Runs the pipeline up to where tile copies are asynchronous."""

    name, LAST = "nv-pipeline", "nv-pipeline-copies"


class UnrollPass(_PipelinePrefix):
    """Runs all the passes on bound loops."""

    name, LAST = "nv-unroll", ""
