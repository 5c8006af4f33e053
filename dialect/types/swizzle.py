"""The layout that spreads a shared tile's columns over the banks."""

from typing import cast

from xdsl.dialects.builtin import DYNAMIC_INDEX, MemRefLayoutAttr, MemRefType
from xdsl.ir import Data
from xdsl.ir.affine import AffineMap
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer

from ..errors import either
from ..numerics.dtypes import INDEX, dtype_of
from .attributes import Memory, MemoryAttr

SPANS = (32, 64, 128)
CHUNK = 16
"""The bytes that a swizzle keeps together."""


@irdl_attr_definition
class SwizzleAttr(Data[int], MemRefLayoutAttr):
    """Rows of 32, 64 or 128 bytes, whose 16-byte chunks are permuted as TMA permutes them.

    Indices are as for any row-major memref; the 8 chunks of a column then lie in different banks.

    Example: memref<64x64xbf16, #nv.swizzle<128>, #nv.memory<shared>>
    """

    name = "nv.swizzle"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> int:
        with parser.in_angle_brackets():
            return parser.parse_integer(allow_boolean=False)

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"<{self.data}>")

    def get_affine_map(self) -> AffineMap:
        raise NotImplementedError("a swizzle is an exclusive or, which no affine map has")


def swizzle_of(memref: MemRefType) -> int:
    """The bytes of a row; 0 if it is not swizzled."""
    return cast(SwizzleAttr, memref.layout).data if memref.layout.__class__ is SwizzleAttr else 0


def swizzled(byte: int, span: int) -> int:
    """Where a byte of the row-major order lies, and the other way round."""
    return byte ^ (byte >> 3 & span - CHUNK) if span else byte


def swizzle_problem(memref: MemRefType) -> str | None:
    span = cast(SwizzleAttr, memref.layout).data
    dtype, shape = dtype_of(memref.element_type), memref.get_shape()
    if span not in SPANS:
        return f"a swizzle spans {either(SPANS)} bytes, not {span}"
    if memref.memory_space != MemoryAttr(Memory.SHARED) or DYNAMIC_INDEX in shape:
        return f"{memref} is swizzled, so it needs static sizes and #nv.memory<shared>"
    if dtype is None or dtype is INDEX or dtype.is_sub_byte:
        return f"{memref} is swizzled, so it needs scalars of a fixed number of bytes"
    if len(shape) < 2 or shape[-1] * dtype.width() != 8 * span:
        return f"{memref} needs rows of {span} bytes, which is {8 * span // dtype.width()} elements"
    return None
