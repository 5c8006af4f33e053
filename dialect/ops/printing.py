"""Printing from device code."""

import re
from collections.abc import Sequence
from typing import Self

from xdsl.irdl import irdl_op_definition, opt_prop_def, prop_def, traits_def, var_operand_def
from xdsl.parser import Parser
from xdsl.printer import Printer

from ..errors import counted
from ..numerics.dtypes import Kind, dtype_of
from ..types.attributes import TextAttr, parse_optional_text, quote
from ..types.compound import PointerType
from .base import NvOp, Value
from .effects import Scope, SideEffect

_BRACES = re.compile(r"(\{\{|\}\}|\{\})")
PRINTF_ARGUMENT_LIMIT = 32
FLOAT_CONVERSIONS = "aAeEfgG"
CONVERSION = re.compile(r"%([-+ #0]*+[0-9]{0,4}(?:\.[0-9]{0,4})?)([diuoxXcaAeEfgG])")
"""What CUDA's printf takes: the flags, width and precision, and then the letter."""
_ANY_CONVERSION = re.compile(r"%%|%[^a-zA-Z%]*[hlzjtL]*[a-zA-Z]?")


@irdl_op_definition
class PrintOp(NvOp):
    """Prints a line of scalars, each at a `{}` of the format, or else separated by spaces.

    `{{` and `}}` print a brace; everything else, `%` included, prints as it is. Floats print with
    enough digits to read back exactly.

    Example:
        nv.print %x : f16
        nv.print "thread {} has {}", %i, %x : index, f16
    """

    name = "nv.print"

    format = opt_prop_def(TextAttr)
    values = var_operand_def()

    traits = traits_def(SideEffect(Scope.GRID))

    def __init__(self, values: Sequence[Value] = (), format: str | None = None) -> None:
        super().__init__(
            operands=[values], properties={"format": None if format is None else TextAttr(format)}
        )

    @property
    def pieces(self) -> list[str]:
        """The text before, between and after the values."""
        text = self.format.data if self.format else " ".join("{}" for _ in self.values)
        pieces: list[list[str]] = [[]]
        for token in _BRACES.split(text):
            if token == "{}":
                pieces.append([])
            else:
                pieces[-1].append(token[0] if token in ("{{", "}}") else token)
        return ["".join(piece) for piece in pieces]

    def check(self) -> None:
        arguments = 0
        for type in self.operand_types:
            dtype = dtype_of(type)
            if dtype is None and not isinstance(type, PointerType):
                self.fail(f"prints scalars and pointers, not {type}; nv.extract gives an element")
            arguments += 2 if dtype and dtype.part else 1
        if arguments > PRINTF_ARGUMENT_LIMIT:
            self.fail(f"prints at most {PRINTF_ARGUMENT_LIMIT} numbers at once, not {arguments}")
        if self.format and "\0" in self.format.data:
            self.fail("the format cannot hold a NUL character")
        if (places := len(self.pieces) - 1) != len(self.values):
            self.fail(
                f"the format has {places} {{}} for {counted(len(self.values), 'value')}; "
                "write one {} for each"
            )

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        format = parse_optional_text(parser)
        if format is not None:
            parser.parse_optional_punctuation(",")
        values, attributes = cls.parse_typed_operands(parser)
        return cls(values, format).with_attributes(attributes)

    def print(self, printer: Printer) -> None:
        if self.format or not self.values:
            # Without a string here, a following op in generic form would be read as the format.
            text = quote(self.format.data if self.format else "")
            printer.print_string(f" {text}{',' if self.values else ''}")
        self.print_typed_operands(printer, self.values)


@irdl_op_definition
class PrintfOp(NvOp):
    """Prints scalars as C's `printf` does, and adds no new line.

    `%d`, `%i`, `%u`, `%o`, `%x`, `%X` and `%c` take integers, and `%f`, `%e`, `%E`, `%g`, `%G`,
    `%a` and `%A` floats. Each may have flags, a width and a precision. The value's type gives its
    size, so there is no `l` or `h`.

    Example: nv.printf "%4d: %.2f\\n", %i, %x : index, f16
    """

    name = "nv.printf"

    format = prop_def(TextAttr)
    values = var_operand_def()

    traits = traits_def(SideEffect(Scope.GRID))

    def __init__(self, format: str, values: Sequence[Value] = ()) -> None:
        super().__init__(operands=[values], properties={"format": TextAttr(format)})

    def check(self) -> None:
        if "\0" in self.format.data:
            self.fail("the format cannot hold a NUL character")
        found = [each for each in _ANY_CONVERSION.findall(self.format.data) if each != "%%"]
        if len(found) != len(self.values):
            self.fail(
                f"the format has {counted(len(found), 'conversion')} for "
                f"{counted(len(self.values), 'value')}"
            )
        if len(found) > PRINTF_ARGUMENT_LIMIT:
            self.fail(f"prints at most {PRINTF_ARGUMENT_LIMIT} numbers at once, not {len(found)}")
        for conversion, type in zip(found, self.operand_types, strict=True):
            if not CONVERSION.fullmatch(conversion):
                self.fail(
                    f"cannot print {conversion}; write flags, a width and a precision of up to "
                    "four digits, and then one of d i u o x X c f e E g G a A"
                )
            dtype, is_float = dtype_of(type), conversion[-1] in FLOAT_CONVERSIONS
            kinds = Kind.FLOAT | Kind.STORAGE if is_float else Kind.INTEGER | Kind.BOOL
            if dtype is None or dtype.kind not in kinds:
                wanted = "a float" if is_float else "an i1 or an integer of 8 bits or more"
                self.fail(f"{conversion} prints {wanted}, not {type}")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        format = parser.expect(lambda: parse_optional_text(parser), "expected a format in quotes")
        parser.parse_optional_punctuation(",")
        values, attributes = cls.parse_typed_operands(parser)
        return cls(format, values).with_attributes(attributes)

    def print(self, printer: Printer) -> None:
        printer.print_string(f" {quote(self.format.data)}{',' if self.values else ''}")
        self.print_typed_operands(printer, self.values)
