"""The constants and schedules that a kernel lists to be tried, and the choice among them."""

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from functools import partial
from inspect import Parameter, Signature
from threading import RLock
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from xdsl.dialects.builtin import ModuleOp

from ...dialect import Schedule
from ...runtime.errors import ArgumentError, CompileError
from .guards import fingerprint

if TYPE_CHECKING:
    from ...runtime.alternatives import PendingCall

_T = TypeVar("_T")
_LEFT_OUT = -(7**99)
"""Stands for a constant that a config is to give. An int is quickest in the key of a call."""
_MOST_KEYS = 1024


class Config:
    """One candidate for `@nv.kernel(tune=[...])`: a schedule, and values for `nv.Const` parameters.

    Example: nv.Config(nv.Schedule(warps=8), BLOCK=128)
    """

    def __init__(self, schedule: Schedule | None = None, **constants: object) -> None:
        if schedule.__class__ not in (Schedule, type(None)):
            raise ArgumentError("a config's schedule must be an nv.Schedule, or None")
        self.schedule = schedule
        self.constants: Mapping[str, object] = MappingProxyType(constants)

    def __repr__(self) -> str:
        parts = [f"{name}={value!r}" for name, value in self.constants.items()]
        if self.schedule is not None:
            fields = ", ".join(f"{name}={value}" for name, value in self.schedule.given.items())
            parts.insert(0, f"nv.Schedule({fields})")
        return f"nv.Config({', '.join(parts)})"


class Call(NamedTuple):
    """A call that has no config yet. Each function takes its keywords with a config's added."""

    key: Hashable
    positional: int
    """How many of its arguments are."""
    keywords: Mapping[str, Any]
    budget: float | None
    build: Callable[[Mapping[str, Any]], ModuleOp]
    prepare: "Callable[[Mapping[str, Any]], tuple[PendingCall, Callable[[], bool]]]"
    """Also gives the test of whether what was compiled is still current."""


class Choice(NamedTuple):
    config: Config
    keywords: Mapping[str, Any]
    captured_stream: int | None = None
    """If tuning must wait for a later call, since this stream is being captured."""


class _Known(NamedTuple):
    is_current: Callable[[], bool]
    first: int
    """The first config that compiles."""
    winners: dict[Hashable, int]
    """Counted from `first`."""


class Configs:
    def __init__(
        self, name: str, configs: Any, signature: Signature, constants: Collection[str]
    ) -> None:
        is_list = configs.__class__ in (list, tuple)
        if not (is_list and configs and all(isinstance(each, Config) for each in configs)):
            raise ArgumentError(f"@{name}: tune takes a list of one or more nv.Config")
        self._name, self._configs = name, list[Config](configs)
        self._parameters = signature.parameters
        self._tuned = {n for config in self._configs for n in config.constants}
        for config in self._configs:
            self._check(config, constants)
        self._known: dict[Hashable, _Known] = {}
        self._lock = RLock()

    def _check(self, config: Config, constants: Collection[str]) -> None:
        for name in sorted(self._tuned):
            if name not in constants or self._parameters[name].kind is Parameter.POSITIONAL_ONLY:
                raise ArgumentError(
                    f"@{self._name}: a config gives {name}, which must be a parameter that is "
                    "annotated nv.Const and takes a keyword"
                )
            if name not in config.constants and self._parameters[name].default is Parameter.empty:
                raise ArgumentError(f"@{self._name}: {config} lacks {name}, which has no default")
        if config.schedule is not None and "schedule" in self._parameters:
            raise ArgumentError(f"@{self._name}: its parameter hides a config's schedule")

    @property
    def open_parameters(self) -> dict[str, Parameter]:
        """With defaults, so that a call binds without the constants that the configs give."""
        parameters: dict[str, Parameter] = {}
        is_after = False
        for name, each in self._parameters.items():
            if name in self._tuned:
                each, is_after = each.replace(default=_LEFT_OUT), True
            elif is_after and each.default is Parameter.empty:
                each = each.replace(default=object())  # Building the kernel finds it missing.
            parameters[name] = each
        return parameters

    def choices(self, positional: int, keywords: Mapping[str, Any]) -> list[Choice]:
        """What the call itself gives overrides the configs, of which some may then be equal."""
        taken, found = [*self._parameters][:positional], dict[Hashable, Choice]()
        for config in self._configs:
            own = {**config.constants, **({"schedule": config.schedule} if config.schedule else {})}
            own = {n: value for n, value in own.items() if n not in taken and n not in keywords}
            found.setdefault(fingerprint(own), Choice(config, {**keywords, **own}))
        return list(found.values())

    def choose(self, call: Call, may_tune: bool) -> Choice:
        choices = self.choices(call.positional, call.keywords)
        with self._lock:
            if (known := self._known.get(call.key)) is None or not known.is_current():
                first, (_, is_current) = first_that_compiles(choices, call.prepare)
                if len(self._known) >= _MOST_KEYS:
                    self._known.clear()
                known = self._known[call.key] = _Known(is_current, first, {})
            choices = choices[known.first :]
            if call.budget is None or len(choices) == 1:
                return choices[0]
            pending = call.prepare(choices[0].keywords)[0]
            if pending.can_be_timed and pending.kind not in known.winners:
                is_captured = pending.stream.graph is not None
                may_tune &= not is_captured
                winner = self._winner(call, call.budget, choices, pending, may_tune)
                if winner is None:
                    stream = pending.stream.handle if is_captured else None
                    return choices[0]._replace(captured_stream=stream)
                known.winners[pending.kind] = winner
            return choices[known.winners.get(pending.kind, 0)]

    def _winner(
        self,
        call: Call,
        budget: float,
        choices: Sequence[Choice],
        first: "PendingCall",
        may_tune: bool,
    ) -> int | None:
        from ...analysis.rehearsal import obstacle_to_rehearsal
        from ...runtime.alternatives import Alternative, Contest
        from ...runtime.tuning.trials import report

        modules = [_built(call, choice) for choice in choices]
        contest = Contest(first, "\n".join(map(str, modules)), budget)
        if (winner := contest.earlier_winner()) is not None or not may_tune:
            return winner
        for module in filter(None, modules):
            if obstacle := obstacle_to_rehearsal(module, first.candidate.library.module.index_bits):
                report(f"@{self._name} is not tuned, since {obstacle}")
                return 0

        def prepare(choice: Choice) -> "PendingCall":
            return call.prepare(choice.keywords)[0]

        return contest.winner([Alternative(repr(c.config), partial(prepare, c)) for c in choices])


def _built(call: Call, choice: Choice) -> ModuleOp | None:
    try:
        return call.build(choice.keywords)
    except CompileError:
        return None


def first_that_compiles(
    choices: Sequence[Choice], compile: Callable[[Mapping[str, Any]], _T]
) -> tuple[int, _T]:
    """Its position, and what `compile` gives. If none does, the first's error is raised."""
    errors: list[CompileError] = []
    for number, choice in enumerate(choices):
        try:
            return number, compile(choice.keywords)
        except CompileError as error:
            errors.append(error)
    raise errors[0]
