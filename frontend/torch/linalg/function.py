"""The text of the function that is being written.

It is text, and not xDSL's IR, because the cache is keyed on text: a hit then builds no IR at all.
"""

from collections import Counter
from collections.abc import Callable, Generator, Hashable, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import count
from typing import Any, Protocol, TypeVar

from .sizes import Size

_T = TypeVar("_T")


class Value(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def type(self) -> object: ...


class Function:
    def __init__(
        self, size_parameter: Callable[[Size], Any], seed_parameter: Callable[[], Any]
    ) -> None:
        self.size_parameter = size_parameter
        """Adds a parameter for a size that the function cannot compute."""
        self.seed_parameter = seed_parameter
        """Adds a `tensor<i64>` that is random, and new in each call."""
        self.parameters: list[str] = []
        self.size_sources: dict[Size, Callable[[], Any]] = {}
        """For a size that a tensor has, how to ask for it."""
        self.element_sources: dict[str, Callable[..., Any]] = {}
        """For a view, by its name, how to read an element from its base, so it needs no memory."""
        self.views_entered = 0
        """How many of those are being read, one through another."""
        self.recipes: dict[str, tuple[int, Callable[..., Any]]] = {}
        """For a tensor that is cheap to compute again: in how many steps, and how."""
        self.unmerged: dict[str, Any] = {}
        """For a reshape to fewer dimensions, its operand."""
        self.permutations: dict[str, tuple[str, list[int]]] = {}
        """For a permuted tensor, by its name, that of its base and the order."""
        self.hint = "value"
        """What new tensors are called."""
        self._blocks: list[list[str]] = [[]]
        self._numbers, self._uses = count(), Counter[str]()
        self._hoisted: dict[Hashable, Any] = {}

    def fresh(self, hint: str | None = None) -> str:
        if hint is None:
            return f"%{next(self._numbers)}"
        self._uses[hint] += 1
        return f"%{hint}" + f"_{self._uses[hint] - 1}" * (self._uses[hint] > 1)

    def parameter(self, type: object) -> str:
        name = f"%arg{len(self.parameters)}"
        self.parameters.append(f"{name}: {type}")
        return name

    def add(self, *lines: str) -> None:
        self._blocks[-1] += lines

    def define(self, text: str, hint: str | None = None) -> str:
        self.add(f"{(name := self.fresh(hint))} = {text}")
        return name

    def define_all(self, number: int, lines: Sequence[str], hint: str | None = None) -> list[str]:
        """An op with any number of results and of lines."""
        names = [self.fresh(hint) for _ in range(number)]
        self.add(f"{', '.join(names)} = " * bool(names) + lines[0], *lines[1:])
        return names

    @contextmanager
    def nested(self) -> Generator[list[str]]:
        """Gathers a region's lines, which are indented once it ends."""
        self._blocks.append(lines := list[str]())
        try:
            yield lines
        finally:
            lines[:] = [f"  {line}" for line in self._blocks.pop()]

    def hoisted(self, key: Hashable, make: Callable[[], _T]) -> _T:
        """A value that is made once, outside all regions."""
        if key not in self._hoisted:
            self._blocks.append(self._blocks[0])
            try:
                self._hoisted[key] = make()
            finally:
                self._blocks.pop()
        return self._hoisted[key]

    @contextmanager
    def active(self) -> Generator[None]:
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)

    def text(self, name: str, results: Sequence[Value]) -> str:
        head = f"func.func @{name}({', '.join(self.parameters)}) -> ({types(results)}) {{"
        body = (f"  {line}" for line in (*self._blocks[0], terminator("return", results)))
        return "\n".join((head, *body, "}", ""))


_current = ContextVar[Function]("function")
current = _current.get


def names(values: Sequence[Value]) -> str:
    return ", ".join(value.name for value in values)


def types(values: Sequence[Value]) -> str:
    return ", ".join(str(value.type) for value in values)


def terminator(op: str, values: Sequence[Value]) -> str:
    return f"{op} {names(values)} : {types(values)}" if values else op
