"""Inclusive scans along an axis, in linear work.

A *line* is the elements that are scanned together. A block takes a tile of several lines, or of a
part of one, into shared memory. With 3 items for each of 4 threads on a line of ones:

    each thread scans its items          1 2 3 | 1 2 3 | 1 2 3 |  1  2  3
    the threads scan their totals            3 |     6 |     9 |       12
    each item takes the total before it  1 2 3 | 4 5 6 | 7 8 9 | 10 11 12

The block then goes on to the lines' next tile, with their totals so far. Lines that are too few to
fill the GPU are cut into segments, whose totals two earlier launches find and scan.
"""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import partial
from typing import NamedTuple, TypeAlias

import torch

from .buffers import Buffer, load_each, store_each
from .control import for_range, if_else, parallel, when
from .scalars import Operand, Scalar, ceil_log2, index, minimum, scalar, where
from .shapes import reshape, unraveled
from .sizes import Size, ceil_div, count, floor_div, is_static, larger, smaller
from .tensors import Tensor
from .types import Element, bits_of, computed_in

Item: TypeAlias = Sequence[Scalar]
Combine: TypeAlias = Callable[[Item, Item], Item]
"""Takes the earlier item first. It must be associative, but need not be commutative."""
Identity: TypeAlias = Sequence[tuple[Operand, Element]]

_THREADS, _WARP = 256, 32
_MOST_ITEMS, _MOST_BITS = 15, 1024
"""For each thread. Their number is odd, so that a warp finds its items in different banks."""
_ENOUGH_BLOCKS, _FEWEST_TILES = 1024, 2
"""Segments are cut until there are that many blocks, each with at least that many tiles."""


def cumsum(
    x: Tensor,
    axis: int,
    dtype: Element | None = None,
    term: Callable[[Scalar], Scalar] = lambda element: element,
) -> Tensor:
    """Of each element's `term`, cast to `dtype`. Narrow floats are added in f32."""
    dtype = dtype or x.dtype
    return scan(
        x,
        axis,
        lambda element, _: [term(element).to(dtype).widened()],
        lambda before, after: [before[0] + after[0]],
        [(0, computed_in(dtype))],
        [dtype],
    )[0]


def scan(
    x: Tensor,
    axis: int,
    item: Callable[[Scalar, Scalar], Item],
    combine: Combine,
    identity: Identity,
    dtypes: Sequence[Element],
) -> list[Tensor]:
    """`item` takes an element and its index along the axis. The results are cast to `dtypes`."""
    shape = x.shape or (1,)
    lines = _Lines(count(shape[:axis]), shape[axis], count(shape[axis + 1 :]))
    source, results = reshape(x, lines), [Buffer.allocate(lines, dtype) for dtype in dtypes]

    def load(*at: Scalar) -> Item:
        return item(source.at(*at), at[1])

    if 0 not in lines:
        _Scan(lines, combine, identity).run(load, results)
    return [reshape(each.read(), x.shape) for each in results]


class _Lines(NamedTuple):
    outer: Size
    length: Size
    inner: Size


class _Scan:
    def __init__(self, lines: _Lines, combine: Combine, identity: Identity) -> None:
        self._lines, self._combine, self._identity = lines, combine, identity
        # A size may turn out to be 0, and nothing may be divided by that.
        outer, length, inner = (larger(size, 1) for size in lines)
        bits = sum(bits_of(dtype) for _, dtype in identity)
        self._items = min(_MOST_ITEMS, _MOST_BITS // bits - 1 | 1)
        if is_static(length):
            self._items = ceil_div(length, ceil_div(length, self._items)) | 1
        # Lines that lie side by side share a tile, so that its loads are coalesced.
        most_threads = floor_div(_THREADS, smaller(inner, _WARP))
        self._threads = larger(smaller(ceil_div(length, self._items), most_threads), 1)
        """For each line."""
        self._width = larger(smaller(floor_div(_THREADS, self._threads), outer * inner), 1)
        """How many lines a tile has."""
        self._span = self._threads * self._items
        """How many elements of each."""
        self._groups = ceil_div(lines.outer * lines.inner, self._width)

    def run(self, load: Callable[..., Item], results: Sequence[Buffer]) -> None:
        outer, length, inner = self._lines
        tiles = ceil_div(length, self._span)
        wanted = ceil_div(_ENOUGH_BLOCKS, larger(self._groups, 1))
        segment = larger(ceil_div(tiles, larger(wanted, 1)), _FEWEST_TILES) * self._span
        if (segments := ceil_div(length, segment)) == 1:
            return self._launch(load, results=results)
        # The last segment's total is not needed.
        shape = _Lines(outer, larger(segments - 1, 0), inner)
        totals, before = ([Buffer.allocate(shape, t) for _, t in self._identity] for _ in range(2))
        with nullcontext() if is_static(segments) else when(index(segments) > 1):
            self._launch(load, shape.length, segment, totals=totals)
            _Scan(shape, self._combine, self._identity)._launch(
                partial(load_each, totals), results=before
            )
        self._launch(load, segments, segment, before=before, results=results)

    def _launch(
        self,
        load: Callable[..., Item],
        segments: Size = 1,
        segment: Size | None = None,
        before: Sequence[Buffer] = (),
        results: Sequence[Buffer] = (),
        totals: Sequence[Buffer] = (),
    ) -> None:
        """Each segment starts from what is `before` it, and gives its results or its total."""
        length, threads, width, span = self._lines.length, self._threads, self._width, self._span
        most_threads = threads * width if is_static(threads, width) else _THREADS
        segment, steps = length if segment is None else segment, ceil_log2(threads)
        with parallel(self._groups, segments) as (group, part):
            tile, sums, carry = (
                [Buffer.allocate(shape, dtype) for _, dtype in self._identity]
                for shape in ([most_threads * self._items], [2, most_threads], [most_threads])
            )

            def place(line: Scalar, at: Scalar) -> list[Scalar]:
                """Beyond the end, the last line or element stands in; its results are dropped."""
                outer, _, inner = self._lines
                line = minimum(group * width + line, outer * inner - 1)
                row, column = unraveled(line, [outer, inner])
                return [row, at, column]

            def is_real(line: Scalar) -> Scalar:
                return group * width + line < self._lines.outer * self._lines.inner

            with parallel(width) as (line,):
                item = [scalar(*each) for each in self._identity]
                if before:
                    item = if_else(
                        part > 0, lambda: load_each(before, *place(line, part - 1)), lambda: item
                    )
                store_each(carry, item, line)

            def scan_tile(start: Scalar) -> Item:
                with parallel(width * span) as (n,):
                    line, at = self._split(n, span)
                    store_each(tile, load(*place(line, minimum(start + at, length - 1))), n)
                self._scan_items(tile, sums, carry)
                for_range(0, steps, [], partial(self._scan_totals, sums))
                side = index(steps) & 1
                if results:
                    with parallel(width * span) as (n,):
                        line, at = self._split(n, span)
                        with when(is_real(line) & (start + at < length)):
                            item = self._after(
                                sums, side, line, at / self._items - 1, load_each(tile, n)
                            )
                            store_each(results, item, *place(line, start + at))
                with parallel(width) as (line,):
                    last = self._joined(line, index(threads) - 1, threads)
                    store_each(carry, load_each(sums, side, last), line)
                return ()

            first = part * segment
            for_range(first, minimum(first + segment, length), [], scan_tile, span)
            if totals:
                with parallel(width) as (line,), when(is_real(line)):
                    store_each(totals, load_each(carry, line), *place(line, part))

    def _scan_items(
        self, tile: Sequence[Buffer], sums: Sequence[Buffer], carry: Sequence[Buffer]
    ) -> None:
        with parallel(self._width * self._threads) as (n,):
            line, thread = self._split(n, self._threads)
            starts = zip(load_each(carry, line), self._identity, strict=True)
            total: Item = [where(thread.equals(0), kept, scalar(*none)) for kept, none in starts]
            for item in range(self._items):
                at = self._joined(line, thread * self._items + item, self._span)
                store_each(tile, total := self._combine(total, load_each(tile, at)), at)
            store_each(sums, total, 0, n)

    def _scan_totals(self, sums: Sequence[Buffer], step: Scalar) -> Item:
        """A step of Hillis and Steele's scan, from one side of `sums` to the other."""
        with parallel(self._width * self._threads) as (n,):
            (line, thread), side = self._split(n, self._threads), step & 1
            total = self._after(
                sums, side, line, thread - (index(1) << step), load_each(sums, side, n)
            )
            store_each(sums, total, side ^ 1, n)
        return ()

    def _after(
        self, sums: Sequence[Buffer], side: Scalar, line: Scalar, thread: Scalar, item: Item
    ) -> Item:
        """The item combined with a thread's total, if there is such a thread."""

        def combined() -> Item:
            return self._combine(
                load_each(sums, side, self._joined(line, thread, self._threads)), item
            )

        return if_else(thread >= 0, combined, lambda: item)

    def _split(self, n: Scalar, length: Size) -> tuple[Scalar, Scalar]:
        """A line and a place in it. Shared memory keeps the order of global memory."""
        divisor = length if self._lines.inner == 1 else self._width
        # The compiler cannot tell that 32 bits are enough, and a GPU divides 64 slowly.
        dividend = n if is_static(divisor) else n.to(torch.uint32)
        quotient, remainder = index(dividend / divisor), index(dividend % divisor)
        return (quotient, remainder) if self._lines.inner == 1 else (remainder, quotient)

    def _joined(self, line: Scalar, at: Scalar, length: Size) -> Scalar:
        return line * length + at if self._lines.inner == 1 else at * self._width + line
