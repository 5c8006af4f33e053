"""Runs a library of kernels on the simulator."""

import ctypes
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from threading import Lock
from typing import Any

import numpy as np

from ..compile.cache import Cache
from ..errors import MissingDependency
from ..launch.buffers import Buffer
from ..launch.shape import LaunchShape
from .build import BuildError, build_library
from .faults import Explainer
from .output import Output

_STACK_FOR_RECURSION = 256 << 10
_STACK_FOR_LIBRARIES = 128 << 10
_PARAMETER_ALIGNMENT = 256
_SECTOR_BYTES = 32


class _Region(ctypes.Structure):
    _fields_ = (
        ("begin", ctypes.c_uint64),
        ("bytes", ctypes.c_uint64),
        ("buffer", ctypes.c_int),
        ("is_writable", ctypes.c_int),
        ("skew", ctypes.c_uint64),
    )


class _Launch(ctypes.Structure):
    """As in simulator/block.cuh."""

    _fields_ = (
        ("entry", ctypes.c_void_p),
        ("parameters", ctypes.POINTER(ctypes.c_void_p)),
        ("regions", ctypes.POINTER(_Region)),
        ("counts", ctypes.c_void_p),
        ("stack_bytes", ctypes.c_uint64),
        ("stack_reserve", ctypes.c_uint64),
        ("region_count", ctypes.c_uint32),
        ("streams", ctypes.c_uint32),
        ("grid", ctypes.c_uint32 * 3),
        ("block", ctypes.c_uint32 * 3),
        ("dynamic_shared_bytes", ctypes.c_uint32),
        ("checks_order", ctypes.c_int),
        ("is_foreign", ctypes.c_int),
        ("output", ctypes.c_int),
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


def _skew(buffer: Buffer) -> int:
    """NumPy aligns an allocation to only 16 bytes, where a GPU's starts on a sector."""
    whole: Any = buffer.view.owner
    while isinstance(getattr(whole, "base", None), np.ndarray):
        whole = whole.base
    starts_it = buffer.view.library == "numpy" and whole.ctypes.data == buffer.span.start
    return buffer.span.start % _SECTOR_BYTES if starts_it else 0


class Simulation:
    def __init__(
        self,
        header: str,
        text: str,
        frame_bytes: Sequence[int],
        explainer: Explainer,
        cache: Cache,
        flags: Sequence[str] = (),
        is_foreign: bool = False,
    ) -> None:
        """`text` exports `__run_<kernel>` for each kernel. Raises BuildError."""
        self._explainer, self._is_foreign = explainer, is_foreign
        # A function checks the stack only once its frame is there, below that of its caller.
        self._reserve = 2 * max(frame_bytes, default=0) + _STACK_FOR_LIBRARIES
        self._stack = sum(frame_bytes) + _STACK_FOR_RECURSION + self._reserve
        self._simulator = _simulator(cache)
        self._library = build_library(header, text, cache, flags)
        # The library has one pointer to the machine that runs it.
        self._lock = Lock()

    def run(
        self,
        kernel: str,
        parameters: Sequence[bytes],
        buffers: Sequence[Buffer],
        shape: LaunchShape,
        checks: bool,
        counts: ctypes.Structure | None = None,
    ) -> None:
        """Runs a grid for each of `parameters`. Nothing orders one with another."""
        regions = [
            _Region(buffer.span.start, len(buffer.span), ~number, buffer.is_written, _skew(buffer))
            for number, buffer in enumerate(buffers)
        ]
        # PTX takes the addresses of parameters, such as tensor maps.
        memory = [ctypes.create_string_buffer(len(p) + _PARAMETER_ALIGNMENT) for p in parameters]
        starts = [start + -start % _PARAMETER_ALIGNMENT for start in map(ctypes.addressof, memory)]
        for start, own in zip(starts, parameters, strict=True):
            ctypes.memmove(start, own, len(own))
        launch = _Launch(
            ctypes.cast(self._library[f"__run_{kernel}"], ctypes.c_void_p),
            (ctypes.c_void_p * len(starts))(*starts),
            (_Region * len(regions))(*regions),
            None if counts is None else ctypes.addressof(counts),
            self._stack,
            self._reserve,
            len(regions),
            len(parameters),
            shape.grid,
            shape.block,
            shape.shared,
            checks,
            self._is_foreign,
        )
        output = Output()
        launch.output = output.writer
        # Python handles Ctrl-C only while its own code runs, so another thread does the work.
        with ThreadPoolExecutor(1) as worker:
            run = worker.submit(self._run, launch, (memory, buffers, counts))
            try:
                run.add_done_callback(lambda _: os.close(output.writer))
                output.forward(run)
                report = run.result()
            finally:
                launch.is_stopped = True
                output.close(run)
        if report is not None:
            raise self._explainer.explain(
                report, kernel, buffers, shape._replace(streams=len(parameters))
            )

    def _run(self, launch: _Launch, kept_alive: object) -> bytes | None:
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
