"""Launching kernels on a GPU."""

import ctypes
import sys
from array import array
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from math import prod
from operator import index
from threading import get_ident
from typing import Any, SupportsIndex

from ..dialect import Arch, KernelAbi
from ..dialect.layout import dynamic_parameter_count, is_memref, layout_of, round_up
from ..lowering import CudaOptions
from .arguments import POINTER, Arguments
from .buffers import Buffer
from .cache import Cache
from .compiler import compile_cached
from .driver import Gpu, bindings, call
from .errors import ArgumentError, DriverError, FaultKind, KernelFault
from .launch_shape import LaunchShape
from .packing import PackedArray
from .source import ParsedProgram
from .tensor_maps import encode_for_gpu
from .views import HOST, Form, Stream, View, library_of

_BUFFER_POINTER, _BUFFER_SIZE, _END = 1, 2, 0
_ALLOCATION_ALIGNMENT = 256
_KERNEL_FAULTS = ("ILLEGAL_", "MISALIGNED_ADDRESS", "STACK_ERROR", "LAUNCH_FAILED", "ADDRESS_SPACE")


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
        self._gpu = gpu
        self._workspaces: dict[tuple[str, str, int, int, int | None], View] = {}
        self._side_streams: dict[int, list[tuple[int, object]]] = {}
        """By thread, each with an event."""
        self._launch = bindings().cuLaunchKernel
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
            return Stream(_handle_of(stream))
        for value in values:
            library = library_of(
                (value.data if isinstance(value, PackedArray) else value).__class__
            )
            if library == "torch" and sys.modules["torch"].cuda.is_initialized():
                return Stream(self.torch_stream(), library)
            if library == "cupy":
                return Stream(sys.modules["cupy"].cuda.get_current_stream(self.device).ptr, library)
        return _DEFAULT_STREAM

    def torch_stream(self) -> int:
        # The public current_stream takes longer than the rest of a launch.
        return sys.modules["torch"]._C._cuda_getCurrentRawStream(self.device)

    def capture_on(self, stream: int) -> int | None:
        """The id of the graph that the stream's work is being captured into, if any."""
        if not stream:
            return None
        with self._gpu:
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
                with self._gpu:
                    if arguments.tensor_maps:
                        arguments.encode_tensor_maps(encode_for_gpu)
                    enqueue()
            except DriverError as error:
                raise _explained(error, kernel) from None

        return start

    def launch(self, kernel: str, arguments: Arguments, shape: LaunchShape) -> None:
        function, stream = self._functions[kernel], arguments.stream
        assert stream is not None
        if prod(shape.block) > function.max_threads:
            raise ArgumentError(
                f"@{kernel}: block has {prod(shape.block)} threads, but there are registers for "
                f"{function.max_threads}; launch_bounds makes the kernel use fewer"
            )
        try:
            with self._gpu:
                if all(_is_ordered(buffer, stream) for buffer in arguments.buffers):
                    self._enqueue(function, arguments, shape, stream)
                else:
                    self._launch_and_wait(function, arguments, shape, stream)
        except DriverError as error:
            raise _explained(error, kernel) from None

    def workspace(self, key: tuple[str, str], size: int, stream: Stream | None) -> View:
        """Launches on one stream run in order, so they can share one. A graph runs on any."""
        assert stream is not None
        own = (*key, stream.handle, get_ident(), self.capture_on(stream.handle))
        if own not in self._workspaces or self._workspaces[own].form.shape[0] < size:
            # Never freed, like the module. Doubling bounds what growing wastes.
            size = max(1 << (size - 1).bit_length(), _ALLOCATION_ALIGNMENT)
            with self._gpu:
                memory = _allocate_despite_capture(size)
                call("cuMemsetD8Async", memory, 0, size, stream.handle)
            form = Form("uint8", (size,), None)
            self._workspaces[own] = View(int(memory), form, self.device, True, "workspace", None)
        return self._workspaces[own]

    def _enqueue(
        self, function: _Function, arguments: Arguments, shape: LaunchShape, stream: Stream
    ) -> None:
        """The launches of a Stream loop all come after the stream's work, and before its next."""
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

    def _launch_and_wait(
        self, function: _Function, arguments: Arguments, shape: LaunchShape, stream: Stream
    ) -> None:
        on_host = [b for b in arguments.buffers if b.view.device == HOST and b.span]
        copies_back: list[tuple[int, int, int]] = []
        with ExitStack() as allocations:
            for span, group in _overlapping(on_host):
                # The copy keeps the original's alignment, and the overlap between its views.
                padding = span.start % _ALLOCATION_ALIGNMENT
                memory = call("cuMemAlloc", round_up(padding + len(span), 4))
                allocations.callback(bindings().cuMemFree, memory)
                shift = int(memory) + padding - span.start
                call("cuMemcpyHtoDAsync", span.start + shift, span.start, len(span), stream.handle)
                for buffer in group:
                    POINTER.pack_into(arguments.data, buffer.offset, buffer.view.address + shift)
                    if buffer.is_written:
                        own = buffer.span
                        copies_back.append((own.start, own.start + shift, len(own)))
            self._enqueue(function, arguments, shape, stream)
            for copy in copies_back:
                call("cuMemcpyDtoHAsync", *copy, stream.handle)
            call("cuStreamSynchronize", stream.handle)


_DEFAULT_STREAM = Stream(0, "numpy")


def _allocate_despite_capture(size: int) -> Any:
    exchange = partial(call, "cuThreadExchangeStreamCaptureMode")
    earlier = exchange(bindings().CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED)
    try:
        return call("cuMemAlloc", size)
    finally:
        exchange(earlier)


def _explained(error: DriverError, kernel: str) -> Exception:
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


def _is_ordered(buffer: Buffer, stream: Stream) -> bool:
    """Whether the array's later uses will wait for the stream, by its library or by the caller."""
    library = buffer.view.library
    is_on_its_stream = library in ("torch", "cupy") and stream.library in (None, library)
    return is_on_its_stream or library == "workspace"


def _overlapping(buffers: Sequence[Buffer]) -> list[tuple[range, list[Buffer]]]:
    groups: list[tuple[range, list[Buffer]]] = []
    for buffer in sorted(buffers, key=lambda buffer: buffer.span.start):
        span, group = buffer.span, list[Buffer]()
        if groups and span.start < groups[-1][0].stop:
            earlier, group = groups.pop()
            span = range(earlier.start, max(earlier.stop, span.stop))
        groups.append((span, [*group, buffer]))
    return groups


def _handle_of(stream: Any) -> int:
    if hasattr(stream, "__cuda_stream__"):
        return stream.__cuda_stream__()[1]
    handle = getattr(stream, "cuda_stream", getattr(stream, "ptr", stream))
    if isinstance(handle, bool) or not isinstance(handle, SupportsIndex) or index(handle) < 0:
        raise ArgumentError(f"stream must be a CUDA stream or its handle, not {stream!r}")
    return index(handle)
