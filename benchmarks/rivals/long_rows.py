"""Rivals for rows that no program can hold. A few rows are split over programs, in two launches."""

import triton
import triton.language as tl

from .launch import Array, Launch, scratch

BLOCK = 4096


@triton.jit
def cross_entropy_kernel(logits, target, loss, cols, BLOCK: tl.constexpr):
    """The online form: the sum is rescaled whenever a chunk raises the largest value."""
    r = tl.program_id(0)
    row, largest, total = logits + r.to(tl.int64) * cols, -float("inf"), 0.0
    for begin in range(0, cols, BLOCK):
        c = begin + tl.arange(0, BLOCK)
        values = tl.load(row + c, c < cols, -float("inf")).to(tl.float32)
        larger = tl.maximum(largest, tl.max(values))
        total = total * tl.exp(largest - larger) + tl.sum(tl.exp(values - larger))
        largest = larger
    chosen = tl.load(row + tl.load(target + r)).to(tl.float32)
    tl.store(loss + r, tl.log(total) + (largest - chosen))


def cross_entropy(logits: Array, target: Array, loss: Array) -> Launch:
    rows, cols = logits.shape
    return Launch(cross_entropy_kernel, (rows,), logits, target, loss, cols, BLOCK=2 * BLOCK)


@triton.jit
def softmax_parts_kernel(x, tops, sums, cols, BLOCK: tl.constexpr):
    r, c = tl.program_id(1), tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    values = tl.load(x + r.to(tl.int64) * cols + c, c < cols, -float("inf")).to(tl.float32)
    top, part = tl.max(values), r * tl.num_programs(0) + tl.program_id(0)
    tl.store(tops + part, top)
    tl.store(sums + part, tl.sum(tl.exp(values - top)))


@triton.jit
def softmax_shares_kernel(x, tops, sums, y, cols, BLOCK: tl.constexpr, PARTS: tl.constexpr):
    r, p, parts = tl.program_id(1), tl.arange(0, PARTS), tl.num_programs(0)
    each_top = tl.load(tops + r * parts + p, p < parts, -float("inf"))
    top = tl.max(each_top)
    total = tl.sum(tl.load(sums + r * parts + p, p < parts, 0.0) * tl.exp(each_top - top))
    row, c = r.to(tl.int64) * cols, tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    values = tl.load(x + row + c, c < cols).to(tl.float32)
    tl.store(y + row + c, tl.exp(values - top) * (1 / total), c < cols)


def long_softmax(x: Array, y: Array) -> tuple[Launch, ...]:
    rows, cols = x.shape
    grid = parts, _ = triton.cdiv(cols, BLOCK), rows
    tops, sums, padded = *(scratch(x, rows, parts) for _ in "ab"), triton.next_power_of_2(parts)
    return (
        Launch(softmax_parts_kernel, grid, x, tops, sums, cols, BLOCK=BLOCK),
        Launch(softmax_shares_kernel, grid, x, tops, sums, y, cols, BLOCK=BLOCK, PARTS=padded),
    )


@triton.jit
def _better(a, i, b, j):
    """As in the suite, a NaN is the largest, and the first wins. tl.argmax leaves NaN open."""
    a_is_nan = a != a
    wins = tl.where(b != b, a_is_nan & (i < j), a_is_nan | (a > b) | ((a == b) & (i < j)))
    return tl.where(wins, a, b), tl.where(wins, i, j)


@triton.jit
def argmax_parts_kernel(x, tops, places, cols, BLOCK: tl.constexpr):
    r, c = tl.program_id(1), tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    values = tl.load(x + r.to(tl.int64) * cols + c, c < cols, -float("inf"))
    top, place = tl.reduce((values, c), 0, _better)
    part = r * tl.num_programs(0) + tl.program_id(0)
    tl.store(tops + part, top)
    tl.store(places + part, place.to(tl.float32, bitcast=True))


@triton.jit
def argmax_rows_kernel(tops, places, found, parts, PARTS: tl.constexpr):
    r, p = tl.program_id(0), tl.minimum(tl.arange(0, PARTS), parts - 1)
    columns = tl.load(places + r * parts + p).to(tl.int32, bitcast=True)
    _, place = tl.reduce((tl.load(tops + r * parts + p), columns), 0, _better)
    tl.store(found + r, place)


def argmax(x: Array, found: Array) -> tuple[Launch, ...]:
    rows, cols = x.shape
    parts = triton.cdiv(cols, BLOCK)
    tops, places = (scratch(x, rows, parts) for _ in "ab")
    last = {"PARTS": triton.next_power_of_2(parts), "num_warps": 1}
    return (
        Launch(argmax_parts_kernel, (parts, rows), x, tops, places, cols, BLOCK=BLOCK),
        Launch(argmax_rows_kernel, (rows,), tops, places, found, parts, **last),
    )
