"""Ops on the elements of vectors, arrays and structs."""

from collections.abc import Sequence
from typing import ClassVar, Self, TypeAlias

from xdsl.dialects.builtin import IntAttr, StringAttr, VectorType
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import (
    irdl_op_definition,
    operand_def,
    opt_operand_def,
    opt_prop_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import Pure

from ...errors import counted, describe, either
from ...numerics.dtypes import INDEX, lane_count, lane_type
from ...types.compound import MAX_LANES, ArrayType, StructType
from ...types.constants import Constant
from ...types.elements import is_tile, scalar_type
from ...types.tile import TileType
from ..base import NvOp, Simpler, Value, parse_attributes_and_type, parse_operands, type_of
from ..constant import constant_integer, constant_of
from ..folding import Simplifies

Position: TypeAlias = int | str | Value
"""A constant position, a field's name, or an `index` value."""


def element_count(type: Attribute) -> int | None:
    """How many elements a vector, array or struct has; None for other types."""
    if isinstance(type, StructType):
        return len(type.field_types)
    return type.length.data if isinstance(type, ArrayType) else lane_count(type)


def _element_type(type: Attribute, position: Position) -> Attribute:
    """Gives some type for a bad position too, leaving the complaint to the verifier."""
    if isinstance(type, StructType):
        fields = type.field_types.data
        if isinstance(position, str) and position in type.names:
            return fields[type.names.index(position)]
        return fields[position % len(fields) if isinstance(position, int) else 0]
    return type.element if isinstance(type, ArrayType) else lane_type(type)


@irdl_op_definition
class SplatOp(NvOp):
    """A vector or a tile with one value throughout. Example: %v = nv.splat %x : vector<4xf32>"""

    name = "nv.splat"
    TAKES_TILES: ClassVar[bool] = True

    input = operand_def()
    result = result_def()

    traits = traits_def(Pure(), Simplifies())

    def __init__(self, input: Value, lanes: int | Sequence[int]) -> None:
        """A number of lanes makes a vector, and a shape a tile."""
        element = type_of(input)
        type = (
            TileType(lanes, element)
            if isinstance(lanes, Sequence)
            else VectorType(element, [lanes])
        )
        super().__init__(operands=[input], result_types=[type])

    def check(self) -> None:
        if lane_count(self.result.type) is None and not is_tile(self.result.type):
            self.fail(f"the result must be a vector, not {self.result.type}; it may also be a tile")
        self.require_type(self.input, scalar_type(self.result.type), "the operand")

    def simplified(self) -> Simpler:
        known, type = constant_of(self.input), self.result.type
        if is_tile(type):
            return known
        return known and Constant(type, known.codes * (lane_count(type) or 0))

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        operand = parser.parse_unresolved_operand()
        attributes, type = parse_attributes_and_type(parser)
        value = cls.resolve_any(parser, operand, scalar_type(type))
        return cls.create(operands=[value], result_types=[type], attributes=attributes)

    def print(self, printer: Printer) -> None:
        self.print_syntax(printer, self.operands, [self.result.type])


@irdl_op_definition
class ConstructOp(NvOp):
    """A vector, array or struct made of all its elements, in order.

    Example: %pair = nv.construct %key, %value : !nv.struct<key: i32, value: f32>
    """

    name = "nv.construct"

    elements = var_operand_def()
    result = result_def()

    traits = traits_def(Pure(), Simplifies())

    def __init__(self, elements: Sequence[Value], type: Attribute | None = None) -> None:
        """Makes an `!nv.array` unless another type is given."""
        if type is None:
            type = ArrayType(len(elements), type_of(elements[0]) if elements else INDEX.type)
        super().__init__(operands=[elements], result_types=[type])

    def check(self) -> None:
        type = self.result.type
        if (count := element_count(type)) is None:
            self.fail(f"makes a vector, !nv.array or !nv.struct, not {type}")
        if len(self.elements) != count:
            self.fail(f"{type} needs {counted(count, 'element')}, not {len(self.elements)}")
        for number, element in enumerate(self.elements):
            self.require_type(element, _element_type(type, number), f"element {number}")

    def simplified(self) -> Simpler:
        known = [constant for constant in map(constant_of, self.elements) if constant]
        return Constant.join(known, self.result.type) if len(known) == len(self.elements) else None

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        operands = parse_operands(parser)
        attributes, type = parse_attributes_and_type(parser)
        elements = [
            cls.resolve_any(parser, operand, _element_type(type, number))
            for number, operand in enumerate(operands)
        ]
        return cls(elements, type).with_attributes(attributes)

    def print(self, printer: Printer) -> None:
        self.print_syntax(printer, self.operands, [self.result.type])


class ElementOp(NvOp):
    """An op on one element, named by `position` if that is constant, else by the last operand."""

    position = opt_prop_def(IntAttr | StringAttr)
    result = result_def()

    traits = traits_def(Pure(), Simplifies())

    def __init__(self, operands: Sequence[Value], position: Position, result: Attribute) -> None:
        constant: Attribute | None = None
        dynamic: Value | None = None
        if isinstance(position, int | str):
            constant = IntAttr(position) if isinstance(position, int) else StringAttr(position)
        else:
            dynamic = position
        super().__init__(
            operands=[*operands, dynamic], result_types=[result], properties={"position": constant}
        )

    @property
    def where(self) -> int | str | SSAValue:
        return self.operands[-1] if self.position is None else self.position.data

    def known_position(self, type: Attribute) -> int | None:
        """The element's number, if that is constant and inside."""
        where = self.where
        if isinstance(where, str):
            return type.names.index(where) if isinstance(type, StructType) else None
        number = where if isinstance(where, int) else constant_integer(where)
        return number if number is not None and 0 <= number < (element_count(type) or 0) else None

    def check_position(self, type: Attribute, index: SSAValue | None) -> Attribute:
        """Returns the element's type."""
        if (count := element_count(type)) is None:
            self.fail(f"takes a vector, !nv.array or !nv.struct, not {type}")
        if (index is None) == (self.position is None):
            self.fail("needs exactly one position, as a property or as an operand")
        where = self.where
        if isinstance(where, int):
            if not 0 <= where < count:
                self.fail(f"position {where} is outside {type}; use 0 to {count - 1}")
        elif isinstance(type, StructType):
            if where not in type.names:
                self.fail(f"the position in {type} must be a field: {either(type.names)}")
        elif isinstance(where, str):
            self.fail(f"{type} has no field '{where}'; use 0 to {count - 1} or an index value")
        else:
            self.require_type(where, INDEX.type, "the position")
        return _element_type(type, where)

    def check_constant_indices(self) -> None:
        where = self.where
        if isinstance(where, SSAValue) and (number := constant_integer(where)) is not None:
            whole = self.operands[-2]
            if self.known_position(whole.type) is None:
                self.fail(
                    f"index {number} is out of bounds for {describe(whole)}, "
                    f"whose size is {element_count(whole.type)}"
                )

    @classmethod
    def parse_element(cls, parser: Parser) -> tuple[SSAValue, Position, dict[str, Attribute]]:
        """Parses `%aggregate[position] attributes : type`."""
        aggregate = parser.parse_unresolved_operand()
        with parser.in_square_brackets():
            if operand := parser.parse_optional_unresolved_operand():
                position = cls.resolve_any(parser, operand, INDEX.type)
            else:
                position = parser.parse_optional_identifier() or parser.parse_integer()
        attributes, type = parse_attributes_and_type(parser)
        return cls.resolve(parser, aggregate, type), position, attributes

    def print_element(self, printer: Printer, aggregate: SSAValue) -> None:
        printer.print_string(" ")
        printer.print_ssa_value(aggregate)
        with printer.in_square_brackets():
            if isinstance(where := self.where, int | str):
                printer.print_string(str(where))
            else:
                printer.print_ssa_value(where)
        self.print_syntax(printer, (), [aggregate.type])


@irdl_op_definition
class ExtractOp(ElementOp):
    """One element of a vector, array or struct.

    A position that is only known at run time can move the value to local memory.

    Example:
        %lane = nv.extract %v[3] : vector<4xf32>
        %item = nv.extract %items[%i] : !nv.array<8 x i32>
        %key = nv.extract %pair[key] : !nv.struct<key: i32, value: f32>
    """

    name = "nv.extract"

    aggregate = operand_def()
    index = opt_operand_def()

    def __init__(self, aggregate: Value, position: Position) -> None:
        super().__init__([aggregate], position, _element_type(type_of(aggregate), position))

    def check(self) -> None:
        self.require_result(self.check_position(self.aggregate.type, self.index))

    def simplified(self) -> Simpler:
        whole, source = self.aggregate, self.aggregate.owner
        if (position := self.known_position(whole.type)) is None:
            return None
        if known := constant_of(whole):
            return known[position]
        if isinstance(source, SplatOp):
            return (source.input,)
        if isinstance(source, ConstructOp):
            return (source.operands[position],)
        if isinstance(source, InsertOp) and source.known_position(whole.type) == position:
            return (source.value,)
        return None if self.index is None else ExtractOp(whole, position)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        aggregate, position, attributes = cls.parse_element(parser)
        return cls(aggregate, position).with_attributes(attributes)

    def print(self, printer: Printer) -> None:
        self.print_element(printer, self.aggregate)


@irdl_op_definition
class InsertOp(ElementOp):
    """A copy of a vector, array or struct with one element replaced.

    Example: %w = nv.insert %x, %v[3] : vector<4xf32>
    """

    name = "nv.insert"

    value = operand_def()
    aggregate = operand_def()
    index = opt_operand_def()

    def __init__(self, value: Value, aggregate: Value, position: Position) -> None:
        super().__init__([value, aggregate], position, type_of(aggregate))

    def check(self) -> None:
        element = self.check_position(self.aggregate.type, self.index)
        self.require_type(self.value, element, "the inserted value")
        self.require_result(self.aggregate.type)

    def simplified(self) -> Simpler:
        if (position := self.known_position(self.aggregate.type)) is None:
            return None
        value, whole = constant_of(self.value), constant_of(self.aggregate)
        # Each fold copies the whole, so a long chain into a large array would be quadratic.
        if value and whole and len(whole.codes) <= MAX_LANES:
            elements = whole.elements
            return Constant.join(
                [*elements[:position], value, *elements[position + 1 :]], whole.type
            )
        return None if self.index is None else InsertOp(self.value, self.aggregate, position)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        operand = parser.parse_unresolved_operand()
        parser.parse_punctuation(",")
        aggregate, position, attributes = cls.parse_element(parser)
        value = cls.resolve_any(parser, operand, _element_type(aggregate.type, position))
        return cls(value, aggregate, position).with_attributes(attributes)

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_ssa_value(self.value)
        printer.print_string(",")
        self.print_element(printer, self.aggregate)
