"""Timing one launch with events."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from .driver import Gpu, bindings, call

# Overwriting this much takes the fastest GPU far longer than it takes the host to ask for it.
_LEAST_FLUSH_BYTES = 256 << 20
_MOST_FLUSHES = 512


class Stopwatch:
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

    def seconds(
        self, launch: Callable[[], object], prepare: Callable[[], object] = lambda: None
    ) -> float:
        """What `prepare` queues comes before each launch, and is not counted."""
        while True:
            prepare()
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
