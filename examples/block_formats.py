"""Quantises bf16 to formats in which a block of elements shares a scale, and back.

MXFP8, MXFP6 and MXFP4 give 32 elements a power of two. NVFP4 gives 16 an e4m3, under one f32 for
the whole tensor. int4 weights have an f16 for each 128, and become f16. Lengths are multiples of
128. Run this file to check each kernel against NumPy, on a GPU if there is one.
"""

from functools import reduce
from math import lcm
from typing import NamedTuple

import ml_dtypes
import numpy as np
from xdsl.dialects import builtin
from xdsl.dialects.builtin import DYNAMIC_INDEX, MemRefType, ModuleOp, bf16, f16, f32
from xdsl.ir import Attribute

from xdsl_nv.dialect import traits_of
from xdsl_nv.dialect.builder import KernelBuilder, Term, extent, maximum, thread_id, vector, where
from xdsl_nv.runtime import Program, load, numpy_dtype, pack, unpack

THREADS = 128


class Format(NamedTuple):
    name: str
    element: Attribute
    scale: Attribute
    block: int
    wide: Attribute = bf16

    @property
    def per_thread(self) -> int:
        """Whole blocks, or part of a long one, that fill whole 16-byte accesses."""
        bits = traits_of(self.element).bits
        return lcm(min(self.block, 32), lcm(bits, 128) // bits)

    @property
    def largest(self) -> float:
        return float(ml_dtypes.finfo(numpy_dtype(self.element)).max)


FLOAT_FORMATS = [
    Format("mxfp8", builtin.f8E4M3FN, builtin.f8E8M0FNU, 32),
    Format("mxfp6", builtin.f6E2M3FN, builtin.f8E8M0FNU, 32),
    Format("mxfp4", builtin.f4E2M1FN, builtin.f8E8M0FNU, 32),
    Format("nvfp4", builtin.f4E2M1FN, builtin.f8E4M3FN, 16),
]
INT4 = Format("int4", builtin.IntegerType(4), f16, 128, wide=f16)


def start(format: Format, direction: str) -> KernelBuilder:
    """`unit` is the tensor's own scale, which only NVFP4 needs; the others pass 1."""
    types = {"x": format.wide, "codes": format.element, "scales": format.scale}
    buffers = {name: MemRefType(type, [DYNAMIC_INDEX]) for name, type in types.items()}
    return KernelBuilder(f"{format.name}_{direction}", restrict=buffers, **buffers, unit=f32)


def first_element(format: Format) -> Term:
    thread = thread_id("BIDx") * extent("TIDx") + thread_id("TIDx")
    return (thread * format.per_thread).named("first")


def quantize(format: Format) -> KernelBuilder:
    with start(format, "quantize") as k:
        x, codes, scales, unit = k.args
        first = first_element(format)
        with k.if_(first < x.dim(0)):
            values = x.load(first, format.per_thread).to(f32).named("values")
            sizes, factors = list(abs(values)), []
            for at in range(0, format.per_thread, format.block):
                largest = reduce(maximum, sizes[at : at + format.block]).named("largest")
                scale = (largest / (format.largest * unit)).to(format.scale).named("scale")
                scales[(first + at) // format.block] = scale
                step = scale.to(f32) * unit
                factors += [where(step == 0, 0, 1 / step).named("factor")] * format.block
            codes[first] = values * vector(factors)
    return k


def dequantize(format: Format) -> KernelBuilder:
    with start(format, "dequantize") as k:
        x, codes, scales, unit = k.args
        first = first_element(format)
        with k.if_(first < x.dim(0)):
            factors = []
            for at in range(0, format.per_thread, format.block):
                step = (scales[(first + at) // format.block].to(f32) * unit).named("step")
                factors += [step] * min(format.block, format.per_thread)
            x[first] = codes.load(first, format.per_thread).to(f32) * vector(factors)
    return k


def build() -> ModuleOp:
    kernels = [*map(quantize, FLOAT_FORMATS), *map(dequantize, [*FLOAT_FORMATS, INT4])]
    return ModuleOp([kernel.op for kernel in kernels])


def launch_shape(format: Format, count: int) -> dict[str, int]:
    return {"grid": -(-count // (format.per_thread * THREADS)), "block": THREADS}


def quantize_in_numpy(format: Format, x: np.ndarray, unit: float) -> tuple[np.ndarray, np.ndarray]:
    blocks = x.astype(np.float32).reshape(-1, format.block)
    ratio = abs(blocks).max(axis=1) / (np.float32(format.largest) * np.float32(unit))
    if format.scale == builtin.f8E8M0FNU:
        ratio = 2 ** np.ceil(np.log2(np.maximum(ratio.astype(float), 2.0**-127)))
    scale_dtype = numpy_dtype(format.scale)
    scales = np.minimum(ratio, float(ml_dtypes.finfo(scale_dtype).max)).astype(scale_dtype)
    step = scales.astype(np.float32)[:, None] * np.float32(unit)
    scaled = blocks * np.divide(1, step, out=np.zeros_like(step), where=step != 0)
    codes = scaled.clip(-format.largest, format.largest).astype(numpy_dtype(format.element))
    return codes.ravel(), scales


def check(program: Program, format: Format, count: int = 128 * 101) -> None:
    rng, shape = np.random.default_rng(0), launch_shape(format, count)
    unit = 0.37 if format.name == "nvfp4" else 1.0
    is_packed = traits_of(format.element).bits < 8
    if format is INT4:
        codes = rng.integers(-8, 8, count).astype(ml_dtypes.int4)
        scales = rng.normal(size=count // format.block).astype(np.float16)
    else:
        sizes = np.repeat(2.0 ** rng.integers(-12, 12, count // 32), 32)
        x = (rng.normal(size=count) * sizes).astype(ml_dtypes.bfloat16)
        x[:64] = 0
        codes, scales = quantize_in_numpy(format, x, unit)
        found, found_scales = np.zeros_like(codes), np.ones_like(scales)
        target = pack(found) if is_packed else found
        program[f"{format.name}_quantize"](x, target, found_scales, unit, **shape)
        assert found_scales.tobytes() == scales.tobytes()
        assert (unpack(target) if is_packed else found).tobytes() == codes.tobytes()

    steps = np.repeat(scales.astype(np.float32) * np.float32(unit), format.block)
    expected = (codes.astype(np.float32) * steps).astype(numpy_dtype(format.wide))
    restored, source = np.zeros_like(expected), pack(codes) if is_packed else codes
    program[f"{format.name}_dequantize"](restored, source, scales, unit, **shape)
    assert restored.tobytes() == expected.tobytes()


if __name__ == "__main__":
    loaded = load(build())
    for each in (*FLOAT_FORMATS, INT4):
        check(loaded, each)
        print(f"{each.name} on {loaded.device}: matches NumPy, bit for bit")
