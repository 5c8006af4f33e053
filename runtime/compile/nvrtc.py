"""CUDA source to a cubin, with neither a GPU nor a driver."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import Any

from ..errors import MissingDependency

_OPTIONS = ("--minimal", "-Xptxas=-v")
_FIRST_VERSION_WITH_A_CACHE = [12, 9]
_KERNEL_REPORT = re.compile(
    r"Function properties for (?P<name>\w+)\n"
    r".*?(?P<stack>\d+) bytes stack frame, (?P<stores>\d+) bytes spill stores, "
    r"(?P<loads>\d+) bytes spill loads\n"
    r".*Used (?P<registers>\d+) registers"
)


@dataclass(frozen=True)
class Resources:
    """What one thread of a kernel uses."""

    registers: int
    spill_store_bytes: int
    spill_load_bytes: int
    stack_bytes: int
    """Local memory, spills included."""


@dataclass(frozen=True)
class Compiled:
    cubin: bytes
    ptx: str
    log: str

    @property
    def resources(self) -> dict[str, Resources]:
        return {
            report["name"]: Resources(
                *map(int, report.group("registers", "stores", "loads", "stack"))
            )
            for report in _KERNEL_REPORT.finditer(self.log)
        }


class NvrtcError(Exception):
    """Its text is NVRTC's log."""


@cache
def _bindings() -> Any:
    try:
        bindings = import_module("cuda.bindings.nvrtc")
        bindings.nvrtcVersion()
    except (ImportError, RuntimeError) as error:
        raise MissingDependency(
            "compiling CUDA needs NVRTC; install xdsl-nv with its `cuda` extra"
        ) from error
    return bindings


def _call(function: str, *arguments: object) -> list[Any]:
    status, *results = getattr(_bindings(), function)(*arguments)
    if status:
        raise NvrtcError(f"{function} failed with {status.name}")
    return results


def _fetch(what: str, program: object) -> bytes:
    (size,) = _call(f"nvrtcGet{what}Size", program)
    buffer = bytearray(size)
    _call(f"nvrtcGet{what}", program, buffer)
    return bytes(buffer)


def _fetch_text(what: str, program: object) -> str:
    return _fetch(what, program).rstrip(b"\0").decode(errors="replace")


def nvrtc_version() -> str:
    return ".".join(map(str, _call("nvrtcVersion")))


def supported_capabilities() -> list[int]:
    """As 90 for sm_90."""
    return _call("nvrtcGetSupportedArchs")[0]


def compile_cuda(source: str, arch: str, options: Sequence[str] = ()) -> Compiled:
    # Without NVRTC's own cache, ptxas always runs and reports what each kernel uses.
    uncached = ["--no-cache"] if _call("nvrtcVersion") >= _FIRST_VERSION_WITH_A_CACHE else []
    flags = [flag.encode() for flag in (f"-arch={arch}", *_OPTIONS, *uncached, *options)]
    (program,) = _call("nvrtcCreateProgram", source.encode(), b"generated.cu", 0, [], [])
    try:
        (status,) = _bindings().nvrtcCompileProgram(program, len(flags), flags)
        log = _fetch_text("ProgramLog", program)
        if status and "invalid value for --gpu-architecture" in log:
            raise MissingDependency(f"NVRTC {nvrtc_version()} cannot compile for {arch}")
        if status:
            raise NvrtcError(log.strip() or status.name)
        return Compiled(_fetch("CUBIN", program), _fetch_text("PTX", program), log)
    finally:
        _call("nvrtcDestroyProgram", program)
