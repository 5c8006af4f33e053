"""The tensor maps of a launch: checked against its arrays, and encoded for the simulator."""

import struct
from collections.abc import Callable
from typing import NamedTuple, cast

from xdsl.dialects.builtin import MemRefType

from ...dialect.types.tensor_maps import TensorMap, element_code
from .buffers import Buffer
from .views import ArrayView, Refusal

ANY_STRIDE = 16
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
    offset: int, map: TensorMap, buffer: Buffer, zeros: Callable[[], ArrayView]
) -> MapArgument:
    """An empty array, for which there is no tensor map, is stood in for by a zero."""
    shape, strides, bits, *_ = buffer.extent
    if problem := map.array_problem(shape, strides, bits // 8):
        raise Refusal(problem)
    is_empty = 0 in shape
    shape = (1,) * len(shape) if is_empty else shape
    steps = (ANY_STRIDE if n == 1 else s * bits // 8 for n, s in zip(shape, strides, strict=True))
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
