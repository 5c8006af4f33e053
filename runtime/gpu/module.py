"""Launching kernels on a GPU."""

import ctypes
import sys
from array import array
from collections.abc import Callable, Generator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from operator import index
from threading import get_ident
from typing import Any, SupportsIndex, TypeAlias

from ...dialect import Arch, KernelAbi
from ...dialect.types.layout import dynamic_parameter_count, is_memref, layout_of
from ...lowering import CudaOptions
from ..compile.cache import Cache
from ..compile.compiler import compile_cached
from ..compile.source import ParsedProgram
from ..errors import ArgumentError, DriverError, FaultKind, KernelFault
from ..launch.arguments import POINTER, Arguments
from ..launch.packing import PackedArray
from ..launch.shape import LaunchShape, require_registers
from ..launch.views import HOST, Form, Library, Stream, View, library_of
from .driver import Gpu, bindings, call
from .staging import ALLOCATION_ALIGNMENT, StagedArrays, host_buffers
from .tensor_maps import encode_for_gpu

_BUFFER_POINTER, _BUFFER_SIZE, _END = 1, 2, 0
_KERNEL_FAULTS = (
    *("ILLEGAL_ADDRESS", "ILLEGAL_INSTRUCTION", "MISALIGNED_ADDRESS", "ADDRESS_SPACE"),
    *("STACK_ERROR", "LAUNCH_FAILED"),
)

Launch: TypeAlias = tuple[str, Arguments, LaunchShape]


@dataclass(frozen=True)
class _Function:
    handle: Any
    max_threads: int
    offsets: Sequence[int]
    """Of each parameter, if the driver must lay them out itself."""


class GpuModule:
    def __init__(
        self, program: ParsedProgram, options: CudaOptions, fmad: bool, gpu: Gpu, cache: Cache
    ) -> None:
        if not gpu.arch.supports(Arch.named(options.arch)):
            raise ValueError(f"cuda:{gpu.number} is {gpu.target}, which cannot run {options.arch}")
        lowered, cubin = compile_cached(program, options, fmad, gpu.target, cache)
        self.device = gpu.number
        self.source = lowered.text.data
        self.abi = lowered.abi
        self.index_bits = options.index_bits
        self.shared_limit = gpu.shared_limit
        self.gpu = gpu
        self._workspaces: dict[tuple[str, str, int, int, int | None], View] = {}
        self._side_streams: dict[int, list[tuple[int, object]]] = {}
        """By thread, each with an event."""
        self._collected: dict[int, list[Launch]] = {}
        """By thread."""
        self._launch = bindings().cuLaunchKernel
        if "printf(" in self.source:
            gpu.wait_at_exit()
        with gpu:
            # Never unloaded: a queued launch or a captured graph may outlive the program.
            module = call("cuModuleLoadData", cubin)
            self._functions = {name: self._prepare(module, name) for name in self.abi}

    def _prepare(self, module: object, name: str) -> _Function:
        handle = call("cuModuleGetFunction", module, name.encode())
        keys, abi = bindings().CUfunction_attribute, self.abi[name]
        if abi.dynamic_shared_bytes or abi.takes_more_shared:
            # Without this, a block gets no more than 48 KiB.
            static = call("cuFuncGetAttribute", keys.CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, handle)
            key = keys.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
            call("cuFuncSetAttribute", handle, key, self.shared_limit - static)
        most = call("cuFuncGetAttribute", keys.CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, handle)
        return _Function(handle, most, _offsets_for_the_driver(abi, self.index_bits))

    def stream_for(self, values: Sequence[object], stream: Any) -> Stream:
        if stream is not None:
            return self._stream(_handle_of(stream), None)
        for value in values:
            library = library_of(
                (value.data if isinstance(value, PackedArray) else value).__class__
            )
            if library == "torch" and sys.modules["torch"].cuda.is_initialized():
                return self._stream(self.torch_stream(), library)
            if library == "cupy":
                current = sys.modules["cupy"].cuda.get_current_stream(self.device)
                return self._stream(current.ptr, library)
        return _DEFAULT_STREAM

    def _stream(self, handle: int, library: Library | None) -> Stream:
        return Stream(handle, library, self.capture_on(handle))

    def torch_stream(self) -> int:
        # The public current_stream takes longer than the rest of a launch.
        return sys.modules["torch"]._C._cuda_getCurrentRawStream(self.device)

    def capture_on(self, stream: int) -> int | None:
        """The id of the graph that the stream's work is being captured into, if any."""
        if not stream:
            return None
        with self.gpu:
            error, status, graph, *_ = bindings().cuStreamGetCaptureInfo(stream)
        return int(graph) if status and not error else None

    def starter(self, kernel: str, arguments: Arguments, shape: LaunchShape) -> Callable[[], None]:
        """Launches with whatever `arguments.data` then holds."""
        assert arguments.stream is not None
        enqueue = self._enqueuer(
            self._functions[kernel], arguments.data, shape, arguments.stream.handle
        )

        def start() -> None:
            try:
                with self.gpu:
                    if arguments.tensor_maps:
                        arguments.encode_tensor_maps(encode_for_gpu)
                    enqueue()
            except DriverError as error:
                raise explained(error, kernel) from None

        return start

    def launch(self, kernel: str, arguments: Arguments, shape: LaunchShape) -> None:
        function, stream = self._functions[kernel], arguments.stream
        assert stream is not None
        require_registers(kernel, shape, function.max_threads)
        if (collected := self._collected.get(get_ident())) is not None:
            return collected.append((kernel, arguments, shape))
        must_wait = _must_wait(arguments, stream)
        if must_wait and stream.graph is not None:
            advice = "NumPy arrays" if host_buffers(arguments) else "arrays of several libraries"
            raise ArgumentError(
                f"@{kernel}: a launch on {advice} waits for the kernel, so it cannot be captured "
                "into a graph; pass arrays that are on the GPU, and stream="
            )
        try:
            with self.gpu:
                if not must_wait:
                    return self.enqueue(kernel, arguments, shape)
                with StagedArrays([arguments], stream.handle) as staged:
                    self.enqueue(kernel, arguments, shape)
                    staged.copy_back()
        except DriverError as error:
            raise explained(error, kernel) from None

    @contextmanager
    def collecting(self) -> Generator[list[Launch]]:
        """Meanwhile, this thread's launches are checked and listed, but not begun."""
        try:
            yield self._collected.setdefault(get_ident(), [])
        finally:
            del self._collected[get_ident()]

    def workspace(self, key: tuple[str, str], size: int, stream: Stream | None) -> View:
        """Launches on one stream run in order, so they can share one. A graph runs on any."""
        assert stream is not None
        own = (*key, stream.handle, get_ident(), stream.graph)
        if own not in self._workspaces or self._workspaces[own].form.shape[0] < size:
            # Never freed, like the module. Doubling bounds what growing wastes.
            size = max(1 << (size - 1).bit_length(), ALLOCATION_ALIGNMENT)
            with self.gpu:
                memory = _allocate_despite_capture(size)
                call("cuMemsetD8Async", memory, 0, size, stream.handle)
            form = Form("uint8", (size,), None)
            self._workspaces[own] = View(int(memory), form, self.device, True, "workspace", None)
        return self._workspaces[own]

    def enqueue(self, kernel: str, arguments: Arguments, shape: LaunchShape) -> None:
        """Within the GPU's context, with all arrays on the GPU.

        The launches of a Stream loop all come after the stream's work, and before its next.
        """
        function, stream = self._functions[kernel], arguments.stream
        assert stream is not None
        arguments.encode_tensor_maps(encode_for_gpu)
        if shape.streams == 1:
            return self._enqueuer(function, arguments.data, shape, stream.handle)()
        sides = self._side_streams.setdefault(get_ident(), [])
        while len(sides) < shape.streams - 1:
            events = bindings().CUevent_flags.CU_EVENT_DISABLE_TIMING
            flags = bindings().CUstream_flags.CU_STREAM_NON_BLOCKING
            sides.append((int(call("cuStreamCreate", flags)), call("cuEventCreate", events)))
        sides = sides[: shape.streams - 1]
        for number, (side, event) in enumerate(sides, 1):
            call("cuEventRecord", event, stream.handle)
            call("cuStreamWaitEvent", side, event, 0)
            self._enqueuer(function, arguments.for_stream(number), shape, side)()
            call("cuEventRecord", event, side)
        self._enqueuer(function, arguments.data, shape, stream.handle)()
        for _, event in sides:
            call("cuStreamWaitEvent", stream.handle, event, 0)

    def _enqueuer(
        self, function: _Function, data: bytearray, shape: LaunchShape, stream: int
    ) -> Callable[[], None]:
        memory = (ctypes.c_char * len(data)).from_buffer(data)
        start = ctypes.addressof(memory)
        if function.offsets:
            table = array("Q", [start + offset for offset in function.offsets])
            parameters = table.buffer_info()[0], 0
        else:
            # cuLaunchKernel's `extra` holds keys with pointers. The size itself follows its end.
            table = array("Q", (_BUFFER_POINTER, start, _BUFFER_SIZE, 0, _END, len(data)))
            address = table.buffer_info()[0]
            table[3] = address + 5 * table.itemsize
            parameters = 0, address if data else 0
        launch = partial(
            self._launch, function.handle, *shape.grid, *shape.block, shape.shared, stream
        )

        def enqueue(_kept_alive: object = (memory, table)) -> None:
            (status,) = launch(*parameters)
            if status:
                raise DriverError(f"cuLaunchKernel failed with {status.name}")

        return enqueue


_DEFAULT_STREAM = Stream(0, "numpy")


def _allocate_despite_capture(size: int) -> Any:
    exchange = partial(call, "cuThreadExchangeStreamCaptureMode")
    earlier = exchange(bindings().CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED)
    try:
        return call("cuMemAlloc", size)
    finally:
        exchange(earlier)


def explained(error: DriverError, kernel: str) -> Exception:
    """A KernelFault, if the error is one that a running kernel causes."""
    if "CUDA_ERROR_ASSERT" in str(error):
        advice = f"{error}, in this kernel or an earlier one; the driver has printed its message"
        return KernelFault(FaultKind.ASSERTION, kernel, advice=advice)
    if not any(word in str(error) for word in _KERNEL_FAULTS):
        return error
    advice = f'{error}, in this kernel or an earlier one; device="cpu" shows where'
    return KernelFault(FaultKind.GPU, kernel, advice=advice)


def _offsets_for_the_driver(abi: KernelAbi, index_bits: int) -> list[int]:
    """ptxas aligns parameters in the constant bank, where they start at just a multiple of 16."""
    values = (argument.type for argument in abi.arguments if not is_memref(argument.type))
    if all(layout_of(type).alignment <= 16 for type in values):
        return []
    offsets: list[int] = []
    for argument in abi.arguments:
        count = dynamic_parameter_count(argument.type) if is_memref(argument.type) else 0
        numbers = (POINTER.size + n * index_bits // 8 for n in range(count))
        offsets += (argument.offset + offset for offset in (0, *numbers))
    return offsets


def _must_wait(arguments: Arguments, stream: Stream) -> bool:
    """Whether nobody else will: neither a caller who chose the stream, nor the arrays' library."""
    if stream is _DEFAULT_STREAM or host_buffers(arguments):
        return True
    libraries = {each.view.library for each in arguments.buffers if each.view.device != HOST}
    return stream.library is not None and not libraries <= {stream.library, "workspace"}


def _handle_of(stream: Any) -> int:
    if hasattr(stream, "__cuda_stream__"):
        return stream.__cuda_stream__()[1]
    handle = getattr(stream, "cuda_stream", getattr(stream, "ptr", stream))
    if isinstance(handle, bool) or not isinstance(handle, SupportsIndex) or index(handle) < 0:
        raise ArgumentError(f"stream must be a CUDA stream or its handle, not {stream!r}")
    return index(handle)
