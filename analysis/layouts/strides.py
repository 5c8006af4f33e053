"""How a tile of indices or a mask changes from element to element, and so how wide an access is.

    %columns = nv.iota axis 1 : !nv.tile<2x4xindex>      // steps 1, 2, 0
    %at = nv.add %columns, %start : !nv.tile<2x4xindex>  // the same, if %start is a splat

A *step* is what the value gains when one bit of the element's number is set. Steps of 1 and 2 for
the lowest bits mean that four elements are neighbours.
"""

from functools import reduce
from itertools import takewhile
from math import gcd
from typing import NamedTuple

from xdsl.ir import BlockArgument, Operation, SSAValue

from ... import dialect as nv
from ...dialect.numerics.dtypes import INDEX, lane_dtype
from ...dialect.ops.constant import element_constant_of
from ...dialect.ops.tiles import is_elementwise
from ...dialect.ops.tiles.shapes import RearrangeOp
from ...dialect.types.layout import given_strides, sizes_of
from ...dialect.types.linear_layout import bits_of, coordinates, log2
from ...dialect.types.swizzle import CHUNK
from ..aliasing import kernel_of, root_of
from ..indices.index_analysis import IndexAnalysis
from ..tiles import is_tile
from .views import offset_of, source_of, tile_of

DEEPEST = 32
"""How many ops the analyses of tiles look back through."""


class Steps(NamedTuple):
    of_bits: tuple[int | None, ...]
    """None where it is not one constant."""
    divisor: int
    """Of the value, at the elements in which no bit with a known step is set."""

    def divisor_without(self, bits: int) -> int:
        """At all elements in which none of so many lowest bits is set."""
        return gcd(self.divisor, *filter(None, self.of_bits[bits:]))

    def constant_run(self) -> int:
        return 1 << len([*takewhile(lambda step: step == 0, self.of_bits)])

    def counting_run(self) -> int:
        return 1 << len([*takewhile(lambda pair: pair[1] == 1 << pair[0], enumerate(self.of_bits))])


class Contiguity(NamedTuple):
    run: int
    """How many elements in a row are neighbours in memory."""
    width: int
    """How many of them can move as one vector, inside the buffer or outside it as a whole."""


class Strides:
    def __init__(self, index_bits: int) -> None:
        self.indices, self._index_bits = IndexAnalysis(), index_bits
        self._found: dict[SSAValue, Steps] = {}

    def of(self, tile: SSAValue, depth: int = 0) -> Steps:
        if tile not in self._found:
            op, unknown = tile.owner, Steps((None,) * log2(tile_of(tile).size), 1)
            if depth < DEEPEST and isinstance(op, Operation):
                self._found[tile] = self._result_of(op, depth + 1) or unknown
            else:
                self._found[tile] = unknown
        return self._found[tile]

    def _result_of(self, op: Operation, depth: int) -> Steps | None:
        type = tile_of(op.results[0])
        bits, is_index = bits_of(type.size - 1), type.element == INDEX.type
        if isinstance(op, nv.SplatOp):
            return Steps((0,) * len(bits), self.indices.divisor(op.input) if is_index else 1)
        if isinstance(op, nv.ConstantOp):
            return Steps((0,) * len(bits), abs(op.element_constant.value) if is_index else 1)
        if isinstance(op, nv.IotaOp):
            return Steps(tuple(coordinates(type.shape, bit)[op.axis] for bit in bits), 0)
        if isinstance(op, RearrangeOp):
            (steps, divisor), source = self.of(op.input, depth), source_of(op)
            skipped = (steps[log2(bit)] or 0 for bit in bits_of(offset_of(op)))
            moved = (steps[log2(bit)] if bit else 0 for bit in map(source, bits))
            return Steps(tuple(moved), gcd(divisor, sum(skipped)))
        if not is_elementwise(op):
            return None
        operands = [self.of(value, depth) for value in op.operands if is_tile(value.type)]
        if is_index and isinstance(op, nv.AddOp | nv.SubOp):
            return _sum(operands[0], _scaled(operands[1], 1 if isinstance(op, nv.AddOp) else -1))
        if isinstance(op, nv.LtOp | nv.GeOp) and tile_of(op.lhs).element == INDEX.type:
            return _compared(operands[0], operands[1])
        if is_index and (divided := self._divided(op, operands)):
            return divided
        is_product = is_index and isinstance(op, nv.MulOp)
        for factor, other in zip(op.operands, operands[::-1], strict=True) if is_product else ():
            if (number := self._constant(factor)) is not None:
                return _scaled(other, number)
        columns = zip(*(operand.of_bits for operand in operands), strict=True)
        steps = tuple(0 if set(column) == {0} else None for column in columns)
        divisors = [operand.divisor_without(0) for operand in operands]
        return Steps(steps, divisors[0] * divisors[1] if is_product else 1)

    def _divided(self, op: Operation, operands: list[Steps]) -> Steps | None:
        """Within an aligned run, a quotient stays as it is, and a remainder counts up."""
        number = self._constant(op.operands[-1]) or 0
        if isinstance(op, nv.DivOp | nv.ModOp) and self._is_natural(op.lhs, DEEPEST):
            divisor = operands[1]
        elif isinstance(op, nv.RShiftOp) and 0 < number < 31:
            divisor = Steps(operands[1].of_bits, 1 << number)
        elif isinstance(op, nv.BitwiseAndOp) and number > 0 and (number + 1).bit_count() == 1:
            divisor = Steps(operands[1].of_bits, number + 1)
        else:
            return None
        steps, run = _compared(operands[0], divisor).of_bits, _aligned_run(operands[0], divisor)
        if isinstance(op, nv.DivOp | nv.RShiftOp):
            return Steps(steps, 1)
        return Steps((*operands[0].of_bits[: log2(run)], *steps[log2(run) :]), run)

    def _is_natural(self, tile: SSAValue, depth: int) -> bool:
        op = tile.owner
        if isinstance(op, nv.SplatOp):
            return self.indices.ranges.of(op.input).low >= 0
        if isinstance(op, nv.AddOp | RearrangeOp) and depth:
            return all(self._is_natural(value, depth // 2) for value in op.operands)
        return isinstance(op, nv.IotaOp) or (self._constant(tile) or 0) > 0

    def _constant(self, tile: SSAValue) -> int | None:
        if isinstance(op := tile.owner, nv.SplatOp):
            return self.indices.of(op.input).constant
        known = element_constant_of(tile)
        return known and known.value

    def run_in_memory(self, op: nv.TileAccessOp) -> int:
        """How many elements in a row differ only in the last index, which counts up."""
        if op.IS_WINDOW:
            return op.tile_type.shape[-1]
        *others, last = op.indices
        runs = [self.of(index).constant_run() for index in others if is_tile(index.type)]
        return min([*runs, self.of(last).counting_run() if is_tile(last.type) else 1])

    def contiguity(self, op: nv.TileAccessOp) -> Contiguity:
        stride = (given_strides(op.memref) or [1])[-1]
        run = self.run_in_memory(op) if stride in (1, None) else 1
        dtype, last = lane_dtype(op.tile_type.element), op.indices[-1]
        bits = dtype.width(self._index_bits)
        if stride != 1 or dtype.kind not in nv.Kind.LANE or bits.bit_count() > 1 or run == 1:
            return Contiguity(run, 1)
        if isinstance(op, nv.TileAtomicOp):
            return Contiguity(run, 1)
        if op.starts_aligned and op.mask is None:
            return Contiguity(run, min(run, 8 * CHUNK // bits))
        width = min(run, max(_alignment_bits(op.buffer, bits) // bits, 1))
        if op.mask is not None:
            width = min(width, self.of(op.mask).constant_run())
        if op.IS_WINDOW:
            return Contiguity(run, gcd(width, self.indices.divisor(last)))
        while self.of(last).divisor_without(log2(width)) % width:
            width //= 2
        return Contiguity(run, width)


def _scaled(steps: Steps, factor: int) -> Steps:
    scaled = (None if step is None else step * factor for step in steps.of_bits)
    return Steps(tuple(scaled), abs(steps.divisor * factor))


def _aligned_run(counter: Steps, limit: Steps) -> int:
    """The longest in which the counter counts up from a multiple of it, which the limit is too."""
    run = min(counter.counting_run(), limit.constant_run())
    while gcd(counter.divisor_without(log2(run)), limit.divisor_without(log2(run))) % run:
        run //= 2
    return run


def _compared(counter: Steps, limit: Steps) -> Steps:
    """Of `counter < limit`, which is the same throughout an aligned run."""
    run = _aligned_run(counter, limit)
    pairs = enumerate(zip(counter.of_bits, limit.of_bits, strict=True))
    return Steps(tuple(0 if n < log2(run) or pair == (0, 0) else None for n, pair in pairs), 1)


def _sum(one: Steps, other: Steps) -> Steps:
    pairs = list(zip(one.of_bits, other.of_bits, strict=True))
    steps = tuple(None if a is None or b is None else a + b for a, b in pairs)
    lost = (a or b or 0 for a, b in pairs if a is None or b is None)
    return Steps(steps, gcd(one.divisor, other.divisor, *lost))


def is_aligned_argument(buffer: SSAValue) -> bool:
    kernel = kernel_of(root := root_of(buffer))
    return kernel is not None and isinstance(root, BlockArgument) and kernel.is_aligned(root)


def _alignment_bits(buffer: SSAValue, element_bits: int) -> int:
    """What the start and the end of each of its rows are multiples of."""
    if is_aligned_argument(buffer):
        return 8 * CHUNK
    if not isinstance(op := buffer.owner, nv.AllocOp):
        return 0
    steps = [sizes_of(op.memref)[-1], *(given_strides(op.memref) or ())[:-1]]
    return reduce(gcd, ((step or 1) * element_bits for step in steps), 8 * CHUNK)
