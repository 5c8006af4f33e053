"""Loads a tile with all threads: in chunks of up to 16 bytes, by `cp.async` where there is one."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from math import gcd, prod
from typing import TypeAlias

from xdsl.dialects.builtin import MemRefType, UnitAttr, VectorType

from .... import dialect as nv
from ....dialect.builder import Term, constant, maximum, minimum, where
from ....dialect.builder.control import (
    Terms,
    branch,
    current,
    index,
    loop,
    make,
    unflattened,
    values_of,
)
from ....dialect.builder.terms import checked, placed, vector
from ....dialect.numerics.dtypes import INDEX, UI32, UI64, dtype_of
from ....dialect.types.layout import given_strides, is_packed
from .thread_ids import LinearThreadId
from .transfers import Row, Transfer, with_parts_joined

_MOST_UNROLLED, _LOADS_IN_FLIGHT = 16, 4
_Work: TypeAlias = Callable[[Terms, Term], None]
"""Takes the summands of a row of the tile, and a column."""


def load_by_threads(tiles: Sequence[Transfer], thread: LinearThreadId, has_async: bool) -> None:
    """The tiles are complete once a `cp.async` wait, if `has_async`, and a barrier have passed."""
    for tile in with_parts_joined(tiles):
        with tile.located():
            _Loader(tile, thread, has_async).load()


def lanes_in_chunk(array: MemRefType, tile: MemRefType, bits: int) -> int | None:
    """The elements in 16, 8 or 4 bytes: the most to which all the tile's rows are aligned."""
    *strides, last = given_strides(tile) or [1]
    steps = [(step or 1) * bits for step in (tile.get_shape()[-1], *strides)]
    if last != 1 or (given_strides(array) or [1])[-1] != 1:
        return None
    units = (unit for unit in (128, 64, 32) if not any(step % unit for step in steps))
    return next((unit // bits for unit in units if unit % bits == 0), None)


def all_of(conditions: Sequence[Term]) -> Term:
    return reduce(partial(make, nv.LogicalAndOp), conditions) if conditions else constant(True)


def has_aligned_rows(array: Term, rank: int, bits: int) -> Term:
    corners = ([index(int(n == axis)) for n in range(rank)] for axis in range(-1, rank - 1))
    addresses = (checked(nv.BitAddressOp(array.value, values_of(at))) for at in corners)
    return ((reduce(Term.__or__, addresses) & bits - 1) == 0).named("has_aligned_rows")


def _sum(terms: Terms) -> Term:
    return reduce(Term.__add__, terms)


def _either(conditions: Sequence[Term], then: Callable[[], None], other: Callable[[], None]):
    branch(all_of(conditions), then, other) if conditions else then()


class _Loader:
    def __init__(self, tile: Transfer, thread: LinearThreadId, has_async: bool) -> None:
        self._tile, self._thread, self._facts = tile, thread, tile.facts
        op, self._bits = tile.op, tile.facts.element_bits
        self._rows, self._columns = prod(op.tile[:-1]), op.tile[-1] * tile.parts
        self._element, self._rank = op.global_type.element_type, len(op.global_type.shape)
        dtype = dtype_of(self._element)
        self._has_vectors = dtype is not None and dtype.kind in nv.Kind.LANE
        self._aligns_itself = 8 * nv.layout_of(self._element).alignment == self._bits
        self._is_async = (
            has_async
            and (given_strides(op.global_type) or [1])[-1] == 1
            and (given_strides(op.shared_type) or [1])[-1] == 1
            and not is_packed(op.global_type)
            and dtype_of(self._element) is not INDEX
            and not isinstance(op.source.owner, nv.TableOp)
        )
        self._origin = self._clamped(tile.origin) if isinstance(op, nv.TileCopyOp) else None

    def load(self) -> None:
        op, facts = self._tile.op, self._facts
        lanes = lanes_in_chunk(op.global_type, self._tile.shared_type, self._bits)
        if lanes is None or not (self._is_async or self._has_vectors):
            return self._by_elements()
        aligned: list[Term] = []
        if not (facts.is_aligned or (lanes == 1 and self._aligns_itself)):
            aligned.append(has_aligned_rows(self._tile.array, self._rank, lanes * self._bits))
        if (first := self._origin[-1] if self._origin else self._tile.first_column) is not None:
            aligned += self._starts_aligned(first, lanes)
        _either(aligned, lambda: self._by_chunks(lanes), self._by_elements)

    def _starts_aligned(self, column: Term, lanes: int) -> list[Term]:
        if self._facts.column_divisor % lanes == 0:
            return []
        return [((column & lanes - 1) == 0).named("starts_aligned")]

    # Which thread takes what

    def _by_chunks(self, lanes: int) -> None:
        thread, tile = self._thread, self._tile
        chunks = self._rows * self._columns // lanes
        if self._facts.is_aligned and thread.count:
            return self._spread(lanes, partial(self._chunk, lanes), thread.count, _MOST_UNROLLED)

        def checked_chunks() -> None:
            self._spread(lanes, partial(self._chunk, lanes), thread.count, 1)

        def unchecked_chunks() -> None:
            work = partial(self._chunk, lanes, is_inside=True)
            self._spread(lanes, work, thread.usual_size, _MOST_UNROLLED)

        passes, left = divmod(chunks, thread.usual_size or 1)
        is_even = thread.usual_size and not left and passes <= _MOST_UNROLLED
        # A tile kernel leaves speed to its aligned variant.
        if not is_even or self._origin is None or tile.facts.is_in_tile_kernel:
            return checked_chunks()
        usual = [] if thread.count else [thread.size == thread.usual_size]
        if not tile.is_inside:
            last_row = self._row([index(self._rows - 1)]).start
            last = [*last_row[:-1], last_row[-1] + (self._columns - 1)]
            usual += [each >= 0 for each in self._origin]
            usual += [each < tile.array.dim(n) for n, each in enumerate(last)]
        _either(usual, unchecked_chunks, checked_chunks)

    def _by_elements(self) -> None:
        lanes = self._lanes_in_bytes
        is_async = self._is_async and self._bits in (32, 64) and self._aligns_itself
        work = partial(self._chunk, 1) if is_async else self._elements_at
        self._spread(lanes, work, self._thread.count, 1 if is_async else _LOADS_IN_FLIGHT)

    @property
    def _lanes_in_bytes(self) -> int:
        """The fewest that fill whole bytes of the tile, which one thread stores without atomics."""
        lanes = 8 // gcd(self._bits, 8)
        *strides, last = given_strides(self._tile.shared_type) or [1]
        steps = (self._tile.op.tile[-1], *strides)
        return 1 if last != 1 or any((step or 1) % lanes for step in steps) else lanes

    def _spread(self, lanes: int, work: _Work, threads: int | None, unroll: int) -> None:
        """Neighbouring threads take neighbouring runs of `lanes` elements."""
        thread, in_row = self._thread, self._columns // lanes
        shape, total = [index(self._rows), index(in_row)], self._rows * in_row

        def at(number: Term) -> None:
            row, run = unflattened(number.named("piece"), shape)
            work([row.named("tile_row")], (run * lanes).named("tile_column"))

        if not threads or total % threads:
            bounds = [thread.number, index(total), thread.size]
            loop(bounds, (), lambda counters: at(counters[0]), unroll=1)
        elif threads % in_row:
            bounds = [index(0), index(total), index(threads)]
            unroll = min(total // threads, unroll)
            loop(bounds, (), lambda first: at(first[0] + thread.number), unroll=unroll)
        else:
            # Each thread keeps to one column, so that only a row's address and test change.
            own_row, run = unflattened(thread.number, shape)
            column = (run * lanes).named("tile_column")

            def in_row_after(first: Terms) -> None:
                work([own_row.named("own_row"), first[0].named("first_row")], column)

            bounds = [index(0), index(self._rows), index(threads // in_row)]
            loop(bounds, (), in_row_after, unroll=min(total // threads, unroll))

    # Where an element comes from

    def _clamped(self, start: Terms) -> list[Term]:
        """Any further out, a tile is as wholly outside, and its indices could overflow."""
        array, start = self._tile.array, list(start)
        reach = -(-max(self._rows, self._columns) // 128) * 128
        for n in sorted(self._facts.far_indices):
            end = array.dim(n)
            if n == self._rank - 1 and not self._facts.is_aligned:
                end = (end + 127) & -128  # Even a chunk that reads nothing stays aligned.
            start[n] = minimum(maximum(start[n], -reach), end).named("start")
        return start

    def _row(self, number: Terms) -> Row:
        if self._origin is None:
            row = self._tile.row_from_region(_sum(number))
            return row._replace(start=self._clamped(row.start))
        (*start, column), sides = self._origin, self._tile.op.tile[:-1]
        if len(sides) == 1:
            # What an unrolled loop adds comes last, so that its copies share the rest.
            start[-1] = _sum([start[-1], *number]).named("row")
        else:
            offsets = unflattened(_sum(number), [*map(index, sides)])
            for n, offset in enumerate(offsets, len(start) - len(offsets)):
                start[n] = start[n] + offset
        return Row([*start, column])

    def _is_within(self, at: Term, size: Term) -> Term:
        """As unsigned, a negative index is too large. Near an aligned array, 32 bits tell."""
        word = UI32 if self._facts.is_aligned and self._facts.is_in_tile_kernel else UI64
        return at.to(word.type) < size.to(word.type)

    def _is_wanted(self, row: Row, at: Terms) -> Term | None:
        """None if it always is."""
        array, clipped = self._tile.array, () if self._tile.is_inside else at
        tests = [self._is_within(each, array.dim(n)) for n, each in enumerate(clipped)]
        tests += [] if row.is_wanted is None else [row.is_wanted]
        tests += [] if row.column_limit is None else [at[-1] < row.column_limit]
        return all_of(tests).named("is_wanted") if tests else None

    def _remaining(self, row: Row, column: Term, lanes: int) -> Term | None:
        """How many of a chunk are wanted if its first is; None if that is always all."""
        ends = [] if row.column_limit is None else [maximum(row.column_limit, 0)]
        if not (self._facts.is_aligned or self._tile.is_inside):
            ends.append(self._tile.array.dim(self._rank - 1))
        if lanes == 1 or not ends:
            return None
        return minimum(reduce(minimum, ends) - column, lanes).named("remaining")

    # Moving it

    def _chunk(self, lanes: int, tile_row: Terms, tile_column: Term, is_inside: bool = False):
        tile, row = self._tile, self._row(tile_row)
        at = [*row.start[:-1], (row.start[-1] + tile_column).named("column")]
        place = tile.place(_sum(tile_row), tile_column)
        is_wanted = None if is_inside else self._is_wanted(row, at)
        remaining = None if is_inside else self._remaining(row, at[-1], lanes)

        def start() -> None:
            count = index(lanes) if remaining is None else remaining
            count = None if is_wanted is None else where(is_wanted, count, 0).named("count").value
            sides = tile.array.value, values_of(at), tile.buffer.value, values_of(place)
            op = nv.CpAsyncOp(lanes * self._bits // 8, *sides, count)
            op.guarded = UnitAttr()
            placed(op)

        def load() -> Terms:
            op = nv.LoadOp(tile.array.value, values_of(at), lanes)
            op.guarded = UnitAttr()
            return [checked(op)]

        def move() -> None:
            zeros = partial(self._zeros, lanes)
            (value,) = load() if is_wanted is None else branch(is_wanted, load, zeros)
            placed(nv.StoreOp(value.named("chunk").value, tile.buffer.value, values_of(place)))

        def by_elements() -> None:
            def one(offset: Terms) -> None:
                self._elements(row, tile_row, tile_column + offset[0])

            loop([index(0), index(lanes), index(self._lanes_in_bytes)], (), one, unroll=1)

        is_whole: list[Term] = []
        if self._origin is None and tile.first_column is None:
            is_whole += self._starts_aligned(at[-1], lanes)
        if not self._is_async and is_wanted is not None and remaining is not None:
            is_whole.append(~is_wanted | (remaining == lanes))
        _either(is_whole, start if self._is_async else move, by_elements)

    def _zeros(self, lanes: int | None = None) -> Terms:
        type = self._element if lanes is None else VectorType(self._element, [lanes])
        return [Term(current().constant(nv.Bits(0), type))]

    def _elements_at(self, tile_row: Terms, tile_column: Term) -> None:
        self._elements(self._row(tile_row), tile_row, tile_column)

    def _elements(self, row: Row, tile_row: Terms, tile_column: Term) -> None:
        tile = self._tile

        def element(lane: int) -> Term:
            column = row.start[-1] + (tile_column + lane if lane else tile_column)
            at = (*row.start[:-1], column.named("column"))
            if (is_wanted := self._is_wanted(row, at)) is None:
                return tile.array.load(at)
            return branch(is_wanted, lambda: [tile.array.load(at)], self._zeros)[0]

        lanes = [element(lane).named("value") for lane in range(self._lanes_in_bytes)]
        value, place = (
            lanes[0] if len(lanes) == 1 else vector(lanes),
            tile.place(_sum(tile_row), tile_column),
        )
        placed(nv.StoreOp(value.value, tile.buffer.value, values_of(place)))
