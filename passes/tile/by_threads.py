"""Starts a tile's load with `cp.async`, every thread taking some of it."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial, reduce
from math import prod

from xdsl.dialects.builtin import UnitAttr

from ... import dialect as nv
from ...dialect.builder import Term, constant, minimum, where
from ...dialect.builder.control import (
    Terms,
    branch,
    index,
    known,
    loop,
    make,
    unflattened,
    values_of,
)
from ...dialect.builder.terms import checked, placed
from ...dialect.types.layout import given_strides
from .thread_ids import LinearThreadId
from .tiles import TileTransfer

_MOST_UNROLLED = 16


def start_by_threads(tile: TileTransfer, thread: LinearThreadId) -> None:
    """Where rows are not aligned, it copies single elements at once instead."""
    size = tile.element_bytes
    strides = (given_strides(tile.shared_type) or [1])[:-1]
    steps = [(step or 1) * size for step in (tile.sizes[-1], *strides)]
    units = (unit for unit in (16, 8, 4) if unit % size == 0 and all(s % unit == 0 for s in steps))

    def by_elements() -> None:
        bounds = [thread.number, index(prod(tile.sizes)), thread.size]
        loop(bounds, (), lambda at: _copy_element(tile, at[0].named("element")), unroll=1)

    if (unit := next(units, None)) is None:
        return by_elements()
    branch(_is_aligned(tile, unit), lambda: _by_chunks(tile, thread, unit), by_elements)


def _by_chunks(tile: TileTransfer, thread: LinearThreadId, unit: int) -> None:
    rows, in_row = prod(tile.sizes[:-1]), tile.sizes[-1] * tile.element_bytes // unit
    shape, threads = [index(rows), index(in_row)], thread.usual_size

    def in_a_loop() -> None:
        def one(at: Terms) -> None:
            _start_chunk(tile, unit, *unflattened(at[0].named("chunk"), shape))

        loop([thread.number, index(rows * in_row), thread.size], (), one, unroll=1)

    def unchecked() -> None:
        """Each thread keeps to one column, so that only a row's address changes."""
        row, column = unflattened(thread.number, shape)
        for first in range(0, rows, threads // in_row):
            _start_chunk(replace(tile, is_inside=True), unit, row + first, column)

    passes, left = divmod(rows * in_row, threads or 1)
    if not threads or threads % in_row or left or passes > _MOST_UNROLLED:
        return in_a_loop()
    checks = [thread.size == threads]
    if not tile.is_inside:
        last, _ = _places(tile, [index(size - 1) for size in tile.sizes])
        checks += [each >= 0 for each in tile.origin]
        checks += [each < tile.array.dim(n) for n, each in enumerate(last)]
    branch(_all(checks).named("is_usual"), unchecked, in_a_loop)


def _all(conditions: Iterable[Term]) -> Term:
    return reduce(partial(make, nv.LogicalAndOp), conditions, constant(True))


def _is_aligned(tile: TileTransfer, unit: int) -> Term:
    rank = len(tile.origin)
    corners = ([index(int(n == axis)) for n in range(rank)] for axis in range(-1, rank - 1))
    addresses = (checked(nv.BitAddressOp(tile.array.value, values_of(at))) for at in corners)
    has_aligned_rows = (reduce(Term.__or__, addresses) & 8 * unit - 1) == 0
    if tile.first_column_divisor * tile.element_bytes % unit == 0:
        return has_aligned_rows.named("is_aligned")
    starts_aligned = (tile.origin[-1] & unit // tile.element_bytes - 1) == 0
    return _all([has_aligned_rows.named("has_aligned_rows"), starts_aligned]).named("is_aligned")


def _places(tile: TileTransfer, in_tile: Terms) -> tuple[list[Term], list[Term]]:
    """An element's indices in the global array, and in shared memory."""
    outer = len(tile.origin) - len(in_tile)
    moved = [start + offset for start, offset in zip(tile.origin[outer:], in_tile, strict=True)]
    for terms, names in ((moved, ("column", "row")), (in_tile, ("tile_column", "tile_row"))):
        for term, name in zip(reversed(terms), names, strict=False):
            if known(term) is None:
                term.named(name)
    return [*tile.origin[:outer], *moved], [*tile.which, *in_tile]


def _is_inside(tile: TileTransfer, at: Sequence[Term]) -> Term:
    pairs = ((each >= 0, each < tile.array.dim(n)) for n, each in enumerate(at))
    return _all(check for pair in pairs for check in pair).named("is_inside")


def _start_chunk(tile: TileTransfer, unit: int, row: Term, chunk: Term) -> None:
    lanes = unit // tile.element_bytes
    in_tile = [*unflattened(row, [*map(index, tile.sizes[:-1])]), chunk * lanes]
    at, place = _places(tile, in_tile)
    count = None
    if not tile.is_inside:
        left = minimum(tile.array.dim(len(at) - 1) - at[-1], lanes).named("remaining")
        count = where(_is_inside(tile, at), left, 0).named("count").value
    op = nv.CpAsyncOp(
        unit, tile.array.value, values_of(at), tile.buffer.value, values_of(place), count
    )
    op.guarded = UnitAttr()
    placed(op)


def _copy_element(tile: TileTransfer, number: Term) -> None:
    at, place = _places(tile, unflattened(number, [*map(index, tile.sizes)]))
    if tile.is_inside:
        return tile.buffer.store(tuple(place), tile.array.load(tuple(at)))
    zero = constant(nv.Bits(0), tile.shared_type.element_type)
    (value,) = branch(_is_inside(tile, at), lambda: [tile.array.load(tuple(at))], lambda: [zero])
    tile.buffer.store(tuple(place), value.named("value"))
