"""The tensor maps of a launch: checked against its arrays, and encoded for either device."""

import ctypes
import struct
from collections.abc import Callable
from functools import cache, lru_cache
from typing import NamedTuple, cast

from xdsl.dialects.builtin import MemRefType

from ..dialect.layout import round_up
from ..dialect.tensor_maps import TensorMap, element_code
from .buffers import Buffer
from .driver import bindings, call
from .errors import DriverError
from .views import Refusal, View

_ANY_STRIDE, _NOT_INTERLEAVED, _L2_PROMOTION_128B = 16, 0, 2
_CUDA_12 = 12000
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


@cache
def _encoder() -> Callable[..., int]:
    """The bindings' own wrapper does not give the map the alignment that cuda.h asks for."""
    integer, pointer = ctypes.c_uint, ctypes.c_void_p
    prototype = ctypes.CFUNCTYPE(integer, pointer, integer, integer, *[pointer] * 5, *[integer] * 4)
    return prototype(int(call("cuGetProcAddress", b"cuTensorMapEncodeTiled", _CUDA_12, 0)))


@lru_cache(256)
def encode_for_gpu(tensor: Tensor, address: int) -> bytes:
    map, rank, size = tensor.map, len(tensor.sizes), _FOR_THE_CPU.size
    room = ctypes.create_string_buffer(2 * size)
    encoded = round_up(ctypes.addressof(room), size)
    wide, narrow = ctypes.c_uint64 * rank, ctypes.c_uint32 * rank
    status = _encoder()(
        encoded,
        tensor.element_code,
        rank,
        address,
        wide(*tensor.sizes),
        wide(*tensor.strides, _ANY_STRIDE),
        narrow(*reversed(map.box)),
        narrow(*[1] * rank),
        _NOT_INTERLEAVED,
        map.swizzle_code,
        _L2_PROMOTION_128B,
        map.fills_nan,
    )
    if status:
        raise DriverError(f"cuTensorMapEncodeTiled failed with {bindings().CUresult(status).name}")
    return ctypes.string_at(encoded, size)
