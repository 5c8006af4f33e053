"""Rivals in which each element of the result stands alone."""

import triton
import triton.language as tl

from .launch import Array, Launch

BLOCK = 2048
"""With the default of 4 warps, a thread has 16 elements: one 16-byte store, even of fp8."""


@triton.jit
def quantize_kernel(x, y, scale, n, BLOCK: tl.constexpr):
    i = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    wide = tl.load(x + i, mask=i < n).to(tl.float32)
    tl.store(y + i, (wide * scale).to(tl.float8e4nv), mask=i < n)


def quantize(x: Array, y: Array, scale: float) -> Launch:
    return Launch(quantize_kernel, (triton.cdiv(len(x), BLOCK),), x, y, scale, len(x), BLOCK=BLOCK)


@triton.jit
def bias_gelu_kernel(x, bias, y, cols, BLOCK: tl.constexpr):
    row = tl.program_id(0).to(tl.int64) * cols
    c = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    total = (tl.load(x + row + c, c < cols) + tl.load(bias + c, c < cols)).to(tl.float32)
    tl.store(y + row + c, total * 0.5 * (1 + tl.erf(total * 0.7071067811865476)), c < cols)


def bias_gelu(x: Array, bias: Array, y: Array) -> Launch:
    rows, cols = x.shape
    block = BLOCK // 2 if cols % BLOCK else BLOCK
    grid, warps = (rows, triton.cdiv(cols, block)), block // 512
    return Launch(bias_gelu_kernel, grid, x, bias, y, cols, BLOCK=block, num_warps=warps)


@triton.jit
def _divide(a, b):
    """CUDA's __fdividef, which fast-math gives us. Triton's own `/` is more careful."""
    return tl.inline_asm_elementwise(
        "div.approx.f32 $0, $1, $2;", "=r,r,r", [a, b], tl.float32, True, 1
    )


@triton.jit
def swiglu_kernel(gate, up, y, n, BLOCK: tl.constexpr):
    i = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    g, u = tl.load(gate + i, i < n).to(tl.float32), tl.load(up + i, i < n).to(tl.float32)
    tl.store(y + i, _divide(g, 1 + tl.exp(-g)) * u, i < n)


def swiglu(gate: Array, up: Array, y: Array) -> Launch:
    n = y.shape[0] * y.shape[1]
    return Launch(swiglu_kernel, (triton.cdiv(n, BLOCK),), gate, up, y, n, BLOCK=BLOCK)


@triton.jit
def rope_kernel(x, position, cos, sin, y, heads, HEADS: tl.constexpr, HALF: tl.constexpr):
    """A program turns all the heads of one token."""
    token, h, i = tl.program_id(0), tl.arange(0, HEADS)[:, None], tl.arange(0, HALF)[None, :]
    angle = tl.load(position + token) * HALF + i
    c, s = tl.load(cos + angle), tl.load(sin + angle)
    at, inside = token.to(tl.int64) * heads * 2 * HALF + (h * 2 * HALF + i), h < heads
    a, b = tl.load(x + at, inside).to(tl.float32), tl.load(x + at + HALF, inside).to(tl.float32)
    tl.store(y + at, a * c - b * s, inside)
    tl.store(y + at + HALF, b * c + a * s, inside)


def rope(x: Array, position: Array, cos: Array, sin: Array, y: Array) -> Launch:
    tokens, heads, size = x.shape
    tile = {"HEADS": triton.next_power_of_2(heads), "HALF": size // 2}
    return Launch(rope_kernel, (tokens,), x, position, cos, sin, y, heads, **tile)


@triton.jit
def dropout_kernel(x, y, p, seed, offset, n, BLOCK: tl.constexpr):
    """As with tl.rand4x, one counter serves four elements. The counters are the example's."""
    quad = tl.program_id(0) * (BLOCK // 4) + tl.arange(0, BLOCK // 4)
    zero = tl.zeros_like(quad)
    a, b, c, d = tl.philox(seed, zero + offset, zero, quad, zero)
    draw = tl.interleave(tl.interleave(a, c), tl.interleave(b, d)).to(tl.float32) * 2.0**-32
    i = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + i, tl.where(draw >= p, tl.load(x + i, i < n) * (1 / (1 - p)), 0.0), i < n)


def dropout(x: Array, y: Array, p: float, seed: int, offset: int) -> Launch:
    grid = (triton.cdiv(len(x), BLOCK),)
    return Launch(dropout_kernel, grid, x, y, p, seed, offset, len(x), BLOCK=BLOCK)
