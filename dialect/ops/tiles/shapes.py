"""Ops that make tiles and rearrange their elements."""

from collections.abc import Sequence
from typing import Self, cast

from xdsl.dialects.builtin import ArrayAttr, IntAttr
from xdsl.ir import Attribute
from xdsl.irdl import irdl_op_definition, operand_def, prop_def, result_def, traits_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import Pure

from ...errors import counted
from ...numerics.dtypes import INDEX, Kind, dtype_of
from ...types.tile import TileType
from ..base import Simpler, Value, parse_attributes_and_type, parse_operands, parse_types
from ..constant import element_constant_of
from ..folding import Simplifies
from ..scalar.aggregates import SplatOp
from .base import BlockTileOp, Collective, parse_axis, sides_text, tile_type_of, with_side


@irdl_op_definition
class IotaOp(BlockTileOp):
    """A tile of integers, in which each element is its own position along an axis.

    Example: %columns = nv.iota axis 1 : !nv.tile<4x8xindex>
    """

    name = "nv.iota"

    axis_number = prop_def(IntAttr, prop_name="axis")
    result = result_def()

    traits = traits_def(Pure())

    def __init__(self, shape: Sequence[int], axis: int, element: Attribute = INDEX.type) -> None:
        super().__init__(
            result_types=[TileType(shape, element)], properties={"axis": IntAttr(axis)}
        )

    @property
    def axis(self) -> int:
        return self.axis_number.data

    def check(self) -> None:
        tile = self.require_tile(self.result, "the result")
        self.require_axis(self.axis, tile)
        dtype, last = dtype_of(tile.element), tile.shape[self.axis] - 1
        if dtype is None or dtype.kind not in Kind.INTEGER:
            self.fail(f"counts in integers, not {tile.element}; nv.cast the result")
        if last not in dtype.integer_range():
            self.fail(f"{tile.element} cannot count to {last}; use a wider integer")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        axis = parse_axis(parser)
        attributes, type = parse_attributes_and_type(parser)
        return cls.create(result_types=[type], properties={"axis": axis}, attributes=attributes)

    def print(self, printer: Printer) -> None:
        printer.print_string(f" axis {self.axis}")
        self.print_syntax(printer, (), self.result_types)


class RearrangeOp(BlockTileOp):
    """Each element of its result is one of its operand's."""

    input = operand_def()
    result = result_def()

    traits = traits_def(Pure(), Simplifies())

    def __init__(self, tile: Value, shape: Sequence[int], **properties: Attribute) -> None:
        result = TileType(shape, tile_type_of(tile, self.name).element)
        super().__init__(operands=[tile], result_types=[result], properties=properties)

    def check(self) -> None:
        before = self.require_tile(self.input, "the operand")
        after = self.require_tile(self.result, "the result")
        if before.element != after.element:
            self.fail(f"cannot change {before.element} to {after.element}; write an nv.cast")
        self.check_shapes(before.shape, after.shape)

    def check_shapes(self, before: tuple[int, ...], after: tuple[int, ...]) -> None:
        raise NotImplementedError

    def simplified(self) -> Simpler:
        if isinstance(source := self.input.owner, SplatOp):
            return SplatOp.create(operands=[source.input], result_types=self.result_types)
        return (self.input,) if self._changes_nothing() else element_constant_of(self.input)

    def _changes_nothing(self) -> bool:
        return self.input.type == self.result.type

    @classmethod
    def parse_with_numbers(cls, parser: Parser, property: str) -> Self:
        """Parses `%tile[numbers] attributes : type -> type`."""
        operand = parser.parse_unresolved_operand()
        numbers = parser.parse_comma_separated_list(
            parser.Delimiter.SQUARE,
            lambda: IntAttr(parser.parse_integer(False, context_msg=f" in the {property}")),
        )
        attributes, type = parse_attributes_and_type(parser)
        parser.parse_punctuation("->", " and the result's type")
        return cls.create(
            operands=[cls.resolve(parser, operand, type)],
            result_types=[parser.parse_type()],
            properties={property: ArrayAttr(numbers)},
            attributes=attributes,
        )

    def print_with_numbers(self, printer: Printer, numbers: Sequence[int]) -> None:
        printer.print_string(" ")
        printer.print_ssa_value(self.input)
        printer.print_string(str(list(numbers)))
        self.print_syntax(printer, (), [self.input.type])
        printer.print_string(" -> ")
        printer.print_attribute(self.result.type)


@irdl_op_definition
class BroadcastOp(RearrangeOp):
    """Repeats a tile along axes whose side is 1.

    Example: %rows = nv.broadcast %row : !nv.tile<1x8xf32> -> !nv.tile<4x8xf32>
    """

    name = "nv.broadcast"

    def __init__(self, tile: Value, shape: Sequence[int]) -> None:
        super().__init__(tile, shape)

    def check_shapes(self, before: tuple[int, ...], after: tuple[int, ...]) -> None:
        if len(before) != len(after):
            self.fail("keeps the number of axes; nv.reshape adds axes of side 1")
        if any(old not in (1, new) for old, new in zip(before, after, strict=True)):
            self.fail(
                f"only a side of 1 can grow, so {sides_text(before)} "
                f"cannot become {sides_text(after)}"
            )


@irdl_op_definition
class ReshapeOp(RearrangeOp):
    """The same elements in row-major order, in another shape.

    Example: %flat = nv.reshape %t : !nv.tile<4x8xf32> -> !nv.tile<32xf32>
    """

    name = "nv.reshape"

    def __init__(self, tile: Value, shape: Sequence[int]) -> None:
        super().__init__(tile, shape)

    def check_shapes(self, before: tuple[int, ...], after: tuple[int, ...]) -> None:
        if cast(TileType, self.input.type).size != self.tile_type.size:
            self.fail(
                f"{sides_text(before)} and {sides_text(after)} "
                "must have the same number of elements"
            )


@irdl_op_definition
class TransposeOp(RearrangeOp):
    """Permutes the axes: the result's axis `n` is the operand's axis `order[n]`.

    Example: %turned = nv.transpose %t[1, 0] : !nv.tile<4x8xf32> -> !nv.tile<8x4xf32>
    """

    name = "nv.transpose"

    order_numbers = prop_def(ArrayAttr[IntAttr], prop_name="order")

    def __init__(self, tile: Value, order: Sequence[int]) -> None:
        shape = tile_type_of(tile, self.name).shape
        # The verifier complains of an order that is no permutation.
        sides = [shape[axis % len(shape)] for axis in order] or shape
        super().__init__(tile, sides, order=ArrayAttr(map(IntAttr, order)))

    @property
    def order(self) -> tuple[int, ...]:
        return tuple(axis.data for axis in self.order_numbers)

    def check_shapes(self, before: tuple[int, ...], after: tuple[int, ...]) -> None:
        if sorted(self.order) != list(range(len(before))):
            self.fail(f"{list(self.order)} must name each axis from 0 to {len(before) - 1} once")
        sides = [before[axis] for axis in self.order]
        self.require_tile_of(self.result, sides, self.tile_type.element, "the result")

    def simplified(self) -> Simpler:
        if isinstance(first := self.input.owner, TransposeOp):
            tiles = (first.input, self.input, self.result)
            if not any(tile_type_of(tile, self.name).layout for tile in tiles):
                order = [first.order[axis] for axis in self.order]
                return (first.input,) if order == sorted(order) else TransposeOp(first.input, order)
        return super().simplified()

    def _changes_nothing(self) -> bool:
        return super()._changes_nothing() and list(self.order) == sorted(self.order)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        return cls.parse_with_numbers(parser, "order")

    def print(self, printer: Printer) -> None:
        self.print_with_numbers(printer, self.order)


@irdl_op_definition
class SliceOp(RearrangeOp):
    """The part of a tile that starts at constant offsets, each a multiple of the result's side.

    Example: %right = nv.slice %t[0, 4] : !nv.tile<4x8xf32> -> !nv.tile<4x4xf32>
    """

    name = "nv.slice"

    offset_numbers = prop_def(ArrayAttr[IntAttr], prop_name="offsets")

    def __init__(self, tile: Value, offsets: Sequence[int], shape: Sequence[int]) -> None:
        super().__init__(tile, shape, offsets=ArrayAttr(map(IntAttr, offsets)))

    @property
    def offsets(self) -> tuple[int, ...]:
        return tuple(offset.data for offset in self.offset_numbers)

    def check_shapes(self, before: tuple[int, ...], after: tuple[int, ...]) -> None:
        if len(before) != len(after):
            self.fail("keeps the number of axes; nv.reshape drops axes of side 1")
        if len(self.offsets) != len(before):
            self.fail(f"needs {counted(len(before), 'offset')}, not {len(self.offsets)}")
        for axis, (offset, old, new) in enumerate(zip(self.offsets, before, after, strict=True)):
            if not 0 <= offset <= old - new:
                self.fail(f"{offset} to {offset + new} is outside axis {axis}, of side {old}")
            if offset % new:
                self.fail(f"the offset {offset} must be a multiple of the slice's side, {new}")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        return cls.parse_with_numbers(parser, "offsets")

    def print(self, printer: Printer) -> None:
        self.print_with_numbers(printer, self.offsets)


@irdl_op_definition
class ConvertLayoutOp(RearrangeOp):
    """The same tile, spread otherwise over the block's threads. `nv-assign-layouts` inserts these.

    Example: %moved = nv.convert_layout %t : !nv.tile<4x8xf32> -> !nv.tile<4x8xf32>
    """

    name = "nv.convert_layout"

    def __init__(self, tile: Value, result_type: Attribute) -> None:
        BlockTileOp.__init__(self, operands=[tile], result_types=[result_type])

    def check_shapes(self, before: tuple[int, ...], after: tuple[int, ...]) -> None:
        self.require_tile_of(self.result, before, self.tile_type.element, "the result")


@irdl_op_definition
class ConcatOp(BlockTileOp):
    """Joins two tiles of one shape along an axis.

    Example:
        %tall = nv.concat %t, %t axis 0 : !nv.tile<4x8xf32>, !nv.tile<4x8xf32> -> !nv.tile<8x8xf32>
    """

    name = "nv.concat"

    axis_number = prop_def(IntAttr, prop_name="axis")
    lhs = operand_def()
    rhs = operand_def()
    result = result_def()

    traits = traits_def(Pure())

    def __init__(self, lhs: Value, rhs: Value, axis: int) -> None:
        tile = tile_type_of(lhs, self.name)
        super().__init__(
            operands=[lhs, rhs],
            result_types=[TileType(_doubled(tile.shape, axis), tile.element)],
            properties={"axis": IntAttr(axis)},
        )

    @property
    def axis(self) -> int:
        return self.axis_number.data

    def check(self) -> None:
        tile = self.require_tile(self.lhs, "operand 1")
        self.require_axis(self.axis, tile)
        self.require_tile_of(self.rhs, tile.shape, tile.element, "operand 2")
        shape = _doubled(tile.shape, self.axis)
        self.require_tile_of(self.result, shape, tile.element, "the result")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        operands, axis = parse_operands(parser), parse_axis(parser)
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":", " and the operands' types")
        values = cls.resolve_all(parser, operands, parse_types(parser))
        parser.parse_punctuation("->", " and the result's type")
        return cls.create(
            operands=values,
            result_types=[parser.parse_type()],
            properties={"axis": axis},
            attributes=attributes,
        )

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_list(self.operands, printer.print_ssa_value)
        printer.print_string(f" axis {self.axis}")
        self.print_syntax(printer, (), self.operand_types)
        printer.print_string(" -> ")
        printer.print_attribute(self.result.type)


def _doubled(shape: Sequence[int], axis: int) -> tuple[int, ...]:
    return with_side(shape, axis, 2 * shape[axis % len(shape)])


@irdl_op_definition
class ItemOp(BlockTileOp):
    """The element of a tile that has only one, as a scalar that every thread of the block gets.

    Example: %total = nv.item %single : !nv.tile<1x1xf32> -> f32
    """

    name = "nv.item"

    input = operand_def()
    result = result_def()

    traits = traits_def(Collective())

    def __init__(self, tile: Value) -> None:
        super().__init__(operands=[tile], result_types=[tile_type_of(tile, self.name).element])

    @property
    def tile_type(self) -> TileType:
        return cast(TileType, self.input.type)

    def check(self) -> None:
        tile = self.require_tile(self.input, "the operand")
        if tile.size != 1:
            self.fail(f"takes a tile of one element, not {tile}; use nv.reduce or nv.slice first")
        self.require_result(tile.element)
