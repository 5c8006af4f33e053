"""Timing launches on a GPU, with events."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from math import inf
from statistics import median
from typing import Any

from .dispatch import SpecializedKernel
from .errors import ArgumentError
from .gpu.calls import GpuCall
from .gpu.driver import Gpu
from .gpu.module import GpuModule
from .gpu.stopwatch import Stopwatch
from .kernel import Kernel
from .launch.arguments import Arguments
from .launch.devices import Copy, Work
from .launch.launcher import Launch
from .launch.shape import Request

ROUNDS = 25
_WARM_UP_ROUNDS = 3


def time_kernel(
    kernel: Kernel | SpecializedKernel, *arguments: object, rounds: int = ROUNDS, **options: Any
) -> float:
    """The seconds that `kernel(*arguments, **options)` takes on its GPU: the median of `rounds`.

    Each round starts with none of the data in the L2 cache. Warming up, the host's time and copies
    of NumPy arrays are not counted. The kernel runs many times, and so writes its GPU arrays many
    times; NumPy arrays are left as they were.
    """
    if isinstance(kernel, SpecializedKernel):
        kernel = kernel.chosen_by(arguments)
    name, module = kernel.name, kernel._module  # pyright: ignore[reportPrivateUsage]
    if not isinstance(module, GpuModule):
        raise ArgumentError(
            f'@{name} is simulated on the CPU, so it cannot be timed; load it with device="cuda"'
        )
    if rounds < 1:
        raise ArgumentError(f"@{name}: rounds must be at least 1, not {rounds}")
    stream = module.stream_for(arguments, options.pop("stream", None))
    if stream.graph is not None:
        raise ArgumentError(f"@{name} cannot be timed on a stream that is being captured")
    request = Request(**options)
    if kernel._library.tunes:  # pyright: ignore[reportPrivateUsage]
        tuning = partial(_TuningCall, module)
        kernel._execute(arguments, stream.handle, request, tuning)  # pyright: ignore[reportPrivateUsage]
    seconds: list[float] = []
    begin = partial(_TimedCall, seconds, rounds, module)
    kernel._execute(arguments, stream.handle, request, begin)  # pyright: ignore[reportPrivateUsage]
    return median(seconds)


class _TuningCall(GpuCall):
    """Does only the work that the trials of later launches read."""

    def finish(self, work: Sequence[Work], must_wait: bool) -> None:
        pass


class _TimedCall(GpuCall):
    """Does all of a call's work again and again, and leaves NumPy's arrays as they were."""

    most_queued = inf

    def __init__(
        self, seconds: list[float], rounds: int, module: GpuModule, name: str, arguments: Arguments
    ) -> None:
        super().__init__(module, name, arguments)
        self._seconds, self._rounds = seconds, rounds

    def submit(self, work: Sequence[Work]) -> None:
        raise ArgumentError(f"@{self._name} cannot be timed, since its host waits for the GPU")

    def finish(self, work: Sequence[Work], must_wait: bool) -> None:
        # Results are not copied back.
        on_gpu = [w for w in self._prepared(work) if isinstance(w, Launch) or self._stays(w)]
        with self._on_gpu():
            enqueue = partial(self._enqueue, on_gpu)
            (seconds,) = time_launches(self._gpu, self._stream.handle, [enqueue], self._rounds)
        self._seconds += seconds

    def _stays(self, copy: Copy) -> bool:
        return self.address_of(copy.target) is not None


def time_launches(
    gpu: Gpu, stream: int, launches: Sequence[Callable[[], object]], rounds: int = ROUNDS
) -> list[list[float]]:
    """For each function, the seconds that the work which it queues on `stream` took in each round.

    The functions take turns, so that a drifting clock affects them alike.
    """
    with gpu, ExitStack() as resources:
        stopwatch = Stopwatch(gpu, stream, resources)
        # A first call may compile, load a module or wait, all of which would starve the GPU.
        for launch in launches:
            launch()
        times = [[*map(stopwatch.seconds, launches)] for _ in range(_WARM_UP_ROUNDS + rounds)]
    return [list(column) for column in zip(*times[_WARM_UP_ROUNDS:], strict=True)]
