"""The base of ops that name one element of a buffer."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self, TypeVar, cast

from xdsl.dialects.builtin import MemRefType, UnitAttr, i1
from xdsl.ir import Attribute, SSAValue
from xdsl.parser import Parser, UnresolvedOperand
from xdsl.printer import Printer

from ...errors import counted, describe
from ...numerics.dtypes import INDEX
from ...types.elements import is_tile
from ...types.layout import is_memref, sizes_of
from ..base import NvOp, Value, parse_attributes_and_type, type_of
from ..constant import constant_integer

_Op = TypeVar("_Op", bound=NvOp)


class ParsedAccess(NamedTuple):
    buffer: SSAValue
    indices: list[SSAValue]
    attributes: dict[str, Attribute]


class MaskedAccess(NamedTuple):
    """As it was parsed. Only tiles have a mask or a fill."""

    plain: ParsedAccess
    options: dict[str, SSAValue]
    """Those two, by the names of the properties that announce them."""

    def create(
        self,
        op: type[_Op],
        values: Sequence[SSAValue],
        results: Sequence[Attribute],
        **properties: Attribute | None,
    ) -> _Op:
        buffer, indices, attributes = self.plain
        given = {name: value for name, value in properties.items() if value is not None}
        return op.create(
            operands=[*values, buffer, *indices, *self.options.values()],
            result_types=results,
            properties=given | dict.fromkeys(self.options, UnitAttr()),
            attributes=attributes,
        )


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
        position, access = parser.pos, cls.parse_access_for(cls, parser)
        if access.options:
            parser.raise_error(f"{cls.name}: takes no mask and no `else`", position)
        return access.plain

    @staticmethod
    def parse_access_for(op: type[NvOp], parser: Parser) -> MaskedAccess:
        """Parses `%buffer[indices] mask %m else %fill attributes : memref`."""
        buffer = parser.parse_unresolved_operand()
        advice = f"{op.name}: an index is a value such as %i; nv.constant makes one of a number"
        indices = parser.parse_comma_separated_list(
            parser.Delimiter.SQUARE, lambda: parser.parse_unresolved_operand(advice)
        )
        options = {
            property: op.resolve_any(parser, parser.parse_unresolved_operand(), i1)
            for word, property in (("mask", "masked"), ("else", "filled"))
            if parser.parse_optional_keyword(word)
        }
        attributes, type = parse_attributes_and_type(parser)
        resolved = op.resolve(parser, buffer, type)
        values = [op.resolve_any(parser, index, INDEX.type) for index in indices]
        return MaskedAccess(ParsedAccess(resolved, values, attributes), options)

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_list(self.operands[: self._buffer_position + 1], printer.print_ssa_value)
        with printer.in_square_brackets():
            printer.print_list(self.subscripts, printer.print_ssa_value)
        self.print_syntax(printer, (), [self.accessed.type])


TILE_FORMS: dict[str, type[NvOp]] = {}
"""By name, the ops on tiles that a `TileableOp` hands over to."""


class TileableOp(AccessOp):
    """An access whose name and syntax also serve an op on tiles, which is a class of its own.

    So no analysis can take a tile's access for that of one element.
    """

    @classmethod
    def create(  # pyright: ignore[reportIncompatibleMethodOverride]
        cls,
        *,
        operands: Sequence[SSAValue] = (),
        result_types: Sequence[Attribute] = (),
        **others: Any,
    ) -> Self:
        moved = result_types[0] if result_types else operands[0].type if operands else None
        is_tiled = moved is not None and is_tile(moved)
        create = TILE_FORMS[cls.name].create if is_tiled else super().create
        return cast(Self, create(operands=operands, result_types=result_types, **others))

    @classmethod
    def parse_tileable(
        cls, parser: Parser, hint: str | None = None
    ) -> tuple[MaskedAccess, Attribute]:
        """Also parses the type that it moves, which may be left out for an element."""
        position, access = parser.pos, cls.parse_access_for(cls, parser)
        has_type = parser.parse_optional_punctuation(",")
        moved = parser.parse_type() if has_type else element_type_of(access.plain.buffer)
        if access.options and not is_tile(moved):
            parser.raise_error(
                f"{cls.name}: only a tile takes a mask or `else`, not {moved}; use nv.if", position
            )
        if hint and is_tile(moved):
            parser.raise_error(f"{cls.name}: a tile takes no hint, not '{hint}'", position)
        return access, moved
