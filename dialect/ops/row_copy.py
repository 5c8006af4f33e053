"""A tile's copy whose rows each come from a place of their own."""

from collections.abc import Sequence
from math import prod
from typing import Self, cast

from xdsl.dialects.builtin import MemRefType, UnitAttr, i1
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.irdl import (
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    region_def,
    traits_def,
    var_operand_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import IsTerminator

from ..errors import OpError, counted, listed
from ..numerics.dtypes import INDEX
from ..types.attributes import Memory
from ..types.layout import is_memref, memory_of, sizes_of
from .base import Value, parse_types
from .control.structured import IfOp, RegionOp, yielded
from .effects import Barrier, Fills, Reads, is_pure
from .memory.access import require_in_bounds
from .memory.buffers import LoadOp


@irdl_op_definition
class RowCopyOp(RegionOp):
    """The whole block copies rows of a global buffer to a shared tile, between two barriers.

    The tile is the target's dimensions after those that are given indices. The region takes the
    number of one of the tile's rows. It yields whether that row is wanted, the source's indices of
    the row's first element and, optionally, the column of the source at which to stop. Rows that
    are not wanted, and elements past that column, become zeros. So do elements that are out of
    bounds, unless `inside` promises that there are no others.

    Example:
        nv.row_copy %x to %tile[] : memref<?x?xf32>, memref<8x32xf32, #nv.memory<shared>> (%r) {
          %is_wanted = nv.lt %r, %n : index
          %row = nv.add %r, %r : index
          nv.yield %is_wanted, %row, %j : i1, index, index
        }
    """

    name = "nv.row_copy"

    source = operand_def()
    target = operand_def()
    target_indices = var_operand_def()
    body = region_def()

    inside = opt_prop_def(UnitAttr)

    traits = traits_def(Reads("source"), Fills("target", indices="target_indices"), Barrier())

    def __init__(
        self,
        source: Value,
        target: Value,
        target_indices: Sequence[Value],
        body: Region | None = None,
        inside: bool = False,
    ) -> None:
        """Without `body`, makes an empty one that takes the row's number."""
        super().__init__(
            operands=[source, target, target_indices],
            result_types=[[]],
            regions=[body or Region(Block(arg_types=[INDEX.type]))],
            properties={"inside": UnitAttr() if inside else None},
        )

    @property
    def global_type(self) -> MemRefType:
        return cast(MemRefType, self.source.type)

    @property
    def shared_type(self) -> MemRefType:
        return cast(MemRefType, self.target.type)

    @property
    def tile(self) -> list[int]:
        return [size or 0 for size in sizes_of(self.shared_type)[len(self.target_indices) :]]

    @property
    def rows(self) -> int:
        return prod(self.tile[:-1])

    @property
    def is_wanted(self) -> SSAValue:
        return yielded(self.body)[0]

    @property
    def source_indices(self) -> Sequence[SSAValue]:
        """Values of the region, or from outside it."""
        return yielded(self.body)[1 : 1 + len(self.global_type.shape)]

    @property
    def column_limit(self) -> SSAValue | None:
        return next(iter(yielded(self.body)[1 + len(self.global_type.shape) :]), None)

    def check(self) -> None:
        one, other = self.source.type, self.target.type
        if not (is_memref(one) and is_memref(other)):
            self.fail(f"copies from a memref to a memref, not {one} to {other}")
        if (memory_of(one), memory_of(other)) != (Memory.GLOBAL, Memory.SHARED):
            self.fail(f"copies from global to shared memory, not {one} to {other}")
        if one.element_type != other.element_type:
            self.fail(f"cannot convert {one.element_type} to {other.element_type}")
        if self.results:
            self.fail("has no results")
        if not (rank := len(one.shape)) or not self.tile or 0 in self.tile:
            self.fail(f"needs a source with rows, and a tile of static sizes in {other}")
        for index in self.target_indices:
            self.require_type(index, INDEX.type, "an index")
        self.check_region(self.body, "the region", [INDEX.type])
        found = [value.type for value in yielded(self.body)]
        if found != [i1, *[INDEX.type] * (rank + (len(found) == rank + 2))]:
            self.fail(
                f"the region must yield an i1, {counted(rank, 'index', 'indices')} and optionally "
                f"a column limit, not {listed(found)}"
            )
        for op in self.body.walk():
            if not only_finds_indices(op):
                raise OpError(
                    op, f"cannot be in {self.name}, which only computes and loads global scalars"
                )

    def check_constant_indices(self) -> None:
        """Only the global side is clipped."""
        require_in_bounds(self, self.target, self.target_indices)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        def index() -> SSAValue:
            return cls.resolve_any(parser, parser.parse_unresolved_operand(), INDEX.type)

        inside = parser.parse_optional_keyword("inside") is not None
        source = parser.parse_unresolved_operand()
        parser.parse_keyword("to", " and the target")
        target = parser.parse_unresolved_operand()
        indices = parser.parse_comma_separated_list(parser.Delimiter.SQUARE, index)
        parser.parse_punctuation(":", " and the two memrefs' types")
        one, other = cls.resolve_all(parser, [source, target], parse_types(parser))
        with parser.in_parens():
            row = parser.parse_argument(expect_type=False).resolve(INDEX.type)
        op = cls(one, other, indices, parser.parse_region([row]), inside)
        return op.with_attributes(parser.parse_optional_attr_dict())

    def print(self, printer: Printer) -> None:
        for word, buffer in (
            (" inside " if self.inside else " ", self.source),
            (" to ", self.target),
        ):
            printer.print_string(word)
            printer.print_ssa_value(buffer)
        with printer.in_square_brackets():
            printer.print_list(self.target_indices, printer.print_ssa_value)
        printer.print_string(" : ")
        printer.print_list([self.source.type, self.target.type], printer.print_attribute)
        printer.print_string(" ")
        with printer.in_parens():
            printer.print_list(self.body.block.args, printer.print_ssa_value)
        self.print_body(printer, self.body)
        self.print_attributes(printer)


def only_finds_indices(op: Operation) -> bool:
    """Whether it computes, branches or loads from global memory, leaving aside its regions."""
    if isinstance(op, LoadOp):
        return memory_of(op.memref) is Memory.GLOBAL and not op.is_volatile
    is_computation = is_pure(type(op)) and not op.regions
    return is_computation or isinstance(op, IfOp) or op.has_trait(IsTerminator)
