"""One call on a GPU: its copies of NumPy's arrays, its memory, and its waits."""

import ctypes
from collections.abc import Generator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from math import inf
from typing import Protocol

from ..errors import ArgumentError, DriverError, FaultKind, KernelFault
from ..launch.arguments import Arguments
from ..launch.devices import Copy, DeviceCall, Work
from ..launch.launcher import Launch
from ..launch.views import HOST, ArrayView, Form, Stream
from .driver import Gpu, bindings, call
from .staging import StagedArrays, host_buffers

DEFAULT_STREAM = Stream(0, "numpy")
_KERNEL_FAULTS = (
    *("ILLEGAL_ADDRESS", "ILLEGAL_INSTRUCTION", "MISALIGNED_ADDRESS", "ADDRESS_SPACE"),
    *("STACK_ERROR", "LAUNCH_FAILED"),
)


class Kernels(Protocol):
    gpu: Gpu
    prints: bool

    def check(self, launch: Launch) -> None: ...

    def enqueue(self, launch: Launch) -> None: ...


class GpuCall(DeviceCall):
    def __init__(self, kernels: Kernels, name: str, arguments: Arguments) -> None:
        assert arguments.stream is not None
        self._kernels, self._gpu, self._name = kernels, kernels.gpu, name
        self._arguments, self._stream = arguments, arguments.stream
        self.multiprocessors = kernels.gpu.multiprocessors
        self._resources = ExitStack()
        self._has_begun = self._holds_resources = False
        self.is_one_batch = True
        """Whether `finish` got all the work, and so the host has read nothing."""
        if self._stream.graph is not None:
            self.most_queued = inf  # A call that is refused leaves no launch in the graph.

    @property
    def gpu(self) -> Gpu:
        return self._gpu

    @property
    def stream(self) -> Stream:
        return self._stream

    def address_of(self, view: ArrayView) -> int | None:
        """On the GPU, where a NumPy array has its copy."""
        with self._on_gpu():
            return self._staged.address_of(view)

    @contextmanager
    def _on_gpu(self) -> Generator[None]:
        try:
            with self._gpu:
                yield
        except DriverError as error:
            raise explained(error, self._name) from None

    @cached_property
    def _staged(self) -> StagedArrays:
        self._holds_resources |= bool(host_buffers(self._arguments))
        return self._resources.enter_context(StagedArrays(self._arguments, self._stream.handle))

    def _refuse_capture(self, waiter: str, advice: str = "") -> None:
        if self._stream.graph is not None:
            raise ArgumentError(
                f"@{self._name}: {waiter} waits for the kernel, so it cannot be captured into a "
                f"graph{advice}"
            )

    def allocate(self, size: int) -> ArrayView:
        with self._on_gpu():
            memory = self._allocate(max(size, 1))
        self._holds_resources = True
        form = Form("uint8", (size,), None)
        return ArrayView(int(memory), form, self._gpu.number, True, "workspace", None)

    def _allocate(self, size: int) -> int:
        if self._gpu.has_memory_pools:
            memory = call("cuMemAllocAsync", size, self._stream.handle)
            self._resources.callback(bindings().cuMemFreeAsync, memory, self._stream.handle)
        else:
            self._refuse_capture("without memory pools, a call with temporaries")
            self._resources.callback(bindings().cuMemFree, memory := call("cuMemAlloc", size))
            self._resources.callback(bindings().cuStreamSynchronize, self._stream.handle)
        return memory

    def _prepared(self, work: Sequence[Work]) -> list[Work]:
        """Without what is empty, and checked."""
        kept = [each for each in work if not is_empty(each)]
        for launch in (each for each in kept if isinstance(each, Launch)):
            self._kernels.check(launch)
        if kept and nobody_else_waits(self._arguments, self._stream):
            arrays = (
                "NumPy arrays" if host_buffers(self._arguments) else "arrays of several libraries"
            )
            advice = "; pass arrays that are on the GPU, and stream="
            self._refuse_capture(f"a launch on {arrays}", advice)
        return kept

    def submit(self, work: Sequence[Work]) -> None:
        self._refuse_capture("a host that reads a buffer")
        self.is_one_batch = False
        self._submit(work)

    def _submit(self, work: Sequence[Work]) -> None:
        if kept := self._prepared(work):
            with self._on_gpu():
                self._enqueue(kept)

    def _enqueue(self, work: Sequence[Work]) -> None:
        """Within the GPU's context."""
        staged, self._has_begun = self._staged, True
        for each in work:
            if isinstance(each, Launch):
                staged.redirect(each.arguments)
                self._kernels.enqueue(each)
            else:
                source, target = staged.address_of(each.source), staged.address_of(each.target)
                assert source is not None
                kind = "cuMemcpyDtoHAsync" if target is None else "cuMemcpyDtoDAsync"
                call(kind, target or each.target.address, source, each.size, self._stream.handle)

    def read(self, view: ArrayView, size: int) -> bytes:
        data = ctypes.create_string_buffer(size)
        with self._on_gpu():
            if size:
                source = self._staged.address_of(view)
                call("cuMemcpyDtoHAsync", ctypes.addressof(data), source, size, self._stream.handle)
            self._wait()
        return data.raw

    def _wait(self) -> None:
        call("cuStreamSynchronize", self._stream.handle)
        if self._kernels.prints:
            # The driver prints through C's buffer, which Python's own text would overtake.
            ctypes.CDLL(None).fflush(None)

    def finish(self, work: Sequence[Work], must_wait: bool) -> None:
        if must_wait:
            self._refuse_capture("a call that returns arrays of this library")
        self._submit(work)
        if self._has_begun and (must_wait or nobody_else_waits(self._arguments, self._stream)):
            with self._on_gpu():
                self._staged.copy_back(self._wait)

    def close(self) -> None:
        if self._holds_resources:
            with self._gpu:
                self._resources.close()


def is_empty(work: Work) -> bool:
    return not work.size if isinstance(work, Copy) else 0 in work.shape.grid


def nobody_else_waits(arguments: Arguments, stream: Stream) -> bool:
    """Neither a caller who chose the stream, nor the arrays' library."""
    if stream is DEFAULT_STREAM or host_buffers(arguments):
        return True
    libraries = {each.view.library for each in arguments.buffers if each.view.device != HOST}
    return stream.library is not None and not libraries <= {stream.library}


def explained(error: DriverError, kernel: str) -> Exception:
    """A KernelFault, if the error is one that a running kernel causes."""
    if "CUDA_ERROR_ASSERT" in str(error):
        advice = f"{error}, in this kernel or an earlier one; the driver has printed its message"
        return KernelFault(FaultKind.ASSERTION, kernel, advice=advice)
    if not any(word in str(error) for word in _KERNEL_FAULTS):
        return error
    advice = f'{error}, in this kernel or an earlier one; device="cpu" shows where'
    return KernelFault(FaultKind.GPU, kernel, advice=advice)
