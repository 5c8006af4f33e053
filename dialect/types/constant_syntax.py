"""Constants as they are written in the IR."""

import math
from decimal import Decimal

from xdsl.ir import Attribute, Data
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer

from ..numerics.codes import Bits, Literal, MinusZero
from .compound import MAX_TYPE_DEPTH
from .constants import Constant, Plain

_WORDS: dict[str, Literal] = {"true": True, "false": False, "inf": math.inf, "nan": math.nan}


def _parse_real(parser: AttrParser) -> Literal:
    negative = parser.parse_optional_punctuation("-") is not None
    start = parser.pos
    word = parser.parse_optional_identifier()
    if word in _WORDS:
        value = _WORDS[word]
        assert isinstance(value, bool | float)
        if negative and isinstance(value, bool):
            parser.raise_error(f"nv.constant: {word} takes no sign", start)
        return -value if negative else value
    # The token's text is read again, since xDSL would round a decimal through a Python float.
    end = parser.lexer.pos
    text = parser.lexer.input.content[start:end]
    if word or parser.parse_optional_number() is None:
        parser.raise_error("nv.constant: expected a number, true, false, inf or nan", start)
    if parser.pos == end and parser.lexer.input.at(end) in ("e", "E"):
        parser.raise_error(f"nv.constant: an exponent needs a point before it: {text}.0e", start)
    if text.startswith("0x"):
        if negative:
            parser.raise_error("nv.constant: hexadecimal gives the bits, and takes no sign", start)
        return Bits(int(text, 16))
    if text.isdecimal():
        return (-int(text) or MinusZero()) if negative else int(text)
    return Decimal(text).copy_negate() if negative else Decimal(text)


def parse_literal(parser: AttrParser, depth: int = 0) -> Plain:
    if parser.parse_optional_punctuation("("):
        real = _parse_real(parser)
        parser.parse_punctuation(",", " between the real and imaginary parts")
        imaginary = _parse_real(parser)
        parser.parse_punctuation(")")
        return real, imaginary
    # One more than a type has levels, for a vector at the bottom.
    if depth > MAX_TYPE_DEPTH + 1:
        parser.raise_error(f"nv.constant: lists are nested more than {MAX_TYPE_DEPTH + 1} deep")
    items = parser.parse_optional_comma_separated_list(
        parser.Delimiter.SQUARE, lambda: parse_literal(parser, depth + 1)
    )
    return _parse_real(parser) if items is None else list(items)


def constant_at(parser: AttrParser, value: Plain, type: Attribute, position: int) -> Constant:
    """The constant for a literal that began at `position`."""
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
            position, literal = parser.pos, parse_literal(parser)
            parser.parse_punctuation(":", " and the constant's type")
            return constant_at(parser, literal, parser.parse_type(), position)

    def print_parameter(self, printer: Printer) -> None:
        with printer.in_angle_brackets():
            printer.print_string(f"{self.data} : ")
            printer.print_attribute(self.data.type)
