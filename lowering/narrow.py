"""Index arithmetic in 32 bits, in a kernel whose launch bounds its sizes.

An `index` that is proved to fit is held as an `int`. Its expression still has the type of `index`,
and its `bare` form is the `int`, which the next such op takes:

    const int row = top + thread_offset;                 // Both fit, and so does their sum.
    x[(nvfuser_index_t)row * (int)x_size1 + column]      // The product may not.
"""

from xdsl.ir import Operation, SSAValue

from ..analysis.indices.intervals import Interval
from ..analysis.indices.ranges import Ranges
from ..analysis.indices.size_facts import has_facts
from ..dialect import ForOp, KernelOp
from ..dialect.numerics.dtypes import INDEX
from ..dialect.types.layout import given_strides, is_memref, sizes_of, span_of
from .expr import Expr, c_cast

_LARGEST = 2**31 - 1


def as_index(narrow: Expr) -> Expr:
    return c_cast(INDEX.cuda, narrow)._replace(bare=narrow)


def as_int(index: Expr) -> Expr:
    """Of one that fits."""
    return index.bare or c_cast("int", index)


def _fits(interval: Interval) -> bool:
    return interval.is_within(-_LARGEST, _LARGEST)


class Narrowing:
    """Which indices of a function are held in 32 bits."""

    def __init__(self, function: Operation, ranges: Ranges, index_bits: int) -> None:
        is_bounded = isinstance(function, KernelOp) and has_facts(function) and index_bits == 64
        self._ranges = ranges
        self._facts = ranges.facts_in(function.regions[0].block) if is_bounded else None

    def has(self, value: SSAValue) -> bool:
        return bool(self._facts) and value.type == INDEX.type and _fits(self._ranges.of(value))

    def has_counter(self, loop: ForOp) -> bool:
        """It must also fit after the last step."""
        bounds = loop.operands[:3]
        return all(map(self.has, bounds)) and (
            self._ranges.of(loop.upper).high - 1 + self._ranges.of(loop.step).high <= _LARGEST
        )

    def has_size(self, buffer: SSAValue, dimension: int) -> bool:
        size = self._facts and self._facts.of_sizes(buffer, [dimension])
        return size is not None and _fits(size)

    def has_offsets(self, buffer: SSAValue) -> bool:
        """Whether the offset of each of its elements fits."""
        if self._facts is None or not is_memref(type := buffer.type):
            return False
        strides = given_strides(type)
        if None not in sizes_of(type) and all(n is not None and n >= 0 for n in strides or ()):
            return span_of(type) <= _LARGEST
        count = self._facts.of_sizes(buffer, range(len(type.shape)))
        return strides is None and count is not None and _fits(count)
