"""Constants, and finding the constant that a value is."""

from typing import Any, ClassVar, Self, cast

from xdsl.ir import Attribute, OpResult, SSAValue
from xdsl.irdl import irdl_op_definition, prop_def, result_def, traits_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import Pure

from ..numerics.dtypes import dtype_of
from ..types.constant_syntax import ConstantAttr, constant_at, parse_literal
from ..types.constants import Constant, Plain
from ..types.elements import is_tile, without_tile
from .base import NvOp


@irdl_op_definition
class ConstantOp(NvOp):
    """A number or a boolean, or a vector, array, struct or tile of them.

    A decimal is rounded once to its type, and a value out of range is an error. Hexadecimal gives
    the bits. The others take a list, or one value for all their elements; a tile only the latter.

    Example:
        %count = nv.constant 1024 : ui32
        %tenth = nv.constant 0.1 : bf16
        %lowest = nv.constant -inf : f32
        %payload = nv.constant 0x7E01 : f16
        %i = nv.constant (0.0, 1.0) : complex<f32>
        %mask = nv.constant [true, false] : vector<2xi1>
        %entry = nv.constant [7, [0.5, 1.5]] : !nv.struct<key: i32, range: !nv.array<2 x f32>>
    """

    name = "nv.constant"
    TAKES_TILES: ClassVar[bool] = True

    value = prop_def(ConstantAttr)
    result = result_def()

    traits = traits_def(Pure())

    def __init__(self, value: Plain, type: Attribute | None = None) -> None:
        """Takes what `Constant.of` does, or one number and a tile's type."""
        constant = Constant.of(value, None if type is None else without_tile(type))
        super().__init__(
            result_types=[constant.type if type is None else type],
            properties={"value": ConstantAttr(constant)},
        )

    @property
    def element_constant(self) -> Constant:
        """Every element of a tile; for any other type, the whole value."""
        return self.value.data

    def check(self) -> None:
        if without_tile(self.result.type) != self.value.data.type:
            self.require_result(self.value.data.type)

    def check_index_width(self, index_bits: int) -> None:
        if index_bits < 64 and (wide := self.value.data.wide_index) is not None:
            self.fail(f"{wide} does not fit an index with index-bits=32")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        position = parser.pos
        literal = parse_literal(parser)
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":", " and the constant's type")
        type = parser.parse_type()
        constant = constant_at(parser, literal, without_tile(type), position)
        return cls.create(
            result_types=[type],
            properties={"value": ConstantAttr(constant)},
            attributes=attributes,
        )

    def print(self, printer: Printer) -> None:
        printer.print_string(f" {self.value.data}")
        self.print_syntax(printer, (), [self.result.type])


def constant_of(value: SSAValue) -> Constant | None:
    """None for a tile, which must not be taken for one number."""
    known = element_constant_of(value)
    return None if known is None or is_tile(value.type) else known


def element_constant_of(value: SSAValue) -> Constant | None:
    """As `constant_of`, but for a constant tile it gives the value of every element."""
    if (
        value.__class__ is not OpResult
        or (op := cast(OpResult[Any], value).op).name != "nv.constant"
    ):
        return None
    return cast(ConstantAttr, op.properties["value"]).data


def constant_integer(value: SSAValue) -> int | None:
    """The value of a scalar integer constant; None for anything else."""
    known = constant_of(value)
    number = known.value if known and dtype_of(value.type) else None
    return number if isinstance(number, int) else None
