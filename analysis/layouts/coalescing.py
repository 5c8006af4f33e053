"""Register layouts for global memory, where neighbouring lanes should touch neighbouring bytes."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile
from math import prod

from ...dialect.types.linear_layout import LANE_BITS, LinearLayout, bits_of, log2

_SECTOR_BITS = 8 * 32
_WANTED_BITS = 2 * _SECTOR_BITS
"""The run that a layout is changed to reach. A longer one would take one more round of shuffles."""


def coalesced(shape: Sequence[int], warps: int, width: int) -> LinearLayout:
    """Each thread has up to `width` neighbours, and the threads follow each other."""
    bits, threads = bits_of(prod(shape) - 1), LANE_BITS + log2(warps)
    vector = min(log2(width), max(len(bits) - threads, 0))
    thread = (*bits[vector:], *[0] * threads)[:threads]
    register = bits[:vector] + bits[vector + threads :]
    return LinearLayout(tuple(shape), register, thread[:LANE_BITS], thread[LANE_BITS:])


def vector_width(layout: LinearLayout, most: int) -> int:
    """How many neighbours in row-major order each thread holds."""
    return 1 << len([*takewhile(layout.register.__contains__, bits_of(most - 1))])


def run_length(layout: LinearLayout, most: int) -> int:
    """How many neighbours a warp touches at once, with vectors of at most that many."""
    run = vector_width(layout, most)
    while run in layout.lane:
        run *= 2
    return run


def with_registers(layout: LinearLayout, wanted: Sequence[int]) -> LinearLayout:
    """Trades other registers for these bases. Where none is left, threads hold copies instead."""
    for basis in (basis for basis in wanted if basis not in layout.register):
        if spare := [each for each in layout.register if each not in wanted]:
            layout = _swapped(layout, basis, min(spare))
        else:
            layout = replace(_swapped(layout, basis, 0), register=(*layout.register, basis))
    return layout


def _swapped(layout: LinearLayout, old: int, new: int) -> LinearLayout:
    """If `new` is zero, `old` just goes."""
    return layout.mapped(layout.shape, lambda b: new if b == old else old if b == new != 0 else b)


def for_access(layout: LinearLayout, width: int, contiguous: int, bits: int) -> LinearLayout:
    """The nearest layout in which a warp uses whole sectors.

    Runs of `contiguous` elements of so many bits are neighbours in memory, and vectors of `width`
    are aligned. For an accumulator of bf16, a quad's four lanes trade pairs until each has eight.
    """
    if run_length(layout, width) >= min(contiguous, max(_SECTOR_BITS // bits, 1)):
        return layout
    run = min(contiguous, max(_WANTED_BITS // bits, 1))
    width = min(width, layout.registers)
    layout = with_registers(layout, bits_of(width - 1))
    wanted = bits_of(run - width)[:LANE_BITS] if run > width else ()
    for basis in (basis for basis in wanted if basis not in layout.lane):
        if spare := [each for each in layout.lane if each and each not in wanted]:
            layout = _swapped(layout, basis, spare[-1])
    return replace(layout, register=tuple(sorted(layout.register)))
