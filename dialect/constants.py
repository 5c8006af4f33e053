"""Constants of every scalar and vector type, held as their bits."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from typing import TypeAlias

from xdsl.ir import Attribute, Data
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer

from .dtypes import DType, Kind, dtype_of, lane_count, lane_dtype, lane_type
from .types import value_type_problem


@dataclass(frozen=True)
class Bits:
    """A scalar given by its bit pattern, which is how a NaN's payload is written."""

    code: int


_Real: TypeAlias = bool | int | float | Decimal | Fraction | Bits
Scalar: TypeAlias = _Real | complex | tuple[_Real, _Real]


@dataclass(frozen=True)
class Constant:
    type: Attribute
    codes: tuple[int, ...]
    """The unsigned bits of each lane, or of the real and imaginary parts. `index` has 64."""

    @staticmethod
    def of(value: Scalar | list[Scalar], type: Attribute) -> "Constant":
        """Rounds a float to nearest even. A vector takes a list, or one value for all lanes.

        Raises ValueError for a value that the type cannot hold.
        """
        if problem := value_type_problem(type):
            raise ValueError(problem)
        dtype = dtype_of(lane_type(type))
        if dtype is None or dtype.kind is Kind.ADDRESS:
            raise ValueError(f"{type} has no constants; they are numbers, booleans and vectors")
        lanes = lane_count(type)
        if isinstance(value, list):
            if len(value) != lanes:
                raise ValueError(f"{type} takes {lanes or 'no list of'} values, not {len(value)}")
            return Constant(type, tuple(_encode(lane, dtype) for lane in value))
        if dtype.part is None:
            return Constant(type, (_encode(value, dtype),) * (lanes or 1))
        if isinstance(value, complex):
            value = value.real, value.imag
        parts = value if isinstance(value, tuple) else (value, 0)
        return Constant(type, tuple(_encode(part, dtype.part) for part in parts))

    @property
    def code_dtype(self) -> DType:
        """The type of each of `codes`."""
        dtype = lane_dtype(self.type)
        return dtype.part or dtype

    @property
    def is_splat(self) -> bool:
        return len(set(self.codes)) == 1

    @property
    def numbers(self) -> list[int | float]:
        dtype = self.code_dtype
        return [decode(code, dtype) for code in self.codes]

    def __str__(self) -> str:
        dtype = self.code_dtype
        if lane_dtype(self.type).part:
            return f"({', '.join(_literal(code, dtype) for code in self.codes)})"
        if self.is_splat:
            return _literal(self.codes[0], dtype)
        return f"[{', '.join(_literal(code, dtype) for code in self.codes)}]"


def decode(code: int, dtype: DType) -> int | float:
    if dtype.format:
        return dtype.format.decode(code)
    is_negative = dtype.kind is Kind.SIGNED and code >> (dtype.width() - 1)
    return code - (1 << dtype.width()) if is_negative else code


def _encode(value: Scalar, dtype: DType) -> int:
    if isinstance(value, complex | tuple):
        raise ValueError(f"a complex number is no value of {dtype}")
    if isinstance(value, Bits):
        if not 0 <= value.code < (2 if dtype.kind is Kind.BOOL else 1 << dtype.width()):
            raise ValueError(f"{value.code:#x} has more bits than {dtype}")
        return value.code
    if dtype.format:
        if (code := dtype.format.encode(value)) is None:
            largest = dtype.format.shortest_decimal(dtype.format.largest)
            raise ValueError(f"{value} is out of range for {dtype}, whose largest is {largest}")
        return code
    if not isinstance(value, int):
        raise ValueError(f"{dtype} needs an integer, not {value}")
    if value not in (legal := dtype.integer_range()):
        raise ValueError(f"{value} is out of range for {dtype}: {legal[0]} to {legal[-1]}")
    return value % (1 << dtype.width())


def _literal(code: int, dtype: DType) -> str:
    if dtype.kind is Kind.BOOL:
        return "true" if code else "false"
    value = decode(code, dtype)
    if dtype.format is None or math.isinf(value) or code == dtype.format.nan:
        return str(value)
    return f"0x{code:X}" if math.isnan(value) else dtype.format.shortest_decimal(code)


_WORDS: dict[str, _Real] = {"true": True, "false": False, "inf": math.inf, "nan": math.nan}


def _parse_real(parser: AttrParser) -> _Real:
    negative = parser.parse_optional_punctuation("-") is not None
    start = parser.pos
    word = parser.parse_optional_identifier()
    if word in _WORDS:
        value = _WORDS[word]
        assert isinstance(value, bool | float)
        return -value if negative else value
    # The token's text is read again, since xDSL would round a decimal through a Python float.
    end = parser.lexer.pos
    text = parser.lexer.input.content[start:end]
    if word or parser.parse_optional_number() is None:
        parser.raise_error("nv.constant: expected a number, true, false, inf or nan", start)
    if parser.pos == end and parser.lexer.input.at(end) in ("e", "E"):
        parser.raise_error(f"nv.constant: an exponent needs a point before it: {text}.0e", start)
    if text.startswith("0x"):
        return -int(text, 16) if negative else Bits(int(text, 16))
    if text.isdecimal():
        return -int(text) if negative else int(text)
    return Decimal(text).copy_negate() if negative else Decimal(text)


def parse_literal(parser: AttrParser) -> Scalar | list[Scalar]:
    if parser.parse_optional_punctuation("("):
        real = _parse_real(parser)
        parser.parse_punctuation(",", " between the real and imaginary parts")
        imaginary = _parse_real(parser)
        parser.parse_punctuation(")")
        return real, imaginary
    lanes: Sequence[Scalar] | None = parser.parse_optional_comma_separated_list(
        parser.Delimiter.SQUARE, lambda: _parse_real(parser)
    )
    return _parse_real(parser) if lanes is None else list(lanes)


def parse_type_of(parser: AttrParser, value: Scalar | list[Scalar], position: int) -> Constant:
    """Parses the `: type` after a literal that began at `position`."""
    parser.parse_punctuation(":", " and the constant's type")
    type = parser.parse_type()
    try:
        return Constant.of(value, type)
    except ValueError as error:
        parser.raise_error(f"nv.constant: {error}", position)


@irdl_attr_definition
class ConstantAttr(Data[Constant]):
    """A constant. Two are equal when their types and bits are. Example: #nv.value<-0.0 : f16>"""

    name = "nv.value"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Constant:
        with parser.in_angle_brackets():
            position = parser.pos
            return parse_type_of(parser, parse_literal(parser), position)

    def print_parameter(self, printer: Printer) -> None:
        with printer.in_angle_brackets():
            printer.print_string(f"{self.data} : ")
            printer.print_attribute(self.data.type)
