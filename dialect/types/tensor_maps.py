"""The descriptors through which TMA reaches an array, and the limits that cuda.h gives them."""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

from xdsl.dialects.builtin import MemRefType
from xdsl.ir import Attribute

from ..errors import either
from ..numerics.dtypes import BF16, F16, F32, F64, dtype_of
from .compound import OpaqueType
from .layout import given_strides, layout_of, sizes_of
from .swizzle import SPANS

TENSOR_MAP = OpaqueType("asyncCopy::TensorMap", 128, 128)
TILE_ALIGNMENT = 128
_UNIT, _MOST_DIMENSIONS, _LARGEST_BOX = 16, 5, 256
_LARGEST_SIZE, _STRIDE_LIMIT = 1 << 31, 1 << 40
# CUtensorMapDataType. Only filling with NaN tells a float from any other bits.
_FLOAT_CODES, _CODES_BY_SIZE = {F16: 6, F32: 7, F64: 8, BF16: 9}, {1: 0, 2: 1, 4: 2, 8: 4}


class TensorMap(NamedTuple):
    argument: int
    """The position of the memref."""
    swizzle: int
    fills_nan: bool
    stores: bool
    box: tuple[int, ...]
    """The tile's size in each of the memref's dimensions."""

    @staticmethod
    def from_numbers(numbers: Sequence[int]) -> "TensorMap":
        argument, swizzle, fills_nan, stores, *box = numbers
        return TensorMap(argument, swizzle, bool(fills_nan), bool(stores), tuple(box))

    @property
    def numbers(self) -> tuple[int, ...]:
        return self.argument, self.swizzle, int(self.fills_nan), int(self.stores), *self.box

    @property
    def swizzle_code(self) -> int:
        """CUtensorMapSwizzle."""
        return (0, *SPANS).index(self.swizzle)

    def problem(self, memref: MemRefType) -> str | None:
        """As far as the type tells."""
        size, rank = layout_of(memref.element_type).size, len(memref.shape)
        if size not in _CODES_BY_SIZE:
            return (
                f"TMA moves elements of {either(_CODES_BY_SIZE)} bytes, not {memref.element_type}"
            )
        if self.fills_nan and dtype_of(memref.element_type) not in _FLOAT_CODES:
            return f"TMA has a NaN for {either(_FLOAT_CODES)}, not for {memref.element_type}"
        if not 1 <= rank <= _MOST_DIMENSIONS or len(self.box) != rank:
            return f"TMA takes 1 to {_MOST_DIMENSIONS} dimensions, not the {rank} of {memref}"
        if not all(1 <= side <= _LARGEST_BOX for side in self.box):
            return f"a TMA tile has sides of at most {_LARGEST_BOX}, not {max(self.box)}"
        row = self.box[-1] * size
        if row % _UNIT or (self.swizzle and (row != self.swizzle or row not in SPANS)):
            return f"a TMA tile has rows of a multiple of {_UNIT} bytes, not {row}"
        # What is not known yet is given a value that passes.
        sizes = [_UNIT if n is None else n for n in sizes_of(memref)]
        row_major = [prod(sizes[n + 1 :]) for n in range(rank)]
        strides = [_UNIT if n is None else n for n in given_strides(memref) or row_major]
        problem = self.array_problem(sizes, strides, size)
        return problem and f"{memref} {problem}"

    def array_problem(
        self, sizes: Sequence[int], strides: Sequence[int], element_bytes: int
    ) -> str | None:
        """The strides count elements."""
        if 0 in sizes:
            return "is empty, so TMA cannot fill a tile of it with NaN" if self.fills_nan else None
        if max(sizes) > _LARGEST_SIZE:
            return f"has a dimension of {max(sizes)}, but TMA takes at most 2^31"
        for size, stride in zip(sizes[:-1], strides, strict=False):
            step = stride * element_bytes
            if size > 1 and (step % _UNIT or step not in range(_STRIDE_LIMIT)):
                return (
                    f"has a stride of {step} bytes, but TMA needs multiples of {_UNIT} from 0 to "
                    "2^40; pad its rows"
                )
        # No manual says so, but an H100 writes the rest of the last 16 bytes.
        if self.stores and (row := sizes[-1] * element_bytes) % _UNIT:
            return f"has rows of {row} bytes, but TMA stores whole pieces of {_UNIT}; pad its rows"
        return None


def element_code(element: Attribute) -> int:
    dtype = dtype_of(element)
    return (dtype and _FLOAT_CODES.get(dtype)) or _CODES_BY_SIZE[layout_of(element).size]
