"""Gives a graph's results the strides that they have in eager mode.

A decomposition may lay its result out otherwise than the op that it stands for.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch._functorch._aot_autograd.schemas import OutputType
from torch._guards import TracingContext
from torch.fx import Graph, GraphModule, Node

from .layouts import Layout
from .linalg.shapes import inverse
from .linalg.types import is_strided
from .nodes import example, has_data_dependent_shape, is_view, traced_call
from .rules.table import aten

_UNALIASED = (OutputType.non_alias, OutputType.unsafe_view_alias)


def eager_results(module: GraphModule) -> list[Any]:
    """Of Dynamo's graph, which has no decompositions."""
    results: Any = module.graph.output_node().args[0]
    values = [getattr(each, "meta", {}).get("example_value") for each in results]
    return [each if is_strided(each) else None for each in values]


def restore_strides(module: GraphModule, wanted: Sequence[Any]) -> None:
    """On a forward graph, whose results are updated inputs, the user's, and then what is saved."""
    facts, graph = _facts(), module.graph
    if not facts or len(facts.output_info) != len(wanted):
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
    if not (facts := _facts()):
        return set()
    start = len(facts.tokens) + facts.num_mutated_inp_runtime_indices
    kinds = (OutputType.alias_of_input, OutputType.is_input)
    return {n for n, info in enumerate(facts.output_info, start) if info.output_type in kinds}


def take_views_of_inputs(graph: Graph) -> None:
    """Has a result that is a view of an updated input lie in the input, and not in its new value.

    AOTAutograd may apply such a result's strides to the input, and the input may have gaps.
    """
    writes: Any = graph.find_nodes(op="call_function", target=aten.copy_.default)
    inputs = _updated_afterwards(graph) | {each.args[1]: each.args[0] for each in writes}
    output: Any = graph.output_node()
    results = list(output.args[0])
    for number in aliasing_results():
        node, views = results[number], list[Node]()
        while node not in inputs and is_view(node) and not has_data_dependent_shape(node):
            views.append(node)
            node = node.all_input_nodes[0]
        base = inputs.get(node)
        if base and base.op == "placeholder" and _differ_in_layout(example(node), example(base)):
            with graph.inserting_before(output):
                for view in reversed(views):
                    base = traced_call(graph, view.target, (base, *view.args[1:]), view.kwargs)
            results[number] = base
    output.args = (type(output.args[0])(results),)


def _updated_afterwards(forward: Graph) -> dict[Node, Node]:
    """Each result that AOTAutograd itself copies to an input, and that input."""
    if not (facts := _facts()):
        return {}
    results: Any = forward.output_node().args[0]
    inputs, start = forward.find_nodes(op="placeholder"), len(facts.tokens)
    numbers = enumerate(facts.mutated_inp_runtime_indices, start)
    return {results[n]: inputs[start + k] for n, k in numbers if facts.input_info[k].mutates_data}


def _differ_in_layout(one: Any, other: Any) -> bool:
    if not (is_strided(one) and is_strided(other)):
        return False
    one, other = Layout.of(one), Layout.of(other)
    return one.shape == other.shape and one != other


def _facts() -> Any:
    """AOTAutograd's, unless tensor subclasses have made it number the graph's values otherwise."""
    context = TracingContext.try_get()
    facts: Any = context and context.fw_metadata
    values = facts and (*facts.subclass_inp_meta, *(facts.subclass_fw_graph_out_meta or ()))
    return facts if facts and not any(hasattr(each, "attrs") for each in values) else None


def _copied(node: Node, order: Sequence[int]) -> Node:
    steps: list[tuple[Any, tuple[Any, ...], dict[str, Any]]] = [
        (aten.permute.default, (list(order),), {}),
        (aten.clone.default, (), {"memory_format": torch.contiguous_format}),
        (aten.permute.default, (inverse(order),), {}),
    ]
    for op, arguments, keywords in steps:
        node = traced_call(node.graph, op, (node, *arguments), keywords)
    return node
