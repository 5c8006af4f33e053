"""Launching kernels on a GPU."""

import ctypes
import sys
from array import array
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from operator import index
from threading import get_ident
from typing import TYPE_CHECKING, Any, NamedTuple, SupportsIndex

from ...dialect import Arch, KernelAbi
from ...dialect.types.layout import dynamic_parameter_count, is_memref, layout_of
from ..compile.backend import merged_abi
from ..compile.cache import Cache
from ..compile.nvrtc import nvrtc_version
from ..compile.units import FOR_NVRTC
from ..errors import ArgumentError, DriverError
from ..launch.arguments import POINTER, Arguments
from ..launch.launcher import Launch
from ..launch.packing import PackedArray
from ..launch.shape import LaunchShape, require_registers
from ..launch.views import ArrayView, Form, Library, Stream, library_of
from .calls import DEFAULT_STREAM, GpuCall, explained
from .driver import Gpu, bindings, call, despite_capture
from .staging import ALLOCATION_ALIGNMENT
from .tensor_maps import encode_for_gpu

if TYPE_CHECKING:
    from ...lowering import CudaOptions
    from ..compile.compiler import Cubin
    from ..compile.source import ParsedProgram

_BUFFER_POINTER, _BUFFER_SIZE, _END = 1, 2, 0


@dataclass(frozen=True)
class _Function:
    handle: Any
    max_threads: int
    offsets: Sequence[int]
    """Of each parameter, if the driver must lay them out itself."""


class GpuCode(NamedTuple):
    source: str
    abi: Mapping[str, KernelAbi]
    cubin: bytes
    spills: Mapping[str, int]
    """Each kernel's, in bytes."""

    @staticmethod
    def of(cubin: "Cubin") -> "GpuCode":
        spills = {n: k.spill_store_bytes + k.spill_load_bytes for n, k in cubin.resources.items()}
        return GpuCode(cubin.source, cubin.abi, cubin.data, spills)


class _Compiled(NamedTuple):
    code: GpuCode


class GpuBackend:
    unit_size = FOR_NVRTC

    def __init__(self, fmad: bool, gpu: Gpu, cache: Cache) -> None:
        self._fmad, self._gpu, self._cache = fmad, gpu, cache

    def key(self) -> list[str]:
        return ["cuda", repr(self._fmad), nvrtc_version(), self._gpu.target]

    def lower(self, program: "ParsedProgram", options: "CudaOptions") -> Callable[[], _Compiled]:
        from ..compile.compiler import lower_for_nvrtc

        if not (gpu := self._gpu).arch.supports(Arch.named(options.arch)):
            raise ValueError(f"cuda:{gpu.number} is {gpu.target}, which cannot run {options.arch}")
        compile = lower_for_nvrtc(program, options, self._fmad, gpu.target, self._cache)
        return lambda: _Compiled(GpuCode.of(compile()))

    def load(self, code: GpuCode, lowered: Callable[[], _Compiled]) -> GpuCode:
        return code

    def module(self, units: Sequence[GpuCode], arch: str, index_bits: int) -> "GpuModule":
        return GpuModule(units, index_bits, self._gpu)


class GpuModule:
    def __init__(self, units: Sequence[GpuCode], index_bits: int, gpu: Gpu) -> None:
        self.device = gpu.number
        self.source = ""
        self.abi: dict[str, KernelAbi] = {}
        self.code_of: dict[str, GpuCode] = {}
        """The unit that has each kernel."""
        self.index_bits = index_bits
        self.shared_limit = gpu.shared_limit
        self.gpu = gpu
        self._workspaces: dict[tuple[str, str, int, int, int | None], ArrayView] = {}
        self._side_streams: dict[int, list[tuple[int, object]]] = {}
        """By thread, each with an event."""
        self._launch = bindings().cuLaunchKernel
        self.prints = False
        self._functions: dict[str, _Function] = {}
        self.add(units)

    def add(self, units: Sequence[GpuCode]) -> None:
        self.abi |= merged_abi(units)
        self.code_of |= {name: unit for unit in units for name in unit.abi}
        self.source = "\n".join(filter(None, (self.source, *(unit.source for unit in units))))
        if not self.prints and "printf(" in self.source:
            self.prints = True
            self.gpu.wait_at_exit()
        # A variant may first be needed in a call that is being captured.
        with self.gpu, despite_capture():
            for unit in units:
                # Never unloaded: a queued launch or a captured graph may outlive the program.
                module = call("cuModuleLoadData", unit.cubin)
                self._functions |= {name: self._prepare(module, name) for name in unit.abi}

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
        return DEFAULT_STREAM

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

    def begin(self, name: str, arguments: Arguments) -> GpuCall:
        return GpuCall(self, name, arguments)

    def check(self, launch: Launch) -> None:
        require_registers(launch.kernel, launch.shape, self._functions[launch.kernel].max_threads)

    def upload(self, data: bytes) -> ArrayView:
        with self.gpu:
            # Never freed, like the module.
            memory = call("cuMemAlloc", max(len(data), 1))
            call("cuMemcpyHtoDAsync", memory, data, len(data), 0)
            call("cuStreamSynchronize", 0)
        form = Form("uint8", (len(data),), None)
        return ArrayView(int(memory), form, self.device, True, "workspace", None)

    def workspace(self, key: tuple[str, str], size: int, stream: Stream | None) -> ArrayView:
        """Launches on one stream run in order, so they can share one. A graph runs on any."""
        assert stream is not None
        own = (*key, stream.handle, get_ident(), stream.graph)
        if own not in self._workspaces or self._workspaces[own].form.shape[0] < size:
            # Never freed, like the module. Doubling bounds what growing wastes.
            size = max(1 << (size - 1).bit_length(), ALLOCATION_ALIGNMENT)
            with self.gpu, despite_capture():
                memory = call("cuMemAlloc", size)
                call("cuMemsetD8Async", memory, 0, size, stream.handle)
            form = Form("uint8", (size,), None)
            self._workspaces[own] = ArrayView(
                int(memory), form, self.device, True, "workspace", None
            )
        return self._workspaces[own]

    def enqueue(self, launch: Launch) -> None:
        """Within the GPU's context, with all arrays on the GPU.

        The launches of a Stream loop all come after the stream's work, and before its next.
        """
        kernel, arguments, shape = launch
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

    def add_node(self, graph: object, dependencies: Sequence[object], launch: Launch) -> object:
        """Adds a launch on one stream, without tensor maps, to a graph."""
        function, node = self._functions[launch.kernel], bindings().CUDA_KERNEL_NODE_PARAMS()
        (each, extra), _kept_alive = _parameters(function, launch.arguments.data)
        node.func, node.sharedMemBytes = function.handle, launch.shape.shared
        node.gridDimX, node.gridDimY, node.gridDimZ = launch.shape.grid
        node.blockDimX, node.blockDimY, node.blockDimZ = launch.shape.block
        node.kernelParams, node.extra = each, extra
        return call("cuGraphAddKernelNode", graph, dependencies, len(dependencies), node)

    def _enqueuer(
        self, function: _Function, data: bytearray, shape: LaunchShape, stream: int
    ) -> Callable[[], None]:
        parameters, memory = _parameters(function, data)
        launch = partial(
            self._launch, function.handle, *shape.grid, *shape.block, shape.shared, stream
        )

        def enqueue(_kept_alive: object = memory) -> None:
            (status,) = launch(*parameters)
            if status:
                raise DriverError(f"cuLaunchKernel failed with {status.name}")

        return enqueue


def _parameters(function: _Function, data: bytearray) -> tuple[tuple[int, int], object]:
    """The driver's `kernelParams` and `extra`, and the memory that they point to."""
    memory = (ctypes.c_char * len(data)).from_buffer(data)
    start = ctypes.addressof(memory)
    if function.offsets:
        table = array("Q", [start + offset for offset in function.offsets])
        return (table.buffer_info()[0], 0), (memory, table)
    # `extra` holds keys with pointers. The size itself follows its end.
    table = array("Q", (_BUFFER_POINTER, start, _BUFFER_SIZE, 0, _END, len(data)))
    address = table.buffer_info()[0]
    table[3] = address + 5 * table.itemsize
    return (0, address if data else 0), (memory, table)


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


def _handle_of(stream: Any) -> int:
    if hasattr(stream, "__cuda_stream__"):
        return stream.__cuda_stream__()[1]
    handle = getattr(stream, "cuda_stream", getattr(stream, "ptr", stream))
    if isinstance(handle, bool) or not isinstance(handle, SupportsIndex) or index(handle) < 0:
        raise ArgumentError(f"stream must be a CUDA stream or its handle, not {stream!r}")
    return index(handle)
