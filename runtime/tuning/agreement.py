"""Whether two runs of a kernel left the same results in an array."""

from collections.abc import Iterable
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray
from xdsl.dialects.builtin import MemRefType
from xdsl.ir import Attribute

from ...dialect.numerics.dtypes import dtype_of, lane_type
from ..launch.array_dtypes import numpy_dtype
from ..launch.buffers import Buffer

_NARROW, _SINGLE, _DOUBLE = 2.0**-6, 2.0**-10, 2.0**-30
_F32_BITS = 23
_MOST_SAMPLED = 1 << 16


def _element(buffer: Buffer) -> Attribute:
    return cast(MemRefType, buffer.argument.type).element_type


def _mantissa_bits(buffer: Buffer) -> int | None:
    """None unless it holds floats or complex numbers, in whole bytes."""
    dtype = dtype_of(lane_type(_element(buffer)))
    if dtype is None or (dtype.bits or 0) < 8:
        return None
    return format.mantissa_bits if (format := (dtype.part or dtype).format) else None


def tolerance_for(buffers: Iterable[Buffer]) -> float:
    """A kernel may round to its narrowest array's type on the way, as attention does."""
    bits = min((n for n in map(_mantissa_bits, buffers) if n is not None), default=_F32_BITS)
    return _NARROW if bits < _F32_BITS else _SINGLE if bits == _F32_BITS else _DOUBLE


def agree(
    buffer: Buffer,
    expected: NDArray[np.uint8],
    found: NDArray[np.uint8],
    tolerance: float,
    index_bits: int,
) -> bool:
    """The two hold the bytes that the buffer spans. All but floats must be equal."""
    if np.array_equal(expected, found):
        return True
    if (bits := _mantissa_bits(buffer)) is None:
        return False
    dtype = numpy_dtype(_element(buffer), index_bits)
    one, other = (_elements(buffer, data, dtype) for data in (expected, found))
    # A sum that nearly cancels has the error of a typical result, and not of its own size.
    sample = np.abs(one.reshape(-1)[:: one.size // _MOST_SAMPLED | 1])
    sizes = sample[np.isfinite(sample) & (sample > 0)]
    typical = float(np.median(sizes)) if sizes.size else 0.0
    two_last_places = min(2.0 ** (1 - bits), 0.5)
    with np.errstate(all="ignore"):
        relative = max(tolerance, two_last_places)
        return np.allclose(other, one, relative, tolerance * typical, equal_nan=True)


def _elements(buffer: Buffer, data: NDArray[np.uint8], dtype: np.dtype[Any]) -> NDArray[Any]:
    extent = buffer.extent
    strides = [stride * dtype.itemsize for stride in extent.strides]
    view: NDArray[Any] = np.ndarray(extent.shape, dtype, data, -extent.low, strides)
    return view.astype(np.float32) if dtype.base.itemsize < 4 else view
