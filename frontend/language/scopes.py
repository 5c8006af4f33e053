"""A function's variables while its kernel is built."""

import ast
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from .source import Site, Source

# `break`, `continue` and `return` set these variables, which are merged and carried like any other.
SKIPS = "$skips"
"""After any of the three: the rest of the iteration is skipped."""
STOPS = "$stops"
"""After `break` or `return`: so is the rest of the loop."""
RETURNS = "$returns"
FLAGS = (SKIPS, STOPS, RETURNS)
AT_EXIT = "$exit_"
"""Starts the name of a value that only the paths which left have, and only they read."""
RESULT = f"{AT_EXIT}result"
AT_BREAK = f"{AT_EXIT}break_"
"""Before the name of a variable that a loop is the first to assign."""
AT_TEST = f"{AT_EXIT}test_"
"""Before the name of a variable that `:=` assigns where `and` or `or` does not stop early."""
PARTIAL = "$partial"
"""The names that have a value only on the paths that skip nothing."""

COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


class Unbound(NamedTuple):
    """Stands for a variable that has no one value. Only reading it is an error."""

    reason: str
    site: Site | None = None
    """To blame, if not the read."""


@dataclass(eq=False)
class Scope:
    source: Source
    function: Any
    """The outermost one, which has the globals and the closure."""
    names: frozenset[str]
    parent: "Scope | None" = None
    is_comprehension: bool = False

    def __post_init__(self) -> None:
        self.variables: dict[str, Any] = {**dict.fromkeys(FLAGS, False), PARTIAL: frozenset[str]()}
        self.assignments: dict[str, Site] = {}
        """The latest for each name."""
        self.dropped: set[str] = set()
        """The names whose values were not kept on a path that returned."""
        self.loops = 0
        """How many run-time loops of this function are open."""


def _own_nodes(nodes: Iterable[ast.AST], stop: tuple[type, ...] = ()) -> Iterator[ast.AST]:
    """Without the insides of functions, nor a comprehension's own variables."""
    for node in nodes:
        yield node
        if isinstance(node, ast.comprehension):
            yield from _own_nodes((node.iter, *node.ifs), stop)
        elif isinstance(node, stop):
            yield from _own_nodes(getattr(node, "orelse", ()), stop)
        elif not isinstance(node, ast.FunctionDef | ast.Lambda):
            yield from _own_nodes(ast.iter_child_nodes(node), stop)


def assigned_in(nodes: Iterable[ast.AST]) -> list[str]:
    names: dict[str, None] = {}
    for node in _own_nodes(nodes):
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            names[node.id] = None
        elif isinstance(node, ast.FunctionDef):
            names[node.name] = None
    return list(names)


def first_of(nodes: Iterable[ast.AST], *kinds: type[ast.stmt | ast.expr]) -> Any:
    return next((node for node in _own_nodes(nodes) if isinstance(node, kinds)), None)


def has_break(loop: ast.For | ast.While) -> bool:
    return any(isinstance(n, ast.Break) for n in _own_nodes(loop.body, (ast.For, ast.While)))
