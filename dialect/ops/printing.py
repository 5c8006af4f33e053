"""Printing from device code."""

import re
from collections.abc import Sequence
from typing import Self

from xdsl.irdl import irdl_op_definition, opt_prop_def, traits_def, var_operand_def
from xdsl.parser import Parser
from xdsl.printer import Printer

from ..errors import counted
from ..numerics.dtypes import dtype_of
from ..types.attributes import TextAttr, parse_optional_text, quote
from ..types.compound import PointerType
from .base import NvOp, Value
from .effects import Scope, SideEffect

_BRACES = re.compile(r"(\{\{|\}\}|\{\})")
_PRINTF_ARGUMENT_LIMIT = 32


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
        if arguments > _PRINTF_ARGUMENT_LIMIT:
            self.fail(f"prints at most {_PRINTF_ARGUMENT_LIMIT} numbers at once, not {arguments}")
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
