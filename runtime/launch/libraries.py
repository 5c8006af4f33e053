"""New arrays, from the library of a call's arguments."""

import sys
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

import numpy as np
from xdsl.ir import Attribute

from ...dialect.numerics.dtypes import lane_count, packed_dtype
from ..errors import ArgumentError
from .array_dtypes import numpy_dtype
from .packing import PackedArray
from .views import HOST, Form, Stream, View, dlpack_view, library_of

ALIGNMENT = 256


def host_bytes(size: int, make: Any = np.empty) -> View:
    memory = make(size + ALIGNMENT, np.uint8)
    skipped = -memory.ctypes.data % ALIGNMENT
    array = memory[skipped : skipped + size]
    return View(
        memory.ctypes.data + skipped, Form("uint8", (size,), None), HOST, True, "numpy", array
    )


class Arrays:
    """The library is that of the first array that is not NumPy's."""

    def __init__(self, values: Sequence[Any], device: int, stream: Stream | None) -> None:
        arrays = (each.data if isinstance(each, PackedArray) else each for each in values)
        others = (a for a in arrays if hasattr(a, "__dlpack__") and not isinstance(a, np.ndarray))
        self._example: Any = next(others, None)
        self._library = "numpy" if self._example is None else library_of(self._example.__class__)
        self._device, self._stream = device, stream
        self.has_allocator = device == HOST or self._library in ("torch", "cupy")
        """Whether `allocate` gives memory on the device."""

    def allocate(self, size: int) -> View:
        """Bytes whose owner is an array of uint8."""
        if self._library not in ("torch", "cupy"):
            return host_bytes(size)
        module, handle = sys.modules[self._library], self._stream.handle if self._stream else 0
        # A view with another dtype needs some bytes.
        length = max(size, 16)
        # An allocator must know the stream, since it gives freed memory out again at once.
        if self._library == "torch":
            with self._on_torch_stream(module.cuda):
                array = module.empty(length, dtype=module.uint8, device=self._example.device)
            address = array.data_ptr()
        else:
            with module.cuda.Device(self._device), module.cuda.ExternalStream(handle):
                array = module.empty(length, module.uint8)
            address = array.data.ptr
        return View(address, Form("uint8", (size,), None), self._device, True, self._library, array)

    def _on_torch_stream(self, cuda: Any) -> Any:
        if self._stream is None or self._stream.library == "torch":
            return nullcontext()
        handle, device = self._stream.handle, self._device
        return cuda.stream(
            cuda.ExternalStream(handle, device) if handle else cuda.default_stream(device)
        )

    def typed(
        self, data: Any, size: int, shape: Sequence[int], element: Attribute, bits: int
    ) -> Any:
        """An array over the first `size` of the bytes that `allocate` gave."""
        dtype = numpy_dtype(element, bits)
        if packed_dtype(element) and not lane_count(element):
            return PackedArray(data[:size], tuple(shape), dtype)
        scalar: Any = dtype.base
        if self._library == "torch":
            scalar = getattr(sys.modules["torch"], dtype.base.name, None)
        if scalar is None:
            raise ArgumentError(f"PyTorch has no dtype for a result of {element}")
        usable = len(data) - len(data) % dtype.base.itemsize
        flat = data[:usable].view(scalar)[: size // dtype.base.itemsize]
        array = flat.reshape((*shape, *dtype.shape))
        namespace = self._namespace
        return array if namespace is None else namespace.asarray(array)

    @property
    def _namespace(self) -> Any:
        """That of the array API, for a library that we know only through DLPack."""
        is_standard = self._library == "other" and hasattr(self._example, "__array_namespace__")
        return self._example.__array_namespace__() if is_standard else None

    def empty_on_gpu(
        self, shape: Sequence[int], element: Attribute, bits: int
    ) -> tuple[Any, View] | None:
        """An array of such a library, if the call is on its GPU."""
        if self._namespace is None or self._device == HOST:
            return None
        dtype = numpy_dtype(element, bits)
        full, name = (*shape, *dtype.shape), dtype.base.name
        scalar = getattr(self._namespace, name, dtype.base)
        array = self._namespace.empty(full, dtype=scalar, device=self._example.device)
        if (view := dlpack_view(array, self._stream)).form.dtype != name:
            raise ArgumentError(
                f"the arrays' library gives {view.form.dtype} for a result of {name}"
            )
        return array, view
