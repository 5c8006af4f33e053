"""Which schedules a call takes."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ...dialect import Schedule, ScheduleAttr
from ..errors import ArgumentError, Position
from ..launch.arguments import Arguments
from ..launch.buffers import Memory
from ..launch.devices import DeviceCall, Work
from ..launch.executor import Execution
from ..launch.launcher import Launch
from ..launch.steps import HostCode, Step
from ..launch.views import ArrayView
from ..library import Library
from .library import TunedLibrary
from .winners import SizeClass


class LaunchSchedule(NamedTuple):
    kernel: str
    """The variant that the call takes."""
    schedule: Schedule
    is_tuned: bool
    """Whether it was the fastest in trials."""
    position: Position
    """Of the kernel, or of a linalg op that it was made from."""

    def __str__(self) -> str:
        origin = "tuned" if self.is_tuned else "not tuned"
        pin = f"{{nv.schedule = {ScheduleAttr(self.schedule)}}}"
        return f"{pin}  // @{self.kernel}, {origin}, {self.position}"


class Schedules(tuple[LaunchSchedule, ...]):
    """One for each distinct launch of tiles, in order. It prints as a line for each."""

    def __str__(self) -> str:
        return "\n".join(map(str, self))


class DryRun(Execution):
    """Follows a host function, and launches nothing."""

    def __init__(
        self,
        library: Library,
        code: HostCode,
        globals: Mapping[str, ArrayView],
        call: DeviceCall,
        options: Mapping[str, int],
    ) -> None:
        module, launcher = library.module, library.launcher
        super().__init__(code, module, launcher, globals, call, options, library.compile)
        self._library = library
        self._taken: dict[tuple[str, Schedule | None], None] = {}
        self._later_parts: set[str] = set()

    def schedules(self, values: Sequence[Any], bound: Arguments) -> Schedules:
        self.run(values, bound)
        found: list[LaunchSchedule] = []
        for name, tuned in self._taken:
            kernel, rescheduler = self._library.abi[name], self._library.rescheduler
            if schedule := tuned or rescheduler.completed(kernel):
                position = rescheduler.position(kernel)
                found.append(LaunchSchedule(name, schedule, tuned is not None, position))
        return Schedules(found)

    def _code_for(self, step: Step, operands: Sequence[object]) -> HostCode:
        (name, takes_shape), library, winner = step.detail, self._library, None
        if isinstance(library, TunedLibrary) and not takes_shape:
            sizes = SizeClass.of(library.compile(name).abi, operands, self._options)
            winner = library.winner(name, sizes)
        self._taken[name, winner and winner.schedule] = None
        body = self._code.body._replace(arguments=tuple(range(len(operands))), steps=(), passed=())
        return self._code._replace(body=body, registers=(None,) * len(operands))

    def _add(self, work: Work) -> None:
        if isinstance(work, Launch) and work.kernel not in self._later_parts:
            self._taken[work.kernel, None] = None
            self._later_parts.update(self._module.abi[work.kernel].then)

    def _read(self, buffer: Memory, start: int, stop: int) -> bytes:
        raise ArgumentError(
            f"@{self._name}: its host reads a buffer, so only running it shows which kernels it "
            "takes; plan_tiles lists them all"
        )
