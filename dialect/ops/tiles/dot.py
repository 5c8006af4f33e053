"""Matrix multiplication of tiles."""

from typing import Self

from xdsl.dialects.builtin import UnitAttr
from xdsl.ir import Attribute
from xdsl.irdl import irdl_op_definition, operand_def, opt_prop_def, result_def, traits_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import Pure

from ...numerics.dtypes import BF16, E4M3, E5M2, F16, F32, F64, I8, I32, I64, UI8, DType, dtype_of
from ...types.tile import TileType
from ..base import Value
from .base import BlockTileOp, sides_text, tile_type_of

_ACCUMULATORS = (
    ((F16,), F32),
    ((BF16,), F32),
    ((E4M3, E5M2), F32),
    ((I8, UI8), I32),
    *(((dtype,), dtype) for dtype in (F32, F64, I32, I64)),
)


def accumulator_of(a: Attribute, b: Attribute) -> DType | None:
    """The type in which `nv.dot` sums products of these elements; None if it does not take them."""
    pair = {dtype_of(a), dtype_of(b)}
    return next((total for family, total in _ACCUMULATORS if pair.issubset(family)), None)


@irdl_op_definition
class DotOp(BlockTileOp):
    """`a * b + c` for matrices of M x K, K x N and M x N, summed in any order.

    Two of f16, two of bf16 and two of fp8 sum in f32, and 8-bit integers in i32, on tensor cores.
    f32, f64, i32 and i64 sum in their own type at full precision. With `tf32`, f32 operands may be
    cut to 10 bits of mantissa, for tensor cores.

    Example:
        %sums = nv.dot %a, %b, %c : !nv.tile<4x8xf32>, !nv.tile<8x8xf32>, !nv.tile<4x8xf32>
        %fast = nv.dot tf32 %a, %b, %c : !nv.tile<4x8xf32>, !nv.tile<8x8xf32>, !nv.tile<4x8xf32>
    """

    name = "nv.dot"

    allows_tf32 = opt_prop_def(UnitAttr, prop_name="tf32")
    a = operand_def()
    b = operand_def()
    c = operand_def()
    result = result_def()

    traits = traits_def(Pure())

    def __init__(self, a: Value, b: Value, c: Value, tf32: bool = False) -> None:
        total = tile_type_of(c, self.name)
        super().__init__(
            operands=[a, b, c],
            result_types=[TileType(total.shape, total.element)],
            properties={"tf32": UnitAttr() if tf32 else None},
        )

    @property
    def tf32(self) -> bool:
        return self.allows_tf32 is not None

    def check(self) -> None:
        a, b, c = (self.require_tile(v, f"operand {n}") for n, v in enumerate(self.operands, 1))
        if len(a.shape) != 2 or len(b.shape) != 2:
            self.fail(f"multiplies tiles of two axes, not {a} and {b}; loop over a batch")
        if a.shape[1] != b.shape[0]:
            self.fail(
                f"cannot multiply {sides_text(a.shape)} by {sides_text(b.shape)}: "
                f"K is {a.shape[1]} in one and {b.shape[0]} in the other"
            )
        if (total := accumulator_of(a.element, b.element)) is None:
            legal = "; ".join(" or ".join(map(str, family)) for family, _ in _ACCUMULATORS)
            self.fail(
                f"cannot multiply {a.element} by {b.element}; nv.cast both to one of: {legal}"
            )
        if self.tf32 and dtype_of(a.element) is not F32:
            self.fail(f"tf32 is for operands of f32, not {a.element}")
        shape = a.shape[0], b.shape[1]
        element = c.element if dtype_of(c.element) is total else total.type
        self.require_tile_of(self.c, shape, element, "the accumulator")
        self.require_tile_of(self.result, shape, element, "the result")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        tf32, position = parser.parse_optional_keyword("tf32"), parser.pos
        operands, attributes = cls.parse_typed_operands(parser)
        if len(operands) != 3:
            parser.raise_error(f"nv.dot: takes 3 operands, not {len(operands)}", position)
        has_own_type = parser.parse_optional_punctuation("->")
        return cls.create(
            operands=operands,
            result_types=[parser.parse_type() if has_own_type else operands[2].type],
            properties={"tf32": UnitAttr()} if tf32 else {},
            attributes=attributes,
        )

    def print(self, printer: Printer) -> None:
        if self.tf32:
            printer.print_string(" tf32")
        self.print_typed_operands(printer, self.operands)
        if self.result.type != self.c.type:
            printer.print_string(" -> ")
            printer.print_attribute(self.result.type)
