"""The CUDA driver, through NVIDIA's bindings."""

from functools import cache
from importlib import import_module
from typing import Any, Self

from ..dialect import ARCHS
from ..dialect.arch import OLDEST_ARCH
from .errors import DriverError, MissingDependency


@cache
def bindings() -> Any:
    try:
        driver = import_module("cuda.bindings.driver")
    except ImportError:
        raise MissingDependency("a GPU needs xdsl-nv's `cuda` extra") from None
    try:
        (status,) = driver.cuInit(0)
    except RuntimeError:
        raise MissingDependency("no NVIDIA driver was found") from None
    if status:
        raise MissingDependency(f"the NVIDIA driver has no usable GPU: {status.name}")
    if (version := driver.cuDriverGetVersion()[1] // 1000) < 13:
        raise MissingDependency(f"the NVIDIA driver is for CUDA {version}, but 13 is needed")
    return driver


def call(function: str, *arguments: object) -> Any:
    """The function's one result, if it has one."""
    status, *results = getattr(bindings(), function)(*arguments)
    if status:
        raise DriverError(f"{function} failed with {status.name}")
    return results[0] if results else None


class Gpu:
    """One GPU. Within `with`, its primary context is current, the one that other libraries use."""

    def __init__(self, number: int) -> None:
        self.number = number
        self._device = call("cuDeviceGet", number)
        major = self._attribute("COMPUTE_CAPABILITY_MAJOR")
        capability = 10 * major + self._attribute("COMPUTE_CAPABILITY_MINOR")
        if capability < OLDEST_ARCH.number:
            raise MissingDependency(
                f"cuda:{number} is sm_{capability}, older than {OLDEST_ARCH.name}"
            )
        own = ARCHS.get(f"sm_{capability}a") or ARCHS.get(f"sm_{capability}")
        self.arch = own or max(a for a in ARCHS.values() if a.number < capability and not a.suffix)
        self.target = own.name if own else f"sm_{capability}"
        """What NVRTC compiles for."""
        self.shared_limit = self._attribute("MAX_SHARED_MEMORY_PER_BLOCK_OPTIN")
        self._context = call("cuDevicePrimaryCtxRetain", self._device)
        self._push, self._pop = bindings().cuCtxPushCurrent, bindings().cuCtxPopCurrent

    @staticmethod
    def open(number: int | None) -> "Gpu":
        """Without a number, the GPU that is current in this thread, or else the first."""
        count = call("cuDeviceGetCount")
        if number is None:
            number = int(call("cuCtxGetDevice")) if int(call("cuCtxGetCurrent")) else 0
        if number >= count:
            raise MissingDependency(f"there is no cuda:{number}; the driver has {count}")
        return _opened(number)

    def _attribute(self, name: str) -> int:
        attribute = getattr(bindings().CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
        return call("cuDeviceGetAttribute", attribute, self._device)

    def __enter__(self) -> Self:
        (status,) = self._push(self._context)
        if status:
            raise DriverError(f"cuCtxPushCurrent failed with {status.name}")
        return self

    def __exit__(self, *exception: object) -> None:
        self._pop()


_opened = cache(Gpu)
