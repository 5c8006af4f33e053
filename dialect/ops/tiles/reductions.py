"""Reductions and scans along an axis of a tile. Their regions work on scalars, and are pure."""

from collections.abc import Sequence
from typing import Self

from xdsl.dialects.builtin import IntAttr, UnitAttr
from xdsl.ir import Attribute, Block, Region
from xdsl.irdl import irdl_op_definition, opt_prop_def, prop_def, var_operand_def
from xdsl.parser import Parser
from xdsl.printer import Printer

from ...errors import OpError, counted
from ...types.elements import is_tile, without_tile
from ...types.tile import TileType
from ..base import Value, parse_operands, parse_types
from ..control.combining import CombinerOp
from .base import BlockTileOp, parse_axis, tile_type_of, with_side


class TileCombinerOp(BlockTileOp, CombinerOp):
    axis_number = prop_def(IntAttr, prop_name="axis")
    inputs = var_operand_def()

    def __init__(
        self, tiles: Sequence[Value], axis: int, body: Region | None, **properties: Attribute | None
    ) -> None:
        types = [tile_type_of(tile, self.name) for tile in tiles]
        super().__init__(
            operands=[tiles],
            result_types=[[TileType(self.result_shape(t.shape, axis), t.element) for t in types]],
            properties={"axis": IntAttr(axis), **properties},
            regions=[body or Region(Block(arg_types=[type.element for type in types] * 2))],
        )

    @property
    def axis(self) -> int:
        return self.axis_number.data

    @property
    def reverse(self) -> bool:
        return "reverse" in self.properties

    @property
    def combined_types(self) -> Sequence[Attribute]:
        return [without_tile(type) for type in self.result_types]

    @staticmethod
    def result_shape(shape: Sequence[int], axis: int) -> tuple[int, ...]:
        return tuple(shape)

    def check(self) -> None:
        types = [self.require_tile(value, f"operand {n}") for n, value in enumerate(self.inputs, 1)]
        if not types:
            self.fail("takes at least one tile")
        self.require_axis(self.axis, types[0])
        if len(self.results) != len(types):
            self.fail(f"gives {counted(len(types), 'result')}, not {len(self.results)}")
        shape = types[0].shape
        for n, type in enumerate(types):
            self.require_tile_of(self.inputs[n], shape, type.element, f"operand {n + 1}")
            sides = self.result_shape(shape, self.axis)
            self.require_tile_of(self.results[n], sides, type.element, f"result {n + 1}")
        for op in self.body.walk():
            if any(map(is_tile, (*op.operand_types, *op.result_types))):
                raise OpError(op, f"cannot use a tile in the region of {self.name}")
        self.check_combiner()

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        operands = parse_operands(parser)
        properties: dict[str, Attribute] = {"axis": parse_axis(parser)}
        if cls is ScanOp and parser.parse_optional_keyword("reverse"):
            properties["reverse"] = UnitAttr()
        parser.parse_punctuation(":", " and the tiles' types")
        types = parse_types(parser)
        values = cls.resolve_all(parser, operands, types)
        results = parse_types(parser) if parser.parse_optional_punctuation("->") else types
        position, scalars = parser.pos, [without_tile(type) for type in types] * 2
        names = parser.parse_comma_separated_list(
            parser.Delimiter.PAREN, lambda: parser.parse_argument(expect_type=False)
        )
        if len(names) != len(scalars):
            parser.raise_error(
                f"{cls.name}: the region takes {len(scalars)} values, not {len(names)}: "
                "an element of each tile, and then another of each",
                position,
            )
        body = parser.parse_region([n.resolve(t) for n, t in zip(names, scalars, strict=True)])
        return cls.create(
            operands=values,
            result_types=results,
            properties=properties,
            regions=[body],
            attributes=parser.parse_optional_attr_dict(),
        )

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_list(self.inputs, printer.print_ssa_value)
        printer.print_string(f" axis {self.axis}{' reverse' if self.reverse else ''} : ")
        printer.print_list(self.operand_types, printer.print_attribute)
        if self.result_types != self.operand_types:
            printer.print_string(" -> ")
            printer.print_list(self.result_types, printer.print_attribute)
        printer.print_string(" ")
        with printer.in_parens():
            printer.print_list(self.body.block.args, printer.print_ssa_value)
        self.print_body(printer, self.body)
        self.print_attributes(printer)


@irdl_op_definition
class ReduceOp(TileCombinerOp):
    """Reduces tiles of one shape together along an axis, which keeps a side of 1.

    The region takes an element of each tile, and then another of each. It must be associative and
    commutative.

    Example:
        %totals = nv.reduce %t axis 1 : !nv.tile<4x8xf32> -> !nv.tile<4x1xf32> (%left, %right) {
          %sum = nv.add %left, %right : f32
          nv.yield %sum : f32
        }
    """

    name = "nv.reduce"

    def __init__(self, tiles: Sequence[Value], axis: int, body: Region | None = None) -> None:
        """Without `body`, makes an empty one."""
        super().__init__(tiles, axis, body)

    @staticmethod
    def result_shape(shape: Sequence[int], axis: int) -> tuple[int, ...]:
        return with_side(shape, axis, 1)


@irdl_op_definition
class ScanOp(TileCombinerOp):
    """Combines each element with all before it along an axis; with `reverse`, with all after it.

    The region takes an element of each tile, and then one of each that comes later in the scan. It
    must be associative, but need not be commutative.

    Example:
        %running = nv.scan %t axis 1 reverse : !nv.tile<4x8xf32> (%earlier, %later) {
          %sum = nv.add %earlier, %later : f32
          nv.yield %sum : f32
        }
    """

    name = "nv.scan"

    is_reversed = opt_prop_def(UnitAttr, prop_name="reverse")

    def __init__(
        self, tiles: Sequence[Value], axis: int, body: Region | None = None, reverse: bool = False
    ) -> None:
        """Without `body`, makes an empty one."""
        super().__init__(tiles, axis, body, reverse=UnitAttr() if reverse else None)
