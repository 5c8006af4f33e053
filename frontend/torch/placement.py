"""Decides for each node of a graph whether we or PyTorch run it."""

from enum import Enum, auto
from typing import Any, NamedTuple

import torch
from torch.fx import Graph, Node

from .conversion import Converter
from .libraries import why_library
from .linalg.types import Unsupported
from .nodes import (
    device_of,
    has_data_dependent_shape,
    is_formula,
    is_random,
    is_view,
    is_write,
    position_of,
    source_of,
    tensors_of,
)
from .options import Options
from .rules.table import aten

CONTROL_FLOW = ("cond", "while_loop", "invoke_subgraph")
_NAMESPACE = "xdsl_nv"
_BOOKKEEPING = (
    *(aten._local_scalar_dense, aten._assert_scalar, aten._assert_tensor_metadata),
    *(aten.sym_constrain_range, aten.sym_constrain_range_for_size, aten._assert_async),
)


class Place(Enum):
    PROGRAM = auto()
    """In one of our programs."""
    VIEW = auto()
    """Wherever it is used: each program reads through it, and PyTorch makes it without a kernel."""
    GENERATED = auto()
    """It needs no tensor, as `arange` does not, so each program that uses it computes it."""
    FORMULA = auto()
    """A number that is computed from sizes, wherever it is used."""
    PYTORCH = auto()


class Fallback(NamedTuple):
    """An op that launches a kernel of PyTorch's."""

    op: str
    reason: str
    position: str

    def __str__(self) -> str:
        return f"{self.op}: {self.reason}" + f" ({self.position})" * bool(self.position)


class UnsupportedOperator(NotImplementedError):
    """With the option `"fallback": False`, the ops that would have had to run in PyTorch."""


class Placement:
    def __init__(self, graph: Graph, options: Options) -> None:
        self.places: dict[Node, Place] = {}
        self.fallbacks: list[Fallback] = []
        self._options = options
        # Beside a GPU, work on the CPU is the host's, and has no business on the simulator.
        has_gpu = any(tensor.is_cuda for node in graph.nodes for tensor in tensors_of(node))
        self._kind = "cuda" if has_gpu else "cpu"
        for node in graph.nodes:
            self.places[node] = self._place(node)
        for node in (node for node in graph.nodes if self.places[node] is Place.GENERATED):
            if any(self.places[each] is Place.PYTORCH for each in self.readers(node)):
                self.places[node] = Place.PROGRAM
        if self.fallbacks and not options.fallback:
            found = {fallback[:2]: fallback for fallback in reversed(self.fallbacks)}
            raise UnsupportedOperator(
                'xdsl_nv cannot compile these ops; without "fallback": False, PyTorch runs them'
                + "".join(f"\n  {fallback}" for fallback in reversed(found.values()))
            )

    def is_recomputed(self, node: Node) -> bool:
        return self.places[node] in (Place.VIEW, Place.GENERATED)

    def readers(self, node: Node) -> list[Node]:
        """The nodes that need its elements, directly or through views."""
        found, left = list[Node](), list(node.users)
        while left:
            if self.places[user := left.pop()] is Place.VIEW:
                left += user.users
            elif self.places[user] is not Place.FORMULA:
                found.append(user)
        return found

    def _place(self, node: Node) -> Place:
        if node.op != "call_function":
            return Place.PYTORCH
        if is_formula(node):
            return Place.FORMULA
        if (source := source_of(node)) is not node:
            return self.places[source]
        device = device_of(node)
        if device is None or (device.type == "cpu" != self._kind) or _needs_no_kernel(node):
            return Place.PYTORCH
        if reason := self._why_not(node, device):
            if not (is_view(node) or _is_transfer(node)):
                self.fallbacks.append(Fallback(_name_of(node), reason, position_of(node)))
            return Place.PYTORCH
        if is_view(node):
            # The size of `x[:n.item()]` is a new symbol, which only the view itself can give.
            return Place.PYTORCH if has_data_dependent_shape(node) else Place.VIEW
        has_operands = any(map(tensors_of, node.all_input_nodes))
        return Place.PROGRAM if has_operands or is_random(node) else Place.GENERATED

    def _why_not(self, node: Node, device: torch.device) -> str | None:
        if device.type != self._kind:
            return f"it is on {device}"
        return why_not_ours(node, device, self._options)


def why_not_ours(node: Node, device: torch.device, options: Options) -> str | None:
    try:
        Converter(device, node.all_input_nodes[: is_write(node)]).convert(node)
    except Unsupported as reason:
        return str(reason)
    return why_library(node, options)


def _operator_of(node: Node) -> Any:
    """An op that writes its arguments or has other effects is wrapped, to make it functional."""
    name = getattr(node.target, "__name__", "")
    if name == "with_effects":
        return node.args[1]
    return node.args[0] if name.startswith("auto_functionalized") else node.target


def _name_of(node: Node) -> str:
    op = _operator_of(node)
    return str(op) if hasattr(op, "_schema") else op.__name__


def is_bookkeeping(node: Node) -> bool:
    return getattr(_operator_of(node), "overloadpacket", None) in _BOOKKEEPING


def _needs_no_kernel(node: Node) -> bool:
    """Of PyTorch's, that is."""
    op = _operator_of(node)
    return (
        getattr(op, "namespace", None) == _NAMESPACE
        or is_bookkeeping(node)
        or op.__name__ in CONTROL_FLOW
    )


def _is_transfer(node: Node) -> bool:
    devices = {each.device for n in (node, *node.all_input_nodes) for each in tensors_of(n)}
    copies = (aten._to_copy.default, aten.copy.default, aten.copy_.default)
    return len(devices) > 1 and node.target in copies
