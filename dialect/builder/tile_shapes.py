"""NumPy's rules for shapes, axes and subscripts, as ops on tiles."""

from collections.abc import Callable, Iterable, Sequence
from itertools import zip_longest
from math import prod
from operator import index
from types import EllipsisType
from typing import TypeAlias

from xdsl.ir import Block, Operation, Region, SSAValue

from ... import dialect as nv
from ..types.elements import is_tile, without_tile
from .op_builder import OpBuilder, placed

Shape: TypeAlias = int | Sequence[int]
Axes: TypeAlias = int | Sequence[int] | None
Subscript: TypeAlias = int | slice | EllipsisType | None
Combiner: TypeAlias = Callable[[Sequence[SSAValue], Sequence[SSAValue]], Sequence[SSAValue]]


def _result(op: Operation) -> SSAValue:
    placed(op)
    return op.results[0]


def as_shape(shape: Shape) -> tuple[int, ...]:
    try:
        return tuple(map(index, shape if isinstance(shape, Sequence) else [shape]))
    except TypeError:
        raise TypeError(f"a tile's sides and axes are Python integers, not {shape!r}") from None


def shape_of(value: SSAValue) -> tuple[int, ...]:
    if not is_tile(value.type):
        raise TypeError(f"expected a tile, not {value.type}")
    return value.type.shape


def axis_in(shape: Sequence[int], axis: int) -> int:
    """A negative one counts from the end."""
    if axis not in range(-len(shape), len(shape)):
        raise ValueError(f"a tile of shape {tuple(shape)} has no axis {axis}")
    return axis % len(shape)


def broadcast_shapes(shapes: Iterable[Sequence[int]]) -> tuple[int, ...]:
    shapes = list(shapes)
    columns = [set(sides) - {1} for sides in zip_longest(*map(reversed, shapes), fillvalue=1)]
    if any(len(sides) > 1 for sides in columns):
        raise ValueError(f"shapes {' and '.join(map(str, shapes))} cannot be broadcast together")
    return tuple(max(sides, default=1) for sides in reversed(columns))


def reshaped(tile: SSAValue, shape: Sequence[int]) -> SSAValue:
    """One side may be -1, for what the others leave. With no sides, it gives a scalar."""
    before = shape_of(tile)
    if not shape:
        return _result(nv.ItemOp(tile))
    if list(shape).count(-1) == 1 and 0 not in shape:
        shape = [max(prod(before) // -prod(shape), 1) if side == -1 else side for side in shape]
    return tile if before == tuple(shape) else _result(nv.ReshapeOp(tile, shape))


def broadcast(value: SSAValue, shape: tuple[int, ...]) -> SSAValue:
    if not is_tile(value.type):
        return _result(nv.SplatOp(value, shape))
    before = value.type.shape
    if broadcast_shapes((before, shape)) != shape:
        raise ValueError(f"a tile of shape {before} cannot be broadcast to {shape}")
    value = reshaped(value, (1,) * (len(shape) - len(before)) + before)
    return value if shape_of(value) == shape else _result(nv.BroadcastOp(value, shape))


def transposed(tile: SSAValue, order: Sequence[int]) -> SSAValue:
    """Without an order, it reverses the axes."""
    shape = shape_of(tile)
    unchanged = list(range(len(shape)))
    order = [axis_in(shape, axis) for axis in order] or unchanged[::-1]
    return tile if order == unchanged else _result(nv.TransposeOp(tile, order))


def subscripted(tile: SSAValue, subscripts: Sequence[object]) -> SSAValue:
    shape = shape_of(tile)
    items = _without_ellipsis(subscripts, len(shape))
    parts = [_part(*pair) for pair in zip((i for i in items if i is not None), shape, strict=True)]
    if (sides := tuple(map(len, parts))) != shape:
        tile = _result(nv.SliceOp(tile, [part.start for part in parts], sides))
    left, kept = iter(sides), list[int]()
    for item in items:
        side = 1 if item is None else next(left)
        kept += [side] if item is None or isinstance(item, slice) else []
    return reshaped(tile, kept)


def _without_ellipsis(subscripts: Sequence[object], rank: int) -> list[object]:
    places = [n for n, item in enumerate(subscripts) if item is ...] or [len(subscripts)]
    missing = rank - sum(item is not None and item is not ... for item in subscripts)
    if missing < 0 or len(places) > 1:
        raise IndexError(f"too many subscripts for a tile whose rank is {rank}")
    return [*subscripts[: places[0]], *[slice(None)] * missing, *subscripts[places[0] + 1 :]]


def _part(item: object, side: int) -> range:
    try:
        found: int | range = range(side)[item]  # pyright: ignore
    except TypeError:
        raise TypeError(
            f"a tile's subscripts are Python integers, slices of them, None and ..., not {item!r}; "
            "to pick at run time, use `where` and a reduction, or gather from a shared buffer"
        ) from None
    except IndexError:
        raise IndexError(f"{item} is outside a side of {side}") from None
    part = found if isinstance(found, range) else range(found, found + 1)  # pyright: ignore
    if part.step != 1 or len(part).bit_count() != 1 or part.start % len(part):
        raise ValueError(
            "a slice of a tile has a step of 1, a length that is a power of two, and a start that "
            f"is a multiple of that length, unlike {part.start}:{part.stop}:{part.step}"
            + "; for every other element, reshape to (..., 2) and slice that"
            * (part.step != 1)
        )
    return part


def concatenated(tiles: Sequence[SSAValue], axis: int) -> SSAValue:
    if len(tiles) == 1:
        return tiles[0]
    sides = [shape_of(tile)[axis] for tile in tiles]
    for middle in range(1, len(tiles)):
        if sum(sides[:middle]) == sum(sides[middle:]):
            first, second = (concatenated(half, axis) for half in (tiles[:middle], tiles[middle:]))
            return _result(nv.ConcatOp(first, second, axis))
    raise ValueError(f"tiles are joined in equal halves, which sides of {sides} do not make")


def _region(tiles: Sequence[SSAValue], combiner: Combiner) -> Region:
    block = Block(arg_types=[without_tile(tile.type) for tile in tiles] * 2)
    outer = OpBuilder.current()
    with OpBuilder(block, None, outer and outer.origin).active():
        nv.YieldOp(*combiner(block.args[: len(tiles)], block.args[len(tiles) :]))
    return Region(block)


def reduced(
    tiles: Sequence[SSAValue], axes: Axes, combiner: Combiner, keepdims: bool
) -> list[SSAValue]:
    """The results are scalars if no axis is left."""
    shape = shape_of(tiles[0])
    named = range(len(shape)) if axes is None else [axis_in(shape, n) for n in as_shape(axes)]
    if len(set(named)) < len(named):
        raise ValueError(f"{axes} names an axis twice")
    steps = named
    if len(named) == len(shape):
        # One reduction exchanges between warps once, where several might each do so.
        tiles, steps = [reshaped(tile, [-1]) for tile in tiles], [0]
    for axis in steps:
        placed(op := nv.ReduceOp(tiles, axis, _region(tiles, combiner)))
        tiles = op.results
    left = [1 if n in named else side for n, side in enumerate(shape) if keepdims or n not in named]
    return [reshaped(tile, left) for tile in tiles]


def scanned(
    tiles: Sequence[SSAValue], axis: int | None, combiner: Combiner, reverse: bool
) -> list[SSAValue]:
    """Without an axis, it flattens the tiles first."""
    if axis is None:
        tiles, axis = [reshaped(tile, [-1]) for tile in tiles], 0
    axis = axis_in(shape_of(tiles[0]), axis)
    placed(op := nv.ScanOp(tiles, axis, _region(tiles, combiner), reverse))
    return list(op.results)
