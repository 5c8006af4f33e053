"""Splits a graph into our programs, and the Python that calls them and PyTorch's ops.

Ops gather in a program until one of PyTorch's needs a result. What is fused within a program is for
the back end to say. A program gives no views: it gives their bases, with the strides that tracing
found, and PyTorch takes the views. So results alias each other just as in eager mode.
"""

import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch
from torch.fx import Graph, GraphModule, Node

from .conversion import Converter, Parameter, Passing
from .formulas import Formulas
from .layouts import Layout, aligned, copied_to, require_shape, viewed_as
from .linalg.shapes import inverse
from .linalg.sizes import size_of
from .linalg.types import is_strided
from .nodes import (
    device_of,
    example,
    has_data_dependent_shape,
    is_write,
    source_of,
    storage_of,
    tensors_of,
)
from .options import Options
from .placement import CONTROL_FLOW, Fallback, Place, Placement, is_bookkeeping
from .postponing import postponed
from .programs import Program
from .rules.table import aten

_SIGNED: dict[Any, torch.dtype] = {
    getattr(torch, f"uint{bits}"): getattr(torch, f"int{bits}") for bits in (8, 16, 32, 64)
}
"""A program's integers are signless, and so take arrays of signed ones."""


def _with_results_together(graph: Graph) -> list[Node]:
    """A program cannot end between an op and its `getitem`s, which a backward may put far apart."""
    groups: dict[Node, list[Node]] = {}
    for node in graph.nodes:
        source = source_of(node)
        groups.setdefault(source if source.op == "call_function" else node, []).append(node)
    return [node for group in groups.values() for node in group]


class Partition:
    def __init__(self, module: GraphModule, options: Options) -> None:
        self._old, self._options = module, options
        self._placement = Placement(module.graph, options)
        self.programs: list[Program] = []
        self.fallbacks: list[Fallback] = self._placement.fallbacks
        self._graph, self._attributes = Graph(), dict[str, Any]()
        self._formulas = Formulas(self._graph)
        self._new: dict[Node, Any] = {}
        self._pending: dict[Node, None] = {}
        self._written: set[int] = set()
        """The storages that pending ops write."""
        self._finished: set[Node] = set()
        """The ops of the programs that have ended."""
        self._read: dict[int, set[Node]] = {}
        """For each storage, the operands of pending ops that lie in it and are not pending."""
        for node in _with_results_together(module.graph):
            if (place := self._placement.places[node]) is Place.PROGRAM:
                self._gather(node)
            elif place is Place.PYTORCH:
                self._keep(node)
        self.module = GraphModule(self._attributes, self._graph)

    def _gather(self, node: Node) -> None:
        first = next(iter(self._pending), node)
        is_apart = self._follows_write(node) or (is_write(node) and self._has_alias(node))
        if is_apart or device_of(first) != device_of(node):
            self._end_program()
        self._add(node)
        if is_write(node):
            self._written |= storage_of(node.all_input_nodes[0])
        if has_data_dependent_shape(node) and isinstance(example(node), torch.Tensor):
            self._end_program()

    def _add(self, node: Node) -> None:
        self._pending[node] = None
        for operand in node.all_input_nodes:
            for storage in () if operand in self._pending else storage_of(operand):
                self._read.setdefault(storage, set()).add(operand)

    def _keep(self, node: Node) -> None:
        """It goes before the pending ops if it can, so that they may be fused with later ones."""
        needs_pending = any(base in self._pending for base in self._bases(node.all_input_nodes))
        has_effect = node.is_impure(impure_random=False) and not is_bookkeeping(node)
        is_ordered = node.op == "output" or (node.op == "call_function" and has_effect)
        if is_ordered or self._follows_write(node):
            self._end_program()
        elif needs_pending:
            self._end_program(postponed(self._pending, self._finished, self._placement))
        if node.op == "get_attr":
            self._attributes[str(node.target)] = self._attribute(node)
        self._bind(node, new := self._graph.node_copy(node, self._fetch))
        # Tracing can be wrong about a shape, which does no harm if it is only returned.
        is_used = any(each.op != "output" for each in self._placement.readers(node))
        if is_used and has_data_dependent_shape(source_of(node)) and is_strided(example(node)):
            self._require_shape(new, example(node))

    def _require_shape(self, new: Node, value: torch.Tensor) -> None:
        """After `x[mask] + y`, tracing takes the first's size to be `y`'s, and checks nothing."""
        self._formulas.offer(new, value)
        shape = [self._formulas.value_of(size_of(size)) for size in value.shape]
        self._call(require_shape, new, shape)

    def _attribute(self, node: Node) -> Any:
        value = operator.attrgetter(str(node.target))(self._old)
        is_body = all(getattr(user.target, "__name__", "") in CONTROL_FLOW for user in node.users)
        if not (isinstance(value, GraphModule) and is_body):
            return value
        inner = Partition(value, self._options)
        self.programs += inner.programs
        self.fallbacks += inner.fallbacks
        return inner.module

    def _bind(self, old: Node, new: Node) -> None:
        self._new[old] = new
        self._formulas.offer(new, example(old))

    def _bases(self, operands: Iterable[Node]) -> set[Node]:
        """Themselves, or for views what they read."""
        found, left = set[Node](), [*operands]
        while left:
            if self._placement.places[node := left.pop()] is Place.VIEW:
                left += node.all_input_nodes
            else:
                found.add(node)
        return found

    def _has_alias(self, write: Node) -> bool:
        """A program may not be given another view of an array that it writes."""
        target = write.all_input_nodes[0]
        storage = storage_of(target)
        others = set(write.all_input_nodes).union(*(self._read.get(each, ()) for each in storage))
        # To read a view beside a write of only a part, the program might have to copy all of it.
        if write.target is aten.copy_.default and target.op == "placeholder":
            others = self._bases(others)
        others = (each for each in others if each is not target and each not in self._pending)
        return any(storage_of(other) & storage for other in others)

    def _follows_write(self, node: Node) -> bool:
        """Whether it takes an array that a pending op writes."""
        written = self._written
        return bool(written) and any(storage_of(each) & written for each in node.all_input_nodes)

    def _fetch(self, node: Node) -> Any:
        """Its value in the new graph. Views and formulas are made when first needed."""
        stack = [node]
        while node not in self._new:
            value, operands = example(top := stack[-1]), top.all_input_nodes
            if isinstance(value, torch.SymInt | int) and any(map(tensors_of, operands)):
                self._new[stack.pop()] = self._formulas.value_of(size_of(value))
            elif missing := next((each for each in operands if each not in self._new), None):
                stack.append(missing)
            else:
                self._new[stack.pop()] = self._graph.node_copy(top, self._new.__getitem__)
        return self._new[node]

    # Programs

    def _end_program(self, later: Sequence[Node] = ()) -> None:
        """Those for `later` stay pending, and are computed here only for what needs them."""
        nodes, self._pending, self._written, self._read = self._pending, {}, set(), {}
        for node in later:
            self._add(node)
        self._finished |= nodes.keys() - later
        results = [node for node in nodes if node in self._finished and self._is_result(node)]
        writes = [node for node in nodes if is_write(node)]
        if not (results or writes) or (device := device_of(next(iter(nodes)))) is None:
            return
        targets = [write.all_input_nodes[0] for write in writes]
        converter = Converter(device, targets, self._placement.is_recomputed)
        for node in nodes:
            converter.convert(node)
        program = Program(converter.finish(results), converter.positions, device, self._options)
        self.programs.append(program)
        arguments = tuple(self._argument(each, device) for each in converter.parameters)
        call = self._graph.call_function(program.caller(), arguments)
        for number, node in enumerate(results):
            result = self._call(operator.getitem, call, number) if len(results) > 1 else call
            self._bind(node, self._laid_out(result, node))
        self._new |= {
            write: self._fetch(target) for write, target in zip(writes, targets, strict=True)
        }

    def _is_result(self, node: Node) -> bool:
        if is_write(node) or not isinstance(example(node), torch.Tensor):
            return False
        is_read = any(reader not in self._finished for reader in self._placement.readers(node))
        return is_read or has_data_dependent_shape(node)

    def _call(self, function: Callable[..., Any], *arguments: Any, **keywords: Any) -> Node:
        return self._graph.call_function(function, arguments, keywords)

    def _argument(self, parameter: Parameter, device: torch.device) -> Any:
        passing, source, order = parameter
        if passing is Passing.SIZE:
            return self._formulas.value_of(source)
        if passing is Passing.SEED:
            return self._call(torch.randint, -(1 << 63), (1 << 63) - 1, (), device=device)
        if passing is Passing.DEVICE:
            return self._call(torch.empty, 0, dtype=torch.int8, device=device)
        value = self._fetch(source)
        if passing is not Passing.ITEM and (
            signed := _SIGNED.get(getattr(example(source), "dtype", None))
        ):
            value = self._graph.call_method("view", (value, signed))
        if list(order) != sorted(order):
            value = self._graph.call_method("permute", (value, *order))
        method = {Passing.CONTIGUOUS: "contiguous", Passing.ITEM: "item"}.get(passing)
        value = self._graph.call_method(method, (value,)) if method else value
        may_be_unaligned = passing is Passing.CONTIGUOUS and device.type == "cpu"
        return self._call(aligned, value) if may_be_unaligned else value

    def _laid_out(self, result: Node, node: Node) -> Node:
        layout, dtype = Layout.of(value := example(node)), value.dtype
        if has_data_dependent_shape(node):
            order = layout.order or range(value.dim())
            self._require_shape(result, value.permute(*order))
        shape, strides = ([*map(self._formulas.value_of, each)] for each in layout[:2])
        if layout.order is not None and layout.offset == 0:
            return self._call(viewed_as, result, dtype, shape, strides)
        if (order := layout.order) is not None:
            result = self._graph.call_method("permute", (result, inverse(order)))
        offset = self._formulas.value_of(layout.offset)
        return self._call(copied_to, result, dtype, shape, strides, offset)
