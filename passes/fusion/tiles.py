"""Which loops go to which blocks and threads."""

from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from math import inf, prod
from typing import NamedTuple, TypeAlias, cast

from xdsl.dialects.builtin import UnitAttr

from ...dialect import ForOp, ParallelType
from ...dialect.builder import Term, extent, minimum
from ...dialect.builder.control import Terms, index, known, loop, unflattened
from .groups import TALL, Schedule
from .statements import MOST_IN_A_THREAD

BIDX, BIDY, BIDZ = ParallelType.BIDx, ParallelType.BIDy, ParallelType.BIDz
TIDX, TIDY = ParallelType.TIDx, ParallelType.TIDy

WIDE = 4096
"""A block's 256 threads times the most lanes of whole bytes in a vector."""
NARROW = 256
WARP = 32

Sizes: TypeAlias = Mapping[int, Term]
Inside: TypeAlias = Callable[[Mapping[int, Term], Terms], Terms]
"""Takes each axis's counter, and the carried values."""


class LoopTile(NamedTuple):
    """Axes that are counted as one, in chunks for blocks, and within a chunk by threads."""

    axes: Sequence[int]
    blocks: ParallelType | None = None
    threads: ParallelType | None = None
    chunk: int | None = None
    """By default, as many as there are threads."""


def count_of(axes: Sequence[int], sizes: Sizes) -> float:
    numbers = [known(sizes[axis]) for axis in axes]
    return prod(inf if number is None else max(number, 1) for number in numbers)


def _others(sizes: Sizes, *axes: int) -> list[int]:
    return [axis for axis in sizes if axis not in axes]


def _rows(axes: Sequence[int], blocks: ParallelType, length: float) -> LoopTile:
    """Where a row is too short for a block, TIDy gives it several."""
    return LoopTile(axes, blocks, None if WIDE <= length < inf else TIDY)


def for_points(sizes: Sizes, innermost: Sequence[int], chunk: int = WIDE) -> list[LoopTile]:
    """A thread takes a point. `innermost` has the axes that accesses prefer, the best first."""
    wanted = [axis for axis in innermost if axis in sizes] or list(sizes)[-1:]
    if not wanted:
        return []
    dense = wanted[0]
    if len(sizes) > 1 and count_of([dense], sizes) <= MOST_IN_A_THREAD // 2:
        if chunk == NARROW:
            # Unrolled, each thread would have several loops, or up to 16 points.
            return [LoopTile([*_others(sizes, dense), dense], BIDX, TIDX, NARROW)]
        # The components of a vector, such as x, y and z, stay together.
        rest = {axis: size for axis, size in sizes.items() if axis != dense}
        return [*for_points(rest, wanted[1:], NARROW), LoopTile([dense], None, ParallelType.Unroll)]
    outer = [*_others(sizes, *wanted[:2]), *wanted[1:2]]
    if not outer:
        return [LoopTile([dense], BIDX, TIDX, chunk)]
    # In a transposition a narrow tile leaves TIDy to go along the other side's neighbours.
    chunk = WARP if len(wanted) > 1 else chunk
    length = count_of([dense], sizes) if chunk == WIDE else 0
    return [_rows(outer, BIDX, length), LoopTile([dense], BIDY, TIDX, chunk)]


def for_contraction(
    batch: Sequence[int], rows: Sequence[int], columns: Sequence[int]
) -> list[LoopTile]:
    return [LoopTile(batch, BIDY), LoopTile(rows, BIDX), LoopTile(columns, None, TIDX)]


def for_rows(
    schedule: Schedule, sizes: Sizes, innermost: Sequence[int], length: float
) -> list[LoopTile]:
    if schedule in (Schedule.COLUMNS, Schedule.LONG_COLUMNS):
        return [
            LoopTile(_others(sizes, innermost[0]), BIDZ),
            LoopTile(innermost[:1], BIDX, TIDX, WARP),
        ]
    return [_rows(list(sizes), BIDX, length)]


def within_a_row(schedule: Schedule, sizes: Sizes, innermost: Sequence[int]) -> list[LoopTile]:
    dense = ([axis for axis in innermost if axis in sizes] or list(sizes)[-1:])[:1]
    outer = _others(sizes, *dense)
    if schedule is Schedule.POINTS:
        return [LoopTile([axis]) for axis in sizes]
    if schedule is Schedule.COLUMNS:
        return [LoopTile([*outer, *dense], None, TIDY)]
    if schedule is Schedule.LONG_COLUMNS:
        return [LoopTile([*outer, *dense], BIDY, TIDY, TALL)]
    if schedule is Schedule.LONG_ROWS:
        return [LoopTile([*outer, *dense], BIDY, TIDX, WIDE)]
    if schedule is Schedule.WHOLE:
        return [_rows(outer, BIDY, count_of(dense, sizes)), LoopTile(dense, BIDX, TIDX, WIDE)]
    if count_of(dense, sizes) < 4 * WARP:
        return [LoopTile([*outer, *dense], None, TIDX)]
    return [LoopTile(outer), LoopTile(dense, None, TIDX)]


def run_tiles(
    tiles: Sequence[LoopTile], sizes: Sizes, initial: Terms, inside: Inside, any_order: bool = False
) -> Terms:
    """With `any_order`, each loop that carries values is marked so."""

    def marked(results: Terms) -> Terms:
        if any_order and results:
            cast(ForOp, results[0].value.owner).any_order = UnitAttr()
        return results

    def enter(rest: Sequence[LoopTile], counters: Mapping[int, Term], carried: Terms) -> Terms:
        if not rest:
            return inside(counters, carried)
        (axes, blocks, threads, chunk), one = rest[0], index(1)
        own = [sizes[axis] for axis in axes]
        total = reduce(Term.__mul__, own)

        def point(arguments: Terms) -> Terms:
            found = dict(zip(axes, unflattened(arguments[0].named("i"), own), strict=True))
            return enter(rest[1:], {**counters, **found}, arguments[1:])

        if not (blocks and threads) or count_of(axes, sizes) <= (chunk or 0):
            return marked(loop([index(0), total, one], carried, point, threads or blocks))
        step = index(chunk) if chunk else extent(threads)

        def part(arguments: Terms) -> Terms:
            begin = arguments[0].named("begin")
            end = minimum(begin + step, total).named("end")
            return marked(loop([begin, end, one], arguments[1:], point, threads))

        return marked(loop([index(0), total, step], carried, part, blocks))

    return enter([tile for tile in tiles if tile.axes], {}, initial)
