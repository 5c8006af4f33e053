"""Checks an array against the memref or the pointer that it is passed as."""

import struct
from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate
from operator import mul
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from xdsl.dialects.builtin import MemRefType
from xdsl.ir import Attribute

from ..dialect import ArgumentAbi
from ..dialect.dtypes import INDEX
from ..dialect.layout import given_strides, layout_of, sizes_of
from .array_dtypes import numpy_dtype
from .views import Form, Refusal, View

_OVERLAP_EFFORT = 100_000


class Extent(NamedTuple):
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    """In elements."""
    element_bytes: int
    low: int
    high: int
    """With `low`, the bytes that it spans, counted from its first element."""
    dynamic: bytes
    """The sizes and strides that follow the pointer."""


class Buffer(NamedTuple):
    argument: ArgumentAbi
    offset: int
    """Of its pointer, among the kernel's parameters."""
    view: View
    extent: Extent
    is_written: bool

    @property
    def span(self) -> range:
        return range(self.view.address + self.extent.low, self.view.address + self.extent.high)


def row_major(shape: Sequence[int]) -> tuple[int, ...]:
    return tuple(accumulate(reversed(shape), mul, initial=1))[-2::-1] if shape else ()


class BufferType:
    """What a memref asks of an array. A pointer takes a row-major array of any shape."""

    def __init__(self, element: Attribute, memref: MemRefType | None, index_bits: int) -> None:
        self._memref = memref
        self._index_bits = index_bits
        self._element = numpy_dtype(element, index_bits)
        self.alignment = layout_of(element, index_bits).alignment
        # Launch after launch passes arrays of the same few forms.
        self.extent = lru_cache(64)(self._extent)

    def _extent(self, form: Form) -> Extent:
        shape, strides = self._in_elements(form)
        memref = self._memref
        sizes = [None] * len(shape) if memref is None else sizes_of(memref)
        if len(shape) != len(sizes):
            raise Refusal(f"has rank {len(shape)}, but {memref} has rank {len(sizes)}")
        if any(size not in (None, found) for size, found in zip(sizes, shape, strict=True)):
            raise Refusal(f"has the shape {shape}, which does not fit {memref}")
        given = None if memref is None else given_strides(memref)
        wanted = row_major(shape) if given is None else given
        is_empty = 0 in shape
        for size, stride, needed in zip(shape, strides, wanted, strict=True):
            if size > 1 and not is_empty and needed not in (None, stride):
                advice = "pass a contiguous copy, or declare the memref strided<[...]>"
                raise Refusal(
                    f"has the strides {strides} in elements, but "
                    + (
                        f"must be row-major; {advice}"
                        if given is None
                        else f"is passed as {memref}"
                    )
                )
        reaches = [(size - 1) * stride for size, stride in zip(shape, strides, strict=True)]
        low = 0 if is_empty else sum(reach for reach in reaches if reach < 0)
        high = 0 if is_empty else sum(reach for reach in reaches if reach > 0) + 1
        dynamic = [found for size, found in zip(sizes, shape, strict=True) if size is None]
        dynamic += [found for stride, found in zip(wanted, strides, strict=True) if stride is None]
        largest = max(-low, high, *map(abs, dynamic))
        if largest not in INDEX.integer_range(self._index_bits):
            raise Refusal(f"reaches {largest} elements, too many for index_bits={self._index_bits}")
        code = "q" if self._index_bits == 64 else "i"
        packed = b"" if memref is None else struct.pack(f"{len(dynamic)}{code}", *dynamic)
        size = self._element.itemsize
        return Extent(shape, strides, size, low * size, high * size, packed)

    def _in_elements(self, form: Form) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """The shape and strides, less the last dimensions, which hold an element's own lanes."""
        scalar, lanes = self._element.base, self._element.shape
        is_named = isinstance(form.dtype, str)
        if form.dtype != (str(scalar) if is_named else scalar):
            raise Refusal(f"holds {form.dtype}, but must hold {scalar}; nothing converts silently")
        shape = tuple(form.shape)
        unit = scalar.itemsize if is_named else 1
        strides = [unit * s for s in (row_major(shape) if form.strides is None else form.strides)]
        rank = len(shape) - len(lanes)
        if shape[rank:] != lanes or any(
            size > 1 and 0 not in shape and stride != dense * scalar.itemsize
            for size, stride, dense in zip(lanes, strides[rank:], row_major(lanes), strict=True)
        ):
            raise Refusal(f"must end in contiguous dimensions {lanes}, for each element's lanes")
        size = self._element.itemsize
        if any(n > 1 and stride % size for n, stride in zip(shape[:rank], strides, strict=False)):
            raise Refusal(
                f"has the strides {tuple(strides)} in bytes, not whole elements of {size}"
            )
        return shape[:rank], tuple(stride // size for stride in strides[:rank])


def overlap(a: Buffer, b: Buffer) -> bool:
    """Whether they share a byte. Interleaved views, as x[::2] and x[1::2], do not."""
    one, other = a.span, b.span
    if a.view.device != b.view.device or max(one.start, other.start) >= min(one.stop, other.stop):
        return False
    try:
        return np.shares_memory(_unread_array(a), _unread_array(b), max_work=_OVERLAP_EFFORT)  # pyright: ignore[reportArgumentType]
    except np.exceptions.TooHardError:
        return True


def _unread_array(buffer: Buffer) -> np.ndarray[Any, Any]:
    """An array over the same addresses, which may be a GPU's."""
    extent = buffer.extent
    interface = {
        "version": 3,
        "data": (buffer.view.address, True),
        "typestr": f"|V{extent.element_bytes}",
        "shape": extent.shape,
        "strides": tuple(stride * extent.element_bytes for stride in extent.strides),
    }
    return np.asarray(SimpleNamespace(__array_interface__=interface))
