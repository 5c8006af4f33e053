"""The base of ops that name one element of a buffer."""

from collections.abc import Sequence
from typing import NamedTuple, cast

from xdsl.dialects.builtin import MemRefType
from xdsl.ir import Attribute, SSAValue
from xdsl.parser import Parser, UnresolvedOperand
from xdsl.printer import Printer

from ...errors import counted, describe
from ...numerics.dtypes import INDEX
from ...types.layout import is_memref, sizes_of
from ..base import NvOp, Value, parse_attributes_and_type, type_of
from ..constant import constant_integer


class ParsedAccess(NamedTuple):
    buffer: SSAValue
    indices: list[SSAValue]
    attributes: dict[str, Attribute]


def element_type_of(buffer: Value) -> Attribute:
    """Gives some type for what is no memref too, leaving the complaint to the verifier."""
    type = type_of(buffer)
    return type.element_type if is_memref(type) else type


def require_in_bounds(
    op: NvOp, buffer: SSAValue, indices: Sequence[SSAValue], lanes: int = 1
) -> None:
    """Of the indices that are constants. `lanes` elements follow each other from the last."""
    sizes = sizes_of(cast(MemRefType, buffer.type))
    for dimension, (index, size) in enumerate(zip(indices, sizes, strict=False)):
        first, count = constant_integer(index), lanes if dimension == len(sizes) - 1 else 1
        if first is not None and (first < 0 or (size is not None and first + count > size)):
            vector = f"a vector of {count} at " if count > 1 else ""
            limit = "" if size is None else f", whose size is {size}"
            op.fail(
                f"{vector}index {first} is out of bounds for dimension {dimension} "
                f"of {describe(buffer)}{limit}"
            )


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

    def check_constant_indices(self) -> None:
        require_in_bounds(self, self.accessed, self.subscripts)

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
