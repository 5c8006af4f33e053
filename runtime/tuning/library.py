"""A program on a GPU whose launches take the fastest schedule for their size class."""

from collections.abc import Mapping, Sequence
from functools import partial
from hashlib import sha256
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from ...dialect import KernelAbi, Schedule, ScheduleAttr
from ..gpu.calls import GpuCall
from ..gpu.module import GpuModule
from ..launch.arguments import Arguments
from ..launch.devices import DeviceCall, DeviceModule
from ..launch.executor import Execution
from ..launch.steps import HostCode, Step
from ..launch.views import ArrayView
from ..library import Library
from ..loader import Image, Loader
from .neighbours import Climb
from .trials import ONE_AT_A_TIME, Candidate, Trials, Unfit, report
from .winners import Record, SizeClass

if TYPE_CHECKING:
    from ..compile.source import ParsedProgram


class Winner(NamedTuple):
    code: HostCode
    schedule: Schedule | None
    """None if nothing was timed."""


class TunedLibrary(Library):
    tunes = True

    def __init__(self, loader: Loader, image: Image, module: DeviceModule, budget: float) -> None:
        super().__init__(loader, image, module)
        self._budget = budget
        self._winners: dict[tuple[str, SizeClass], Winner] = {}
        self._rescheduled: dict[tuple[str, Schedule], HostCode] = {}

    def entry(self, kernel: str) -> HostCode:
        from ..host_functions import launcher_code

        return launcher_code(self.abi[kernel], self.abi, self.module.index_bits, self.abi)

    def execution(
        self,
        code: HostCode,
        globals: Mapping[str, ArrayView],
        call: DeviceCall,
        options: Mapping[str, int],
    ) -> Execution:
        return _TunedExecution(self, code, globals, call, options)

    def winner(self, name: str, sizes: SizeClass) -> Winner | None:
        """If it is known, here or on disk."""
        if (key := (name, sizes)) not in self._winners:
            with ONE_AT_A_TIME:
                if (found := self._record(name, sizes).read(self._budget)) is None:
                    return None
                fields, is_first = found
                self._keep(name, sizes, Schedule(**fields) if fields else None, is_first)
        return self._winners[key]

    def _keep(self, name: str, sizes: SizeClass, best: Schedule | None, is_first: bool) -> Winner:
        code = self.compile(name) if is_first or not best else self._with_schedule(name, best)
        return self._winners.setdefault((name, sizes), Winner(code, best))

    def _record(self, name: str, sizes: SizeClass) -> Record:
        module = cast(GpuModule, self.module)
        if not (code := self._loader.key()):
            # A module has no text to go by. Its pins limit the search, but may not show in CUDA.
            self.compile(name)
            code = [module.code_of[name].source, str(self.rescheduler.pins(self.abi[name]))]
        return Record(self.cache, module.gpu, name, ascii(code), sizes)

    def tune(
        self,
        name: str,
        sizes: SizeClass,
        operands: Sequence[object],
        call: GpuCall,
        options: Mapping[str, int],
    ) -> Winner:
        """The arrays must hold what the launch is to read."""
        with ONE_AT_A_TIME:
            if known := self.winner(name, sizes):
                return known
            record = self._record(name, sizes)
            if (climb := self._climb(name, sizes)) is None:
                record.write((None, True))
                return self._keep(name, sizes, None, True)
            first = climb.best
            with (trials := Trials(name, sizes, call, options, self._budget)):
                self._search(name, climb, trials, operands)
            if trials.has_failed:
                return self._keep(name, sizes, None, True)
            record.write((climb.best.given, climb.best is first), trials.cut_short_by)
            return self._keep(name, sizes, climb.best, climb.best is first)

    def _climb(self, name: str, sizes: SizeClass) -> Climb | None:
        kernel = self.abi[name]
        if sizes.is_empty or (completed := self.rescheduler.completed(kernel)) is None:
            return None
        if obstacle := self.rescheduler.obstacle(kernel):
            report(f"@{name} is not tuned, since {obstacle}")
            return None
        return Climb(self.rescheduler.pins(kernel), completed)

    def _search(self, name: str, climb: Climb, trials: Trials, operands: Sequence[object]) -> None:
        trials.attempt(_shown(climb.best), Candidate(self, self.compile(name), operands))
        seen = {climb.best}
        for pins in climb:
            if not trials.has_time():
                return
            # It is compiled as completed, so that pinning what is printed gives the same code.
            complete = partial(self.rescheduler.completed, self.abi[name], pins)
            if not (schedule := trials.compiled(_shown(pins), complete)) or schedule in seen:
                continue
            seen.add(schedule)
            code = trials.compiled(_shown(schedule), partial(self._with_schedule, name, schedule))
            if code and trials.attempt(_shown(schedule), Candidate(self, code, operands)):
                climb.accept(pins, schedule)

    def _with_schedule(self, name: str, schedule: Schedule) -> HostCode:
        if (key := (name, schedule)) not in self._rescheduled:
            own = f"{name}_{sha256(str(schedule).encode()).hexdigest()[:8]}"

            def make() -> "ParsedProgram":
                return self.rescheduler.renamed(self.abi[name], schedule, own)

            code = self._load(own, self._loader.part(own, make=make))
            if _asks_more(code.abi, self.compile(name).abi):
                raise Unfit("it does not take all the arguments that the first takes")
            self._rescheduled[key] = code
        return self._rescheduled[key]


def _shown(schedule: Schedule) -> str:
    return str(ScheduleAttr(schedule))


def _asks_more(candidate: KernelAbi, first: KernelAbi) -> bool:
    """The host has chosen the variant by the first's conditions."""
    return not {*candidate.sizes} <= {*first.sizes} or any(
        (own.type, own.transposed) != (other.type, other.transposed)
        or own.alignment > other.alignment
        or own.aligned > other.aligned
        or own.restrict > other.restrict
        or not {*own.apart} <= {*other.apart}
        for own, other in zip(candidate.given, first.given, strict=True)
    )


class _TunedExecution(Execution):
    def __init__(
        self,
        library: TunedLibrary,
        code: HostCode,
        globals: Mapping[str, ArrayView],
        call: DeviceCall,
        options: Mapping[str, int],
    ) -> None:
        module, launcher = library.module, library.launcher
        super().__init__(code, module, launcher, globals, call, options, library.compile)
        self._library, self._is_provisional = library, False

    def run(self, values: Sequence[Any], bound: Arguments) -> list[Any]:
        results = super().run(values, bound)
        if self._is_provisional:
            self.queue = []  # So that no later call repeats it in place of tuning.
        return results

    def _code_for(self, step: Step, operands: Sequence[object]) -> HostCode:
        (name, takes_shape), first = step.detail, super()._code_for(step, operands)
        if takes_shape:
            return first
        sizes, call = SizeClass.of(first.abi, operands, self._options), cast(GpuCall, self._call)
        if winner := self._library.winner(name, sizes):
            return winner.code
        if call.stream.graph is not None:
            self._is_provisional = True
            return first
        if self.queue:
            self._submit()
        return self._library.tune(name, sizes, operands, call, self._options).code
