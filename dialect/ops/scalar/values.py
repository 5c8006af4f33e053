"""Ops that make, convert and choose values."""

from typing import ClassVar, Self

from xdsl.dialects.builtin import StringAttr, i1
from xdsl.ir import Attribute
from xdsl.irdl import (
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    result_def,
    traits_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import Pure

from ...errors import either
from ...numerics.cast_rules import CAST_MODES, CastMode, cast_via, is_lossless, takes_mode
from ...numerics.dtypes import (
    DTYPES,
    Kind,
    dtype_of,
    lane_count,
    lane_dtype,
)
from ...types.constants import Constant, constant_type_problem
from ...types.elements import is_tile, scalar_type, with_elements, without_tile
from ...types.layout import bitcast_problem, is_memref
from ..base import (
    NvOp,
    Simpler,
    Value,
    parse_attributes_and_type,
    parse_operands,
    print_word,
    type_of,
    word_property,
)
from ..constant import element_constant_of
from ..folding import Simplifies
from ..functions import reject_memrefs


class ConversionOp(NvOp):
    TAKES_TILES: ClassVar[bool] = True

    input = operand_def()
    result = result_def()

    traits = traits_def(Pure(), Simplifies())

    def check_tiles(self) -> None:
        before, after = self.input.type, self.result.type
        if is_tile(before) != is_tile(after):
            self.fail(f"cannot turn {before} into {after}; use nv.splat or nv.item")
        if is_tile(before):
            self.require_result(with_elements(before, without_tile(after)))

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
    to infinity or NaN, where it would otherwise stop at the largest finite value. A cast to
    `f8E8M0FNU` rounds the magnitude up, unless it says `down` or `nearest`.

    Example:
        %half = nv.cast %x : f32 to f16
        %byte = nv.cast saturate %x : f32 to ui8
        %packed = nv.cast ieee %v : vector<8xf32> to vector<8xf8E5M2>
    """

    name = "nv.cast"

    mode = opt_prop_def(StringAttr)

    def __init__(self, input: Value, type: Attribute, mode: CastMode | None = None) -> None:
        """For a vector or a tile, `type` may be just the type of the result's elements."""
        is_whole = is_tile(type) or lane_count(type) is not None
        result = type if is_whole else with_elements(type_of(input), type)
        super().__init__(
            operands=[input], result_types=[result], properties={"mode": word_property(mode)}
        )

    def check(self) -> None:
        self.require_word(self.mode, CAST_MODES, "the mode")
        self.check_tiles()
        before, after = self.input.type, self.result.type
        source, target = dtype_of(scalar_type(before)), dtype_of(scalar_type(after))
        if source is None or target is None:
            self.fail(
                f"converts scalars and vectors, not {after if source else before}; "
                "nv.bitcast reinterprets other types"
            )
        if lane_count(before) != lane_count(after):
            self.fail(f"{before} and {after} must have the same number of lanes")
        if via := cast_via(source, target):
            middle = with_elements(before, via.type)
            self.fail(
                f"there is no cast from {before} to {after}; "
                f"cast {before} to {middle}, then {middle} to {after}"
            )
        if self.mode and not takes_mode(target, mode := self.mode.data):
            targets = either(dtype for dtype in DTYPES if takes_mode(dtype, mode))
            self.fail(f"'{mode}' is for casts to {targets}, not {after}")

    def simplified(self) -> Simpler:
        value, type = self.input, self.result.type
        mode = self.mode and self.mode.data
        if value.type == type:
            return (value,)
        if known := element_constant_of(value):
            return known.cast(without_tile(type), mode)
        if not isinstance(first := value.owner, CastOp):
            return None
        chain = first.input, value, self.result
        source, middle, target = (lane_dtype(without_tile(each.type)) for each in chain)
        # The second cast would take infinity to the largest value, but no cast at all would not.
        saturates = source is target and source.kind is Kind.STORAGE and mode != "ieee"
        if saturates and source.format and source.format.has_infinity:
            return None
        if not is_lossless(source, middle) or cast_via(source, target):
            return None
        return self.create(operands=[first.input], result_types=[type], properties=self.properties)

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
    """Reads a value's bits as another type of the same size; a tile's, element by element.

    Example:
        %bits = nv.bitcast %half : f16 to ui16
        %word = nv.bitcast %pair : vector<2xbf16> to ui32
    """

    name = "nv.bitcast"

    def __init__(self, input: Value, type: Attribute) -> None:
        """For a tile, `type` may be just the type of the result's elements."""
        if is_tile(source := type_of(input)) and dtype_of(type):
            type = with_elements(source, type)
        super().__init__(operands=[input], result_types=[type])

    def check(self) -> None:
        reject_memrefs(self, "reinterpret")
        if is_memref(self.result.type):
            self.fail(f"cannot make a memref ({self.result.type}); use !nv.ptr")
        self.check_tiles()
        if problem := bitcast_problem(*map(without_tile, (self.input.type, self.result.type))):
            self.fail(problem)

    def simplified(self) -> Simpler:
        value, type = self.input, self.result.type
        if value.type == type:
            return (value,)
        if (known := element_constant_of(value)) and not constant_type_problem(without_tile(type)):
            return known.bitcast(without_tile(type))
        return BitcastOp(value.owner.input, type) if isinstance(value.owner, BitcastOp) else None


@irdl_op_definition
class WhereOp(NvOp):
    """Chooses between two values of any type. A vector or tile of `i1` chooses each element.

    Example: %r = nv.where %condition, %a, %b : f32
    """

    name = "nv.where"
    TAKES_TILES: ClassVar[bool] = True

    condition = operand_def()
    if_true = operand_def()
    if_false = operand_def()
    result = result_def()

    traits = traits_def(Pure(), Simplifies())

    def __init__(self, condition: Value, if_true: Value, if_false: Value) -> None:
        super().__init__(operands=[condition, if_true, if_false], result_types=[type_of(if_true)])

    def check(self) -> None:
        reject_memrefs(self, "choose")
        type = self.if_true.type
        if self.condition.type != i1:
            self.require_type(self.condition, with_elements(type, i1), "the condition")
        self.require_type(self.if_false, type, "operand 3")
        self.require_result(type)

    def simplified(self) -> Simpler:
        condition, a, b = map(element_constant_of, self.operands)
        if self.if_true is self.if_false or (a and a == b):
            return (self.if_true,)
        if condition and condition.is_splat:
            return (self.if_true if condition.codes[0] else self.if_false,)
        if condition and a and b:
            lanes = zip(condition.codes, a.codes, b.codes, strict=True)
            return Constant(a.type, tuple(x if chosen else y for chosen, x, y in lanes))
        return None

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        position = parser.pos
        operands = parse_operands(parser)
        if len(operands) != 3:
            parser.raise_error(f"{cls.name}: takes 3 operands, not {len(operands)}", position)
        attributes, type = parse_attributes_and_type(parser)
        condition = cls.resolve_any(parser, operands[0], with_elements(type, i1))
        choices = [cls.resolve(parser, operand, type) for operand in operands[1:]]
        return cls(condition, *choices).with_attributes(attributes)

    def print(self, printer: Printer) -> None:
        self.print_syntax(printer, self.operands, [self.result.type])
