"""NumPy's functions of whole tiles, most of which are a tile's methods too."""

from collections.abc import Callable
from typing import Any

import numpy as np
from xdsl.ir import Attribute

from ...dialect.builder import Term
from ...dialect.builder.tile_shapes import Axes
from . import scalars, tiles
from .tiles import checked_tile
from .values import Value


def sum(tile: Term, axis: Axes = None, *, keepdims: bool = False) -> Term:
    """Narrow floats are summed in f32 and rounded once. Narrow integers give i32."""
    return checked_tile(tile).sum(axis, keepdims)


def prod(tile: Term, axis: Axes = None, *, keepdims: bool = False) -> Term:
    """The product, in the types of `sum`."""
    return checked_tile(tile).prod(axis, keepdims)


def mean(tile: Term, axis: Axes = None, *, keepdims: bool = False) -> Term:
    """Of all the elements, also those that a load filled in. Integers give f32."""
    return checked_tile(tile).mean(axis, keepdims)


def max(tile: Term, axis: Axes = None, *, keepdims: bool = False) -> Term:
    """The largest element. `maximum` gives the larger of two values."""
    return checked_tile(tile).max(_axes(axis, "maximum"), keepdims)


def min(tile: Term, axis: Axes = None, *, keepdims: bool = False) -> Term:
    """The smallest element. `minimum` gives the smaller of two values."""
    return checked_tile(tile).min(_axes(axis, "minimum"), keepdims)


def _axes(axis: Any, of_two: str) -> Axes:
    if isinstance(axis, Term | float):
        raise TypeError(f"the second argument is a constant axis; for two values, use nv.{of_two}")
    return axis


def argmax(tile: Term, axis: int | None = None, *, keepdims: bool = False) -> Term:
    """The position of the first NaN, or else of the first largest element."""
    return checked_tile(tile).argmax(axis, keepdims)


def argmin(tile: Term, axis: int | None = None, *, keepdims: bool = False) -> Term:
    """The position of the first NaN, or else of the first smallest element."""
    return checked_tile(tile).argmin(axis, keepdims)


def cumsum(tile: Term, axis: int | None = None, *, reverse: bool = False) -> Term:
    """The running sum, in the types of `sum`."""
    return checked_tile(tile).cumsum(axis, reverse)


def clip(value: Value, min: Value | None = None, max: Value | None = None) -> Term:
    """Limits a scalar or a tile from below, and then from above."""
    raised: Any = value if min is None else scalars.maximum(value, min)
    return raised if max is None else scalars.minimum(raised, max)


def full_like(tile: Term, value: Value, dtype: Attribute | None = None) -> Term:
    """A tile of the same shape, and by default the same dtype, with one value throughout."""
    return tiles.full(checked_tile(tile).shape, value, tile.dtype if dtype is None else dtype)


def zeros_like(tile: Term, dtype: Attribute | None = None) -> Term:
    """Zeros, as for `full_like`."""
    return full_like(tile, 0, dtype)


_OWN = sum, prod, mean, max, min, argmax, argmin, cumsum, clip, full_like, zeros_like
OF_NUMPY: dict[object, Callable[..., Any]] = {getattr(np, f.__name__): f for f in _OWN}
"""What stands for each of NumPy's functions where an argument is a run-time value."""
