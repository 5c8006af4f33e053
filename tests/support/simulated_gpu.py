"""For a process over the mock driver: its launches run on the simulator, and it has libraries.

The mock's memory is the host's. A kernel faults if it is given memory that is not allocated.
"""

import ctypes
import os
import struct
import sys
import tempfile
import traceback
import weakref
from collections import defaultdict
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from types import SimpleNamespace

import numpy as np

from xdsl_nv.dialect.types.layout import is_memref, sizes_of
from xdsl_nv.runtime import FaultKind, KernelFault, load
from xdsl_nv.runtime.compile import keys
from xdsl_nv.runtime.compile.cache import Cache
from xdsl_nv.runtime.cpu.module import CpuBackend
from xdsl_nv.runtime.gpu.driver import Gpu, bindings, call, despite_capture
from xdsl_nv.runtime.gpu.module import GpuBackend
from xdsl_nv.runtime.launch.arguments import POINTER, Arguments
from xdsl_nv.runtime.launch.buffers import Buffer, Extent
from xdsl_nv.runtime.launch.shape import LaunchShape
from xdsl_nv.runtime.launch.views import HOST, ArrayView, Form

_ILLEGAL_ADDRESS, _ASSERT = 700, 710
_mock = ctypes.CDLL("libcuda.so.1")
_mock.mockAllocationAt.restype = ctypes.c_size_t
_twins = {}
forget_fault = _mock.mockForgetFault


def _allocation(argument, data):
    start, (address,) = ctypes.c_uint64(), POINTER.unpack_from(data, argument.offset)
    size = _mock.mockAllocationAt(ctypes.c_uint64(address), ctypes.byref(start))
    view = ArrayView(start.value, Form("uint8", (size,), None), HOST, True, "workspace", None)
    return Buffer(argument, argument.offset, view, Extent((size,), (1,), 8, 0, size, b""), True)


def _is_empty(argument, data):
    dynamic = sizes_of(argument.type).count(None)
    return 0 in struct.unpack_from(f"{dynamic}q", data, argument.offset + POINTER.size)


@ctypes.CFUNCTYPE(
    ctypes.c_int, ctypes.c_char_p, ctypes.POINTER(ctypes.c_uint), ctypes.c_void_p, ctypes.c_size_t
)
def _run(name, shape, parameters, size):
    try:
        module, data = _twins[name := name.decode()], bytearray(ctypes.string_at(parameters, size))
        buffers = [_allocation(a, data) for a in module.abi[name].arguments if is_memref(a.type)]
        if not all(buffer.span or _is_empty(buffer.argument, data) for buffer in buffers):
            return _ILLEGAL_ADDRESS
        shape = LaunchShape(tuple(shape[:3]), tuple(shape[3:6]), shape[6])
        module.launch(name, Arguments(data, HOST, None, buffers), shape)
    except Exception as error:
        if isinstance(error, KernelFault) and error.kind is FaultKind.ASSERTION:
            return _ASSERT
        traceback.print_exc()
        return _ILLEGAL_ADDRESS
    return 0


def load_on_both(source, **options):
    """Gives the GPU's program."""
    simulated = load(source, "cpu", arch="sm_90a", checks=False, **options)
    simulated.compile_all(None)
    (twin,) = (library.module for library in simulated._libraries)
    _twins.update(dict.fromkeys(twin.abi, twin))
    _mock.mockOnLaunch(_run)
    return load(source, "cuda", **options)


def simulate_all(microseconds):
    """Whatever is compiled for the GPU from now on gets a twin. The function times each launch.

    No compiled code is read from the disk cache, since that would skip the twin.
    """
    keys._installation = lambda: None
    lower, backend = GpuBackend.lower, CpuBackend(False, Cache.from_environment())

    def lower_both(self, program, options):
        lowered = backend.lower(replace(program, module=program.module.clone()), options)
        twin = backend.module([backend.load(lowered().code, lowered)], options.arch, 64)
        _twins.update(dict.fromkeys(twin.abi, twin))
        return lower(self, program, options)

    @type(_run)
    def run(name, shape, parameters, size):
        _mock.mockTakeLonger(ctypes.c_double(microseconds(name.decode(), shape[3] // 32)))
        return _run(name, shape, parameters, size)

    GpuBackend.lower, _twins["callback"] = lower_both, run
    _mock.mockOnLaunch(run)


@contextmanager
def driver_log():
    """Afterwards, the list has the lines that the mock has printed, less launches' parameters."""
    lines, stdout = [], os.dup(1)
    with tempfile.TemporaryFile("w+") as file:
        os.dup2(file.fileno(), 1)
        try:
            yield lines
        finally:
            os.dup2(stdout, 1)
            os.close(stdout)
            file.seek(0)
            for line in file.read().splitlines():
                words = line.split()
                lines.append(f"launch on {words[5]}" if words[0] == "launch" else line)


def new_stream():
    with Gpu.open(0):
        return int(call("cuStreamCreate", 1))


@contextmanager
def captured(stream):
    """Afterwards, the list has a function that launches the graph."""
    with Gpu.open(0):
        call("cuStreamBeginCapture", stream, bindings().CUstreamCaptureMode(0))
        try:
            yield (launchers := [])
        finally:
            graph = call("cuGraphInstantiate", call("cuStreamEndCapture", stream), 0)

    def launch():
        with Gpu.open(0):
            call("cuGraphLaunch", graph, stream)

    launchers.append(launch)


class Allocator:
    """Like PyTorch's and CuPy's, it gives what was freed on a stream to that stream's next use."""

    def __init__(self):
        self.stream, self.live, self.requests, self.skew = new_stream(), 0, [], 0
        self._free = defaultdict(list)

    def empty(self, size):
        free = self._free[self.stream, size]
        if not free:
            with Gpu.open(0), despite_capture(), driver_log():
                free.append(int(call("cuMemAlloc", size + 256)))
        memory = (ctypes.c_uint8 * size).from_address((address := free.pop()) + self.skew)
        ctypes.memset(memory, 0xCD, size)
        weakref.finalize(memory, self._release, free, address)
        self.live += 1
        self.requests.append((size, self.stream))
        return np.frombuffer(memory, np.uint8)

    def copy(self, array):
        copy = self.empty(max(array.nbytes, 1))[: array.nbytes].view(array.dtype)
        copy[...] = array.reshape(-1)
        return copy.reshape(array.shape)

    def _release(self, free, address):
        self.live -= 1
        free.append(address)

    @contextmanager
    def on(self, stream):
        earlier, self.stream = self.stream, stream
        yield
        self.stream = earlier


class OnGpu:
    """An array that is known only through DLPack."""

    def __init__(self, array):
        self.array = array

    def __dlpack_device__(self):
        return 2, 0

    def __dlpack__(self, stream, max_version):
        return self.array.__dlpack__(max_version=max_version)

    def __getitem__(self, index):
        return self.__class__(self.array[index])

    def tolist(self):
        return self.array.tolist()


def dlpack_library():
    allocator = Allocator()
    return SimpleNamespace(allocator=allocator, put=lambda array: OnGpu(allocator.copy(array)))


def array_api_library():
    class Standard(OnGpu):
        device = "gpu"

        def __array_namespace__(self):
            return SimpleNamespace(empty=lambda shape, dtype, device: put(np.ones(shape, dtype)))

    def put(array):
        return Standard(allocator.copy(array))

    return SimpleNamespace(allocator=(allocator := Allocator()), put=put, type=Standard)


def cupy_library():
    class Array(OnGpu):
        data = property(lambda self: SimpleNamespace(ptr=self.array.ctypes.data))

        def __len__(self):
            return len(self.array)

        def view(self, dtype):
            return Array(self.array.view(dtype))

        def reshape(self, shape):
            return Array(self.array.reshape(shape))

    allocator = Allocator()
    sys.modules["cupy"] = SimpleNamespace(
        ndarray=Array,
        uint8=np.uint8,
        empty=lambda size, dtype: Array(allocator.empty(size)),
        cuda=SimpleNamespace(
            Device=nullcontext,
            ExternalStream=allocator.on,
            get_current_stream=lambda device: SimpleNamespace(ptr=allocator.stream),
        ),
    )
    return SimpleNamespace(allocator=allocator, put=lambda a: Array(allocator.copy(a)), type=Array)


def torch_library():
    import torch

    allocator = Allocator()
    torch.Tensor.is_cuda, torch.Tensor.get_device = True, lambda self: 0
    torch.Tensor.__dlpack_device__ = lambda self: (1, 0)
    torch.Tensor.__dlpack__ = lambda self, **options: np.zeros(0).__dlpack__()
    torch.cuda.is_initialized, torch.cuda.device = lambda: True, nullcontext
    torch.cuda.stream, torch.cuda.ExternalStream = allocator.on, lambda handle, device: handle
    torch._C._cuda_getCurrentRawStream = lambda device: allocator.stream
    torch.empty = lambda size, dtype, device: torch.from_numpy(allocator.empty(size))
    return SimpleNamespace(
        allocator=allocator, put=lambda a: torch.from_numpy(allocator.copy(a)), type=torch.Tensor
    )
