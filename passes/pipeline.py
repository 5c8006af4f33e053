"""The passes on bound loops, in order. A function records how far it has come."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from .. import dialect as nv
from ..analysis.call_graph import callee_name, symbol_name
from ..dialect import OpError, marks
from ..dialect.ops.copies import TileOp
from ..dialect.ops.functions import verify_device_function
from ..dialect.ops.kernel.bindings import verify_bindings
from ..lowering.options import DEFAULT_ARCH, CudaOptions
from .device_code import ops_within, rewrite_device_code
from .simt.calls import CallGraph, Holds
from .simt.divergence import reject_divergent
from .specialize import Specializer

STAGES = (
    "nv-split-launches",
    "nv-expand-reductions",
    "nv-add-predicates",
    "nv-insert-barriers",
    "nv-vectorize",
    "nv-map-loops",
    "nv-pipeline",
    "nv-unroll",
)


def run_stages(
    functions: Sequence[Operation],
    last: str,
    options: CudaOptions,
    needed_by_host: Collection[str] = (),
) -> list[Operation]:
    """Changes verified device code, and gives it with new kernels and without inlined functions."""
    by_name = {symbol_name(function): function for function in functions}
    graph = CallGraph(by_name)
    _reject_divergence(by_name, graph)
    is_begun = {name for name, op in by_name.items() if marks.STAGE in op.attributes}
    if not is_begun and not any(Holds.WORK in held for held in graph.own.values()):
        return list(functions)
    # Most programs have no bound loops, and need not wait for these imports.
    from .simt.stages import run_stage, start

    for name, function in by_name.items():
        is_new = isinstance(function, nv.KernelOp) and name not in is_begun
        if is_new and Holds.SPREAD in graph.holds[name]:
            graph.inline_into(name)
    names, results = set(by_name), list[Operation]()
    for name, function in by_name.items():
        is_kernel, held = isinstance(function, nv.KernelOp), graph.holds[name]
        if Holds.SPREAD in held and not is_kernel:
            if name not in graph.inlined or name in needed_by_host:
                tiles = any(isinstance(op, TileOp) for op in ops_within(function))
                deed = "copies a tile" if tiles else "spreads work over a launch"
                raise OpError(function, f"{deed}, so only a kernel can call it")
            continue
        parts = [function]
        if Holds.WORK in graph.own[name] or Holds.SPREAD in held or name in is_begun:
            if name not in is_begun:
                verify_device_function(function)
                verify_bindings(function)
                graph.mark_pure_calls(function)
                parts = start(function, names, options)
            for part in parts:
                for stage in STAGES[_stages_done(part) : STAGES.index(last) + 1]:
                    run_stage(stage, part, options)
                    part.attributes[marks.STAGE] = StringAttr(stage)
        results += parts
    return _without_unused(results, graph.inlined.difference(needed_by_host))


def _stages_done(function: Operation) -> int:
    done = marks.texts_in(function.attributes.get(marks.STAGE))
    return sum(STAGES.index(stage) + 1 for stage in done if stage in STAGES)


def _reject_divergence(functions: dict[str, Operation], graph: CallGraph) -> None:
    for name, function in functions.items():
        calls = (call for call in graph.calls[name] if Holds.BARRIER in graph.callee_holds(call))
        nested = [op for op in (*graph.barriers[name], *calls) if op.parent_op() is not function]
        if nested and marks.STAGE not in function.attributes:
            reject_divergent(function, nested)


def _without_unused(functions: list[Operation], optional: set[str]) -> list[Operation]:
    by_name = {symbol_name(function): function for function in functions}
    reached = [name for name in by_name if name not in optional]
    for name in reached if optional else ():
        for callee in filter(None, map(callee_name, ops_within(by_name[name]))):
            if callee in optional:
                optional.remove(callee)
                reached.append(callee)
    return [function for name, function in by_name.items() if name not in optional]


@dataclass(frozen=True)
class _StagePass(ModulePass):
    """Runs the earlier passes on bound loops too, where they have not yet run."""

    index_bits: int = 64
    arch: str = DEFAULT_ARCH

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        def rewrite(functions: list[Operation], for_host: list[str]) -> list[Operation]:
            variants = Specializer(functions, self.index_bits).all_variants(for_host)
            return run_stages(
                variants, self.name, CudaOptions(self.arch, self.index_bits), for_host
            )

        rewrite_device_code(op, rewrite)


@dataclass(frozen=True)
class SplitLaunchesPass(_StagePass):
    """Splits kernels at `nv.segmenter_set`, and where one block needs another's work."""

    name = "nv-split-launches"


@dataclass(frozen=True)
class ExpandReductionsPass(_StagePass):
    """Gives each thread its own share of a reduction, and joins the shares after the loop."""

    name = "nv-expand-reductions"


@dataclass(frozen=True)
class AddPredicatesPass(_StagePass):
    """Leaves to one thread the writes that several would repeat."""

    name = "nv-add-predicates"


@dataclass(frozen=True)
class InsertBarriersPass(_StagePass):
    """Inserts the block barriers that memory accesses need."""

    name = "nv-insert-barriers"


@dataclass(frozen=True)
class VectorizePass(_StagePass):
    """Vectorises the loops that ask for it, and innermost thread-bound loops."""

    name = "nv-vectorize"


@dataclass(frozen=True)
class MapLoopsPass(_StagePass):
    """Turns spread loops into strided ones, and works out the launch shape."""

    name = "nv-map-loops"


@dataclass(frozen=True)
class PipelinePass(_StagePass):
    """Turns tile copies into asynchronous ones, in the stages that their loop asks for."""

    name = "nv-pipeline"


@dataclass(frozen=True)
class UnrollPass(_StagePass):
    """Unswitches and unrolls loops, and inlines `nv.combine`."""

    name = "nv-unroll"
