"""Rivals that only move data."""

import triton
import triton.language as tl

from .launch import Array, Launch, Tiles


@triton.jit
def transpose_kernel(x, y, rows, cols, SIDE: tl.constexpr):
    """The compiler takes the tile through shared memory, to coalesce both accesses."""
    r = (tl.program_id(1) * SIDE + tl.arange(0, SIDE)).to(tl.int64)[:, None]
    c = (tl.program_id(0) * SIDE + tl.arange(0, SIDE)).to(tl.int64)[None, :]
    inside = (r < rows) & (c < cols)
    tl.store(y + c * rows + r, tl.load(x + r * cols + c, inside), inside)


def tiled_transpose(x: Array, y: Array, side: int = 64) -> Launch:
    rows, cols = x.shape
    grid = triton.cdiv(cols, side), triton.cdiv(rows, side)
    return Launch(transpose_kernel, grid, x, y, rows, cols, SIDE=side)


def transpose(x: Array, y: Array) -> Launch:
    return tiled_transpose(x, y, 32)


@triton.jit
def permute_heads_kernel(x, y, tokens, heads, HEADS: tl.constexpr, SIZE: tl.constexpr):
    """A program moves all the heads of one token."""
    token, first = tl.program_id(0), tl.program_id(1).to(tl.int64) * tokens * heads * SIZE
    h, i = tl.arange(0, HEADS)[:, None], tl.arange(0, SIZE)[None, :]
    values = tl.load(x + first + ((token * heads + h) * SIZE + i), h < heads)
    tl.store(y + first + ((h * tokens + token) * SIZE + i), values, h < heads)


def permute_heads(x: Array, y: Array) -> Launch:
    batch, tokens, heads, size = x.shape
    tile = {"HEADS": triton.next_power_of_2(heads), "SIZE": size}
    return Launch(permute_heads_kernel, (tokens, batch), x, y, tokens, heads, **tile)


@triton.jit
def tma_copy_kernel(x, y, ROWS: tl.constexpr, COLS: tl.constexpr):
    corner = [tl.program_id(1) * ROWS, tl.program_id(0) * COLS]
    y.store(corner, x.load(corner))


def tma_copy(x: Array, y: Array) -> Launch:
    grid = triton.cdiv(x.shape[1], 64), triton.cdiv(len(x), 128)
    tiles = (Tiles(array, (128, 64)) for array in (x, y))
    return Launch(tma_copy_kernel, grid, *tiles, ROWS=128, COLS=64)
