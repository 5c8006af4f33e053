"""Checks an array against the memref or the pointer that it is passed as."""

import struct
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import accumulate
from math import prod
from operator import mul
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from xdsl.dialects.builtin import MemRefType
from xdsl.ir import Attribute

from ...dialect import ArgumentAbi
from ...dialect.abi.alignment import ALIGNMENT, shape_problem, transposed_type
from ...dialect.numerics.dtypes import INDEX, lane_count, packed_dtype
from ...dialect.types.layout import element_bits, given_strides, layout_of, sizes_of
from .array_dtypes import numpy_dtype
from .views import ArrayView, Form, Refusal

_OVERLAP_EFFORT = 100_000


class Extent(NamedTuple):
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    """In elements."""
    element_bits: int
    low: int
    high: int
    """With `low`, the bytes that it spans, counted from its first element."""
    dynamic: bytes
    """The sizes and strides that follow the pointer."""


class Buffer(NamedTuple):
    argument: ArgumentAbi
    offset: int
    """Of its pointer, among the kernel's parameters."""
    view: ArrayView
    extent: Extent
    is_written: bool

    @property
    def span(self) -> range:
        return range(self.view.address + self.extent.low, self.view.address + self.extent.high)


class Memory(NamedTuple):
    """A memref of a host function. It has passed the checks of its type."""

    view: ArrayView
    extent: Extent
    origin: int
    """The address of the buffer that it is a view of."""
    lease: object = None
    """Keeps a temporary from being used again."""

    @property
    def span(self) -> range:
        return range(self.view.address + self.extent.low, self.view.address + self.extent.high)


def row_major(shape: Sequence[int]) -> tuple[int, ...]:
    return tuple(accumulate(reversed(shape), mul, initial=1))[-2::-1] if shape else ()


def extent_of(
    shape: tuple[int, ...],
    strides: tuple[int, ...],
    bits: int,
    dynamic: Sequence[int],
    index_bits: int,
) -> Extent:
    reaches = [(size - 1) * stride for size, stride in zip(shape, strides, strict=True)]
    low = 0 if 0 in shape else sum(reach for reach in reaches if reach < 0)
    high = 0 if 0 in shape else sum(reach for reach in reaches if reach > 0) + 1
    largest = max(-low, high, *map(abs, dynamic))
    if largest not in INDEX.integer_range(index_bits):
        raise Refusal(f"reaches {largest} elements, too many for index_bits={index_bits}")
    packed = struct.pack(f"{len(dynamic)}{'q' if index_bits == 64 else 'i'}", *dynamic)
    return Extent(shape, strides, bits, low * bits // 8, -(-high * bits // 8), packed)


class BufferType:
    """What a memref asks of an array. A pointer takes a row-major array of any shape."""

    def __init__(self, element: Attribute, memref: MemRefType | None, index_bits: int) -> None:
        self._memref = memref
        self._index_bits = index_bits
        self._element = numpy_dtype(element, index_bits)
        self._bits = element_bits(element, index_bits) if memref else 8 * self._element.itemsize
        self._packed_lanes = packed_dtype(element) if memref and lane_count(element) else None
        self.alignment = layout_of(element, index_bits).alignment
        # Launch after launch passes arrays of the same few forms.
        self.extent = lru_cache(64)(self._extent)

    def _extent(self, form: Form) -> Extent:
        shape, strides = (self._in_packed_elements if self._bits < 8 else self._in_elements)(form)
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
        dynamic = [found for size, found in zip(sizes, shape, strict=True) if size is None]
        dynamic += [found for stride, found in zip(wanted, strides, strict=True) if stride is None]
        extent = extent_of(shape, strides, self._bits, dynamic, self._index_bits)
        return extent._replace(dynamic=b"") if memref is None else extent

    def _in_packed_elements(self, form: Form) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """The last dimension has as many elements as its bytes hold."""
        own, bits, name = str(self._element), self._bits, str(form.dtype)
        assert self._memref is not None
        if form.packed_in is not None:
            if name != own:
                raise Refusal(f"holds {name}, but must hold {own}; nothing converts silently")
            needed, data = -(-prod(form.shape) * bits // 8), form.packed_in
            is_dense = data.strides in (None, (1,)) or needed < 2
            if (str(data.dtype), tuple(data.shape)) != ("uint8", (needed,)) or not is_dense:
                raise Refusal(f"needs {needed} contiguous uint8 for its shape {form.shape}")
            return form.shape, row_major(form.shape)
        if name == own:
            raise Refusal(
                f"is an unpacked array of {name}, with a byte for each element; "
                "pass xdsl_nv.runtime.pack(array), or its uint8 bytes"
            )
        if name not in ("uint8", f"{own}_x{8 / bits:g}", f"bits{bits}x{8 / bits:g}"):
            raise Refusal(f"holds {name}, but must hold packed {own}, or its bytes as uint8")
        if not form.shape:
            return (), ()
        *outer, count = form.shape
        *steps, step = row_major(form.shape) if form.strides is None else form.strides
        if (step != 1 and count > 1) or any(
            n > 1 and 8 * s % bits for n, s in zip(outer, steps, strict=True)
        ):
            raise Refusal(f"needs contiguous bytes in rows of whole {bits}-bit elements")
        last, static = count * 8 // bits, sizes_of(self._memref)[-1:]
        if static == [last - 1] and (last - 1) * bits > 8 * (count - 1):
            if prod(outer) > 1 and given_strides(self._memref) is None:
                raise Refusal("has rows that end inside a byte, so it must be a PackedArray")
            last -= 1  # The last byte is only partly used.
        return (*outer, last), (*(8 * s // bits for s in steps), 1)

    def _in_elements(self, form: Form) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """The shape and strides, less the last dimensions, which hold an element's own lanes."""
        scalar, lanes = self._element.base, self._element.shape
        is_named = isinstance(form.dtype, str)
        if form.packed_in is not None or form.dtype != (str(scalar) if is_named else scalar):
            advice = "nothing converts silently"
            if self._packed_lanes:
                advice = f"pass the packed bytes: pack(array).data.reshape(-1, {lanes[0]})"
            raise Refusal(f"holds {form.dtype}, but must hold {scalar}; {advice}")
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


def transposed(buffer: Buffer, order: Sequence[int]) -> Buffer:
    """For the tests of alignment and overlap. An empty order leaves it as it is."""
    if not order:
        return buffer
    extent, type = buffer.extent, transposed_type(buffer.argument.type, order)
    shape, strides = (tuple(row[n] for n in order) for row in (extent.shape, extent.strides))
    extent = extent._replace(shape=shape, strides=strides)
    return buffer._replace(argument=replace(buffer.argument, type=type), extent=extent)


def alignment_problem(memref: MemRefType, buffer: Buffer | Memory) -> str | None:
    """Why it breaks the promise of `nv.aligned`, with the strides that a kernel would get."""
    shape, found, bits, *_ = buffer.extent
    given = given_strides(memref)
    strides = given and [f if g is None else g for g, f in zip(given, found, strict=True)]
    past = buffer.view.address % ALIGNMENT
    return shape_problem(shape, strides, bits) or (
        f"starts {past} bytes past a multiple of {ALIGNMENT}" if past else None
    )


def overlap(a: Buffer | Memory, b: Buffer | Memory) -> bool:
    """Whether they share a byte. Interleaved views, as x[::2] and x[1::2], do not."""
    one, other = a.span, b.span
    if a.view.device != b.view.device or max(one.start, other.start) >= min(one.stop, other.stop):
        return False
    if min(a.extent.element_bits, b.extent.element_bits) < 8:
        return True
    try:
        return np.shares_memory(_unread_array(a), _unread_array(b), max_work=_OVERLAP_EFFORT)  # pyright: ignore[reportArgumentType]
    except np.exceptions.TooHardError:
        return True


def overlaps_itself(extent: Extent) -> bool:
    """False if each stride is longer than all that the shorter ones reach."""
    reach = 0
    for stride, size in sorted(zip(map(abs, extent.strides), extent.shape, strict=True)):
        if size > 1 and stride <= reach:
            return 0 not in extent.shape
        reach += stride * (size - 1)
    return False


def _unread_array(buffer: Buffer | Memory) -> np.ndarray[Any, Any]:
    """An array over the same addresses, which may be a GPU's."""
    extent = buffer.extent
    size = extent.element_bits // 8
    interface = {
        "version": 3,
        "data": (buffer.view.address, True),
        "typestr": f"|V{size}",
        "shape": extent.shape,
        "strides": tuple(stride * size for stride in extent.strides),
    }
    return np.asarray(SimpleNamespace(__array_interface__=interface))
