"""Rivals for the block formats. Triton has no e8m0, fp4 or int4, so those are bytes here.

fp6 has no rival: its elements straddle bytes, in groups of three that no Triton tensor can have.
"""

import triton
import triton.language as tl

from .launch import Array, Launch

_ELEMENTS = 4096
"""Of one program."""


@triton.jit
def _from_e8m0(scale):
    return tl.maximum(scale.to(tl.int32) << 23, 1 << 22).to(tl.float32, bitcast=True)


@triton.jit
def _to_e2m1(values):
    """Adding 2^22 times the binade rounds to one bit of mantissa, and leaves it in the low bits."""
    size = tl.minimum(tl.abs(values), 6.0)
    binade = tl.maximum(size, 1.0).to(tl.int32, bitcast=True) & 0x7F800000
    magic = (binade + (22 << 23)).to(tl.float32, bitcast=True)
    steps = (size + magic).to(tl.int32, bitcast=True) & 7
    return steps + (binade >> 22) - 254 + ((values.to(tl.int32, bitcast=True) >> 28) & 8)


@triton.jit
def _from_e2m1(codes):
    """Over 2^14: its bits are those of an f16 of that value, subnormal or not."""
    return (((codes & 7) << 9) | ((codes & 8) << 12)).to(tl.float16, bitcast=True)


@triton.jit
def quantize_kernel(
    x, codes, scales, unit, blocks, FORMAT: tl.constexpr, BLOCKS: tl.constexpr, SIZE: tl.constexpr
):
    b = (tl.program_id(0).to(tl.int64) * BLOCKS + tl.arange(0, BLOCKS))[:, None]
    i, inside = b * SIZE + tl.arange(0, SIZE)[None, :], b < blocks
    values = tl.load(x + i, inside).to(tl.float32)
    largest = tl.max(tl.abs(values), 1, keep_dims=True)
    ratio = tl.div_rn(largest, (448.0 if FORMAT == "mxfp8" else 6.0) * unit)
    if FORMAT == "nvfp4":
        scale = ratio.to(tl.float8e4nv)
        step = scale.to(tl.float32) * unit
    else:
        scale = (ratio.to(tl.int32, bitcast=True) + 0x7FFFFF) >> 23
        step = _from_e8m0(scale) * unit
    tl.store(scales + b, scale, inside)
    scaled = values * tl.where(step == 0, 0.0, tl.div_rn(1.0, step))
    if FORMAT == "mxfp8":
        tl.store(codes + i, scaled.to(tl.float8e4nv), inside)
    else:
        low, high = tl.split(tl.reshape(_to_e2m1(scaled), (BLOCKS, SIZE // 2, 2)))
        pair = b * (SIZE // 2) + tl.arange(0, SIZE // 2)[None, :]
        tl.store(codes + pair, low | (high << 4), inside)


@triton.jit
def dequantize_kernel(
    x, codes, scales, unit, blocks, FORMAT: tl.constexpr, BLOCKS: tl.constexpr, SIZE: tl.constexpr
):
    b = (tl.program_id(0).to(tl.int64) * BLOCKS + tl.arange(0, BLOCKS))[:, None]
    i, inside = b * SIZE + tl.arange(0, SIZE)[None, :], b < blocks
    scale = tl.load(scales + b, inside)
    step = (_from_e8m0(scale) if scale.dtype == tl.uint8 else scale.to(tl.float32)) * unit
    if FORMAT == "mxfp8":
        values = tl.load(codes + i, inside)
    else:
        pairs = tl.load(codes + b * (SIZE // 2) + tl.arange(0, SIZE // 2)[None, :], inside)
        if FORMAT == "int4":
            signed = pairs.to(tl.int8, bitcast=True)
            values = tl.interleave((signed << 4) >> 4, signed >> 4)
        else:
            wide = pairs.to(tl.int16)
            values, step = tl.interleave(_from_e2m1(wide), _from_e2m1(wide >> 4)), step * 2.0**14
    tl.store(x + i, values.to(tl.float32) * step, inside)


def convert(
    format: str, direction: str, x: Array, codes: Array, scales: Array, unit: float
) -> Launch:
    kernel = quantize_kernel if direction == "quantize" else dequantize_kernel
    size = len(x) // len(scales)
    tile = {"FORMAT": format, "BLOCKS": _ELEMENTS // size, "SIZE": size}
    grid = (triton.cdiv(len(x), _ELEMENTS),)
    return Launch(kernel, grid, x, codes, scales, unit, len(scales), **tile)
