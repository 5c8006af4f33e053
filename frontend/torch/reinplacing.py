"""Turns functional updates of an input back into writes of just the elements that change.

AOTAutograd traces `cache[0, positions] = k; attend(cache)` as on the left:

    row = select(cache, 0, 0)                    row = select(cache, 0, 0)
    new_row = index_put(row, [positions], k)     index_put_(row, [positions], k)
    new = select_scatter(cache, new_row, 0, 0)
    attend(new)                                  attend(cache)
    copy_(cache, new)

We go through the graph as if each such update were a write, and note for each value which view of
the input holds it, and after how many writes. Above, `row` is `cache[0]` after none, `new_row` is
`cache[0]` after one, and so `new` is `cache` after one, at no cost. If some op reads a value that a
write has since replaced, the graph stays as it was, and the `copy_` writes the whole input.
"""

from collections.abc import Collection
from typing import Any, NamedTuple

import torch
from torch.fx import Graph, Node
from torch.fx.node import map_arg

from .layouts import Layout
from .linalg.sizes import are_equal, is_static
from .linalg.types import is_strided
from .nodes import (
    IN_PLACE,
    example,
    has_data_dependent_shape,
    is_formula,
    is_view,
    storage_of,
    traced_call,
)
from .rules.table import aten
from .view_paths import ViewPath

_VIEWS: dict[Any, Any] = {
    aten.slice_scatter.default: aten.slice.Tensor,
    aten.select_scatter.default: aten.select.int,
    aten.diagonal_scatter.default: aten.diagonal.default,
}
"""For an op that replaces a part of a tensor, the one that takes that part."""


def reinplace(graph: Graph, aliasing_results: Collection[int]) -> None:
    """The results with these numbers are views of inputs in eager mode, and so may be here."""
    for copy in graph.find_nodes(op="call_function", target=aten.copy_.default):
        base = copy.all_input_nodes[0]
        if base.op != "placeholder" or not _is_writable(example(base)):
            continue
        # If `x[0] = x[1].index_fill(...)` cannot fill in place, it can still write only `x[0]`.
        choices = (_updates_behind(copy, through_copies) for through_copies in (True, False))
        for updates in filter(None, dict.fromkeys(choices)):
            plan = _Plan(base, updates)
            try:
                plan.follow(copy, aliasing_results)
            except _Unsafe:
                plan.discard()
            else:
                plan.apply(copy)
                break


def _is_writable(value: torch.Tensor) -> bool:
    if not is_strided(value):
        return False
    shape, strides, _ = Layout.of(value)
    return all(size == 1 or 0 not in (size, n) for size, n in zip(shape, strides, strict=True))


def _updates_behind(copy: Node, through_copies: bool) -> frozenset[Node]:
    """The scatters that its source is made of."""
    found, left = set[Node](), list[Any](copy.args[1:2])
    while left:
        if isinstance(node := left.pop(), Node) and node not in found:
            found.add(node)
            if node.target in _VIEWS:
                left += node.args[:2]
            elif node.target is aten.copy.default and through_copies:
                left.append(node.args[1])
            elif node.target in IN_PLACE or is_view(node):
                left.append(node.args[0])
    return frozenset(node for node in found if node.target in _VIEWS or node.target in IN_PLACE)


class _Unsafe(Exception):
    pass


class _Resident(NamedTuple):
    """A value that lies in the input's memory."""

    path: ViewPath
    version: int
    """After how many writes."""


class _Plan:
    def __init__(self, base: Node, updates: Collection[Node]) -> None:
        self._base, self._updates = base, updates
        self._whole = ViewPath(Layout.of(example(base)).shape)
        self._residents = {base: _Resident(self._whole, 0)}
        self._views = {self._whole: base}
        """The one node that will stand for each path, and that was traced with its strides."""
        self._writes: list[tuple[Node, ViewPath]] = []
        self._added: list[Node] = []

    def follow(self, copy: Node, aliasing_results: Collection[int]) -> None:
        for node in list(copy.graph.nodes):
            if node is copy:
                self._residents[copy] = _Resident(self._whole, len(self._writes))
                if self._resident(copy.args[1]) != self._residents[copy]:
                    raise _Unsafe
            elif node.op == "output":
                results: Any = node.args[0]
                for number, result in enumerate(results):
                    if self._resident(result):
                        if number not in aliasing_results:
                            raise _Unsafe
                        self._require_readable(result)
            elif any(map(self._resident, node.all_input_nodes)) and not is_formula(node):
                self._visit(node)

    def _resident(self, argument: Any) -> _Resident | None:
        return self._residents.get(argument) if isinstance(argument, Node) else None

    def _visit(self, node: Node) -> None:
        source = self._resident(node.args[0]) if node.args else None
        copied = self._resident(node.args[1]) if node.target is aten.copy.default else None
        if source and source.version and "as_strided" in str(node.target):
            raise _Unsafe  # It depends on what lies around a tensor.
        if source and is_view(node):
            self._residents[node] = _Resident(path := source.path.then(node), source.version)
            if self._has_traced_strides(node.all_input_nodes[0]):
                self._views.setdefault(path, node)
        elif source and copied and copied.path == source.path:
            self._residents[node] = copied
        elif source and node in self._updates and source.path.is_understood:
            self._update(node, source)
        else:
            self._require_operands(node)
            operands = filter(self._resident, node.all_input_nodes)
            if any(storage_of(node) & storage_of(each) for each in operands):
                raise _Unsafe  # It gives an operand back, as the call of a subgraph may.

    def _update(self, node: Node, source: _Resident) -> None:
        path = source.path
        if view := _VIEWS.get(node.target):
            part: Any = node.args[1]
            path = path.part(view, node.args[2:], node.kwargs, example(part).shape)
            if (done := self._resident(part)) and self._is_in_place(done, path, source):
                self._residents[node] = _Resident(source.path, done.version)
                return
        self._require_operands(node)
        if path not in self._views:
            self._views[path] = self._part_of(node, view)
        self._writes.append((node, path))
        self._residents[node] = _Resident(source.path, len(self._writes))

    def _is_in_place(self, part: _Resident, path: ViewPath, whole: _Resident) -> bool:
        """Whether the part lies where it is to go, and nothing around it has changed."""
        since = self._writes[whole.version : part.version]
        is_there = part.path == path and part.version >= whole.version
        return is_there and all(path.contains(written) for _, written in since)

    def _require_operands(self, node: Node) -> None:
        for operand in filter(self._resident, node.all_input_nodes):
            self._require_readable(operand)

    def _require_readable(self, node: Node) -> None:
        is_current = self._residents[node].version == len(self._writes)
        if not (is_current and self._has_traced_strides(node)):
            raise _Unsafe

    def _has_traced_strides(self, node: Node) -> bool:
        """What follows a value was traced with its strides, and may rely on them."""
        if (view := self._views.get(self._residents[node].path)) in (None, node):
            return view is node
        own, real = Layout.of(example(node)), Layout.of(example(view))
        if own.order is not None:
            return own.order == real.order
        return all(
            size == 1 or are_equal(*pair)
            for size, *pair in zip(*own[:2], real.strides, strict=True)
        )

    def _part_of(self, scatter: Node, op: Any) -> Node:
        """The view that it replaces, where tracing has not left one."""
        arguments = (scatter.args[0], *scatter.args[2:])
        numbers = (*scatter.args[2:], *scatter.kwargs.values(), *example(scatter).shape)
        if not is_static(*(each for each in numbers if each is not None)):
            raise _Unsafe  # To trace it could add a guard.
        with scatter.graph.inserting_before(scatter):
            self._added.append(view := traced_call(scatter.graph, op, arguments, scatter.kwargs))
        return view

    def discard(self) -> None:
        for node in self._added:
            node.graph.erase_node(node)

    def apply(self, copy: Node) -> None:
        graph = copy.graph
        for node, path in self._writes:
            with graph.inserting_before(node):
                self._write(node, self._views[path])
        for node, (path, _) in self._residents.items():
            if (view := self._views.get(path, node)) is not node:
                node.replace_all_uses_with(view)
        for node in reversed(self._residents):
            if not (node.users or node is self._base or has_data_dependent_shape(node)):
                graph.erase_node(node)

    def _write(self, update: Node, target: Node) -> None:
        def apart(operand: Node) -> Node:
            """A kernel may not read what it writes under another name."""
            if operand not in self._residents:
                return operand
            return traced_call(update.graph, aten.clone.default, (operand,), {})

        op, arguments, keywords = IN_PLACE.get(update.target), update.args[1:], update.kwargs
        if op is None:
            op, arguments, keywords = aten.copy_.default, arguments[:1], {}
        write = update.graph.call_function(op, (target, *map_arg(arguments, apart)), keywords)
        write.meta = update.meta | {"val": example(target)}
