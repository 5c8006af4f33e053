"""The state of building one kernel: where ops go, and which Python code they stand for."""

from collections.abc import Callable, Generator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

from xdsl.dialects.builtin import FileLineColLoc, IntAttr, StringAttr
from xdsl.ir import Block, Operation, SSAValue

from ...dialect.builder import KernelBuilder, OpBuilder
from ...dialect.ops.control.structured import is_control_flow
from ...dialect.positions import inlined_at
from ...runtime.errors import CompileError
from .guards import Guards
from .scopes import Scope
from .source import Node, Site

_T = TypeVar("_T")
_Op = TypeVar("_Op", bound=Operation)
_current: ContextVar["Trace"] = ContextVar("trace")
_MOST_FOLDED_ITERATIONS = 4096
_MUTATION = (
    "this would change a {} under a run-time loop or branch, but Python's objects exist only "
    "while the kernel is compiled; assign a variable, use nv.registers, or unroll the loop with "
    "nv.static_range"
)


class _NotConstant(BaseException):
    """Code that was being run at compile time needs an op."""


class _Birth(NamedTuple):
    held: object
    region: object
    number: int


class _Builder(OpBuilder):
    def __init__(self, block: Block, trace: "Trace") -> None:
        super().__init__(block, None, None)
        self._trace = trace

    def insert(self, op: _Op) -> _Op:
        if self._trace.is_folding:
            op.drop_all_references()
            raise _NotConstant
        op.location = self._trace.location()
        if op.regions and not is_control_flow(op):
            for inner in op.walk():
                # A combiner's ops that the IR builder made itself have no column.
                if not getattr(inner.location, "column", IntAttr(0)).data:
                    inner.location = op.location
        return self.move(op)


def _location(site: Site) -> FileLineColLoc:
    at = site.position
    return FileLineColLoc(StringAttr(at.file), IntAttr(at.line), IntAttr(at.column))


class Trace:
    def __init__(self, kernel: KernelBuilder, site: Site, call: Callable[..., Any]) -> None:
        self.kernel, self.site, self.call = kernel, site, call
        self.guards = Guards()
        self.scope: Scope
        self.callers: list[Site] = []
        self.branches = 0
        """How many run-time branches are open."""
        self.accumulators: set[SSAValue] = set()
        """The values that parallel loops reduce."""
        self.limits: dict[SSAValue, range] = {}
        """For each integer argument, the values that fit all the types it takes."""
        self.breaking: set[Node] = set()
        """The `for` loops that were seen to end early."""
        self.is_folding = False
        self.guesses: int | None = None
        """How many were made, while a loop's body is built for the first time."""
        self._region: object = self
        self._births: dict[int, _Birth] = {}
        self._frozen: dict[int, object] = {}
        self._mutations: list[tuple[_Birth, Site]] = []
        self._iterations = 0
        self._locations: dict[tuple[Site, ...], FileLineColLoc] = {}

    @contextmanager
    def active(self) -> Generator[None]:
        token = _current.set(self)
        try:
            with self.inside(self.kernel.op.body.block):
                yield
        finally:
            _current.reset(token)

    def _calls(self) -> list[Site]:
        """The innermost first, and each once, however deep a recursion goes."""
        return list(dict.fromkeys(reversed(self.callers[1:])))

    def location(self) -> FileLineColLoc:
        if (found := self._locations.get(key := (self.site, *self.callers[1:]))) is None:
            found = inlined_at(_location(self.site), [*map(_location, self._calls())])
            self._locations[key] = found
        return found

    def error(self, message: str, site: Site | None = None) -> CompileError:
        callers = tuple(caller.position for caller in self._calls())
        return CompileError(message, replace((site or self.site).position, callers=callers))

    @contextmanager
    def inside(self, block: Block) -> Generator[None]:
        if self.is_folding:
            raise _NotConstant
        outer, self._region = self._region, block
        try:
            with _Builder(block, self).active():
                yield
        finally:
            self._region = outer

    @contextmanager
    def undone_on(self, signal: type[BaseException]) -> Generator[list[BaseException]]:
        """Catches it, puts it in the list, and returns to the state before."""
        scope, caught = self.scope, list[BaseException]()
        state = self.site, self.callers[:], self.branches, dict(scope.variables), scope.loops
        try:
            yield caught
        except signal as exception:
            self.site, self.callers, self.branches, scope.variables, scope.loops = state
            self.scope = scope
            caught.append(exception)

    def guess(self) -> bool:
        """Whether a weak number may be taken to fit a narrow float, since this code is rebuilt.

        A sum that starts at 0 is a run-time int until its loop has found its type.
        """
        if self.guesses is not None:
            self.guesses += 1
        return self.guesses is not None

    # Running a loop at compile time

    def folds(self, run: Callable[[], object]) -> bool:
        """Runs it if it needs no op. Otherwise it has no effect, and this gives False."""
        was_folding, births, first = self.is_folding, len(self._births), len(self._mutations)
        self.is_folding, self._iterations = True, self._iterations * was_folding
        try:
            with self.undone_on(_NotConstant) as caught:
                run()
        finally:
            self.is_folding = was_folding
        for birth, site in self._mutations[first:] if caught else ():
            if birth.number < births:
                raise self.error(_MUTATION.format(birth.held.__class__.__name__), site)
        return not caught

    def give_up_folding(self) -> None:
        raise _NotConstant

    def count_iteration(self) -> None:
        self._iterations += 1
        if self._iterations > _MOST_FOLDED_ITERATIONS:
            raise _NotConstant

    # Python's mutable objects

    def made(self, value: _T) -> _T:
        """The kernel's own code has made it, and may change it under the same conditions."""
        self._births.setdefault(id(value), _Birth(value, self._region, len(self._births)))
        return value

    def owns(self, value: object) -> bool:
        return id(value) in self._births

    def freeze(self, value: object) -> None:
        """Which other object it is, or what is left of an iterator, depends on a run-time value."""
        self._frozen[id(value)] = value

    def is_frozen(self, value: object) -> bool:
        return id(value) in self._frozen

    def can_change(self, value: object) -> bool:
        return self._births[id(value)].region is self._region and not self.is_frozen(value)

    def mutate(self, value: object) -> None:
        kind = value.__class__.__name__
        if (birth := self._births.get(id(value))) is None:
            raise self.error(
                f"this would change a {kind} from outside the kernel, once, while it is compiled; "
                "work on a copy, or write to an array argument"
            )
        if not self.can_change(value):
            raise self.error(_MUTATION.format(kind))
        self._mutations.append((birth, self.site))


def current() -> Trace:
    if (trace := _current.get(None)) is None:
        raise RuntimeError("this works only inside a function that @nv.kernel compiles")
    return trace


def is_tracing() -> bool:
    return _current.get(None) is not None
