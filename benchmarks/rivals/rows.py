"""Rivals in which a program reads its row once, and keeps it in registers."""

import triton
import triton.language as tl

from .launch import Array, Launch


def _by_rows(kernel: object, x: Array, *others: object, **constexprs: int) -> Launch:
    """A thread holds 64 bytes of the row."""
    rows, cols = x.shape
    block = triton.next_power_of_2(cols)
    warps = min(max(block * x.itemsize // (32 * 64), 1), 32)
    return Launch(kernel, (rows,), x, *others, cols, BLOCK=block, num_warps=warps, **constexprs)


@triton.jit
def softmax_kernel(x, y, cols, BLOCK: tl.constexpr):
    row, c = tl.program_id(0).to(tl.int64) * cols, tl.arange(0, BLOCK)
    values = tl.load(x + row + c, c < cols, -float("inf")).to(tl.float32)
    weights = tl.exp(values - tl.max(values))
    tl.store(y + row + c, weights * (1 / tl.sum(weights)), c < cols)


def softmax(x: Array, y: Array) -> Launch:
    return _by_rows(softmax_kernel, x, y)


@triton.jit
def rms_norm_kernel(x, weight, y, epsilon, cols, BLOCK: tl.constexpr):
    row, c = tl.program_id(0).to(tl.int64) * cols, tl.arange(0, BLOCK)
    values = tl.load(x + row + c, c < cols, 0.0).to(tl.float32)
    scale = tl.rsqrt(tl.sum(values * values) / cols + epsilon)
    out = values * scale * tl.load(weight + c, c < cols).to(tl.float32)
    tl.store(y + row + c, out.to(tl.float8e4nv), c < cols)


def rms_norm(x: Array, weight: Array, y: Array, epsilon: float) -> Launch:
    return _by_rows(rms_norm_kernel, x, weight, y, epsilon)


@triton.jit
def layer_norm_kernel(x, weight, bias, y, epsilon, cols, BLOCK: tl.constexpr):
    row, c = tl.program_id(0).to(tl.int64) * cols, tl.arange(0, BLOCK)
    values = tl.load(x + row + c, c < cols, 0.0)
    centred = tl.where(c < cols, values - tl.sum(values) / cols, 0.0)
    unit = centred * tl.rsqrt(tl.sum(centred * centred) / cols + epsilon)
    out = unit * tl.load(weight + c, c < cols) + tl.load(bias + c, c < cols)
    tl.store(y + row + c, out, c < cols)


def layer_norm(x: Array, weight: Array, bias: Array, y: Array, epsilon: float) -> Launch:
    return _by_rows(layer_norm_kernel, x, weight, bias, y, epsilon)


@triton.jit
def row_power_sums_kernel(x, sums, cols, BLOCK: tl.constexpr, POWER: tl.constexpr):
    row, c = tl.program_id(0).to(tl.int64), tl.arange(0, BLOCK)
    values = tl.load(x + row * cols + c, c < cols, 0.0)
    terms = values
    for _ in tl.static_range(POWER - 1):
        terms *= values
    tl.store(sums + row, tl.sum(terms))


def row_power_sums(x: Array, sums: Array, power: int) -> Launch:
    return _by_rows(row_power_sums_kernel, x, sums, POWER=power)
