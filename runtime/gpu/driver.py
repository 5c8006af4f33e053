"""The CUDA driver, through NVIDIA's bindings."""

import atexit
import ctypes
from collections.abc import Generator
from contextlib import contextmanager, suppress
from functools import cache
from importlib import import_module
from typing import Any, Self

from ...dialect import ARCHS
from ...dialect.arch import OLDEST_ARCH
from ..compile.nvrtc import nvrtc_version, supported_capabilities
from ..errors import DriverError, MissingDependency, UnusableGpu

# What a machine without a GPU says, if it has the driver or the toolkit's stub of it.
_NO_GPU = ("CUDA_ERROR_NO_DEVICE", "CUDA_ERROR_STUB_LIBRARY")


@cache
def bindings() -> Any:
    try:
        driver = import_module("cuda.bindings.driver")
    except ImportError:
        raise MissingDependency("a GPU needs xdsl-nv's `cuda` extra") from None
    needed = driver.CUDA_VERSION // 1000
    try:
        (status,) = driver.cuInit(0)
    except RuntimeError:
        # The bindings find no function at all in a driver from before CUDA 12.
        if version := _installed_version():
            raise _too_old(version, needed) from None
        raise MissingDependency("no NVIDIA driver was found") from None
    if status:
        error = MissingDependency if status.name in _NO_GPU else UnusableGpu
        raise error(f"the NVIDIA driver has no usable GPU: {status.name}")
    if (version := driver.cuDriverGetVersion()[1] // 1000) < needed:
        raise _too_old(version, needed)
    return driver


def _installed_version() -> int:
    """The driver's major version of CUDA, or 0."""
    version = ctypes.c_int()
    try:
        ctypes.CDLL("libcuda.so.1").cuDriverGetVersion(ctypes.byref(version))
    except OSError:
        return 0
    return version.value // 1000


def _too_old(version: int, needed: int) -> UnusableGpu:
    advice = ", or install xdsl-nv's `cuda12` extra instead of `cuda`" if version == 12 else ""
    return UnusableGpu(
        f"the NVIDIA driver is for CUDA {version}, but {needed} is needed; update it{advice}"
    )


def call(function: str, *arguments: object) -> Any:
    """The function's one result, if it has one."""
    status, *results = getattr(bindings(), function)(*arguments)
    if status:
        raise DriverError(f"{function} failed with {status.name}")
    return results[0] if results else None


@contextmanager
def despite_capture() -> Generator[None]:
    """For calls that would otherwise spoil a capture that is under way."""
    relaxed = bindings().CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED
    earlier = call("cuThreadExchangeStreamCaptureMode", relaxed)
    try:
        yield
    finally:
        call("cuThreadExchangeStreamCaptureMode", earlier)


class Gpu:
    """One GPU. Within `with`, its primary context is current, the one that other libraries use."""

    def __init__(self, number: int) -> None:
        self.number = number
        self._device = call("cuDeviceGet", number)
        major = self.attribute("COMPUTE_CAPABILITY_MAJOR")
        capability = 10 * major + self.attribute("COMPUTE_CAPABILITY_MINOR")
        if capability < OLDEST_ARCH.number:
            raise UnusableGpu(f"cuda:{number} is sm_{capability}, older than {OLDEST_ARCH.name}")
        _require_compiler(number, capability)
        own = ARCHS.get(f"sm_{capability}a") or ARCHS.get(f"sm_{capability}")
        self.arch = own or max(a for a in ARCHS.values() if a.number < capability and not a.suffix)
        self.target = own.name if own else f"sm_{capability}"
        """What NVRTC compiles for."""
        self.shared_limit = self.attribute("MAX_SHARED_MEMORY_PER_BLOCK_OPTIN")
        self.multiprocessors = self.attribute("MULTIPROCESSOR_COUNT")
        self.has_memory_pools = bool(self.attribute("MEMORY_POOLS_SUPPORTED"))
        self._context = call("cuDevicePrimaryCtxRetain", self._device)
        self._push, self._pop = bindings().cuCtxPushCurrent, bindings().cuCtxPopCurrent
        self._waits_at_exit = False

    @staticmethod
    def open(number: int | None) -> "Gpu":
        """Without a number, the GPU that is current in this thread, or else the first."""
        count = call("cuDeviceGetCount")
        if number is None:
            number = int(call("cuCtxGetDevice")) if int(call("cuCtxGetCurrent")) else 0
        if number >= count:
            raise MissingDependency(f"there is no cuda:{number}; the driver has {count}")
        return _opened(number)

    @property
    def name(self) -> str:
        return call("cuDeviceGetName", 256, self._device).partition(b"\0")[0].decode()

    def attribute(self, name: str) -> int:
        """By its name in cuda.h, less CU_DEVICE_ATTRIBUTE_."""
        attribute = getattr(bindings().CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
        return call("cuDeviceGetAttribute", attribute, self._device)

    def wait_at_exit(self) -> None:
        """The driver holds what kernels print until the host waits, and drops it at exit."""
        if not self._waits_at_exit:
            self._waits_at_exit = True
            atexit.register(self._wait)

    def _wait(self) -> None:
        # A fault has been raised already, or is too late to be. A forked child has no context.
        with suppress(DriverError), self:
            call("cuCtxSynchronize")

    def __enter__(self) -> Self:
        (status,) = self._push(self._context)
        if status:
            raise DriverError(f"cuCtxPushCurrent failed with {status.name}")
        return self

    def __exit__(self, *exception: object) -> None:
        self._pop()


def _require_compiler(number: int, capability: int) -> None:
    try:
        supported = supported_capabilities()
    except MissingDependency as error:
        raise UnusableGpu(error) from None
    if capability not in supported:
        raise UnusableGpu(
            f"cuda:{number} is sm_{capability}, for which NVRTC {nvrtc_version()} cannot compile"
        )


_opened = cache(Gpu)
