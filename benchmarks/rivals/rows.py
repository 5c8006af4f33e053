"""Rivals in which a program reads its row once, and keeps it in registers."""

import triton
import triton.language as tl

from .launch import Array, Launch

_PROGRAMS = 2 * 132
"""Of a kernel that loops over rows: two for each SM of an H100."""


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
def short_softmax_kernel(x, y, rows, cols, ROWS: tl.constexpr, BLOCK: tl.constexpr):
    r = (tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS))[:, None]
    c = tl.arange(0, BLOCK)[None, :]
    inside = (r < rows) & (c < cols)
    values = tl.load(x + r * cols + c, inside, -float("inf")).to(tl.float32)
    weights = tl.exp(values - tl.max(values, 1, keep_dims=True))
    tl.store(y + r * cols + c, weights * (1 / tl.sum(weights, 1, keep_dims=True)), inside)


def short_softmax(x: Array, y: Array) -> Launch:
    """A program takes 4,096 elements, in several rows."""
    (rows, cols), block = x.shape, triton.next_power_of_2(x.shape[1])
    tile = {"ROWS": 4096 // block, "BLOCK": block}
    return Launch(
        short_softmax_kernel, (triton.cdiv(rows, tile["ROWS"]),), x, y, rows, cols, **tile
    )


@triton.jit
def residual_rms_norm_kernel(x, residual, weight, total, y, epsilon, cols, BLOCK: tl.constexpr):
    row, c = tl.program_id(0).to(tl.int64) * cols, tl.arange(0, BLOCK)
    both = tl.load(x + row + c, c < cols, 0.0) + tl.load(residual + row + c, c < cols, 0.0)
    tl.store(total + row + c, both, c < cols)
    values = both.to(tl.float32)
    scale = tl.rsqrt(tl.sum(values * values) / cols + epsilon)
    tl.store(y + row + c, values * scale * tl.load(weight + c, c < cols).to(tl.float32), c < cols)


def residual_rms_norm(x: Array, *others: object) -> Launch:
    return _by_rows(residual_rms_norm_kernel, x, *others)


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
def layer_norm_backward_kernel(
    dy, x, weight, mean, rstd, dx, dweight, dbias, rows, cols, BLOCK: tl.constexpr
):
    """A program sums the columns of its rows in registers, and then adds them atomically."""
    c = tl.arange(0, BLOCK)
    gain = tl.load(weight + c, c < cols, 0.0)
    for_weight, for_bias = tl.zeros([BLOCK], tl.float32), tl.zeros([BLOCK], tl.float32)
    for r in range(tl.program_id(0), rows, tl.num_programs(0)):
        row, scale = tl.cast(r, tl.int64) * cols, tl.load(rstd + r)
        grad = tl.load(dy + row + c, c < cols, 0.0)
        unit = (tl.load(x + row + c, c < cols, 0.0) - tl.load(mean + r)) * scale
        g = grad * gain
        fitted = unit * (tl.sum(g * unit) / cols) + tl.sum(g) / cols
        tl.store(dx + row + c, (g - fitted) * scale, c < cols)
        for_weight += grad * unit
        for_bias += grad
    tl.atomic_add(dweight + c, for_weight, c < cols, "relaxed")
    tl.atomic_add(dbias + c, for_bias, c < cols, "relaxed")


def layer_norm_backward(*arrays: Array) -> Launch:
    (rows, cols), sums = arrays[0].shape, arrays[-2:]
    tile = {"BLOCK": triton.next_power_of_2(cols), "num_warps": 8}
    grid = (min(rows, _PROGRAMS),)
    return Launch(layer_norm_backward_kernel, grid, *arrays, rows, cols, zeroed=sums, **tile)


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
