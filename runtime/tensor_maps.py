"""The tensor maps of a launch: checked against its arrays, and encoded for either device."""

import ctypes
import struct
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple, cast

from xdsl.dialects.builtin import MemRefType

from ..dialect.tensor_maps import TensorMap, element_code
from .buffers import Buffer
from .driver import bindings, call
from .views import Refusal, View

_ANY_STRIDE, _L2_PROMOTION_128B = 16, 2
_FOR_THE_CPU = struct.Struct("6Q10I4I24x")


class Tensor(NamedTuple):
    """All that a tensor map holds but the address, with the innermost dimension first."""

    map: TensorMap
    element_code: int
    element_bytes: int
    sizes: tuple[int, ...]
    strides: tuple[int, ...]
    """In bytes, for each dimension but the innermost."""


class MapArgument(NamedTuple):
    offset: int
    tensor: Tensor
    pointer_offset: int
    """Of the array's address, which is known only once the array is on the device."""
    stand_in: int
    """The address to use instead, or 0."""


def map_argument(
    offset: int, map: TensorMap, buffer: Buffer, zeros: Callable[[], View]
) -> MapArgument:
    """An empty array, for which there is no tensor map, is stood in for by a zero."""
    shape, strides, bits, *_ = buffer.extent
    if problem := map.array_problem(shape, strides, bits // 8):
        raise Refusal(problem)
    is_empty = 0 in shape
    shape = (1,) * len(shape) if is_empty else shape
    steps = (_ANY_STRIDE if n == 1 else s * bits // 8 for n, s in zip(shape, strides, strict=True))
    code = element_code(cast(MemRefType, buffer.argument.type).element_type)
    tensor = Tensor(map, code, bits // 8, shape[::-1], tuple(steps)[-2::-1])
    return MapArgument(offset, tensor, buffer.offset, zeros().address if is_empty else 0)


def encode_for_cpu(tensor: Tensor, address: int) -> bytes:
    """As in cpu/machine.cuh."""
    map, rank = tensor.map, len(tensor.sizes)
    rows = (0, *tensor.strides), tensor.sizes, map.box[::-1]
    numbers = (number for row in rows for number in (*row, *[0] * (5 - rank)))
    return _FOR_THE_CPU.pack(
        address, *numbers, rank, tensor.element_bytes, map.swizzle, map.fills_nan
    )


@lru_cache(256)
def encode_for_gpu(tensor: Tensor, address: int) -> bytes:
    driver, map = bindings(), tensor.map
    encoded = call(
        "cuTensorMapEncodeTiled",
        driver.CUtensorMapDataType(tensor.element_code),
        len(tensor.sizes),
        address,
        [driver.cuuint64_t(size) for size in tensor.sizes],
        # The driver wants an array even where it reads none of it.
        [driver.cuuint64_t(stride) for stride in tensor.strides or [_ANY_STRIDE]],
        [driver.cuuint32_t(side) for side in reversed(map.box)],
        [driver.cuuint32_t(1) for _ in map.box],
        driver.CUtensorMapInterleave(0),
        driver.CUtensorMapSwizzle(map.swizzle_code),
        driver.CUtensorMapL2promotion(_L2_PROMOTION_128B),
        driver.CUtensorMapFloatOOBfill(int(map.fills_nan)),
    )
    return ctypes.string_at(encoded.getPtr(), _FOR_THE_CPU.size)
