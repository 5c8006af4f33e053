"""Ops whose region combines two partial results. It must be associative, commutative and pure."""

from collections.abc import Sequence
from typing import Self

from xdsl.dialects.builtin import UnitAttr
from xdsl.ir import Attribute, Block, Region, SSAValue
from xdsl.irdl import (
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    region_def,
    traits_def,
    var_operand_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import is_side_effect_free

from ...errors import OpError, listed
from ...types.attributes import THREAD_AXES, Memory
from ...types.axes import ParallelTypeBitmap, ParallelTypeBitmapAttr
from ...types.layout import is_memref, memory_of, sizes_of
from ..base import Value, type_of
from ..effects import Barrier, Scratch
from ..functions import reject_memrefs
from ..memory.access import element_type_of
from .structured import RegionOp


class CombinerOp(RegionOp):
    body = region_def()

    @property
    def combined_types(self) -> Sequence[Attribute]:
        return self.result_types

    def check_combiner(self) -> None:
        types = self.combined_types
        self.check_region(self.body, "the combiner", [*types, *types])
        self.check_yield(self.body, "the combiner", types)
        for op in self.body.walk():
            if not op.regions and op.name != "func.call" and not is_side_effect_free(op):
                raise OpError(op, f"touches memory or other threads, which {self.name} cannot")


@irdl_op_definition
class CombineOp(CombinerOp):
    """Combines two lists of values by its region, as a reduction that a loop may carry.

    Example:
        %best, %at = nv.combine (%a = %x, %i = %m), (%b = %y, %j = %n) -> (f32, index) {
          %greater = nv.gt %b, %a : f32
          %tie = nv.eq %b, %a : f32
          %earlier = nv.lt %j, %i : index
          %wins_tie = nv.logical_and %tie, %earlier : i1
          %wins = nv.logical_or %greater, %wins_tie : i1
          %value = nv.where %wins, %b, %a : f32
          %place = nv.where %wins, %j, %i : index
          nv.yield %value, %place : f32, index
        }
    """

    name = "nv.combine"

    values = var_operand_def()

    flagged = opt_prop_def(UnitAttr, prop_name="nv.flagged")
    """The last value of each side says whether the others hold anything yet."""

    def __init__(
        self, left: Sequence[Value], right: Sequence[Value], body: Region | None = None
    ) -> None:
        """Without `body`, makes an empty one that takes the left values and then the right."""
        types = [type_of(value) for value in left]
        super().__init__(
            operands=[[*left, *right]],
            result_types=[types],
            regions=[body or Region(Block(arg_types=types * 2))],
        )

    def check(self) -> None:
        reject_memrefs(self, "combine")
        types = self.result_types
        if not types or list(self.values.types) != [*types, *types]:
            self.fail(f"takes {listed(types)} twice, not {listed(self.values.types)}")
        self.check_combiner()

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        left_names, left = cls.parse_assignments(parser)
        parser.parse_punctuation(",", " and the values to combine these with")
        right_names, right = cls.parse_assignments(parser)
        types = cls.parse_results(parser)
        values = [cls.resolve_all(parser, side, types) for side in (left, right)]
        names = zip([*left_names, *right_names], types * 2, strict=True)
        body = parser.parse_region([name.resolve(type) for name, type in names])
        return cls(values[0], values[1], body).with_attributes(parser.parse_optional_attr_dict())

    def print(self, printer: Printer) -> None:
        count, arguments = len(self.results), self.body.block.args
        printer.print_string(" ")
        self.print_assignments(printer, arguments[:count], self.values[:count])
        printer.print_string(", ")
        self.print_assignments(printer, arguments[count:], self.values[count:])
        self.print_results(printer)
        self.print_body(printer, self.body)
        self.print_attributes(printer)


def are_neighbours(axes: ParallelTypeBitmap) -> bool:
    """Whether threads that differ only along these axes have consecutive numbers."""
    return tuple(axes) == THREAD_AXES[3 : 3 + len(axes)]


def partials_needed(axes: ParallelTypeBitmap, threads: int) -> int:
    """Neighbours reduce by shuffles, which leaves two partial results in a warp."""
    return 2 * -(-threads // 32) if are_neighbours(axes) else threads


@irdl_op_definition
class BlockReduceOp(CombinerOp):
    """Reduces across the threads that differ only along these axes. Each gets the result.

    Every thread of the block must reach it, and it waits as `nv.barrier` does. It writes the shared
    buffer before that and reads it after. For a block of 1024 threads, the buffer needs 64 elements
    if the axes are TIDx and those directly after it, and 1024 otherwise.

    Example:
        %r = nv.block_reduce <TIDx> %x, %partials : memref<64xf32, #nv.memory<shared>> (%a, %b) {
          %sum = nv.add %a, %b : f32
          nv.yield %sum : f32
        }
    """

    name = "nv.block_reduce"

    axes = prop_def(ParallelTypeBitmapAttr)
    value = operand_def()
    partials = operand_def()

    traits = traits_def(Barrier(), Scratch("partials"))

    def __init__(
        self, axes: ParallelTypeBitmap, value: Value, partials: Value, body: Region | None = None
    ) -> None:
        """Without `body`, makes an empty one that takes two values."""
        super().__init__(
            operands=[value, partials],
            result_types=[[type_of(value)]],
            properties={"axes": ParallelTypeBitmapAttr(axes)},
            regions=[body or Region(Block(arg_types=[type_of(value)] * 2))],
        )

    def check(self) -> None:
        axes, memref = self.axes.data, self.partials.type
        if axes.has_bid() or not axes:
            self.fail(f"reduces along TIDx, TIDy or TIDz, not <{axes}>")
        function = self.parent_op()
        while function is not None and function.name not in ("nv.kernel", "func.func"):
            function = function.parent_op()
        needed = partials_needed(axes, getattr(function, "thread_limit", None) or 1024)
        if not (
            is_memref(memref)
            and memory_of(memref) is Memory.SHARED
            and len(sizes := sizes_of(memref)) == 1
            and (sizes[0] or 0) >= needed
        ):
            self.fail(f"needs a shared buffer of {needed} elements, not {memref}")
        self.require_type(self.value, memref.element_type, "the value")
        if self.result_types != (self.value.type,):
            self.fail(f"the result must be {self.value.type}, not {listed(self.result_types)}")
        self.check_combiner()

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        axes = ParallelTypeBitmapAttr.parse_parameter(parser)
        operand = parser.parse_unresolved_operand()
        parser.parse_punctuation(",", " and the shared buffer")
        buffer = parser.parse_unresolved_operand()
        parser.parse_punctuation(":", " and the buffer's type")
        partials = cls.resolve(parser, buffer, parser.parse_type())
        value: SSAValue = cls.resolve_any(parser, operand, element_type_of(partials))
        names = parser.parse_comma_separated_list(
            parser.Delimiter.PAREN, lambda: parser.parse_argument(expect_type=False)
        )
        body = parser.parse_region([name.resolve(value.type) for name in names])
        return cls(axes, value, partials, body).with_attributes(parser.parse_optional_attr_dict())

    def print(self, printer: Printer) -> None:
        printer.print_string(f" <{self.axes.data}> ")
        printer.print_list(self.operands, printer.print_ssa_value)
        printer.print_string(" : ")
        printer.print_attribute(self.partials.type)
        printer.print_string(" ")
        with printer.in_parens():
            printer.print_list(self.body.block.args, printer.print_ssa_value)
        self.print_body(printer, self.body)
        self.print_attributes(printer)
