"""A stable sort of rows, which may stop at the first few elements of each.

An element becomes an *item*: an integer key with the same order, and the element's index. No two
items are equal, so any sort of them is stable. A block sorts a tile of short rows, or of a part of
a long one, by a bitonic network in shared memory. Launches then merge a long row's runs in pairs.

If only the first k are wanted, every merge drops what comes after those. For k = 2:

    runs of 2      1 7 | 4 5 | 2 9 | 3 8
    runs of 4      1 4 . .   | 2 3 . .
    the row        1 2 . . . . . .
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeAlias

import torch

from .buffers import Buffer, load_each, store_each
from .control import for_range, if_else, parallel, when
from .scalars import Scalar, ceil_log2, index, is_nan, maximum, minimum, require, scalar, where
from .shapes import narrow, reshape
from .sizes import Size, ceil_div, count, is_static, smaller
from .tensors import Tensor, cast, mapped, position
from .types import Element, Unsupported, bits_of, is_float, is_unsigned, limits_of

_Item: TypeAlias = Sequence[Scalar]
"""A key of up to 32 bits shares one word with its index, and a wider one has its own."""

_LARGEST_TILE, _SMALLEST_TILE = 2048, 512
_LONGEST_ROW = 2**31 - 1


def argsort(x: Tensor, kept: Size, is_descending: bool = False) -> Tensor:
    """The first indices in order, along the last axis. NaN is the largest, and zeros are equal."""
    rows, length = count(x.shape[:-1]), x.shape[-1]
    if not is_static(length):
        require(index(length) <= _LONGEST_ROW, "a row to be sorted has 2^31 elements or more")
    elif length > _LONGEST_ROW:
        raise Unsupported("a row has 2^31 elements or more")
    source = reshape(x, [rows, length])
    words = [torch.int64, torch.int32] if bits_of(x.dtype) > 32 else [torch.int64]

    def load(row: Scalar, at: Scalar) -> _Item:
        key = ~_key(source.at(row, at)) if is_descending else _key(source.at(row, at))
        if len(words) > 1:
            return [key, at.to(torch.int32)]
        return [key.to(torch.int64) << 32 | at.to(torch.int64)]

    runs = _sort_tiles(load, words, rows, length, kept)
    # A tile takes the few items of many runs, which saves the launches of as many merges.
    while is_static(length, kept) and length > _LARGEST_TILE >= 4 * kept:
        length = runs[0].contents.shape[1]
        runs = _sort_tiles(partial(load_each, runs), words, rows, length, kept)
    items = [each.read() for each in runs]
    if (merges := ceil_log2(ceil_div(length, _LARGEST_TILE))) != 0:
        items = for_range(0, merges, items, partial(_merged, kept))
    order = cast(narrow(items[-1], 1, 0, kept), torch.int32)
    return reshape(order, [*x.shape[:-1], kept])


def _key(element: Scalar) -> Scalar:
    dtype = torch.int64 if bits_of(element.dtype) > 32 else torch.int32
    lowest, highest = limits_of(dtype)
    if is_float(element.dtype):
        bits = (wide := element.widened()).converted("bitcast", dtype)
        return where(is_nan(wide), highest, where(bits < 0, -(bits & highest), bits))
    is_shifted = is_unsigned(element.dtype) and bits_of(element.dtype) == bits_of(dtype)
    return element.to(dtype) ^ lowest if is_shifted else element.to(dtype)


def _precedes(one: _Item, other: _Item) -> Scalar:
    if len(one) == 1:
        return one[0] < other[0]
    return (one[0] < other[0]) | (one[0].equals(other[0]) & (one[1] < other[1]))


def _chosen(condition: Scalar, one: _Item, other: _Item) -> _Item:
    return [where(condition, *pair) for pair in zip(one, other, strict=True)]


def _sort_tiles(
    load: Callable[[Scalar, Scalar], _Item],
    words: Sequence[Element],
    rows: Size,
    length: Size,
    kept: Size,
) -> list[Buffer]:
    """Gives for each row the first items of each of its tiles, one run after another."""
    tiles, kept = ceil_div(length, _LARGEST_TILE), smaller(kept, _LARGEST_TILE)
    levels, size = ceil_log2(smaller(length, _LARGEST_TILE)), _LARGEST_TILE
    if is_static(length):
        size = max(1 << levels, _SMALLEST_TILE)
        size = min(size, 1 << levels + ceil_log2(rows)) if is_static(rows) else size
    runs = [Buffer.allocate([rows, tiles * kept], dtype) for dtype in words]
    levels, kept_levels = index(levels), index(ceil_log2(kept))
    rows_in_tile = index(size) >> levels
    with parallel((rows_in_tile - 1 + rows) / rows_in_tile, tiles) as (group, part):
        tile = [Buffer.allocate([size], dtype) for dtype in words]
        with parallel(size) as (n,):
            row, at = group * rows_in_tile + (n >> levels), part * size + _low_bits(n, levels)
            item = if_else(
                (row < rows) & (at < length),
                lambda: load(row, at),
                lambda: [scalar(limits_of(dtype)[1], dtype) for dtype in words],
            )
            store_each(tile, item, n)
        for_range(0, levels, [], partial(_merge_in_tile, tile, kept_levels))
        with parallel(rows_in_tile << kept_levels) as (n,):
            line, at = n >> kept_levels, _low_bits(n, kept_levels)
            with when(((row := group * rows_in_tile + line) < rows) & (at < kept)):
                store_each(runs, load_each(tile, (line << levels) + at), row, part * kept + at)
    return runs


def _merge_in_tile(tile: Sequence[Buffer], kept_levels: Scalar, level: Scalar) -> _Item:
    """Merges the runs that begin every 2^level items in pairs."""
    merges, sorted_levels = (
        index(tile[0].contents.shape[0]) >> level + 1,
        minimum(level, kept_levels),
    )

    def exchange(low: Scalar, high: Scalar) -> None:
        one, other = load_each(tile, low), load_each(tile, high)
        with when(_precedes(other, one)):
            store_each(tile, other, low)
            store_each(tile, one, high)

    # The second run is taken backwards. The first then has the smaller half, and both are bitonic.
    with parallel(merges << sorted_levels) as (n,):
        start, at = n >> sorted_levels << level + 1, _low_bits(n, sorted_levels)
        exchange(start + at, start + (index(1) << level) + _low_bits(~at, sorted_levels))

    def halve(step: Scalar) -> _Item:
        pair_levels = minimum(level, maximum(kept_levels - 1, 0))
        distance = index(1) << sorted_levels - 1 - step
        with parallel(merges << pair_levels) as (n,):
            start, pair = n >> pair_levels << level + 1, _low_bits(n, pair_levels)
            low = start + pair + (pair & -distance)
            exchange(low, low + distance)
        return ()

    return for_range(0, sorted_levels, [], halve)


def _low_bits(number: Scalar, bits: Scalar) -> Scalar:
    return number & (index(1) << bits) - 1


def _merged(kept: Size, level: Scalar, *items: Tensor) -> list[Tensor]:
    """Each result finds by bisection how many of those before it come from the first run."""
    run = index(smaller(kept, _LARGEST_TILE)) << level
    steps, width = ceil_log2(minimum(run, kept) + 1), items[0].shape[1]

    def body() -> _Item:
        row, at = position(0), position(1)
        start = at - at % (run * 2)
        left, right = (
            maximum(minimum(minimum(run, kept), index(width) - start - skipped), 0)
            for skipped in (0, run)
        )
        rank = minimum(at - start, left + right - 1)

        def pair(taken: Scalar, other: Scalar) -> list[_Item]:
            """An index beyond its run gives any item."""
            places = (start + taken, start + run + other)
            return [[each.at(row, minimum(n, width - 1)) for each in items] for n in places]

        def bisect(_: Scalar, low: Scalar, high: Scalar) -> _Item:
            middle = (low + high) >> 1
            is_taken = (low < high) & _precedes(*pair(middle, rank - 1 - middle))
            return [where(is_taken, middle + 1, low), where(is_taken, high, middle)]

        taken, _ = for_range(0, steps, [maximum(rank - right, 0), minimum(rank, left)], bisect)
        one, other = pair(taken, rank - taken)
        is_left = (rank - taken >= right) | ((taken < left) & _precedes(one, other))
        return _chosen(is_left, one, other)

    return mapped(items[0].shape, [], body)
