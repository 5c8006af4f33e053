"""Launching kernels on the simulator."""

import ctypes
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from threading import Lock

import numpy as np

from ...dialect import Arch
from ...lowering import CudaOptions
from ...passes.lower import lower_for_cpu
from ..arguments import Arguments
from ..cache import Cache
from ..errors import CompileError, MissingDependency, Position
from ..launch_shape import LaunchShape
from ..source import ParsedProgram
from ..tensor_maps import encode_for_cpu
from ..views import HOST, Stream, View, view_of
from .build import BuildError, build_library
from .faults import Explainer

_ALIGNMENT = 256
_STACK_FOR_RECURSION = 256 << 10
_STACK_FOR_LIBRARIES = 128 << 10


class _Region(ctypes.Structure):
    _fields_ = (
        ("begin", ctypes.c_uint64),
        ("bytes", ctypes.c_uint64),
        ("buffer", ctypes.c_int),
        ("is_writable", ctypes.c_int),
    )


class _Launch(ctypes.Structure):
    """As in simulator/block.cuh."""

    _fields_ = (
        ("entry", ctypes.c_void_p),
        ("parameters", ctypes.c_char_p),
        ("regions", ctypes.POINTER(_Region)),
        ("stack_bytes", ctypes.c_uint64),
        ("stack_reserve", ctypes.c_uint64),
        ("region_count", ctypes.c_uint32),
        ("grid", ctypes.c_uint32 * 3),
        ("block", ctypes.c_uint32 * 3),
        ("dynamic_shared_bytes", ctypes.c_uint32),
        ("checks_order", ctypes.c_int),
        ("is_stopped", ctypes.c_int),
    )


_simulators: list[ctypes.CDLL] = []
_building = Lock()


def _simulator(cache: Cache) -> ctypes.CDLL:
    """One serves the whole process."""
    with _building:
        return _simulators[0] if _simulators else _build_simulator(cache)


def _build_simulator(cache: Cache) -> ctypes.CDLL:
    try:
        library = build_library("simulator/simulator.cuh", "", cache)
    except BuildError as error:
        raise MissingDependency(
            f"running on the CPU needs Linux and a working C++17 compiler:\n{error}"
        ) from None
    library.xdsl_nv_run.restype = ctypes.POINTER(ctypes.c_char)
    _simulators.append(library)
    return library


class CpuModule:
    device = HOST

    def __init__(
        self, program: ParsedProgram, options: CudaOptions, checks: bool, cache: Cache
    ) -> None:
        with program.locating_errors():
            lowered = lower_for_cpu(program.module, options)
        self.source = lowered.text
        self.abi = lowered.abi
        self.index_bits = options.index_bits
        self.shared_limit = Arch.named(options.arch).shared_limit
        self._checks = checks
        self._explainer = Explainer(program, lowered.sites, options.index_bits)
        # A function checks the stack only once its frame is there, below that of its caller.
        self._reserve = 2 * max(lowered.frame_bytes) + _STACK_FOR_LIBRARIES
        self._stack = sum(lowered.frame_bytes) + _STACK_FOR_RECURSION + self._reserve
        self._simulator = _simulator(cache)
        try:
            self._library = build_library("builtins.cuh", lowered.text, cache)
        except BuildError as error:
            raise CompileError(
                "the C++ compiler refused the generated source. Unless a helper of yours lacks a "
                f"branch under `#if NV_CPU`, this is a bug in xdsl-nv:\n{error}",
                Position(program.name),
            ) from None
        # The library has one pointer to the machine that runs it.
        self._lock = Lock()

    def stream_for(self, values: Sequence[object], stream: object) -> None:
        """A launch ends before it returns, which keeps the order of any stream."""

    def workspace(self, key: tuple[str, str], size: int, stream: Stream | None) -> View:
        """A new one for each call, since a fault leaves one in any state."""
        memory = np.zeros(size + _ALIGNMENT, np.uint8)
        return view_of(memory[-memory.ctypes.data % _ALIGNMENT :], None)

    def launch(self, kernel: str, arguments: Arguments, shape: LaunchShape) -> None:
        arguments.encode_tensor_maps(encode_for_cpu)
        for stream in range(shape.streams):
            self._launch(kernel, arguments, shape, bytes(arguments.for_stream(stream)))

    def _launch(self, kernel: str, arguments: Arguments, shape: LaunchShape, data: bytes) -> None:
        regions = [
            _Region(buffer.span.start, len(buffer.span), ~number, buffer.is_written)
            for number, buffer in enumerate(arguments.buffers)
        ]
        launch = _Launch(
            ctypes.cast(self._library[f"__run_{kernel}"], ctypes.c_void_p),
            data,
            (_Region * len(regions))(*regions),
            self._stack,
            self._reserve,
            len(regions),
            shape.grid,
            shape.block,
            shape.shared,
            self._checks,
        )
        if sys.stdout:
            sys.stdout.flush()  # So that nv.print comes after what Python has printed.
        # Python handles Ctrl-C only while its own code runs, so another thread does the work.
        with ThreadPoolExecutor(1) as worker:
            try:
                report = worker.submit(self._run, launch, arguments).result()
            finally:
                launch.is_stopped = True
        if report is not None:
            raise self._explainer.explain(report, kernel, arguments.buffers, shape)

    def _run(self, launch: _Launch, kept_alive: Arguments) -> bytes | None:
        while not self._lock.acquire(timeout=0.05):
            if launch.is_stopped:
                return None
        try:
            pointer = self._simulator.xdsl_nv_run(ctypes.byref(launch))
        finally:
            self._lock.release()
        report = ctypes.string_at(pointer) if pointer else None
        self._simulator.xdsl_nv_free(pointer)
        return report
