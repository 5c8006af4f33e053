"""Making, loading, storing, multiplying and reducing tiles. Operands broadcast as in NumPy."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, cast, overload

from xdsl.ir import Attribute, SSAValue

from ... import dialect as nv
from ..numerics.dtypes import F32, I1, I32, INDEX
from ..numerics.promotion import category
from ..ops.memory.access import element_type_of
from ..ops.memory.atomics import AtomicKind
from ..ops.tiles.dot import accumulator_of
from ..types.elements import is_tile, without_tile
from ..types.layout import is_memref
from . import tile_shapes
from .op_builder import placed
from .terms import (
    Operand,
    Term,
    as_indices,
    as_term,
    as_type,
    checked,
    common_type,
    least_category,
    require_type,
    tile_shape_of,
)
from .tile_shapes import Axes, Shape, as_shape, axis_in, shape_of

__all__ = [
    "arange",
    "atomic",
    "broadcast_to",
    "concatenate",
    "dot",
    "full",
    "gather",
    "load",
    "reduce",
    "scan",
    "scatter",
    "store",
    "zeros",
]

_Indices: TypeAlias = "Operand | Sequence[Operand]"
_Optional: TypeAlias = "Operand | None"
_OfOne: TypeAlias = Callable[[Term, Term], Operand]
_OfSeveral: TypeAlias = Callable[[Sequence[Term], Sequence[Term]], Sequence[Operand]]


def full(shape: Shape, value: Operand, dtype: Attribute | None = None) -> Term:
    """A tile with one value throughout."""
    element = without_tile(common_type([value])) if dtype is None else dtype
    require_type(element)
    return as_type(value, nv.TileType(as_shape(shape), element))


def zeros(shape: Shape, dtype: Attribute = F32.type) -> Term:
    return full(shape, 0, dtype)


def arange(n: int, dtype: Attribute = INDEX.type) -> Term:
    """0 to n - 1, for a power of two."""
    require_type(dtype)
    counts_itself = least_category(dtype) == category(INDEX)
    return checked(nv.IotaOp(as_shape(n), 0, dtype if counts_itself else I32.type)).to(dtype)


def broadcast_to(value: Operand, shape: Shape) -> Term:
    return full(shape, value)


def concatenate(tiles: Sequence[Term], axis: int = 0) -> Term:
    """They must pair up into equal halves, as sides of 4, 4 and 8 do."""
    if not tiles:
        raise ValueError("concatenate takes at least one tile")
    element = tiles[0].dtype
    for tile in tiles:
        element = nv.promote_types(element, tile.dtype)
    ranks = {len(shape_of(tile.value)) for tile in tiles}
    if len(ranks) > 1:
        raise ValueError(f"concatenate takes tiles of one rank, not {sorted(ranks)}")
    values = [tile.to(element).value for tile in tiles]
    return Term(tile_shapes.concatenated(values, axis_in(shape_of(values[0]), axis)))


def load(
    array: Term,
    indices: _Indices,
    shape: Shape,
    mask: _Optional = None,
    fill: _Optional = None,
) -> Term:
    """The tile from `indices` on. What is outside the array or masked off is `fill`, or zero."""
    sides, at = as_shape(shape), as_indices(_as_tuple(indices))
    return checked(nv.TileLoadOp(_buffer(array), at, sides, _mask(mask, sides), _fill(fill, array)))


def store(array: Term, indices: _Indices, value: Operand, mask: _Optional = None) -> None:
    """Casts the tile to the array's dtype. What is outside the array or masked off is left out."""
    shape, at = _shape_of_access("store", value, mask), as_indices(_as_tuple(indices))
    tile = full(shape, value, element_type_of(_buffer(array)))
    placed(nv.TileStoreOp(tile.value, array.value, at, _mask(mask, shape)))


def gather(array: Term, indices: _Indices, mask: _Optional = None, fill: _Optional = None) -> Term:
    """`array[indices]`, where an index may be a tile. It clips as `load` does."""
    shape = _shape_of_access("gather", *_as_tuple(indices), mask)
    at = _index_tiles(indices, shape)
    return checked(nv.GatherOp(_buffer(array), at, _mask(mask, shape), _fill(fill, array)))


def scatter(array: Term, indices: _Indices, value: Operand, mask: _Optional = None) -> None:
    """`array[indices] = value`, where an index may be a tile. Otherwise as `store`."""
    placed(nv.ScatterOp(*_update("scatter", array, indices, value, mask)))


def atomic(
    kind: AtomicKind, array: Term, indices: _Indices, value: Operand, mask: _Optional = None
) -> Term:
    """As `scatter`, but each element is one atomic update. Gives the old values."""
    return checked(nv.TileAtomicOp(kind, *_update("atomic", array, indices, value, mask)))


def _update(
    user: str, array: Term, indices: _Indices, value: Operand, mask: _Optional
) -> tuple[SSAValue, SSAValue, list[SSAValue], SSAValue | None]:
    shape = _shape_of_access(user, *_as_tuple(indices), value, mask)
    tile = full(shape, value, element_type_of(_buffer(array)))
    return tile.value, array.value, _index_tiles(indices, shape), _mask(mask, shape)


def _buffer(array: Term) -> SSAValue:
    if not is_memref(as_term(array).type):
        raise TypeError(f"expected an array, not {array!r}")
    return array.value


def _as_tuple(indices: _Indices) -> tuple[Operand, ...]:
    return tuple(indices) if isinstance(indices, Sequence) else (indices,)


def _shape_of_access(user: str, *operands: _Optional) -> tuple[int, ...]:
    if not (shape := tile_shape_of(operands)):
        raise TypeError(f"{user} needs a tile among its operands; a subscript takes one element")
    return shape


def _index_tiles(indices: _Indices, shape: tuple[int, ...]) -> list[SSAValue]:
    values: list[SSAValue] = []
    for index in _as_tuple(indices):
        if not tile_shape_of([index]):
            values += as_indices(index)
        elif least_category(as_term(index).type) == category(INDEX):
            values.append(full(shape, index, INDEX.type).value)
        else:
            raise TypeError(f"an index must be an integer, not {index!r}")
    if values and not any(is_tile(value.type) for value in values):
        values[-1] = full(shape, values[-1]).value
    return values


def _mask(mask: _Optional, shape: tuple[int, ...]) -> SSAValue | None:
    if mask is not None and without_tile(type := common_type([mask])) != I1.type:
        raise TypeError(f"a mask holds booleans, not {type}; compare it with something")
    return None if mask is None else full(shape, mask).value


def _fill(fill: _Optional, array: Term) -> SSAValue | None:
    return None if fill is None else as_type(fill, array.dtype).value


def dot(a: Term, b: Term, c: _Optional = None, tf32: bool = False) -> Term:
    """`a @ b + c`. Floats narrower than f32 sum in f32, and integers narrower than i32 in i32."""
    shape = shape_of(a.value)[0], shape_of(b.value)[-1]
    common = nv.promote_types(a.dtype, b.dtype)
    total = nv.promote_types(common, (F32 if least_category(common) > category(I32) else I32).type)
    if accumulator_of(a.dtype, b.dtype) is None:
        working = common if accumulator_of(common, common) else total
        a, b = a.to(working), b.to(working)
    if c is not None and nv.promote_types(total, without_tile(common_type([c]))) != total:
        # The accumulator would round it.
        return dot(a, b, None, tf32) + c
    start = zeros(shape, total) if c is None else full(shape, c, total)
    return checked(nv.DotOp(a.value, b.value, start.value, tf32))


@overload
def reduce(tiles: Term, axis: Axes, combiner: _OfOne, keepdims: bool = False) -> Term: ...
@overload
def reduce(
    tiles: Sequence[Term], axis: Axes, combiner: _OfSeveral, keepdims: bool = False
) -> list[Term]: ...
def reduce(
    tiles: Term | Sequence[Term], axis: Axes, combiner: _OfOne | _OfSeveral, keepdims: bool = False
) -> Term | list[Term]:
    """Reduces by an associative and commutative function. With no axis left, it gives scalars.

    For one tile, `combiner` takes two scalars and gives one. For a sequence of tiles, it takes two
    sequences and gives one.
    """
    values, on_values = _for_combining(tiles, combiner)
    results = list(map(Term, tile_shapes.reduced(values, axis, on_values, keepdims)))
    return results[0] if isinstance(tiles, Term) else results


@overload
def scan(tiles: Term, axis: int | None, combiner: _OfOne, reverse: bool = False) -> Term: ...
@overload
def scan(
    tiles: Sequence[Term], axis: int | None, combiner: _OfSeveral, reverse: bool = False
) -> list[Term]: ...
def scan(
    tiles: Term | Sequence[Term],
    axis: int | None,
    combiner: _OfOne | _OfSeveral,
    reverse: bool = False,
) -> Term | list[Term]:
    """Inclusive. `combiner` is as for `reduce`, but need not commute: earlier values come first."""
    values, on_values = _for_combining(tiles, combiner)
    results = list(map(Term, tile_shapes.scanned(values, axis, on_values, reverse)))
    return results[0] if isinstance(tiles, Term) else results


def _for_combining(
    tiles: Term | Sequence[Term], combiner: _OfOne | _OfSeveral
) -> tuple[list[SSAValue], tile_shapes.Combiner]:
    terms = [tiles] if isinstance(tiles, Term) else list(tiles)
    shape = _shape_of_access("a reduction or a scan", *terms)

    def on_values(left: Sequence[SSAValue], right: Sequence[SSAValue]) -> list[SSAValue]:
        sides, call = [list(map(Term, side)) for side in (left, right)], cast(Any, combiner)
        results = [call(sides[0][0], sides[1][0])] if isinstance(tiles, Term) else call(*sides)
        if len(results) != len(left):
            raise ValueError(f"the combiner must give {len(left)} values, not {len(results)}")
        return [as_type(new, old.type).value for new, old in zip(results, left, strict=True)]

    return [full(shape, term).value for term in terms], on_values
