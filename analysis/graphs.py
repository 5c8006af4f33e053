"""Algorithms on directed graphs, without recursion."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeVar

_Node = TypeVar("_Node")


def components(entry: _Node, successors: Callable[[_Node], Iterable[_Node]]) -> list[list[_Node]]:
    """Tarjan's strongly connected components, in topological order, each from its entry."""
    numbers, lowest = {entry: 0}, {entry: 0}
    open_nodes, path = [entry], [(entry, iter(successors(entry)), 0)]
    found: list[list[_Node]] = []
    while path:
        node, others, depth = path[-1]
        if (after := next(others, None)) is None:
            path.pop()
            if lowest[node] == numbers[node]:
                found.append(open_nodes[depth:])
                del open_nodes[depth:]
                for member in found[-1]:
                    del lowest[member]
            else:
                parent = path[-1][0]
                lowest[parent] = min(lowest[parent], lowest[node])
        elif after not in numbers:
            numbers[after] = lowest[after] = len(numbers)
            path.append((after, iter(successors(after)), len(open_nodes)))
            open_nodes.append(after)
        elif after in lowest:
            lowest[node] = min(lowest[node], numbers[after])
    return found[::-1]


def reverse_postorder(entry: _Node, successors: Callable[[_Node], Iterable[_Node]]) -> list[_Node]:
    """The nodes that the entry reaches."""
    seen, path = {entry}, [(entry, iter(successors(entry)))]
    order: list[_Node] = []
    while path:
        if (after := next(path[-1][1], None)) is None:
            order.append(path.pop()[0])
        elif after not in seen:
            seen.add(after)
            path.append((after, iter(successors(after))))
    return order[::-1]


def dominance(
    order: Sequence[_Node], successors: Callable[[_Node], Iterable[_Node]]
) -> Mapping[_Node, range]:
    """A node dominates those whose ranges start inside its own. `order` is a reverse postorder.

    The immediate dominators are found as by Cooper, Harvey and Kennedy.
    """
    numbers = {node: n for n, node in enumerate(order)}
    predecessors: list[list[int]] = [[] for _ in order]
    # The latest come first, so that the walks up the tree do not start again from its leaves.
    for node in reversed(order):
        for after in successors(node):
            predecessors[numbers[after]].append(numbers[node])
    parents, has_changed = {0: 0}, True
    while has_changed:
        has_changed = False
        for n in range(1, len(order)):
            common, *others = (each for each in predecessors[n] if each in parents)
            for other in others:
                while common != other:
                    common, other = min(common, other), parents[max(common, other)]
            has_changed |= parents.get(n) != common
            parents[n] = common
    sizes = [1] * len(order)
    for n in range(len(order) - 1, 0, -1):
        sizes[parents[n]] += sizes[n]
    starts, free = [0], [1]
    for n in range(1, len(order)):
        starts.append(free[parents[n]])
        free[parents[n]] += sizes[n]
        free.append(starts[n] + 1)
    return {node: range(starts[n], starts[n] + sizes[n]) for node, n in numbers.items()}
