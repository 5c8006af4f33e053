"""Layouts in shared memory, the instructions that reach them, and their bank conflicts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from math import prod
from typing import Literal

from ...dialect.types.linear_layout import LANE_BITS, Bases, LinearLayout, bits_of, log2, preimage
from ...dialect.types.swizzle import CHUNK, SPANS, swizzled

_BANK_BYTES, _WAVEFRONT_BYTES = 4, 128
_LARGEST_BOX = 256


@dataclass(frozen=True)
class Panels:
    """A tile cut into boxes that TMA can fill and `wgmma` can read."""

    count: int
    rows: int
    columns: int
    swizzle: int
    layout: LinearLayout

    @staticmethod
    def of(shape: Sequence[int], element_bytes: int) -> "Panels":
        height, width = prod(shape[:-1]), shape[-1]
        is_swizzled = height > 1 and width * element_bytes >= SPANS[0]
        columns = min(width, SPANS[-1] // element_bytes if is_swizzled else _LARGEST_BOX)
        rows, span = min(height, _LARGEST_BOX), columns * element_bytes * is_swizzled
        # The panels go across first, since wgmma looks for the rest of a row in the next one.
        plain = bits_of(columns - 1) + bits_of((rows - 1) * width)
        plain += bits_of(width - columns) + bits_of((height - rows) * width)
        bases = (
            sum(plain[log2(bit)] for bit in bits_of(unswizzled(1 << n, span, element_bytes)))
            for n in range(len(plain))
        )
        layout = LinearLayout(tuple(shape), offset=tuple(bases))
        return Panels(height * width // (rows * columns), rows, columns, span, layout)


def unswizzled(offset: int, span: int, element_bytes: int) -> int:
    """The row-major position by which a swizzled memref names an offset."""
    return swizzled(offset * element_bytes, span) // element_bytes


@dataclass(frozen=True)
class Move:
    """One instruction between registers and shared memory, which a thread repeats."""

    kind: Literal["vector", "matrix", "transposed"]
    """The last two are `ldmatrix` or `stmatrix`."""
    vector: Bases
    """The registers that it moves, in order."""
    addresses: Bases
    """For each bit of a lane's number, what it adds to the element whose address the lane gives."""
    contiguous: int
    """How many elements follow each such address."""

    def wavefront(self, element_bytes: int) -> Bases:
        """The addresses that are served together, if their banks differ."""
        lanes = _WAVEFRONT_BYTES // max(self.contiguous * element_bytes, _BANK_BYTES)
        return self.addresses[: log2(lanes)]


def best_move(layout: LinearLayout, offsets: Bases, element_bytes: int, has_matrices: bool) -> Move:
    """The widest. `offsets` must reach each of the layout's bases."""
    moves = _moves(layout, offsets, element_bytes, has_matrices)
    return max(moves, key=lambda move: len(move.vector))


def _moves(
    layout: LinearLayout, offsets: Bases, element_bytes: int, has_matrices: bool
) -> Iterator[Move]:
    def is_aligned(run: Bases) -> bool:
        others = (b for b in layout.register + layout.thread if b not in run)
        return not any((preimage(offsets, b) or 0) % (1 << len(run)) for b in others)

    row = offsets[: log2(CHUNK // element_bytes)] if element_bytes <= CHUNK else ()
    run = tuple(takewhile(layout.register.__contains__, row))
    while not is_aligned(run):
        run = run[:-1]
    yield Move("vector", run, layout.lane, 1 << len(run))
    is_whole = element_bytes << len(row) == CHUNK and element_bytes <= 4 and is_aligned(row)
    if not (has_matrices and is_whole and all(layout.lane)):
        return
    word, rest = row[:-2], tuple(b for b in layout.register if b not in row)
    if row[-2:] == layout.lane[:2] and set(word) <= set(layout.register):
        addresses = (*layout.lane[2:], *rest, 0, 0)[:5]
        yield Move("matrix", word + rest[:2], addresses, 1 << len(row))
    if element_bytes == 2 and row == layout.lane[2:] and rest:
        addresses = (rest[0], *layout.lane[:2], *rest[1:], 0, 0)[:5]
        yield Move("transposed", rest[:3], addresses, 1 << len(row))


def conflicts(move: Move, offsets: Bases, element_bytes: int) -> int:
    """How many wavefronts the move takes for each one that it would without bank conflicts."""
    words = {0}
    for basis in move.wavefront(element_bytes):
        step = (preimage(offsets, basis) or 0) * element_bytes // _BANK_BYTES
        words |= {word ^ step for word in words}
    return len(words) // len({word % (_WAVEFRONT_BYTES // _BANK_BYTES) for word in words})


def conflict_free(first: Bases, others: Bases, moves: Sequence[Move], element_bytes: int) -> Bases:
    """Offsets that start with `first`, swizzled so that neither of two moves has conflicts.

    Two elements share a bank if their difference lies in the span of the *segment* bases: those of
    the offset's bits above a wavefront's 128 bytes. So that span must miss what each move serves
    together. A bit that neither move varies will do; so will a bit of one move plus a bit of the
    other. To write rows of 32 floats and read columns, those are row bit n plus column bit n.
    """
    one, two = ([b for b in others if b in move.wavefront(element_bytes)] for move in moves)
    neither = [b for b in others if b not in one and b not in two]
    only_one, only_two = [b for b in one if b not in two], [b for b in two if b not in one]
    # What is left of the longer list conflicts with nothing only if it stays among the banks.
    harmless = neither + [a ^ b for a, b in zip(only_one, only_two, strict=False)]
    in_word = max(log2(max(_BANK_BYTES // element_bytes, 1)) - len(first), 0)
    low = harmless[:in_word]
    bank_count = max(log2(max(_WAVEFRONT_BYTES // element_bytes, 1)) - len(first) - len(low), 0)
    segments = harmless[len(low) :][::-1][: max(len(others) - len(low) - bank_count, 0)][::-1]
    banks: list[int] = []
    for basis in (*one, *two, *others):
        if preimage((*low, *banks, *segments), basis) is None:
            banks.append(basis)
    return (*first, *low, *banks, *segments)


def between(
    source: LinearLayout, target: LinearLayout, warps: int, element_bytes: int
) -> LinearLayout:
    """Registers through which a tile goes from one shared layout to another, as to transpose it.

    A thread holds a word of neighbours in each. Its lanes are picked one by one, for the fewest
    bank conflicts on the two sides.
    """
    count = log2(max(_BANK_BYTES // element_bytes, 1))
    words = (b for side in (target, source) for b in side.offset[:count] if b.bit_count() == 1)
    register = tuple(dict.fromkeys(words))
    rest = [basis for basis in bits_of(prod(source.shape) - 1) if basis not in register]

    def cost(lanes: Bases) -> int:
        move = Move("vector", (), lanes, 1 << count)
        return sum(conflicts(move, side.offset, element_bytes) for side in (source, target))

    thread: Bases = ()
    for _ in range(LANE_BITS + log2(warps)):
        best = min(rest, key=lambda basis: cost((*thread, basis)), default=0)
        thread, rest = (*thread, best), [basis for basis in rest if basis != best]
    return LinearLayout(source.shape, (*register, *rest), thread[:LANE_BITS], thread[LANE_BITS:])


def without(layout: LinearLayout, bases: Sequence[int]) -> LinearLayout:
    """The part of a tile in which these registers' bits are fixed."""
    return replace(layout, register=tuple(b for b in layout.register if b not in bases))
