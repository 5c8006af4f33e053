"""The base of ops that name one element of a buffer."""

from collections.abc import Sequence
from typing import NamedTuple, cast

from xdsl.dialects.builtin import MemRefType
from xdsl.ir import Attribute, SSAValue
from xdsl.parser import Parser, UnresolvedOperand
from xdsl.printer import Printer

from ...errors import counted
from ...numerics.dtypes import INDEX
from ...types.layout import is_memref
from ..base import NvOp, Value, parse_attributes_and_type, type_of


class ParsedAccess(NamedTuple):
    buffer: SSAValue
    indices: list[SSAValue]
    attributes: dict[str, Attribute]


def element_type_of(buffer: Value) -> Attribute:
    """Gives some type for what is no memref too, leaving the complaint to the verifier."""
    type = type_of(buffer)
    return type.element_type if is_memref(type) else type


class AccessOp(NvOp):
    """An op written `values, %buffer[indices] : memref`, with its operands in that order."""

    @property
    def _buffer_position(self) -> int:
        return len(self.get_irdl_definition().operands) - 2

    @property
    def accessed(self) -> SSAValue:
        return self.operands[self._buffer_position]

    @property
    def subscripts(self) -> Sequence[SSAValue]:
        return self.operands[self._buffer_position + 1 :]

    @property
    def memref(self) -> MemRefType:
        return cast(MemRefType, self.accessed.type)

    def check(self) -> None:
        type = self.accessed.type
        if not is_memref(type):
            self.fail(f"needs a memref, not {type}")
        rank, subscripts = len(type.shape), self.subscripts
        if len(subscripts) != rank:
            self.fail(f"{type} needs {counted(rank, 'index', 'indices')}, not {len(subscripts)}")
        for subscript in subscripts:
            self.require_type(subscript, INDEX.type, "an index")

    @staticmethod
    def parse_leading_operand(parser: Parser) -> UnresolvedOperand:
        operand = parser.parse_unresolved_operand()
        parser.parse_punctuation(",")
        return operand

    @classmethod
    def parse_access(cls, parser: Parser) -> ParsedAccess:
        """Parses `%buffer[indices] attributes : memref`."""
        buffer = parser.parse_unresolved_operand()
        advice = f"{cls.name}: an index is a value such as %i; nv.constant makes one of a number"
        indices = parser.parse_comma_separated_list(
            parser.Delimiter.SQUARE, lambda: parser.parse_unresolved_operand(advice)
        )
        attributes, type = parse_attributes_and_type(parser)
        return ParsedAccess(
            cls.resolve(parser, buffer, type),
            [cls.resolve_any(parser, index, INDEX.type) for index in indices],
            attributes,
        )

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_list(self.operands[: self._buffer_position + 1], printer.print_ssa_value)
        with printer.in_square_brackets():
            printer.print_list(self.subscripts, printer.print_ssa_value)
        self.print_syntax(printer, (), [self.accessed.type])
