"""Compiling kernels, and running them on a GPU or on the CPU."""

from importlib import import_module
from typing import TYPE_CHECKING

from .compile.nvrtc import Resources
from .errors import (
    ArgumentError,
    CompileError,
    DriverError,
    FaultKind,
    KernelFault,
    MissingDependency,
)

if TYPE_CHECKING:
    from .compile.compiler import Cubin, compile_cubin
    from .compile.tile_plans import TilePlan, plan_tiles
    from .dispatch import SpecializedKernel
    from .kernel import Kernel
    from .launch.array_dtypes import ir_type, numpy_dtype, torch_dtype
    from .launch.packing import PackedArray, pack, unpack
    from .profile.report import LaunchProfile, Profile
    from .program import Program, load
    from .timing import time_kernel
    from .tuning.schedules import LaunchSchedule, Schedules

__all__ = [
    "ArgumentError",
    "CompileError",
    "Cubin",
    "DriverError",
    "FaultKind",
    "Kernel",
    "KernelFault",
    "LaunchProfile",
    "LaunchSchedule",
    "MissingDependency",
    "PackedArray",
    "Profile",
    "Program",
    "Resources",
    "Schedules",
    "SpecializedKernel",
    "TilePlan",
    "compile_cubin",
    "ir_type",
    "load",
    "numpy_dtype",
    "pack",
    "plan_tiles",
    "time_kernel",
    "torch_dtype",
    "unpack",
]


# Compiling does not need NumPy, and a cache hit does not need the compiler.
_LAZY = {
    **dict.fromkeys(("Cubin", "compile_cubin"), ".compile.compiler"),
    **dict.fromkeys(("TilePlan", "plan_tiles"), ".compile.tile_plans"),
    **dict.fromkeys(("ir_type", "numpy_dtype", "torch_dtype"), ".launch.array_dtypes"),
    **dict.fromkeys(("PackedArray", "pack", "unpack"), ".launch.packing"),
    **dict.fromkeys(("Program", "load"), ".program"),
    "Kernel": ".kernel",
    "SpecializedKernel": ".dispatch",
    **dict.fromkeys(("LaunchProfile", "Profile"), ".profile.report"),
    **dict.fromkeys(("LaunchSchedule", "Schedules"), ".tuning.schedules"),
    "time_kernel": ".timing",
}


def __getattr__(name: str) -> object:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    try:
        return getattr(import_module(_LAZY[name], __name__), name)
    except ModuleNotFoundError as error:
        raise MissingDependency(
            f"running kernels needs {error.name}; install xdsl-nv with its `cpu` or `cuda` extra"
        ) from error
