"""Who calls whom, and facts that pass from a callee up to its callers."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import TypeVar

from xdsl.ir import Operation

from ..dialect.traversal import callee_name, ops_within, symbol_name

_Node = TypeVar("_Node")
_Fact = TypeVar("_Fact")


def propagate(
    facts: dict[_Node, _Fact],
    edges: Mapping[_Node, Iterable[_Node]],
    join: Callable[[_Fact, _Fact], _Fact],
) -> dict[_Node, _Fact]:
    """Joins each node's fact into those of the nodes that it leads to, until nothing changes."""
    changed = list(facts)
    while changed:
        source = changed.pop()
        for target in edges.get(source, ()):
            if (joined := join(facts[target], facts[source])) != facts[target]:
                facts[target] = joined
                changed.append(target)
    return facts


class CallGraph:
    """Of these functions. A call of any other has no callee."""

    def __init__(
        self,
        functions: Iterable[Operation],
        walk: Callable[[Operation], Iterable[Operation]] = ops_within,
    ) -> None:
        self.functions = {symbol_name(function): function for function in functions}
        self._walk = walk
        self._calls: dict[Operation, list[Operation]] = {}

    def callee(self, op: Operation) -> Operation | None:
        name = callee_name(op)
        return None if name is None else self.functions.get(name)

    def calls_in(self, function: Operation) -> list[Operation]:
        if function not in self._calls:
            self._calls[function] = [op for op in self._walk(function) if op.name == "func.call"]
        return self._calls[function]

    def callees_of(self, function: Operation) -> list[Operation]:
        return [*dict.fromkeys(filter(None, map(self.callee, self.calls_in(function))))]

    def reachable_from(self, roots: Iterable[Operation]) -> list[Operation]:
        """The roots, and then all that they call, directly or not."""
        found = list(seen := dict.fromkeys(roots))
        for function in found:
            for callee in self.callees_of(function):
                if callee not in seen:
                    seen[callee] = None
                    found.append(callee)
        return found

    def with_callees(
        self, own: Mapping[Operation, _Fact], join: Callable[[_Fact, _Fact], _Fact]
    ) -> dict[Operation, _Fact]:
        """Each function's own fact, joined with those of all that it calls."""
        callers: dict[Operation, list[Operation]] = defaultdict(list)
        for function in own if len(own) > 1 else ():
            for callee in self.callees_of(function):
                callers[callee].append(function)
        return propagate(dict(own), callers, join)
