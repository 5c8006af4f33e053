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
from xdsl_nv.dialect.builder import KernelBuilder, Term, maximum, minimum, thread_id, vector, where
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
    k = KernelBuilder(f"{format.name}_{direction}", restrict=buffers, **buffers, unit=f32)
    k.require_block(THREADS)
    return k


class Runs:
    """Moves the run of neighbours that each thread computes on.

    If each thread accessed a long run itself, a warp would use half of each sector at a time. So
    neighbouring threads move neighbouring 16-byte chunks, and exchange them in shared memory.
    """

    def __init__(self, k: KernelBuilder, length: int) -> None:
        self.k, self.length, self.thread = k, length, thread_id("TIDx")
        self.begin = (thread_id("BIDx") * (THREADS * length)).named("begin")
        self.first = (self.begin + self.thread * length).named("first")

    def read(self, buffer: Term) -> list[Term]:
        """As f32. Past the buffer's end, its last elements are read again."""
        lanes = self.chunk_of(buffer)
        last = (buffer.dim(0) - lanes).named("last")
        if lanes == self.length:
            return list(buffer.load(minimum(self.first, last), lanes).to(f32).named("values"))
        staged, own, moved = self.stage(buffer, lanes)
        chunks = [buffer.load(minimum(at, last), lanes).named("chunk") for at, _ in moved]
        for (_, place), chunk in zip(moved, chunks, strict=True):
            staged[place] = chunk
        self.k.barrier()
        return [value for at in own for value in staged.load(at, lanes).to(f32).named("values")]

    def write(self, buffer: Term, values: list[Term]) -> None:
        lanes = self.chunk_of(buffer)
        if lanes == self.length:
            with self.k.if_(self.first < buffer.dim(0)):
                buffer[self.first] = vector(values)
            return
        staged, own, moved = self.stage(buffer, lanes)
        for n, place in enumerate(own):
            staged[place] = vector(values[n * lanes : (n + 1) * lanes])
        self.k.barrier()
        for at, place in moved:
            with self.k.if_(at < buffer.dim(0)):
                buffer[at] = staged.load(place, lanes)

    def chunk_of(self, buffer: Term) -> int:
        """16 bytes are no whole number of fp6 elements, so a thread moves its own run of those."""
        lanes, rest = divmod(128, traits_of(buffer.dtype).bits)
        return self.length if rest else lanes

    def stage(self, buffer: Term, lanes: int) -> tuple[Term, list[Term], list[tuple[Term, Term]]]:
        """A shared buffer, where a thread's own chunks lie in it, and the chunks that it moves.

        For those, where they lie in `buffer` and in the shared one.
        """

        def padded(chunk: Term | int) -> Term | int:
            """A gap after each 8 chunks keeps the threads' runs in different banks."""
            return (chunk + (chunk >> 3)) * lanes

        count = self.length // lanes
        staged = self.k.shared(buffer.dtype, padded(THREADS * count)).named("staged")
        own, source = padded(self.thread * count), self.begin + self.thread * lanes
        moved = [
            (source + chunk * lanes, padded(self.thread) + padded(chunk))
            for chunk in range(0, THREADS * count, THREADS)
        ]
        return staged, [own + n * lanes for n in range(count)], moved


def quantize(format: Format) -> KernelBuilder:
    with start(format, "quantize") as k:
        x, codes, scales, unit = k.args
        runs = Runs(k, format.per_thread)
        with k.if_(runs.begin < x.dim(0)):
            values, scaled = runs.read(x), []
            for at in range(0, format.per_thread, format.block):
                block = values[at : at + format.block]
                largest = reduce(maximum, map(abs, block)).named("largest")
                scale = (largest / (format.largest * unit)).to(format.scale).named("scale")
                with k.if_(runs.first < x.dim(0)):
                    scales[(runs.first + at) // format.block] = scale
                step = scale.to(f32) * unit
                factor = where(step == 0, 0, 1 / step).named("factor")
                scaled += [value * factor for value in block]
            runs.write(codes, scaled)
    return k


def dequantize(format: Format) -> KernelBuilder:
    with start(format, "dequantize") as k:
        x, codes, scales, unit = k.args
        runs = Runs(k, format.per_thread)
        with k.if_(runs.begin < x.dim(0)):
            first, steps = minimum(runs.first, x.dim(0) - format.per_thread), []
            for at in range(0, format.per_thread, format.block):
                step = (scales[(first + at) // format.block].to(f32) * unit).named("step")
                steps += [step] * min(format.block, format.per_thread)
            runs.write(x, [a * b for a, b in zip(runs.read(codes), steps, strict=True)])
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
