"""Ops that make, convert and choose values."""

from typing import Self

from xdsl.dialects.builtin import StringAttr, i1
from xdsl.ir import Attribute, OpResult, SSAValue
from xdsl.irdl import (
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    result_def,
    traits_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import Pure

from .base import (
    NvOp,
    Value,
    parse_attributes_and_type,
    parse_operands,
    print_word,
    type_of,
    word_property,
)
from .cast_rules import CAST_MODES, CastMode, cast_via, mode_targets
from .constants import Constant, ConstantAttr, Scalar, parse_literal, parse_type_of
from .dtypes import INDEX, Kind, dtype_of, dtypes_in, lane_count, lane_type, shaped_like
from .errors import either
from .functions import reject_memrefs
from .layout import is_memref, layout_of
from .types import ArrayType, StructType, parts_of, representation


@irdl_op_definition
class ConstantOp(NvOp):
    """A number, a boolean or a vector of them.

    A decimal is rounded once to its type, and a value out of range is an error. Hexadecimal gives
    the bits. A vector takes a list, or one value for all its lanes.

    Example:
        %count = nv.constant 1024 : ui32
        %tenth = nv.constant 0.1 : bf16
        %lowest = nv.constant -inf : f32
        %payload = nv.constant 0x7E01 : f16
        %i = nv.constant (0.0, 1.0) : complex<f32>
        %mask = nv.constant [true, false] : vector<2xi1>
    """

    name = "nv.constant"

    value = prop_def(ConstantAttr)
    result = result_def()

    traits = traits_def(Pure())

    def __init__(self, value: Scalar | list[Scalar], type: Attribute) -> None:
        constant = ConstantAttr(Constant.of(value, type))
        super().__init__(result_types=[type], properties={"value": constant})

    def check(self) -> None:
        self.require_result(self.value.data.type)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        position = parser.pos
        literal = parse_literal(parser)
        attributes = parser.parse_optional_attr_dict()
        constant = parse_type_of(parser, literal, position)
        return cls.create(
            result_types=[constant.type],
            properties={"value": ConstantAttr(constant)},
            attributes=attributes,
        )

    def print(self, printer: Printer) -> None:
        printer.print_string(f" {self.value.data}")
        self.print_syntax(printer, (), [self.result.type])


def constant_integer(value: SSAValue) -> int | None:
    """The value of a scalar integer constant; None for anything else."""
    if not (isinstance(value, OpResult) and isinstance(value.op, ConstantOp)):
        return None
    number = value.op.value.data.numbers[0]
    return number if isinstance(number, int) and lane_count(value.type) is None else None


class ConversionOp(NvOp):
    input = operand_def()
    result = result_def()

    traits = traits_def(Pure())

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        operand = parser.parse_unresolved_operand()
        attributes, source = parse_attributes_and_type(parser)
        parser.parse_keyword("to", " and the result's type")
        return cls.create(
            operands=[cls.resolve(parser, operand, source)],
            result_types=[parser.parse_type()],
            attributes=attributes,
        )

    def print(self, printer: Printer) -> None:
        self.print_typed_operands(printer, self.operands)
        printer.print_string(" to ")
        printer.print_attribute(self.result.type)


@irdl_op_definition
class CastOp(ConversionOp):
    """Converts a value, rounding once.

    `saturate` clamps to an integer's range and takes NaN to 0. `ieee` lets a cast to fp8 overflow
    to infinity or NaN, where it would otherwise stop at the largest finite value.

    Example:
        %half = nv.cast %x : f32 to f16
        %byte = nv.cast saturate %x : f32 to ui8
        %packed = nv.cast ieee %v : vector<8xf32> to vector<8xf8E5M2>
    """

    name = "nv.cast"

    mode = opt_prop_def(StringAttr)

    def __init__(self, input: Value, type: Attribute, mode: CastMode | None = None) -> None:
        """For a vector, `type` may be just the type of the result's lanes."""
        result = shaped_like(type_of(input), type) if lane_count(type) is None else type
        super().__init__(
            operands=[input], result_types=[result], properties={"mode": word_property(mode)}
        )

    def check(self) -> None:
        self.require_word(self.mode, CAST_MODES, "the mode")
        before, after = self.input.type, self.result.type
        source, target = dtype_of(lane_type(before)), dtype_of(lane_type(after))
        if source is None or target is None:
            self.fail(
                f"converts scalars and vectors, not {after if source else before}; "
                "nv.bitcast reinterprets other types"
            )
        if lane_count(before) != lane_count(after):
            self.fail(f"{before} and {after} must have the same number of lanes")
        if via := cast_via(source, target):
            middle = shaped_like(before, via.type)
            self.fail(
                f"there is no cast from {before} to {after}; "
                f"cast {before} to {middle}, then {middle} to {after}"
            )
        if self.mode and target.kind not in (kinds := mode_targets(self.mode.data)):
            self.fail(f"'{self.mode.data}' is for casts to {either(dtypes_in(kinds))}, not {after}")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        mode = parser.parse_optional_identifier()
        op = super().parse(parser)
        op.mode = word_property(mode)
        return op

    def print(self, printer: Printer) -> None:
        print_word(printer, self.mode)
        super().print(printer)


@irdl_op_definition
class BitcastOp(ConversionOp):
    """Reads a value's bits as another type of the same size.

    Example:
        %bits = nv.bitcast %half : f16 to ui16
        %word = nv.bitcast %pair : vector<2xbf16> to ui32
    """

    name = "nv.bitcast"

    def __init__(self, input: Value, type: Attribute) -> None:
        super().__init__(operands=[input], result_types=[type])

    def check(self) -> None:
        reject_memrefs(self, "reinterpret")
        if is_memref(self.result.type):
            self.fail(f"cannot make a memref ({self.result.type}); use !nv.ptr")
        before, after = self.input.type, self.result.type
        self._check_every_bit_counts(before)
        self._check_every_bit_counts(after)
        before_bits, after_bits = layout_of(before).bits, layout_of(after).bits
        if before_bits != after_bits:
            self.fail(
                f"{before} has {before_bits} bits but {after} has {after_bits}; "
                "the sizes must be equal, or use nv.cast to convert"
            )

    def _check_every_bit_counts(self, type: Attribute) -> None:
        type = representation(type)
        dtype = dtype_of(lane_type(type))
        if dtype is INDEX:
            self.fail(f"the width of {type} is not fixed yet; nv.cast it to or from i32 or i64")
        if dtype and dtype.kind is Kind.BOOL:
            self.fail(f"{type} has no defined bits; nv.cast it to or from an integer")
        if isinstance(type, ArrayType | StructType):
            for part in parts_of(type):
                self._check_every_bit_counts(part)
        if isinstance(type, StructType):
            field_bits = sum(layout_of(field).bits for field in type.field_types)
            if field_bits != layout_of(type).bits:
                self.fail(f"{type} has padding, whose bits are undefined; convert its fields")


@irdl_op_definition
class WhereOp(NvOp):
    """Chooses between two values of any type. A vector of `i1` chooses lane by lane.

    Example: %r = nv.where %condition, %a, %b : f32
    """

    name = "nv.where"

    condition = operand_def()
    if_true = operand_def()
    if_false = operand_def()
    result = result_def()

    traits = traits_def(Pure())

    def __init__(self, condition: Value, if_true: Value, if_false: Value) -> None:
        super().__init__(operands=[condition, if_true, if_false], result_types=[type_of(if_true)])

    def check(self) -> None:
        reject_memrefs(self, "choose")
        type = self.if_true.type
        if self.condition.type != i1:
            self.require_type(self.condition, shaped_like(type, i1), "the condition")
        self.require_type(self.if_false, type, "operand 3")
        self.require_result(type)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        position = parser.pos
        operands = parse_operands(parser)
        if len(operands) != 3:
            parser.raise_error(f"{cls.name}: takes 3 operands, not {len(operands)}", position)
        attributes, type = parse_attributes_and_type(parser)
        condition = cls.resolve_any(parser, operands[0], shaped_like(type, i1))
        choices = [cls.resolve(parser, operand, type) for operand in operands[1:]]
        return cls(condition, *choices).with_attributes(attributes)

    def print(self, printer: Printer) -> None:
        self.print_syntax(printer, self.operands, [self.result.type])
