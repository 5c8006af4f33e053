"""Facts about the nodes of a graph that AOTAutograd has traced."""

import operator
from typing import Any

import torch
from torch.fx import Node
from torch.utils._pytree import tree_leaves

from .rules.table import aten

SYMBOLIC = (torch.SymInt, torch.SymFloat, torch.SymBool)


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
    """Functionalisation leaves one of these at the end for each input that is updated in place."""
    return node.target is aten.copy_.default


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
    return {tensor.untyped_storage()._cdata for tensor in tensors_of(node)}  # pyright: ignore


def position_of(node: Node) -> str:
    """The innermost line of the user's code, if PyTorch has kept it."""
    lines = [line.strip() for line in (node.stack_trace or "").splitlines()]
    return next((line for line in reversed(lines) if line.startswith("File ")), "")
