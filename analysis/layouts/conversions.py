"""The cheapest way from one register layout to another: renaming, shuffles or shared memory."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple, TypeAlias

from ...dialect.types.linear_layout import LANE_BITS, Bases, LinearLayout, log2
from ...dialect.types.swizzle import CHUNK
from .shared import Move, best_move, conflict_free, conflicts, without

_MOST_SWAPS, _FEW_REGISTERS = 2, 8
"""A swap takes two instructions a word, and shared memory about four with its barriers."""
_MOST_SWIZZLES = 3
ROUND_BYTES = 8192
"""A larger tile goes through shared memory in rounds, if its layouts have registers in common."""


class Exchange(NamedTuple):
    """A register's bit goes to a bit of the thread's number.

    If that bit was idle, each thread just picks one of its two registers. Otherwise it trades the
    other with its partner, and the lane's bit becomes the register's.
    """

    position: int
    basis: int


class Shuffles(NamedTuple):
    """Within each warp. With neither part, the registers are only renamed."""

    exchanges: tuple[Exchange, ...]
    gathers: bool
    """Whether each register is then fetched from another lane."""


@dataclass(frozen=True)
class ThroughShared:
    offsets: Bases
    rounds: Bases
    write: Move
    read: Move


Conversion: TypeAlias = Shuffles | ThroughShared


def exchanged(layout: LinearLayout, step: Exchange) -> LinearLayout:
    thread = [*layout.thread]
    old, thread[step.position] = thread[step.position], step.basis
    register = tuple(filter(None, (old if b == step.basis else b for b in layout.register)))
    lane, warp = tuple(thread[:LANE_BITS]), tuple(thread[LANE_BITS:])
    return replace(layout, register=register, lane=lane, warp=warp)


def by_shuffles(source: LinearLayout, target: LinearLayout) -> Shuffles | None:
    """None if data must pass between warps, or if shared memory is cheaper."""
    if any(old not in (0, new) for old, new in zip(source.warp, target.warp, strict=True)):
        return None
    steps: list[Exchange] = []
    swaps, registers = 0, source.registers
    for position, basis in reversed([*enumerate(target.thread)]):
        if basis in source.register:
            free = [n for n, b in enumerate(source.thread) if not b or b in target.register]
            in_lanes = (n for n in free if n < LANE_BITS)
            # A lane's bit that a warp is to have is given up by the gather.
            spare = (n for n, b in enumerate(source.lane) if b not in target.lane)
            place = position if position in free else next(in_lanes, None)
            steps.append(Exchange(next(spare) if place is None else place, basis))
            swaps += source.thread[steps[-1].position] != 0
            source = exchanged(source, steps[-1])
    is_cheap = swaps <= _MOST_SWAPS or registers <= _FEW_REGISTERS
    if not (is_cheap and set(source.register) <= set(target.register)):
        return None
    return Shuffles(tuple(steps), source.thread != target.thread)


@lru_cache(256)
def through_shared(
    source: LinearLayout, target: LinearLayout, element_bytes: int, matrices: tuple[bool, bool]
) -> ThroughShared:
    """`matrices` says whether there are `stmatrix` and `ldmatrix` for these elements."""

    def cost(plan: ThroughShared) -> tuple[float, ...]:
        """Too much memory is worst, then conflicts, and then instructions."""
        offsets, sides = plan.offsets + plan.rounds, ((source, plan.write), (target, plan.read))
        return (
            max(element_bytes << len(plan.offsets), 2 * ROUND_BYTES),
            sum(conflicts(move, offsets, element_bytes) for _, move in sides),
            sum(layout.registers / 2 ** len(move.vector) for layout, move in sides),
        )

    starts = _vectors(source, target, log2(max(CHUNK // element_bytes, 1)))
    return min(
        (_planned(source, target, each, element_bytes, matrices) for each in starts), key=cost
    )


def _vectors(source: LinearLayout, target: LinearLayout, most: int) -> Iterator[Bases]:
    """Choices for the elements that are neighbours in shared memory."""
    common = tuple(sorted(set(source.register) & set(target.register)))
    yield common[:most]
    for wide, other in ((source, target), (target, source)):
        # As the rows of a matrix, plain or transposed.
        for bases in (common[: max(most - 2, 0)] + other.lane[:2], other.lane[2:]):
            if len(bases) == most and set(bases) <= set(wide.register):
                yield bases
    yield ()


def _planned(
    source: LinearLayout,
    target: LinearLayout,
    first: Bases,
    element_bytes: int,
    matrices: tuple[bool, bool],
) -> ThroughShared:
    others = sorted({*source.register, *source.thread} - {0, *first})
    rounds: list[int] = []
    for basis in reversed(others):
        is_large = element_bytes << len(first) + len(others) - len(rounds) > ROUND_BYTES
        if is_large and basis in source.register and basis in target.register:
            rounds.insert(0, basis)
    rest = tuple(basis for basis in others if basis not in rounds)

    def moves(offsets: Bases) -> list[Move]:
        sides = zip((source, target), matrices, strict=True)
        return [best_move(without(side, rounds), offsets, element_bytes, m) for side, m in sides]

    found = moves(offsets := first + rest)
    # A swizzle can narrow a move, which then has more lanes in a wavefront, and needs another.
    for _ in range(_MOST_SWIZZLES):
        found = moves(offsets := conflict_free(first, rest, found, element_bytes))
        if all(conflicts(move, offsets, element_bytes) == 1 for move in found):
            break
    return ThroughShared(offsets, tuple(rounds), *found)
