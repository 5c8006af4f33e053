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
from .gpu.driver import Gpu, bindings, call
from .gpu.module import GpuModule
from .kernel import Kernel
from .launch.arguments import Arguments
from .launch.devices import Copy, Work
from .launch.launcher import Launch
from .launch.shape import Request

ROUNDS = 25
_WARM_UP_ROUNDS = 3
# Overwriting this much takes the fastest GPU far longer than it takes the host to ask for it.
_LEAST_FLUSH_BYTES = 256 << 20
_MOST_FLUSHES = 512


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
    seconds: list[float] = []
    begin = partial(_TimedCall, seconds, rounds, module)
    kernel._execute(arguments, stream.handle, request, begin)  # pyright: ignore[reportPrivateUsage]
    return median(seconds)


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
        with self._on_gpu():
            return self._staged.address_of(copy.target) is not None


def time_launches(
    gpu: Gpu, stream: int, launches: Sequence[Callable[[], object]], rounds: int = ROUNDS
) -> list[list[float]]:
    """For each function, the seconds that the work which it queues on `stream` took in each round.

    The functions take turns, so that a drifting clock affects them alike.
    """
    with gpu, ExitStack() as resources:
        stopwatch = _Stopwatch(gpu, stream, resources)
        # A first call may compile, load a module or wait, all of which would starve the GPU.
        for launch in launches:
            launch()
        times = [[*map(stopwatch.seconds, launches)] for _ in range(_WARM_UP_ROUNDS + rounds)]
    return [list(column) for column in zip(*times[_WARM_UP_ROUNDS:], strict=True)]


class _Stopwatch:
    """Flushes the L2 cache before a launch, which also keeps the GPU busy while it is queued."""

    def __init__(self, gpu: Gpu, stream: int, resources: ExitStack) -> None:
        def acquire(create: str, argument: int, destroy: str) -> Any:
            resource = call(create, argument)
            resources.callback(getattr(bindings(), destroy), resource)
            return resource

        self._stream, self._flushes = stream, 1
        self._flush_bytes = max(2 * gpu.attribute("L2_CACHE_SIZE"), _LEAST_FLUSH_BYTES)
        self._scratch = acquire("cuMemAlloc", self._flush_bytes, "cuMemFree")
        self._start, self._end = (acquire("cuEventCreate", 0, "cuEventDestroy") for _ in range(2))

    def seconds(self, launch: Callable[[], object]) -> float:
        while True:
            for _ in range(self._flushes):
                call("cuMemsetD8Async", self._scratch, 0, self._flush_bytes, self._stream)
            call("cuEventRecord", self._start, self._stream)
            launch()
            call("cuEventRecord", self._end, self._stream)
            # A GPU that has passed the first event may have stood idle since, waiting for the host.
            (status,) = bindings().cuEventQuery(self._start)
            call("cuEventSynchronize", self._end)
            if status == bindings().CUresult.CUDA_ERROR_NOT_READY:
                return call("cuEventElapsedTime", self._start, self._end) / 1000
            if self._flushes >= _MOST_FLUSHES:
                raise RuntimeError(
                    "the host does not get ahead of the GPU, so its own time would be counted; "
                    "the launch must not wait for the GPU, as it does with CUDA_LAUNCH_BLOCKING=1"
                )
            self._flushes *= 2
