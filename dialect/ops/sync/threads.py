"""Thread ids, the block barrier, and the convergent ops of a warp.

Each warp op takes an optional `mask %lanes`, a `ui32` with a bit for each lane that takes part, by
default all. Every lane in it that has not exited must reach the same kind of op with the same mask.
"""

from typing import Literal, Self, TypeAlias

from xdsl.dialects.builtin import IntAttr, StringAttr, UnitAttr, i1
from xdsl.ir import SSAValue
from xdsl.irdl import (
    irdl_op_definition,
    operand_def,
    opt_operand_def,
    opt_prop_def,
    prop_def,
    result_def,
    traits_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import MemoryWriteEffect, Pure

from ...arch import WARP_SIZE
from ...errors import either
from ...numerics.dtypes import I32, INDEX, UI32, Kind, dtype_of
from ...traversal import ancestors
from ...types.attributes import PARALLEL_AXES, ParallelType, ParallelTypeAttr, parse_choice
from ...types.schedule import ScheduleAttr
from ..base import (
    NeedsArch,
    NvOp,
    Value,
    parse_attributes_and_type,
    parse_word,
    print_word,
    type_of,
)
from ..effects import Barrier, Convergent, Scope
from ..functions import reject_memrefs

ShuffleMode: TypeAlias = Literal["idx", "up", "down", "xor"]
VoteMode: TypeAlias = Literal["any", "all", "ballot"]

SHUFFLE_MODES = ("idx", "up", "down", "xor")
VOTE_MODES = ("any", "all", "ballot")


class AxisOp(NvOp):
    axis = prop_def(ParallelTypeAttr)
    result = result_def()

    traits = traits_def(Pure())

    def __init__(self, axis: ParallelType | str) -> None:
        super().__init__(
            result_types=[INDEX.type], properties={"axis": ParallelTypeAttr(ParallelType(axis))}
        )

    def check(self) -> None:
        if self.axis.data not in PARALLEL_AXES:
            self.fail(f"the axis must be {either(PARALLEL_AXES)}, not {self.axis.data}")
        self.require_result(INDEX.type)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        axis = parse_choice(parser, PARALLEL_AXES, f"{cls.name}: expected an axis")
        return cls(axis).with_attributes(parser.parse_optional_attr_dict())

    def print(self, printer: Printer) -> None:
        printer.print_string(f" {self.axis.data}")
        self.print_attributes(printer)


@irdl_op_definition
class IdOp(AxisOp):
    """This block's or thread's position along an axis. Example: %thread = nv.id TIDx"""

    name = "nv.id"


@irdl_op_definition
class ExtentOp(AxisOp):
    """How many blocks or threads there are along an axis. Example: %blocks = nv.extent BIDx"""

    name = "nv.extent"


@irdl_op_definition
class BarrierOp(NvOp):
    """Waits for every thread of the block, and orders their accesses. Example: nv.barrier"""

    name = "nv.barrier"

    traits = traits_def(Barrier())

    def __init__(self) -> None:
        super().__init__()


@irdl_op_definition
class BarrierAnyOp(NvOp):
    """An `nv.barrier` that tells whether any thread holds true.

    Example: %someone = nv.barrier_any %busy : i1 -> i1
    """

    name = "nv.barrier_any"

    predicate = operand_def()
    result = result_def()

    traits = traits_def(Barrier())

    def __init__(self, predicate: Value) -> None:
        super().__init__(operands=[predicate], result_types=[i1])

    def check(self) -> None:
        self.require_type(self.predicate, i1, "the predicate")
        self.require_result(i1)


@irdl_op_definition
class SegmenterSetOp(NvOp):
    """Splits a kernel into two launches, the second after the first. Example: nv.segmenter_set"""

    name = "nv.segmenter_set"

    schedule = opt_prop_def(ScheduleAttr, prop_name="nv.schedule")
    """In a host function: for the kernel that is made of the device code after it."""
    keeps_kernel = opt_prop_def(UnitAttr, prop_name="nv.same_kernel")
    """In a host function: both launches are to be of one kernel, which a schedule may fuse."""

    traits = traits_def(MemoryWriteEffect())

    def __init__(self) -> None:
        super().__init__()

    def check(self) -> None:
        is_hosts = any(outer.name == "nv.host" for outer in ancestors(self))
        if (parent := self.parent_op()) and parent.name != "nv.kernel" and not is_hosts:
            self.fail(f"belongs directly in a kernel, not in {parent.name}")
        if self.schedule is not None and parent and not is_hosts:
            self.fail("takes a schedule only in a host function; put it on the kernel")


class WarpOp(NvOp):
    """An op that the lanes named by a mask, by default the whole warp, must all reach."""

    traits = traits_def(Convergent(Scope.WARP, mask="mask"))

    def check_mask(self, mask: SSAValue | None) -> None:
        if mask is not None:
            self.require_type(mask, UI32.type, "the mask")

    @classmethod
    def parse_mask(cls, parser: Parser) -> SSAValue | None:
        if parser.parse_optional_keyword("mask") is None:
            return None
        return cls.resolve_any(parser, parser.parse_unresolved_operand(), UI32.type)

    @staticmethod
    def print_mask(printer: Printer, mask: SSAValue | None) -> None:
        if mask is not None:
            printer.print_string(" mask ")
            printer.print_ssa_value(mask)


class _MaskOnlyOp(WarpOp):
    mask = opt_operand_def()

    def __init__(self, mask: Value | None = None) -> None:
        results = [i1] * len(self.get_irdl_definition().results)
        super().__init__(operands=[mask], result_types=results)

    def check(self) -> None:
        self.check_mask(self.mask)
        if self.results:
            self.require_result(i1)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        return cls(cls.parse_mask(parser)).with_attributes(parser.parse_optional_attr_dict())

    def print(self, printer: Printer) -> None:
        self.print_mask(printer, self.mask)
        self.print_attributes(printer)


@irdl_op_definition
class WarpBarrierOp(_MaskOnlyOp):
    """Waits for the lanes of a warp, and orders their accesses. Example: nv.warp_barrier"""

    name = "nv.warp_barrier"


@irdl_op_definition
class ElectSyncOp(_MaskOnlyOp):
    """True in exactly one lane of the warp. Example: %leader = nv.elect_sync"""

    name = "nv.elect_sync"

    result = result_def()

    traits = traits_def(NeedsArch("sm_90"))


@irdl_op_definition
class ShuffleOp(WarpOp):
    """A value of any type, as another lane of the warp holds it.

    `idx` reads the given lane; `up` and `down` read that many lanes below and above; `xor` reads
    the lane whose number differs in the given bits. A lane with none to read keeps its own value.
    `width` splits the warp into groups that shuffle apart. The lane is of any integer type.

    Example:
        %other = nv.shuffle xor %x, %distance : f32
        %first = nv.shuffle idx %x, %lane width 8 mask %active : f32
    """

    name = "nv.shuffle"

    mode = prop_def(StringAttr)
    width = opt_prop_def(IntAttr)
    value = operand_def()
    lane = operand_def()
    mask = opt_operand_def()
    result = result_def()

    def __init__(
        self,
        mode: ShuffleMode,
        value: Value,
        lane: Value,
        width: int | None = None,
        mask: Value | None = None,
    ) -> None:
        super().__init__(
            operands=[value, lane, mask],
            result_types=[type_of(value)],
            properties={
                "mode": StringAttr(mode),
                "width": None if width is None else IntAttr(width),
            },
        )

    def check(self) -> None:
        self.require_word(self.mode, SHUFFLE_MODES, "the mode")
        reject_memrefs(self, "shuffle")
        dtype = dtype_of(self.lane.type)
        if dtype is None or dtype.kind not in Kind.INTEGER:
            self.fail(f"the lane must be an integer, not {self.lane.type}")
        if self.width is not None and (self.width.data < 1 or WARP_SIZE % self.width.data):
            self.fail(f"the width must be 1, 2, 4, 8, 16 or 32, not {self.width.data}")
        self.check_mask(self.mask)
        self.require_result(self.value.type)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        mode = parse_word(parser, cls.name, SHUFFLE_MODES)
        operand = parser.parse_unresolved_operand()
        parser.parse_punctuation(",", " and the lane")
        lane = cls.resolve_any(parser, parser.parse_unresolved_operand(), I32.type)
        width = parser.parse_integer(False) if parser.parse_optional_keyword("width") else None
        mask = cls.parse_mask(parser)
        attributes, type = parse_attributes_and_type(parser)
        op = cls("idx", cls.resolve(parser, operand, type), lane, width, mask)
        op.mode = mode
        return op.with_attributes(attributes)

    def print(self, printer: Printer) -> None:
        print_word(printer, self.mode)
        printer.print_string(" ")
        printer.print_list((self.value, self.lane), printer.print_ssa_value)
        if self.width is not None:
            printer.print_string(f" width {self.width.data}")
        self.print_mask(printer, self.mask)
        self.print_syntax(printer, (), [self.value.type])


@irdl_op_definition
class VoteOp(WarpOp):
    """Whether `any` or `all` lanes hold true; or, for `ballot`, a `ui32` with a bit for each.

    Example: %lanes = nv.vote ballot %found
    """

    name = "nv.vote"

    mode = prop_def(StringAttr)
    predicate = operand_def()
    mask = opt_operand_def()
    result = result_def()

    def __init__(self, mode: VoteMode, predicate: Value, mask: Value | None = None) -> None:
        super().__init__(
            operands=[predicate, mask],
            result_types=[UI32.type if mode == "ballot" else i1],
            properties={"mode": StringAttr(mode)},
        )

    def check(self) -> None:
        self.require_word(self.mode, VOTE_MODES, "the mode")
        self.require_type(self.predicate, i1, "the predicate")
        self.check_mask(self.mask)
        self.require_result(UI32.type if self.mode.data == "ballot" else i1)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        mode = parse_word(parser, cls.name, VOTE_MODES)
        predicate = cls.resolve_any(parser, parser.parse_unresolved_operand(), i1)
        op = cls("ballot" if mode.data == "ballot" else "any", predicate, cls.parse_mask(parser))
        op.mode = mode
        return op.with_attributes(parser.parse_optional_attr_dict())

    def print(self, printer: Printer) -> None:
        print_word(printer, self.mode)
        printer.print_string(" ")
        printer.print_ssa_value(self.predicate)
        self.print_mask(printer, self.mask)
        self.print_attributes(printer)
