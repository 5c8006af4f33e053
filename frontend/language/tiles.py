"""Our functions of tiles: values that a whole block holds, whose sides are powers of two."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeAlias, cast

from xdsl.ir import Attribute

from ...dialect.builder import OpBuilder, Term, tiles
from ...dialect.numerics.dtypes import F32, INDEX
from ...dialect.numerics.promotion import category
from .arrays import Array
from .objects import is_dtype
from .trace import current
from .values import (
    INT,
    Value,
    as_dtype,
    as_value,
    constant_integer,
    constant_shape,
    converted,
    is_tile,
    kind_of,
    row_of,
    spread,
)

Shape: TypeAlias = int | Sequence[int]
Position: TypeAlias = Value | tuple[Value, ...]


def checked_array(array: object) -> Array:
    if not isinstance(array, Array):
        raise TypeError(f"expected an array, not {kind_of(array)}")
    return array


def checked_tile(value: object) -> Term:
    if not is_tile(value):
        advice = "; take a tile of it with nv.load" * isinstance(value, Array)
        raise TypeError(f"expected a tile, not {kind_of(value)}{advice}")
    return cast(Term, value)


def _place(array: Array, at: Position) -> tuple[Term, tuple[Term | int, ...]]:
    return checked_array(array).buffer, array.indices(at, wraps=False)


def optional(value: Value | None) -> Value | None:
    return None if value is None else as_value(value)


def _fill(fill: Value | None, array: Array) -> Term | None:
    if isinstance(fill, float) and not math.isfinite(fill) and category(row_of(array.dtype)) <= INT:
        raise ValueError(
            f"an array of {array.dtype} cannot be filled with {fill}; give an integer, such as "
            "np.iinfo(x.dtype).min or .max"
        )
    return None if fill is None else converted(fill, array.dtype)


def arange(
    n: int, stop: int | Attribute | None = None, step: int = 1, dtype: Attribute = INDEX.type
) -> Term:
    """`arange(n)` is the tile 0, 1, ... n - 1, and `arange(start, stop, step)` is as in NumPy.

    The bounds are constants; add a run-time start to the tile. `arange(n, dtype)` works too.
    """
    if is_dtype(stop):
        stop, dtype = None, as_dtype(stop)
    bounds = (0, n, step) if stop is None else (n, stop, step)
    numbers = range(*(constant_integer(each, "a bound of nv.arange") for each in bounds))
    if numbers.start == 0 and numbers.step == 1:
        return tiles.arange(len(numbers), as_dtype(dtype))
    return (tiles.arange(len(numbers), INDEX.type) * numbers.step + numbers.start).to(
        as_dtype(dtype)
    )


def full(shape: Shape, value: Value, dtype: Attribute | None = None) -> Term:
    """A tile with one value throughout."""
    if dtype is None:
        return spread(partial(tiles.full, constant_shape(shape)), value)
    return tiles.full(constant_shape(shape), as_value(value), as_dtype(dtype))


def zeros(shape: Shape, dtype: Attribute = F32.type) -> Term:
    """A tile of zeros."""
    return full(shape, 0, dtype)


def broadcast_to(value: Value, shape: Shape) -> Term:
    """Repeats a scalar, or a tile along its sides of 1, as NumPy does."""
    return full(shape, value)


def concatenate(parts: Sequence[Term], axis: int = 0) -> Term:
    """Joins tiles that pair up into equal halves, as sides of 4, 4 and 8 do."""
    return tiles.concatenate([*map(checked_tile, parts)], constant_integer(axis, "an axis"))


def load(
    array: Array, at: Position, shape: Shape, mask: Value | None = None, fill: Value | None = None
) -> Term:
    """The tile that starts at `at`, and covers the array's last dimensions.

    An element that is outside the array, on either side, or masked off is `fill`, or else zero.
    """
    return tiles.load(*_place(array, at), constant_shape(shape), optional(mask), _fill(fill, array))


def store(array: Array, at: Position, tile: Value, mask: Value | None = None) -> None:
    """Converts the tile to the array's dtype. What is outside it or masked off is left out."""
    tiles.store(*_place(array, at), converted(tile, array.dtype), optional(mask))


def gather(
    array: Array, indices: Position, mask: Value | None = None, fill: Value | None = None
) -> Term:
    """`array[indices]`, where indices may be tiles, which broadcast. It clips as `load` does."""
    return tiles.gather(*_place(array, indices), optional(mask), _fill(fill, array))


def scatter(array: Array, indices: Position, tile: Value, mask: Value | None = None) -> None:
    """`array[indices] = tile`. It clips as `store` does; among equal indices, any one wins."""
    tiles.scatter(*_place(array, indices), converted(tile, array.dtype), optional(mask))


def dot(a: Term, b: Term, c: Value | None = None, tf32: bool = False) -> Term:
    """`a @ b + c`. Floats narrower than f32 are summed in f32, and 8-bit integers in i32.

    `tf32` lets tensor cores take f32 operands, rounded to 10 bits of mantissa.
    """
    a, b = checked_tile(a), checked_tile(b)
    if c is None or is_tile(c):
        return tiles.dot(a, b, c, tf32)
    return tiles.dot(a, b, None, tf32) + as_value(c)


def interpreted(combiner: Callable[..., Any]) -> Callable[[Any, Any], Any]:
    """For the builder to call, inside the region that it has opened."""
    trace = current()

    def combine(left: Any, right: Any) -> Any:
        builder = OpBuilder.current()
        assert builder is not None
        with trace.inside(builder.block):
            if isinstance(left, Term):
                return converted(trace.call(combiner, left, right), left.type)
            results = trace.call(combiner, tuple(left), tuple(right))
            if not isinstance(results, tuple | list) or len(cast(Any, results)) != len(left):
                raise TypeError(f"the combiner must give a tuple of {len(left)}")
            pairs = zip(cast(Sequence[Any], results), left, strict=True)
            return [converted(new, old.type) for new, old in pairs]

    return combine


def reduce(
    tile: Term | Sequence[Term],
    axis: int | tuple[int, ...] | None,
    combiner: Callable[[Any, Any], Any],
    keepdims: bool = False,
) -> Any:
    """Reduces by an associative and commutative function. With no axis left, it gives a scalar.

    For a tuple of tiles, the combiner takes two tuples of scalars and gives one.
    """
    result: Any = tiles.reduce(tile, axis, interpreted(combiner), keepdims)
    return result if isinstance(tile, Term) else tuple(result)


def scan(
    tile: Term | Sequence[Term],
    axis: int | None,
    combiner: Callable[[Any, Any], Any],
    reverse: bool = False,
) -> Any:
    """An inclusive scan. The combiner is as for `reduce`, but gets the earlier value first."""
    result: Any = tiles.scan(tile, axis, interpreted(combiner), reverse)
    return result if isinstance(tile, Term) else tuple(result)
