"""Writes the Python that computes sizes, from those of the tensors that exist by then."""

import math
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import torch
from torch.fx import Graph, Node, Proxy
from torch.fx.proxy import GraphAppendingTracer

from .linalg.sizes import Size, expression_of, is_static, size_of
from .linalg.types import is_strided
from .nodes import SYMBOLIC

_interpret: Any = import_module("torch.utils._sympy.interp").sympy_interp
_Reference: Any = import_module("torch.utils._sympy.reference").PythonReferenceAnalysis


def _traced(rounding: Callable[[float], int]) -> Any:
    def call(number: Proxy, _: torch.dtype) -> Proxy:
        return number.tracer.create_proxy("call_function", rounding, (number,), {})

    return staticmethod(call)


class _Python(_Reference):
    """With the operations that PyTorch's own class cannot apply to proxies."""

    ceil_to_int, floor_to_int = _traced(math.ceil), _traced(math.floor)
    trunc_to_int, round_to_int = _traced(math.trunc), _traced(round)

    @staticmethod
    def int_truediv(dividend: Any, divisor: Any) -> Any:
        return dividend / divisor


class Formulas:
    def __init__(self, graph: Graph) -> None:
        self._graph, self._tracer = graph, GraphAppendingTracer(graph)
        self._sources: dict[Size, Callable[[], Node]] = {}
        self._layout_sources: dict[Size, Callable[[], Node]] = {}
        """A last resort, since a dimension of size 1 may have any stride when the graph runs."""
        self._nodes: dict[Size, Any] = {}

    def offer(self, node: Node, example: Any) -> None:
        """Lets later formulas use what this node of the new graph knows."""
        if isinstance(example, SYMBOLIC):
            self._sources.setdefault(expression_of(example), lambda: node)
        elif is_strided(example):

            def query(method: str, *arguments: int) -> Callable[[], Node]:
                return partial(self._graph.call_method, method, (node, *arguments))

            for axis, (size, step) in enumerate(zip(example.shape, example.stride(), strict=True)):
                self._sources.setdefault(size_of(size), query("size", axis))
                self._layout_sources.setdefault(size_of(step), query("stride", axis))
            offset = size_of(example.storage_offset())
            self._layout_sources.setdefault(offset, query("storage_offset"))

    def value_of(self, size: Size) -> Any:
        """An int, or a node."""
        if is_static(size):
            return size_of(size)
        if size not in self._nodes:
            self._nodes[size] = (
                source() if (source := self._sources.get(size)) else self._made(size)
            )
        return self._nodes[size]

    def _made(self, size: Size) -> Any:
        if size.is_Symbol:
            assert size in self._layout_sources, f"no input of the graph gives {size}"
            return self._layout_sources[size]()
        symbols = sorted(size.free_symbols, key=str)
        values = {symbol: Proxy(self.value_of(symbol), self._tracer) for symbol in symbols}
        return getattr(value := _interpret(_Python, values, size), "node", value)
