"""New arrays, from the library of a call's arguments."""

import sys
from collections.abc import Sequence
from contextlib import nullcontext
from math import prod
from typing import Any, NamedTuple

import numpy as np
from xdsl.ir import Attribute

from ...dialect.numerics.dtypes import lane_count, packed_dtype
from ...dialect.types.layout import element_bits
from ..errors import ArgumentError
from .array_dtypes import numpy_dtype
from .buffers import row_major
from .packing import PackedArray
from .views import HOST, ArrayView, Form, Refusal, Stream, dlpack_view, library_of

ALIGNMENT = 256


def host_bytes(size: int, make: Any = np.empty) -> ArrayView:
    memory = make(size + ALIGNMENT, np.uint8)
    skipped = -memory.ctypes.data % ALIGNMENT
    array = memory[skipped : skipped + size]
    return ArrayView(
        memory.ctypes.data + skipped, Form("uint8", (size,), None), HOST, True, "numpy", array
    )


class Made(NamedTuple):
    """How an array lies over bytes."""

    size: int
    shape: Sequence[int]
    element: Attribute
    index_bits: int


class Arrays:
    """The library is that of the first array that is not NumPy's."""

    def __init__(self, values: Sequence[Any], device: int, stream: Stream | None) -> None:
        arrays = (each.data if isinstance(each, PackedArray) else each for each in values)
        others = (a for a in arrays if hasattr(a, "__dlpack__") and not isinstance(a, np.ndarray))
        self._example: Any = next(others, None)
        self._library = "numpy" if self._example is None else library_of(self._example.__class__)
        self._device, self._stream = device, stream
        # PyTorch keeps a captured graph's memory for it. CuPy would give it out again.
        has_pool = self._library == "cupy" and not (stream and stream.graph is not None)
        self.has_allocator = device == HOST or self._library == "torch" or has_pool
        """Whether `allocate` gives memory on the device."""
        self.allocated: list[ArrayView] = []
        self.made: list[tuple[object, object, Made]] = []
        """Each array that `typed` gave, with its bytes."""

    def allocate(self, size: int) -> ArrayView:
        """Bytes whose owner is an array of uint8."""
        if self._library not in ("torch", "cupy"):
            return host_bytes(size)
        # A view with another dtype needs some bytes.
        module, length = sys.modules[self._library], max(size, 16)
        # An allocator must know the stream, since it gives freed memory out again at once.
        if self._library == "torch":
            with self._on_stream(module.cuda):
                array = module.empty(length, dtype=module.uint8, device=self._example.device)
            address = array.data_ptr()
        else:
            with module.cuda.Device(self._device), self._on_stream(module.cuda):
                array = module.empty(length, module.uint8)
            address = array.data.ptr
        view = ArrayView(
            address, Form("uint8", (size,), None), self._device, True, self._library, array
        )
        self.allocated.append(view)
        return view

    def _on_stream(self, cuda: Any) -> Any:
        if self._stream is None or self._stream.library == self._library:
            return nullcontext()
        handle, device = self._stream.handle, self._device
        if self._library == "cupy":
            return cuda.ExternalStream(handle)
        return cuda.stream(
            cuda.ExternalStream(handle, device) if handle else cuda.default_stream(device)
        )

    def typed(
        self, data: Any, size: int, shape: Sequence[int], element: Attribute, bits: int
    ) -> Any:
        """An array over the first `size` of the bytes that `allocate` gave."""
        dtype, full = stored_as(shape, element, bits)
        scalar: Any = dtype
        if self._library == "torch":
            scalar = getattr(sys.modules["torch"], dtype.name, None)
        if scalar is None:
            raise ArgumentError(f"PyTorch has no dtype for a result of {element}")
        usable = len(data) - len(data) % dtype.itemsize
        array = data[:usable].view(scalar)[: size // dtype.itemsize].reshape(full)
        if self._namespace is not None:
            array, _ = self._standard("asarray", array, dtype, None)
        array = _as_result(array, shape, element, bits)
        self.made.append((array, data, Made(size, shape, element, bits)))
        return array

    @property
    def _namespace(self) -> Any:
        """That of the array API, for a library that we know only through DLPack."""
        is_standard = self._library == "other" and hasattr(self._example, "__array_namespace__")
        return self._example.__array_namespace__() if is_standard else None

    def _standard(
        self, function: str, argument: object, dtype: np.dtype[Any], stream: Stream | None
    ) -> tuple[Any, ArrayView]:
        """Such a library may lack the dtype, or narrow it silently, as JAX does 64 bits."""
        namespace, name = self._namespace, dtype.name
        options = {"dtype": getattr(namespace, name, dtype), "device": self._example.device}
        try:
            array = getattr(namespace, function)(argument, **options)
            view = dlpack_view(array, stream)
        except (Refusal, TypeError, ValueError) as error:
            raise ArgumentError(f"the arrays' library makes no result of {name}: {error}") from None
        if view.form.dtype != name:
            raise ArgumentError(
                f"the arrays' library gives {view.form.dtype} for a result of {name}"
            )
        return array, view

    def empty_on_gpu(
        self, shape: Sequence[int], element: Attribute, bits: int
    ) -> tuple[Any, ArrayView] | None:
        """An array of such a library, if the call is on its GPU."""
        if self._namespace is None or self._device == HOST:
            return None
        dtype, full = stored_as(shape, element, bits)
        array, view = self._standard("empty", full, dtype, self._stream)
        strides = zip(full, view.form.strides or (), row_major(full), strict=False)
        if 0 not in full and any(size > 1 and found != dense for size, found, dense in strides):
            raise ArgumentError("the arrays' library makes arrays that are not row-major")
        return _as_result(array, shape, element, bits), view


def is_packed(element: Attribute) -> bool:
    return packed_dtype(element) is not None and not lane_count(element)


def stored_as(
    shape: Sequence[int], element: Attribute, index_bits: int
) -> tuple[np.dtype[Any], tuple[int, ...]]:
    """The scalar dtype and the shape of the library's array."""
    if is_packed(element):
        return np.dtype(np.uint8), (-(-prod(shape) * element_bits(element, index_bits) // 8),)
    dtype = numpy_dtype(element, index_bits)
    return dtype.base, (*shape, *dtype.shape)


def _as_result(array: Any, shape: Sequence[int], element: Attribute, index_bits: int) -> Any:
    if not is_packed(element):
        return array
    return PackedArray(array, tuple(shape), numpy_dtype(element, index_bits))
