"""The back end that `torch.compile(backend="xdsl_nv")` finds through PyTorch's entry point."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from importlib import import_module
from typing import Any, TypeAlias

from torch._dynamo.backends.common import aot_autograd
from torch._functorch.partitioners import min_cut_rematerialization_partition
from torch.fx import GraphModule
from torch.fx.graph import _BoxedCodeGen  # pyright: ignore[reportPrivateUsage]

from .calls import checked, materialise_gradients, written_inputs
from .choices import pair_attention, time_libraries
from .debug import write_out
from .options import Options
from .partition import Partition
from .placement import why_not_ours
from .programs import load_all
from .reinplacing import reinplace
from .rules import DECOMPOSED, REWRITES, RULES
from .rules.table import aten
from .saved import copy_overwritten
from .seeds import keeping_random_numbers
from .strides import aliasing_results, eager_results, restore_strides, take_views_of_inputs

__all__ = ["backend"]

Finish: TypeAlias = Callable[[Partition, str], None]
"""Takes a graph and its kind: "inference", "forward" or "backward"."""


def backend(
    module: GraphModule,
    inputs: Sequence[Any],
    *,
    mode: str | None = None,
    options: Mapping[str, Any] | None = None,
) -> Callable[..., Any]:
    given = Options.given(mode, options)

    def finish(partition: Partition, kind: str) -> None:
        if folder := given.debug_folder:
            write_out(partition, kind, folder)
        load_all(partition.programs)

    return traced(module, inputs, given, finish)


def traced(
    module: GraphModule, inputs: Sequence[Any], options: Options, finish: Finish
) -> Callable[..., Any]:
    """Has AOTAutograd make graphs of ATen ops. It compiles a backward when that first runs."""
    eager, written = eager_results(module), set[int]()

    def compiler(kind: str, graph: GraphModule, _: Sequence[Any]) -> Callable[..., Any]:
        if kind != "backward":
            restore_strides(graph, eager)
            written.update(written_inputs(len(inputs)))
        reinplace(graph.graph, () if kind == "backward" else aliasing_results())
        if kind != "backward":
            take_views_of_inputs(graph.graph)
        time_libraries(graph, options)
        finish(partition := Partition(graph, options), kind)
        if kind == "backward":
            materialise_gradients(partition.module.graph)
        return _boxed(partition.module)

    compiled = aot_autograd(
        inference_compiler=partial(compiler, "inference"),
        fw_compiler=partial(compiler, "forward"),
        bw_compiler=partial(compiler, "backward"),
        partition_fn=partial(_forward_and_backward, options),
        decompositions=dict(decompositions()),
        keep_inference_input_mutations=True,
    )(module, inputs)
    return checked(compiled, module, inputs, written, options.fallback)


def _forward_and_backward(
    options: Options, joint: GraphModule, *arguments: Any, **keywords: Any
) -> Any:
    # Autograd detaches each result that it saves. The partitioner would take that for an op that
    # cannot be fused, and so never recompute such a result from narrower operands.
    for node in joint.graph.find_nodes(op="call_function", target=aten.detach.default):
        node.target = aten.alias.default
    pair_attention(joint.graph, options)
    with keeping_random_numbers(joint.graph, partial(why_not_ours, options=options)):
        forward, backward = min_cut_rematerialization_partition(joint, *arguments, **keywords)
    copy_overwritten(forward.graph, backward.graph, keywords["num_fwd_outputs"])
    return forward, backward


@cache
def decompositions() -> Mapping[Any, Callable[..., Any]]:
    theirs: Any = import_module("torch._decomp")
    table = {**theirs.core_aten_decompositions(), **theirs.get_decompositions(DECOMPOSED)}
    return {op: function for op, function in table.items() if op not in RULES} | REWRITES


def _boxed(module: GraphModule) -> Callable[..., Any]:
    """It takes a list and empties it, so that each saved tensor is freed after its last use."""
    module.graph.set_codegen(_BoxedCodeGen())
    module.recompile()
    call: Any = partial(module.forward)
    call._boxed_call = True
    return call
