"""Views that are given by an offset and strides, in elements from the start of their storage."""

from collections.abc import Sequence
from functools import partial
from typing import TypeAlias

from xdsl.dialects.builtin import NoneAttr

from ... import dialect as nv
from ...dialect.builder import Term
from ...dialect.builder.control import Terms, index, known
from ...dialect.builder.terms import apply
from ...dialect.types.layout import given_strides, is_memref
from .indices import Computed, Index
from .properties import Unsupported
from .views import Storage, View

Number: TypeAlias = int | Term
"""A constant stays an int, since terms do not fold."""


def folded(term: Number) -> Number:
    return number if isinstance(term, Term) and (number := known(term)) is not None else term


def as_index(number: Number) -> Term:
    return index(number) if isinstance(number, int) else number


def _is(number: Number, value: int) -> bool:
    return isinstance(number, int) and number == value


def position(start: Number, strides: Sequence[Number], indices: Sequence[Number]) -> Number:
    for stride, each in zip(strides, map(folded, indices), strict=True):
        if not (_is(stride, 0) or _is(each, 0)):
            step = each if _is(stride, 1) else stride if _is(each, 1) else each * stride
            start = step if _is(start, 0) else start + step
    return start


def row_major(sizes: Sequence[Number]) -> list[Number]:
    strides: list[Number] = [1]
    for size in reversed(sizes[1:]):
        strides.insert(0, position(0, strides[:1], [size]))
    return strides[: len(sizes)]


def strides_of(storage: Storage) -> Sequence[Number]:
    type = None if storage.is_temporary else storage.memory.type
    if type is None or not is_memref(type) or isinstance(type.layout, NoneAttr):
        return row_major(storage.sizes)
    given = given_strides(type) or ()
    strides = [stride for stride in given if stride is not None and stride > 0]
    if len(strides) != len(storage.sizes) or min(strides, default=1) != 1:
        raise Unsupported(
            f"needs a buffer that is row-major, or has static positive strides of which one is 1, "
            f"not {type}"
        )
    return strides


def position_in(view: View, indices: Sequence[int]) -> Number:
    return position(0, strides_of(view.storage), view.in_storage([*map(index, indices)]))


def strided_view(storage: Storage, start: Number, sizes: Terms, strides: Sequence[Number]) -> View:
    own = strides_of(storage)
    if (indices := _by_dimension(storage, own, start, sizes, strides)) is not None:
        return View(storage, sizes, indices)
    whole = _affine(start, strides, range(len(sizes)))
    order = _widest_first(own)

    def digit(dimension: int, at: Terms) -> Term:
        rest = at[0]
        for outer in order[: order.index(dimension)]:
            rest = apply(nv.ModOp, rest, own[outer])
        return rest if _is(own[dimension], 1) else apply(nv.DivOp, rest, own[dimension])

    digits = (Computed(partial(digit, n), (whole,), n == order[-1]) for n in range(len(own)))
    return View(storage, sizes, tuple(digits))


def _widest_first(strides: Sequence[Number]) -> list[int]:
    """Strides that are not all static are row-major."""
    static = [stride for stride in strides if isinstance(stride, int)]
    order = range(len(strides))
    return sorted(order, key=lambda n: -static[n]) if len(static) == len(order) else list(order)


def _affine(start: Number, strides: Sequence[Number], axes: Sequence[int]) -> Index:
    follows = bool(axes) and _is(strides[-1], 1)
    return Computed(lambda at: as_index(position(start, strides, at)), tuple(axes), follows)


def _by_dimension(
    storage: Storage, own: Sequence[Number], start: Number, sizes: Terms, strides: Sequence[Number]
) -> tuple[Index, ...] | None:
    """Indices without a division, if each axis provably stays within one dimension."""
    numbers = [n for n in (*own, start, *strides) if isinstance(n, int) and n >= 0]
    if len(numbers) <= len(own) + len(strides) or 0 in numbers[: len(own)]:
        return None
    widths, (rest, *steps) = numbers[: len(own)], numbers[len(own) :]
    order, left = _widest_first(own), list(range(len(sizes)))
    indices: list[Index] = [None] * len(own)
    for n in order:
        first, rest = divmod(rest, widths[n])
        axes = [axis for axis in left if steps[axis] % widths[n] == 0]
        left = [axis for axis in left if axis not in axes]
        factors = [steps[axis] // widths[n] for axis in axes]
        if n != order[0]:
            last = position(first, factors, [folded(sizes[axis]) - 1 for axis in axes])
            if not isinstance(last, int) or last >= (known(storage.sizes[n]) or 0):
                return None
        indices[n] = _affine(first, factors, axes)
    return tuple(indices)
