"""A memref in CUDA: a pointer to its first element, with its sizes and strides."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from math import gcd

from xdsl.dialects.builtin import MemRefType

from ..dialect import layout_of
from ..dialect.types.swizzle import swizzle_of
from .expr import Expr, call, infix, subscript
from .literals import index_literal
from .narrow import as_int


@dataclass(frozen=True)
class BufferVariables:
    pointer: Expr
    sizes: Sequence[Expr]
    strides: Sequence[Expr] | None
    """None for row-major."""
    dynamic: Sequence[Expr] = field(default=())
    """The sizes and strides that are passed after the pointer."""
    is_restrict: bool = False
    swizzle: str | None = None
    """The function that takes a row's number and a column to where in the row that lies."""

    def offset(self, indices: Sequence[Expr]) -> Expr:
        if self.swizzle:
            # The pattern repeats after 8 rows. Without the outer indices, a loop can hoist it.
            plain, repeats = replace(self, swizzle=None), int(self.sizes[-2].plain) % 8 == 0
            row = indices[-2] if repeats else plain.offset(indices[:-1])
            return plain.offset([*indices[:-1], call(self.swizzle, [row.plain, indices[-1].plain])])
        total: Expr | None = None
        for dimension, index in enumerate(indices):
            if self.strides is not None:
                index = _times(index, self.strides[dimension])
            elif total is not None:
                total = _times(total, self.sizes[dimension])
            if total is None or total.plain == "0":
                total = index
            elif index.plain != "0":
                total = infix(total, "+", index)
        return index_literal(0) if total is None else total

    def narrow_offset(self, indices: Sequence[Expr]) -> Expr:
        """As an `int`, for a buffer in which all offsets fit."""
        strides = self.strides and [*map(as_int, self.strides)]
        narrow = replace(self, sizes=[*map(as_int, self.sizes)], strides=strides)
        return narrow.offset([*map(as_int, indices)])

    def row_major_strides(self) -> list[Expr]:
        strides = [index_literal(1)]
        for size in reversed(self.sizes[1:]):
            strides.insert(0, _times(size, strides[0]))
        return strides[: len(self.sizes)]

    def element(self, indices: Sequence[Expr]) -> Expr:
        return subscript(self.pointer, self.offset(indices))


def swizzle_function(memref: MemRefType) -> str | None:
    span = swizzle_of(memref)
    return f"asyncCopy::swizzled<{span}, {layout_of(memref.element_type).size}>" if span else None


def _times(index: Expr, factor: Expr) -> Expr:
    return index if factor.plain == "1" or index.plain == "0" else infix(index, "*", factor)


def byte_offset(elements: Expr, bits: int) -> Expr:
    """For packed elements that fill whole bytes. Dividing first cannot overflow."""
    common = gcd(bits, 8)
    groups = infix(elements, ">>", index_literal((8 // common).bit_length() - 1))
    return _times(groups, index_literal(bits // common))
