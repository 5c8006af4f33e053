"""Gives a graph's results the strides that they have in eager mode.

A decomposition may lay its result out otherwise than the op that it stands for.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch._functorch._aot_autograd.schemas import OutputType
from torch._guards import TracingContext
from torch.fx import GraphModule, Node

from .layouts import Layout
from .linalg.shapes import inverse
from .linalg.types import is_strided
from .nodes import example
from .rules.table import aten

_UNALIASED = (OutputType.non_alias, OutputType.unsafe_view_alias)


def eager_results(module: GraphModule) -> list[Any]:
    """Of Dynamo's graph, which has no decompositions."""
    results: Any = module.graph.output_node().args[0]
    values = [getattr(each, "meta", {}).get("example_value") for each in results]
    return [each if is_strided(each) else None for each in values]


def restore_strides(module: GraphModule, wanted: Sequence[Any]) -> None:
    """On a forward graph, whose results are updated inputs, the user's, and then what is saved."""
    context, graph = TracingContext.try_get(), module.graph
    facts: Any = context and context.fw_metadata
    if not facts or len(facts.output_info) != len(wanted) or _has_subclasses(facts):
        return
    output: Any = graph.output_node()
    results = list(output.args[0])
    start = len(facts.tokens) + facts.num_mutated_inp_runtime_indices
    bases = {info.base_idx for info in facts.output_info if "base_is_user" in info.output_type.name}
    for number, (info, eager) in enumerate(zip(facts.output_info, wanted, strict=True)):
        node = results[start + number]
        if eager is None or info.output_type not in _UNALIASED or number in bases:
            continue
        order = Layout.of(eager).order
        if (
            order is not None
            and is_strided(example(node))
            and Layout.of(example(node)).order != order
        ):
            with graph.inserting_before(output):
                results[start + number] = _copied(node, order)
    output.args = (type(output.args[0])(results),)


def aliasing_results() -> set[int]:
    """The numbers of a forward graph's results that AOTAutograd makes again from an input."""
    context = TracingContext.try_get()
    facts: Any = context and context.fw_metadata
    if not facts or _has_subclasses(facts):
        return set()
    start = len(facts.tokens) + facts.num_mutated_inp_runtime_indices
    kinds = (OutputType.alias_of_input, OutputType.is_input)
    return {n for n, info in enumerate(facts.output_info, start) if info.output_type in kinds}


def _has_subclasses(facts: Any) -> bool:
    return any(hasattr(each, "attrs") for each in facts.subclass_fw_graph_out_meta or ())


def _copied(node: Node, order: Sequence[int]) -> Node:
    steps: list[tuple[Any, tuple[Any, ...], dict[str, Any]]] = [
        (aten.permute.default, (list(order),), {}),
        (aten.clone.default, (), {"memory_format": torch.contiguous_format}),
        (aten.permute.default, (inverse(order),), {}),
    ]
    for op, arguments, keywords in steps:
        value = op(example(node), *arguments, **keywords)
        node = node.graph.call_function(op, (node, *arguments), keywords)
        node.meta["val"] = value
    return node
