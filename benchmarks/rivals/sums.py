"""Rivals that sum across programs. They use atomics, so their bits vary from run to run."""

import triton
import triton.language as tl

from .launch import Array, Launch


@triton.jit
def sum_kernel(x, total, n, BLOCK: tl.constexpr):
    i = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    tl.atomic_add(total, tl.sum(tl.load(x + i, i < n, 0.0)), sem="relaxed")


def block_sum(x: Array, total: Array, zeroed: tuple[Array, ...] = ()) -> Launch:
    grid = (triton.cdiv(len(x), 4096),)
    return Launch(sum_kernel, grid, x, total, len(x), zeroed=zeroed, BLOCK=4096)


def sum_all(x: Array, total: Array) -> Launch:
    return block_sum(x, total, zeroed=(total,))


@triton.jit
def column_sums_kernel(x, sums, rows, cols, ROWS: tl.constexpr, COLS: tl.constexpr):
    c = tl.program_id(0) * COLS + tl.arange(0, COLS)
    r = (tl.program_id(1).to(tl.int64) * ROWS + tl.arange(0, ROWS))[:, None]
    tile = tl.load(x + r * cols + c, (r < rows) & (c < cols), 0.0)
    tl.atomic_add(sums + c, tl.sum(tile, 0), c < cols, "relaxed")


def column_sums(x: Array, sums: Array) -> Launch:
    rows, cols = x.shape
    grid = triton.cdiv(cols, 64), triton.cdiv(rows, 128)
    return Launch(column_sums_kernel, grid, x, sums, rows, cols, zeroed=(sums,), ROWS=128, COLS=64)
