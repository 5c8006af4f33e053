"""Tensor cores, and moving their fragments. All 32 lanes of a warp must reach the same op.

A *fragment* is a lane's share of a matrix. Lane `4 * g + t` holds, in each 32-bit word, the `t`-th
word of row `g` of one block of 8 rows by 16 bytes.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self, cast

from xdsl.dialects.builtin import UnitAttr
from xdsl.ir import Attribute, Operation
from xdsl.irdl import (
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer

from ..arch import Arch
from ..errors import either
from ..numerics.dtypes import (
    F16,
    F32,
    I32,
    INDEX,
    DType,
    dtype_of,
    lane_count,
    lane_dtype,
    lane_type,
)
from ..types.attributes import Memory
from ..types.layout import given_strides, layout_of, memory_of, sizes_of
from .base import NeedsArch, Value, type_of
from .effects import Reads, Writes
from .memory.access import AccessOp
from .sync.threads import WarpOp

ROW_BYTES = 16


class MatrixAccessOp(AccessOp, WarpOp):
    trans = opt_prop_def(UnitAttr)

    @property
    def fragment_type(self) -> Attribute:
        return (self.results or self.operands)[0].type

    @property
    def blocks(self) -> int:
        return layout_of(self.fragment_type).size // 4

    def check(self) -> None:
        super().check()
        memref, type = self.memref, self.fragment_type
        if memory_of(memref) is not Memory.SHARED:
            self.fail(f"needs a buffer in #nv.memory<shared>, not {memref}")
        dtype = dtype_of(memref.element_type)
        bits = 0 if dtype is None or dtype is INDEX else dtype.width()
        if bits not in ((16,) if self.trans else (8, 16, 32)):
            widths = "16 bits to transpose" if self.trans else "8, 16 or 32 bits"
            self.fail(f"needs elements of {widths}, not {memref.element_type}")
        lanes = [words * 32 // bits for words in (1, 2, 4)]
        if lane_type(type) != memref.element_type or lane_count(type) not in lanes:
            self.fail(f"moves a vector of {either(lanes)} {memref.element_type}, not {type}")
        sizes, strides = sizes_of(memref), given_strides(memref)
        steps = sizes[-1:] if strides is None else [*strides[:-1], None if strides[-1] == 1 else 1]
        if not sizes or any((step or 0) * bits % (8 * ROW_BYTES) for step in steps):
            self.fail(f"needs contiguous rows of a multiple of {ROW_BYTES} bytes, unlike {memref}")

    @staticmethod
    def parse_fragment_type(parser: Parser) -> Attribute:
        parser.parse_punctuation(",", " and the fragment's type")
        return parser.parse_type()

    def print(self, printer: Printer) -> None:
        printer.print_string(" trans" if self.trans else "")
        super().print(printer)
        printer.print_string(", ")
        printer.print_attribute(self.fragment_type)


@irdl_op_definition
class LdMatrixOp(MatrixAccessOp):
    """Reads 1, 2 or 4 blocks from shared memory, one for each word of the fragment.

    Lane `8 * b + r` names the 16 aligned bytes of row `r` of block `b`; the indices of any lanes
    left over count for nothing. `trans` transposes each block.

    Example: %a = nv.ldmatrix %tile[%i, %j] : memref<16x16xf16, #nv.memory<shared>>, vector<8xf16>
    """

    name = "nv.ldmatrix"

    buffer = operand_def()
    indices = var_operand_def()
    result = result_def()

    traits = traits_def(Reads("buffer"))

    def __init__(
        self, buffer: Value, indices: Sequence[Value], type: Attribute, trans: bool = False
    ) -> None:
        properties = {"trans": UnitAttr() if trans else None}
        super().__init__(operands=[buffer, indices], result_types=[type], properties=properties)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        trans = parser.parse_optional_keyword("trans") is not None
        buffer, indices, attributes = cls.parse_access(parser)
        op = cls(buffer, indices, cls.parse_fragment_type(parser), trans)
        return op.with_attributes(attributes)


@irdl_op_definition
class StMatrixOp(MatrixAccessOp):
    """Writes blocks to shared memory, as `nv.ldmatrix` reads them.

    Example: nv.stmatrix %c, %tile[%i, %j] : memref<16x16xf16, #nv.memory<shared>>, vector<8xf16>
    """

    name = "nv.stmatrix"

    value = operand_def()
    buffer = operand_def()
    indices = var_operand_def()

    traits = traits_def(Writes("buffer"), NeedsArch("sm_90"))

    def __init__(
        self, value: Value, buffer: Value, indices: Sequence[Value], trans: bool = False
    ) -> None:
        properties = {"trans": UnitAttr() if trans else None}
        super().__init__(operands=[value, buffer, indices], properties=properties)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        trans = parser.parse_optional_keyword("trans") is not None
        operand = cls.parse_leading_operand(parser)
        buffer, indices, attributes = cls.parse_access(parser)
        value = cls.resolve(parser, operand, cls.parse_fragment_type(parser))
        return cls(value, buffer, indices, trans).with_attributes(attributes)


@dataclass(frozen=True)
class MmaFamily:
    operands: dict[str, str]
    """The dtypes that A and B may each have, with PTX's names."""
    accumulators: dict[DType, str]
    k_sizes: dict[int, str]
    """Each K, with its lowest architecture."""


MMA_FAMILIES = (
    MmaFamily({"f16": "f16"}, {F32: "f32", F16: "f16"}, {8: "sm_75", 16: "sm_80"}),
    MmaFamily({"bf16": "bf16"}, {F32: "f32"}, {8: "sm_80", 16: "sm_80"}),
    MmaFamily({"f8E4M3FN": "e4m3", "f8E5M2": "e5m2"}, {F32: "f32"}, {32: "sm_89"}),
    MmaFamily({"i8": "s8", "ui8": "u8"}, {I32: "s32"}, {16: "sm_80", 32: "sm_80"}),
)
TF32 = MmaFamily({"f32": "tf32"}, {F32: "f32"}, {4: "sm_80", 8: "sm_80"})
"""Apart from the others, since it drops bits of its operands: it must be asked for."""


def mma_family(a: Attribute, b: Attribute) -> MmaFamily | None:
    """For these types of elements."""
    return next((each for each in MMA_FAMILIES if {str(a), str(b)} <= each.operands.keys()), None)


MMA_OPERANDS = "f16, bf16, fp8 or 8-bit integers by the same"


@dataclass(frozen=True)
class _MmaArch(NeedsArch):
    def needed_by(self, op: Operation) -> Arch:
        mma = cast(MmaOp, op)
        return Arch.named(mma.family.k_sizes[mma.k])


@irdl_op_definition
class MmaOp(WarpOp):
    """A * B + C, for A of 16 x K, B of K x 8 and C of 16 x 8, each held as fragments.

    A's words go down the blocks and then across; B's are those of its transpose. Of C, a lane has
    columns `2 * t` and `2 * t + 1` of row `g`, and then of row `g + 8`. The hardware chooses the
    order and the rounding of a float sum; an integer sum wraps. f32 operands are read as tf32,
    without their last 13 bits.

    Example: %d = nv.mma %a, %b, %c : vector<8xbf16>, vector<4xbf16>, vector<4xf32>
    """

    name = "nv.mma"

    a = operand_def()
    b = operand_def()
    c = operand_def()
    result = result_def()

    traits = traits_def(_MmaArch("sm_75"))

    def __init__(self, a: Value, b: Value, c: Value) -> None:
        super().__init__(operands=[a, b, c], result_types=[type_of(c)])

    @property
    def family(self) -> MmaFamily:
        a, b = lane_type(self.a.type), lane_type(self.b.type)
        family = TF32 if a == b == F32.type else mma_family(a, b)
        if family is None:
            self.fail(f"multiplies f32, {MMA_OPERANDS}, not {self.a.type} by {self.b.type}")
        return family

    @property
    def k(self) -> int:
        return 2 * (lane_count(self.a.type) or 0)

    depth = k
    """The released name."""

    def check(self) -> None:
        family, (a, b, c) = self.family, self.operand_types
        if self.k not in family.k_sizes or lane_count(b) != self.k // 4:
            shapes = either(f"{k // 2} and {k // 4} (K = {k})" for k in family.k_sizes)
            self.fail(f"needs fragments of A and B with {shapes} lanes, not {a} and {b}")
        if lane_count(c) != 4 or lane_dtype(c) not in family.accumulators:
            legal = either(family.accumulators)
            self.fail(f"accumulates {lane_type(a)} in a vector of 4 {legal}, not in {c}")
        self.require_result(c)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        start = parser.pos
        operands, attributes = cls.parse_typed_operands(parser)
        if len(operands) != 3:
            parser.raise_error(f"nv.mma: takes 3 operands, not {len(operands)}", start)
        return cls(*operands).with_attributes(attributes)

    def print(self, printer: Printer) -> None:
        self.print_typed_operands(printer, self.operands)
