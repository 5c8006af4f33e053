"""Between ml_dtypes' arrays, which give each element a byte, and dense sub-byte memory."""

import sys
from dataclasses import dataclass
from math import gcd, prod
from typing import Any

import numpy as np

from ...dialect.numerics.dtypes import packed_dtype
from .array_dtypes import ir_type, numpy_dtype


@dataclass(frozen=True, eq=False)
class PackedArray:
    """Elements of less than a byte, row-major and dense, the first in the lowest bits."""

    data: Any
    """A flat uint8 array of any library, on any device."""
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    def __post_init__(self) -> None:
        object.__setattr__(self, "shape", tuple(self.shape))
        object.__setattr__(self, "dtype", numpy_dtype(ir_type(self.dtype)))
        _width(self.dtype)
        if min(self.shape, default=0) < 0:
            raise ValueError(f"a shape has no negative size, unlike {self.shape}")


def _width(dtype: object) -> int:
    row = packed_dtype(ir_type(dtype))
    if row is None:
        raise ValueError(f"only fp4, fp6 and 4-bit integers are packed, not {dtype}")
    return row.width()


def _regroup(codes: Any, before: int, after: int, count: int) -> np.ndarray[Any, Any]:
    """The first `count` codes of `after` bits, from codes of `before` bits."""
    bits = before * after // gcd(before, after)
    groups = np.pad(codes, (0, -len(codes) % (bits // before))).reshape(-1, bits // before)
    whole = np.zeros(len(groups), np.uint32)
    for n, shift in enumerate(range(0, bits, before)):
        whole |= (groups[:, n] & ((1 << before) - 1)).astype(np.uint32) << shift
    parts = [(whole >> shift).astype(np.uint8) for shift in range(0, bits, after)]
    return (np.stack(parts, axis=1) & ((1 << after) - 1)).reshape(-1)[:count]


def pack(array: Any) -> PackedArray:
    """A packed copy of an array of ml_dtypes' fp4, fp6 or 4-bit integers."""
    array = np.asarray(array)
    width = _width(array.dtype)
    data = _regroup(array.ravel().view(np.uint8), width, 8, -(-array.size * width // 8))
    return PackedArray(data, array.shape, array.dtype)


def unpack(packed: Any, dtype: Any = None) -> np.ndarray[Any, Any]:
    """An ml_dtypes array, from a PackedArray or from uint8 bytes and their elements' dtype."""
    is_whole = isinstance(packed, PackedArray)
    data = packed.data if is_whole else packed
    if str(getattr(data, "dtype", "")).endswith("_x2"):
        data, dtype = data.view(sys.modules["torch"].uint8), dtype or data.dtype
    data = np.asarray(data)
    if data.dtype != np.uint8 or not (is_whole or (dtype is not None and data.ndim)):
        raise ValueError("unpack takes a PackedArray, or an array of uint8 and a dtype")
    dtype = packed.dtype if is_whole else numpy_dtype(ir_type(dtype))
    width = _width(dtype)
    shape = packed.shape if is_whole else (*data.shape[:-1], data.shape[-1] * 8 // width)
    if data.size * 8 < prod(shape) * width:
        raise ValueError(f"{data.size} bytes are too few for the shape {shape} of {dtype}")
    if not is_whole and data.ndim > 1 and data.shape[-1] * 8 % width:
        raise ValueError(f"rows of {data.shape[-1]} bytes are no whole {width}-bit elements")
    return _regroup(data.ravel(), 8, width, prod(shape)).view(dtype).reshape(shape)
