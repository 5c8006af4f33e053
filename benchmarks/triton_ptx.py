"""Triton's kernels on our simulator, from the PTX that Triton makes without a GPU."""

import os
import struct
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource
from triton.experimental.gluon._runtime import GluonASTSource
from xdsl.dialects.builtin import MemRefType

from xdsl_nv.dialect import Arch, ArgumentAbi
from xdsl_nv.dialect.types.tensor_maps import TensorMap
from xdsl_nv.runtime import LaunchProfile, ir_type
from xdsl_nv.runtime.compile.cache import Cache
from xdsl_nv.runtime.cpu.ptx.source_map import SourceMap
from xdsl_nv.runtime.launch.buffers import Buffer, BufferType
from xdsl_nv.runtime.launch.shape import LaunchShape
from xdsl_nv.runtime.launch.tensor_maps import Tensor, encode_for_cpu
from xdsl_nv.runtime.launch.views import view_of
from xdsl_nv.runtime.profile.report import launch_profile

from .foreign_ptx import Executable

os.environ.setdefault("TRITON_DEFAULT_FP_FUSION", "1")

_TYPES = {
    **{"float16": "fp16", "bfloat16": "bf16", "float32": "fp32", "float64": "fp64"},
    **{"float8_e4m3fn": "fp8e4nv", "float8_e5m2": "fp8e5"},
    **{f"{a}{bits}": f"{a[0]}{bits}" for a in ("int", "uint") for bits in (8, 16, 32, 64)},
}
_OPTIONS = ("num_warps", "num_stages", "maxnreg")


class Descriptor(NamedTuple):
    """Stands for Triton's TensorDescriptor. Only Gluon takes a layout."""

    array: np.ndarray
    block: tuple[int, ...]
    layout: Any = None


def _type_of(argument: Any) -> str:
    if isinstance(argument, Descriptor):
        layout = "" if argument.layout is None else f",{argument.layout!r}"
        return f"tensordesc<{_TYPES[argument.array.dtype.name]}{list(argument.block)}{layout}>"
    if isinstance(argument, np.ndarray):
        return f"*{_TYPES[argument.dtype.name]}"
    return "fp32" if isinstance(argument, float) else "i32"


def _is_aligned(argument: Any) -> bool:
    number = argument.ctypes.data if isinstance(argument, np.ndarray) else argument
    return isinstance(number, int) and number % 16 == 0


class TritonCall:
    """A kernel with its arguments, specialised on their alignment as Triton's launcher would.

    Arrays are NumPy's. Keywords are constexprs, or options such as num_warps.
    """

    def __init__(
        self, function: Any, grid: tuple[int, ...], *arguments: Any, arch: int = 90, **named: Any
    ) -> None:
        options = {name: named.pop(name) for name in _OPTIONS if name in named}
        self._arguments = dict(zip(function.arg_names, arguments, strict=False))
        types = {name: _type_of(argument) for name, argument in self._arguments.items()}
        aligned = {
            (n,): [["tt.divisibility", 16]] for n, a in enumerate(arguments) if _is_aligned(a)
        }
        source = (GluonASTSource if function.is_gluon() else ASTSource)(
            function, types | dict.fromkeys(named, "constexpr"), named, aligned
        )
        self.compiled = triton.compile(source, GPUTarget("cuda", arch, 32), options)
        self.ptx: str = self.compiled.asm["ptx"]
        self._metadata, self._arch = self.compiled.metadata, Arch.named(f"sm_{arch}")
        x, y, z, *_ = (*grid, 1, 1)
        block = 32 * self._metadata.num_warps, 1, 1
        self._shape = LaunchShape((x, y, z), block, self._metadata.shared)

    def run(self, ptx: str | None = None, is_foreign: bool = True) -> None:
        """With the checks on. `ptx` replaces Triton's own."""
        executable = self._build(ptx or self.ptx, is_foreign)
        parameters, buffers = self._pack(executable)
        executable.run(self._metadata.name, [parameters], buffers, self._shape, True)

    def profile(self) -> LaunchProfile:
        name, cubin, executable = self._metadata.name, self.compiled.asm["cubin"], self._executable
        counts = executable.count(name, *self._pack(executable), self._shape)
        files = {line.position.file for line in counts.lines if line.position.line}
        texts = {file: Path(file).read_text() for file in files}
        return launch_profile(name, self._shape, self._arch, cubin, self.ptx, counts, texts)

    @cached_property
    def _executable(self) -> Executable:
        return self._build(self.ptx, True)

    def _build(self, ptx: str, is_foreign: bool) -> Executable:
        return Executable(ptx, SourceMap(self._metadata.name), Cache.from_environment(), is_foreign)

    def _pack(self, executable: Executable) -> tuple[bytes, list[Buffer]]:
        values: list[bytes] = []
        buffers: list[Buffer] = []
        maps = iter(self._metadata.tensordesc_meta or ())
        for name, argument in self._arguments.items():
            array = argument.array if isinstance(argument, Descriptor) else argument
            if not isinstance(array, np.ndarray):
                values.append(struct.pack("f" if isinstance(array, float) else "i", array))
                continue
            buffers.append(_buffer(name, array))
            if array is argument:
                values.append(struct.pack("Q", array.ctypes.data))
            else:
                values.append(_tensor_map(array, next(maps)))
                values += (struct.pack("i", size) for size in array.shape)
                values += (struct.pack("q", step // array.itemsize) for step in array.strides)
        places = executable.parameters[self._metadata.name]
        data = bytearray(places[-1].stop)
        # The last two point to scratch memory, which none of these kernels has.
        for place, value in zip(places[:-2], values, strict=True):
            assert len(place) == len(value)
            data[place.start : place.stop] = value
        return bytes(data), buffers


def _buffer(name: str, array: np.ndarray) -> Buffer:
    memref, view = MemRefType(ir_type(array.dtype), array.shape), view_of(array, None)
    extent = BufferType(memref.element_type, memref, 64).extent(view.form)
    return Buffer(ArgumentAbi(name, memref, 0, 1), 0, view, extent, array.flags.writeable)


def _tensor_map(array: np.ndarray, facts: dict[str, Any]) -> bytes:
    swizzle = facts["swizzle"] and 16 << facts["swizzle"]
    map = TensorMap.from_numbers((0, swizzle, 0, 0, *facts["block_size"]))
    tensor = Tensor(map, 0, array.itemsize, array.shape[::-1], array.strides[-2::-1])
    return encode_for_cpu(tensor, array.ctypes.data)
