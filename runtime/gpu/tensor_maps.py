"""Encodes tensor maps through the driver."""

import ctypes
from collections.abc import Callable
from functools import cache, lru_cache

from ...dialect.types.layout import round_up
from ..errors import DriverError
from ..launch.tensor_maps import ANY_STRIDE, Tensor
from .driver import bindings, call

_NOT_INTERLEAVED, _L2_PROMOTION_128B = 0, 2
_CUDA_12, _MAP_BYTES = 12000, 128


@cache
def _encoder() -> Callable[..., int]:
    """The bindings' own wrapper does not give the map the alignment that cuda.h asks for."""
    integer, pointer = ctypes.c_uint, ctypes.c_void_p
    prototype = ctypes.CFUNCTYPE(integer, pointer, integer, integer, *[pointer] * 5, *[integer] * 4)
    return prototype(int(call("cuGetProcAddress", b"cuTensorMapEncodeTiled", _CUDA_12, 0)))


@lru_cache(256)
def encode_for_gpu(tensor: Tensor, address: int) -> bytes:
    map, rank, size = tensor.map, len(tensor.sizes), _MAP_BYTES
    room = ctypes.create_string_buffer(2 * size)
    encoded = round_up(ctypes.addressof(room), size)
    wide, narrow = ctypes.c_uint64 * rank, ctypes.c_uint32 * rank
    status = _encoder()(
        encoded,
        tensor.element_code,
        rank,
        address,
        wide(*tensor.sizes),
        wide(*tensor.strides, ANY_STRIDE),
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
