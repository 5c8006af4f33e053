"""Facts about the nodes of a graph that AOTAutograd has traced."""

import operator
from typing import Any

import torch
from torch.fx import Graph, Node
from torch.fx.node import map_arg
from torch.utils._pytree import tree_leaves

from .linalg.types import is_strided
from .rules.table import aten

SYMBOLIC = (torch.SymInt, torch.SymFloat, torch.SymBool)
IN_PLACE: dict[Any, Any] = {
    getattr(getattr(aten, name), overload): getattr(getattr(aten, f"{name}_"), overload)
    for name, overloads in {
        "scatter": ("src", "value", "reduce", "value_reduce"),
        "scatter_reduce": ("two",),
        "index_fill": ("int_Scalar", "int_Tensor"),
        **dict.fromkeys(("index_put", "index_copy", "index_add", "index_reduce"), ("default",)),
        **dict.fromkeys(("scatter_add", "put"), ("default",)),
    }.items()
    for overload in overloads
}
"""For a scatter, the form that writes its first argument."""
FUNCTIONAL = {in_place: op for op, in_place in IN_PLACE.items()}


def example(node: Node) -> Any:
    """Its value while tracing: a fake tensor, a number or a sequence of those."""
    return node.meta.get("val")


def tensors_of(node: Node) -> list[torch.Tensor]:
    return [each for each in tree_leaves(example(node)) if isinstance(each, torch.Tensor)]


def device_of(node: Node) -> torch.device | None:
    """That of its results; for an op without any, of its operands."""
    tensors = (tensor for each in (node, *node.all_input_nodes) for tensor in tensors_of(each))
    return next((tensor.device for tensor in tensors), None)


def source_of(node: Node) -> Node:
    """For one of an op's several results, that op."""
    while node.target is operator.getitem and isinstance(node.args[0], Node):
        node = node.args[0]
    return node


def is_view(node: Node) -> bool:
    target = source_of(node).target
    return getattr(target, "is_view", False) or target is aten._unsafe_view.default


def is_write(node: Node) -> bool:
    """Of an input or a view of one. Functionalisation leaves a `copy_`, and reinplacing others."""
    return node.target is aten.copy_.default or node.target in FUNCTIONAL


def base_of(node: Node) -> Node:
    """For a view, what it is a view of."""
    while is_view(node):
        node = node.all_input_nodes[0]
    return node


def is_random(node: Node) -> bool:
    return torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ())


def has_data_dependent_shape(node: Node) -> bool:
    return bool(node.meta.get("unbacked_bindings"))


def is_formula(node: Node) -> bool:
    """Whether it is a number that follows from sizes and from other numbers."""
    is_number = isinstance(example(node), (*SYMBOLIC, int, float))
    is_operator = hasattr(node.target, "_schema") and "sym_" not in str(node.target)
    is_computed = node.op == "call_function" and source_of(node) is node
    return is_number and is_computed and not (is_operator or has_data_dependent_shape(node))


def storage_of(node: Node) -> set[int]:
    """That of its base, since reinplacing gives views other bases than they were traced with."""
    tensors = filter(is_strided, tensors_of(base_of(node)))
    return {tensor.untyped_storage()._cdata for tensor in tensors}  # pyright: ignore


def traced_call(graph: Graph, op: Any, arguments: tuple[Any, ...], keywords: Any) -> Node:
    """A new node, with its example."""
    node = graph.call_function(op, arguments, keywords)
    node.meta["val"] = op(*map_arg(arguments, example), **map_arg(keywords, example))
    return node


def position_of(node: Node) -> str:
    """The innermost line of the user's code, if PyTorch has kept it."""
    lines = [line.strip() for line in (node.stack_trace or "").splitlines()]
    return next((line for line in reversed(lines) if line.startswith("File ")), "")
