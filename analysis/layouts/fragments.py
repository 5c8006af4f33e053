"""The layouts that matrix instructions demand of their operands, as the PTX manual draws them.

A matrix that is smaller than an instruction is repeated to fill it. Its layout then has bases that
are zero, also for registers.
"""

from collections.abc import Sequence
from dataclasses import replace

from ...dialect.types.linear_layout import (
    LANE_BITS,
    Bases,
    LinearLayout,
    bits_of,
    coordinates,
    element_number,
    log2,
)

MMA_ROWS, MMA_COLUMNS, WGMMA_ROWS = 16, 8, 64
_LEAST_SHARE = 64
"""The fewest columns for a warpgroup: its part of B must start at the start of a swizzled row."""


def _rows(shape: Sequence[int], *rows: int) -> Bases:
    return tuple(element_number(shape, (row, 0)) for row in rows)


def _columns(shape: Sequence[int], *columns: int) -> Bases:
    return tuple(element_number(shape, (0, column)) for column in columns)


def _completed(layout: LinearLayout) -> LinearLayout:
    """The bits that it lacks become its last registers."""
    missing = layout.shape[0] * layout.shape[1] - 1 - sum(layout.register + layout.thread)
    return replace(layout, register=layout.register + bits_of(missing))


def without_copies(layout: LinearLayout) -> LinearLayout:
    return replace(layout, register=tuple(filter(None, layout.register)))


def accumulator(shape: Sequence[int], warp: Bases) -> LinearLayout:
    """Of `mma` and `wgmma`. Four registers serve 16 x 8; the next go across, and then down."""
    register = _columns(shape, 1) + _rows(shape, 8)
    lane = _columns(shape, 2, 4) + _rows(shape, 1, 2, 4)
    return _completed(LinearLayout(tuple(shape), register, lane, warp))


def operand_a(sums: LinearLayout, k: int, bits: int) -> LinearLayout:
    """One instruction's K, for all the rows that a warp has of the accumulator."""
    shape, word = (sums.shape[0], k), 32 // bits
    register = _columns(shape, *bits_of(word - 1)) + _rows(shape, 8)
    register += _columns(shape, *bits_of(k - 4 * word)[:1])
    lane = _columns(shape, word, 2 * word) + _rows(shape, 1, 2, 4)
    warp = _rows(shape, *(coordinates(sums.shape, basis)[0] for basis in sums.warp))
    return _completed(LinearLayout(shape, register, lane, warp))


def operand_b(sums: LinearLayout, k: int, bits: int) -> LinearLayout:
    """Likewise, for its columns."""
    shape, word = (k, sums.shape[1]), 32 // bits
    register = _rows(shape, *bits_of(word - 1), *bits_of(k - 4 * word)[:1])
    lane = _rows(shape, word, 2 * word) + _columns(shape, 1, 2, 4)
    warp = _columns(shape, *(coordinates(sums.shape, basis)[1] for basis in sums.warp))
    return _completed(LinearLayout(shape, register, lane, warp))


def mma_warps(shape: Sequence[int], warps: int, keeps_rows: bool) -> Bases:
    """Gives each warp a part that is nearly square, or with `keeps_rows` has whole rows."""
    rows, columns = shape
    bases: list[int] = []
    for _ in range(log2(warps)):
        if rows > MMA_ROWS and (keeps_rows or rows >= columns or columns <= MMA_COLUMNS):
            bases += _rows(shape, rows := rows // 2)
        elif columns > MMA_COLUMNS:
            bases += _columns(shape, columns := columns // 2)
        else:
            bases.append(0)
    return tuple(reversed(bases))


def wgmma_warps(shape: Sequence[int], warps: int) -> Bases:
    """A warpgroup has 64 rows. The groups go down first, and then share a row's columns."""
    down = _rows(shape, *bits_of(shape[0] - MMA_ROWS))
    across = _columns(shape, *reversed(bits_of(max(shape[1] - _LEAST_SHARE, 0))))
    return (*down, *across, *[0] * LANE_BITS)[: log2(warps)]


def register_tiled(shape: Sequence[int], warps: int, widths: Sequence[int]) -> LinearLayout:
    """An accumulator for FMAs. Each thread has a nearly square part, so that it reuses its loads.

    `widths` says how many neighbours along each axis one load from shared memory can bring.
    """
    spread = [0, 0]
    axes: list[int | None] = []
    for _ in range(LANE_BITS + log2(warps)):
        axis = int(shape[1] >> spread[1] >= shape[0] >> spread[0])
        axes.append(axis if shape[axis] >> spread[axis] > 1 else None)
        spread[axis] += axes[-1] is not None
    step = [min(widths[axis], shape[axis] >> spread[axis]) for axis in (0, 1)]
    thread: list[int] = []
    # A warp takes 4 x 8 of the parts, where the tile allows.
    order = [1, 1, 1, 0, 0, *axes]
    for axis in order:
        if axis is not None and spread[axis]:
            thread += (_columns if axis else _rows)(shape, step[axis])
            step[axis], spread[axis] = 2 * step[axis], spread[axis] - 1
    thread += [0] * (len(axes) - len(thread))
    lane, warp = tuple(thread[:LANE_BITS]), tuple(thread[LANE_BITS:])
    return _completed(LinearLayout(tuple(shape), (), lane, warp))
