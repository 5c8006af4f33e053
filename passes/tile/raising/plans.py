"""Chooses a nest's schedule: which loops become a tile's sides, and how blocks share the rest."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto
from math import prod
from typing import NamedTuple, TypeAlias

from xdsl.ir import BlockArgument

from .... import dialect as nv
from ....analysis.layouts.strides import is_aligned_argument
from ....dialect import Schedule
from ....dialect.arch import WARP_SIZE
from ....dialect.numerics.dtypes import lane_dtype
from ....dialect.traversal import is_inside
from ....dialect.types.layout import given_strides
from .nests import Access, Nest, guards_of
from .phases import Phases, phases_of
from .stencils import Stencil, stencil_of


class Count(NamedTuple):
    """What is known of a loop's iterations."""

    low: int
    high: int


Counts: TypeAlias = Mapping[nv.ForOp, Count]

MOST_ITERATIONS = 1 << 30
CHUNK, FEW_ROWS = 4096, 66
"""Fewer rows than this leave half an H100 idle, so blocks share those that exceed a chunk."""
WIDEST_POINTS, WIDEST_COLUMNS = 256, 128
MULTIPROCESSORS, VECTOR_BITS = 132, 128
BLOCKS_WANTED = 8 * MULTIPROCESSORS
_WARPS, _MOST_WARPS = 4, 16
_ROW_BITS, _MOST_KEPT = 8 * 64 * 1024, 1 << 15
"""A row of one operand that registers can keep; and its most elements, which widen to 32 bits."""
_PER_THREAD, _KEPT_PER_THREAD, _LIGHT_OPS, _LIGHT_BITS = 16, 32, 32, 32
_SHARING_ROWS = 4
"""That a block takes, if all read one vector."""
_TRANSPOSED_SIDE, _STENCIL_WIDTH, _MIDDLE_SIDE = 64, 128, 32


class Kind(Enum):
    POINTS = auto()
    """There are no inner loops."""
    ROWS = auto()
    """The inner loops go through neighbouring elements."""
    COLUMNS = auto()
    """An outer loop does."""


@dataclass(frozen=True)
class Plan:
    kind: Kind
    counts: Counts
    sides: dict[nv.ForOp, int]
    """One or two of the nest's axes, the contiguous one last."""
    warps: int
    is_resident: bool = True
    """Whether one tile has all of the inner loops that a block executes."""
    phases: Phases | None = None
    """If blocks share the inner loops."""
    split: int | None = None
    """How many do. By default a block takes one tile if resident, or else as many as fill a GPU."""
    anchor: nv.LoadOp | None = None
    """If rows are not aligned, the load to whose addresses the tiles are."""
    stencil: Stencil | None = None


def kind_of(nest: Nest) -> Kind:
    if not nest.inner:
        return Kind.POINTS
    return Kind.ROWS if nest.dense_axes[0] is nest.inner[0] else Kind.COLUMNS


def power_of_two(count: int) -> int:
    """The least that is no smaller."""
    return 1 << max(count - 1, 0).bit_length()


def bits_of(op: Access) -> int:
    return lane_dtype(op.memref.element_type).width()


def _loaded_bits(nest: Nest) -> list[int]:
    """Of an element of each large operand."""
    loads = (op for op in nest.large_accesses if isinstance(op, nv.LoadOp))
    return [*{op.buffer: bits_of(op) for op in loads}.values()] or [32]


def _widest(nest: Nest) -> int:
    """How many registers an element of its widest value takes. Indices are seldom kept."""
    values = (v for op in nest.ops if nest.inner_loop_of(op) not in (None, op) for v in op.results)
    return max((-(-(lane_dtype(value.type).bits or 32) // 32) for value in values), default=1)


def longest_resident_row(nest: Nest) -> int:
    bits = _loaded_bits(nest)
    # Kept as 32 bits, the operands must leave half of a multiprocessor's registers free.
    kept = _MOST_KEPT // power_of_two(max(sum(-(-each // 32) for each in bits), _widest(nest)))
    return min(kept, _ROW_BITS // power_of_two(max(bits)))


def plan_nest(nest: Nest, counts: Counts, given: Schedule, warps: int | None) -> Plan:
    """`warps` is for the nests of one kernel, which must agree."""
    kind, minor = kind_of(nest), nest.dense_axes[0]
    threads = (warps or _WARPS) * WARP_SIZE
    # More elements share a thread's index arithmetic, but take registers, and time to compile.
    is_light = len(nest.ops) <= _LIGHT_OPS and sum(_loaded_bits(nest)) <= _LIGHT_BITS
    size = threads * (_KEPT_PER_THREAD if is_light else _PER_THREAD)
    if kind is Kind.ROWS:
        return _for_rows(nest, counts, given, warps, size)
    if kind is Kind.COLUMNS:
        return _for_columns(nest, counts, given, warps or _WARPS)
    if turned := nest.dense_axes[1:]:
        major, width = turned[0], min(_TRANSPOSED_SIDE, power_of_two(counts[minor].high))
        size = max(size, _TRANSPOSED_SIDE**2)
    else:
        width = _width(counts[minor], WIDEST_POINTS)
        major = _major(nest, counts, minor, size // width)
        is_open = major is not None and counts[major].low < counts[major].high
        if is_open and len(nest.outer) > 2 and size > _MIDDLE_SIDE * width and not given.tile:
            # A middle axis, as of heads, is seldom long. Fewer warps keep each thread's share.
            fewer = max(_WARPS * _MIDDLE_SIDE * width // size, 2)
            size, warps = size * fewer // _WARPS if warps is None else size, warps or fewer
        # A squarer tile has less halo.
        narrow = min(width, _STENCIL_WIDTH)
        tall = _major(nest, counts, minor, threads * _PER_THREAD // narrow)
        sides = _sides(tall, minor, threads * _PER_THREAD, narrow, counts, given)
        if stencil := stencil_of(nest, sides):
            return Plan(kind, counts, sides, warps or _WARPS, stencil=stencil)
    return Plan(kind, counts, _sides(major, minor, size, width, counts, given), warps or _WARPS)


def _width(count: Count, most: int) -> int:
    """The widest side that is not much padded."""
    width = min(power_of_two(count.high), most)
    while count.low == count.high and width > WARP_SIZE and -count.high % width > count.high // 8:
        width //= 2
    return width


def _major(nest: Nest, counts: Counts, minor: nv.ForOp, height: int) -> nv.ForOp | None:
    """The innermost other loop that can fill the tile, or else the longest."""
    others = [loop for loop in reversed(nest.outer) if loop is not minor]
    return max(others, key=lambda loop: min(counts[loop].high, height), default=None)


def _sides(
    major: nv.ForOp | None, minor: nv.ForOp, size: int, width: int, counts: Counts, given: Schedule
) -> dict[nv.ForOp, int]:
    height = min(max(size // width, 1), power_of_two(counts[major].high)) if major else 1
    width = max(width, min(size // height, power_of_two(counts[minor].high)))
    if given.tile:
        height, width = (1, *given.tile)[-2:]
        height = height if major and counts[major].high > 1 else 1
    sides = {major: height, minor: max(width, 2)}
    return {loop: side for loop, side in sides.items() if loop is not None and side > 1}


def _for_rows(nest: Nest, counts: Counts, given: Schedule, warps: int | None, size: int) -> Plan:
    minor, rows = nest.inner[0], prod(counts[loop].high for loop in nest.outer)
    length, size = counts[minor].high, max(size, CHUNK)
    fits = length <= longest_resident_row(nest) and (rows >= FEW_ROWS or length <= CHUNK)
    width = power_of_two(length) if fits else CHUNK
    # Loops that each went through memory would read the row again, and `nv.combine` cannot start
    # an accumulator without a flag for every element.
    steps = [step for steps in nest.steps.values() for step in steps]
    is_simple = len(nest.inner) == 1 and not any(isinstance(s.op, nv.CombineOp) for s in steps)
    if is_simple and steps and any(nest.axes_of(op) == {minor} for op in nest.accesses):
        width = min(width, size // _SHARING_ROWS)
    major = _major(nest, counts, minor, size // width)
    if turned := nest.dense_axes[1:]:
        major, size = turned[0], max(size, min(width * 8, longest_resident_row(nest)))
    sides = _sides(major, minor, size, width, counts, given)
    wanted = prod(sides.values()) // (WARP_SIZE * _KEPT_PER_THREAD)
    warps = warps or min(max(wanted, _WARPS), _MOST_WARPS)
    if sides[minor] >= length:
        return Plan(Kind.ROWS, counts, sides, warps)
    anchor = _anchor(nest) if len(sides) == 1 else None
    if given.split is None and (anchor or not is_simple) and (phases := phases_of(nest, True)):
        return Plan(Kind.ROWS, counts, sides, warps, True, phases, None, anchor)
    return _streamed(Kind.ROWS, nest, counts, sides, warps, given)


def _anchor(nest: Nest) -> nv.LoadOp | None:
    """Where the inner loops only read one row, which vectors cannot take from its start."""
    loads = [op for op in nest.accesses if nest.inner_loop_of(op)]
    first, counters = loads[0], [loop.counter for loop in nest.outer]
    for op in loads:
        loop = nest.inner_loop_of(op)
        is_row = loop and [*op.operands] == [*first.operands[:-1], loop.counter]
        if not (is_row and isinstance(op, nv.LoadOp)) or guards_of(op):
            return None
    if any(is_inside(v, nest.outer[0]) and v not in counters for v in first.operands[:-1]):
        return None
    is_dense = (given_strides(first.memref) or [1])[-1] == 1 and bits_of(first) in (8, 16, 32, 64)
    # The width of an index, and so its shift, is not known here.
    dtype = lane_dtype(first.memref.element_type)
    is_lane = dtype.kind in nv.Kind.LANE and dtype.bits is not None
    is_argument = isinstance(first.buffer, BlockArgument) and not is_aligned_argument(first.buffer)
    return first if is_dense and is_lane and is_argument and isinstance(first, nv.LoadOp) else None


def _for_columns(nest: Nest, counts: Counts, given: Schedule, warps: int) -> Plan:
    minor, inner = nest.dense_axes[0], nest.inner[0]
    carried = sum(len(loop.results) for loop in nest.inner)
    room = max(4 * _KEPT_PER_THREAD // power_of_two(carried * _widest(nest)), 1)
    size = warps * WARP_SIZE * min(_KEPT_PER_THREAD if carried <= 1 else _PER_THREAD, room)
    sides = _sides(inner, minor, size, _width(counts[minor], WIDEST_COLUMNS), counts, given)
    sides = {inner: sides.get(inner, 2), minor: sides[minor]}
    if sides[inner] >= counts[inner].high:
        return Plan(Kind.COLUMNS, counts, sides, warps)
    return _streamed(Kind.COLUMNS, nest, counts, sides, warps, given)


def _streamed(
    kind: Kind, nest: Nest, counts: Counts, sides: dict[nv.ForOp, int], warps: int, given: Schedule
) -> Plan:
    blocks = prod(-(-counts[loop].low // sides.get(loop, 1)) for loop in nest.outer)
    is_full = 2 * blocks >= BLOCKS_WANTED if given.split is None else given.split == 1
    return Plan(
        kind, counts, sides, warps, False, None if is_full else phases_of(nest, False), given.split
    )
