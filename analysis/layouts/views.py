"""How the ops that only rearrange a tile move its elements, and so its layout."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeAlias, cast

from xdsl.ir import SSAValue

from ... import dialect as nv
from ...dialect.ops.tiles.shapes import RearrangeOp
from ...dialect.types.linear_layout import (
    LinearLayout,
    axis_bits,
    bits_of,
    coordinates,
    element_number,
)

ViewOp: TypeAlias = RearrangeOp | nv.ConcatOp


def tile_of(value: SSAValue) -> nv.TileType:
    return cast(nv.TileType, value.type)


def _renumbering(before: tuple[int, ...], after: tuple[int, ...]) -> Callable[[int], int]:
    return lambda element: element_number(after, coordinates(before, element))


def source_of(op: ViewOp) -> Callable[[int], int]:
    """The linear map from an element of the result to the operand's, before a slice's offset."""
    before, after = tile_of(op.operands[0]).shape, op.tile_type.shape
    if isinstance(op, nv.TransposeOp):
        back = [op.order.index(axis) for axis in range(len(before))]
        return lambda e: element_number(before, [coordinates(after, e)[n] for n in back])
    if isinstance(op, nv.ReshapeOp):
        return lambda element: element
    return _renumbering(after, before)


def offset_of(op: ViewOp) -> int:
    is_slice = isinstance(op, nv.SliceOp)
    return element_number(tile_of(op.operands[0]).shape, op.offsets) if is_slice else 0


def side_bit(op: nv.ConcatOp) -> int:
    """The bit of an element's number that is set in the second half."""
    return bits_of(axis_bits(op.tile_type.shape, op.axis))[-1]


def _sliced_bits(op: nv.SliceOp) -> tuple[int, ...]:
    return bits_of(tile_of(op.input).size - 1 - source_of(op)(op.tile_type.size - 1))


def result_layout(op: ViewOp, operand: LinearLayout) -> LinearLayout:
    """The one that follows from the operand's, with no more registers than it must have."""
    shape = op.tile_type.shape
    if isinstance(op, nv.TransposeOp):
        return operand.transposed(op.order)
    if isinstance(op, nv.SliceOp):
        return operand.projected(shape)
    if isinstance(op, nv.ReshapeOp | nv.ConvertLayoutOp):
        return operand.reshaped(shape)
    grown = operand.mapped(shape, _renumbering(operand.shape, shape))
    added = list(bits_of(op.tile_type.size - 1 - sum(grown.register + grown.thread)))
    lane, warp = (
        tuple(basis or (added.pop() if added else 0) for basis in bases)
        for bases in (grown.lane, grown.warp)
    )
    return LinearLayout(shape, (*grown.register, *added), lane, warp)


def operand_layout(op: ViewOp, result: LinearLayout) -> LinearLayout:
    """The one in which each thread holds what its part of the result needs."""
    layout = result.mapped(tile_of(op.operands[0]).shape, source_of(op))
    sliced = _sliced_bits(op) if isinstance(op, nv.SliceOp) else ()
    return replace(layout, register=layout.register + sliced)
