"""Where an array's elements are, whichever library it comes from."""

import ctypes
import struct
import sys
from collections.abc import Callable
from functools import cache
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from .packing import PackedArray

HOST = -1
Library: TypeAlias = Literal["numpy", "torch", "cupy", "other", "workspace"]


class Refusal(Exception):
    """Why a value cannot be passed. Whoever knows the argument's name adds it."""


class Form(NamedTuple):
    dtype: str | np.dtype[Any]
    """A scalar's name, or NumPy's dtype."""
    shape: tuple[int, ...]
    strides: tuple[int, ...] | None
    """In bytes with NumPy's dtype, else in elements; None for row-major."""
    packed_in: "Form | None" = None
    """The bytes that hold a PackedArray."""


class ArrayView(NamedTuple):
    address: int
    form: Form
    device: int
    """A GPU's number, or HOST."""
    is_writable: bool
    library: Library
    owner: object
    """Keeps the memory alive."""


class Stream(NamedTuple):
    handle: int
    library: Library | None = None
    """The library whose current stream it is, if it was taken from one."""
    graph: int | None = None
    """The id of the graph that its work is being captured into."""


@cache
def library_of(cls: type) -> Library:
    classes: dict[Library, str] = {"numpy": "ndarray", "torch": "Tensor", "cupy": "ndarray"}
    for library, name in classes.items():
        if issubclass(cls, getattr(sys.modules.get(library), name, ())):
            return library
    return "other"


def view_of(value: Any, stream: Stream | None) -> ArrayView:
    """Work that the array's library has queued is ordered before `stream`, if there is one."""
    library = library_of(value.__class__)
    if library == "numpy":
        address, is_read_only = value.__array_interface__["data"]
        form = Form(value.dtype, value.shape, value.strides)
        return ArrayView(address, form, HOST, not is_read_only, library, value)
    if library == "torch":
        return _torch_view(value, stream)
    if isinstance(value, PackedArray):
        data = view_of(value.data, stream)
        return data._replace(form=Form(value.dtype.name, value.shape, None, data.form))
    if not hasattr(value, "__dlpack__"):
        raise Refusal(f"needs a NumPy array or one with __dlpack__, not {value.__class__.__name__}")
    return dlpack_view(value, stream)


def _torch_view(tensor: Any, stream: Stream | None) -> ArrayView:
    """What DLPack would say, read directly: it is faster, and tells PyTorch's own dtypes apart."""
    if tensor.is_conj() or tensor.is_neg():
        raise Refusal("is a lazy view; pass .resolve_conj().resolve_neg()")
    try:
        address, strides = tensor.data_ptr(), tensor.stride()
    except RuntimeError as error:
        raise Refusal(f"is no dense tensor: {error}") from error
    form = Form(_torch_name(tensor.dtype), tensor.shape, strides)
    view = ArrayView(address, form, tensor.get_device(), True, "torch", tensor)
    if not tensor.is_cuda:
        reach = sum((size - 1) * stride for size, stride in zip(form.shape, strides, strict=True))
        needed = (tensor.storage_offset() + reach + 1) * tensor.element_size()
        if not tensor.is_cpu or (tensor.numel() and needed > tensor.untyped_storage().nbytes()):
            raise Refusal("has no memory on a CPU or a CUDA GPU for all its elements")
    elif stream is not None and stream.library != "torch" and stream.graph is None:
        # Exporting makes the stream wait for PyTorch's own.
        torch = sys.modules["torch"]
        with torch.cuda.device(tensor.device):
            dlpack_view(tensor.detach().as_strided((0,), (1,)).view(torch.uint8), stream)
    return view


@cache
def _torch_name(dtype: object) -> str:
    return str(dtype).removeprefix("torch.")


# These follow dlpack.h.
_CPU, _CUDA, _CUDA_PINNED, _CUDA_MANAGED = 1, 2, 3, 13
_LEGACY_DEFAULT_STREAM, _NO_ORDERING = 1, -1
_READ_ONLY_OR_COPIED = 0b11
_VERSIONED_HEADER = struct.Struct("IIPPQ")
_TENSOR = struct.Struct("PiiiBBHPPQ")
_FAMILIES = {0: "int", 1: "uint", 2: "float", 4: "bfloat", 5: "complex"}
_FORMATS = {
    6: "bool",
    10: "float8_e4m3fn",
    11: "float8_e4m3fnuz",
    12: "float8_e5m2",
    13: "float8_e5m2fnuz",
    14: "float8_e8m0fnu",
    17: "float4_e2m1fn",
}

# Prototypes of our own, since those of `ctypes.pythonapi` are shared with other libraries.
_capsule_name: Callable[[object], bytes] = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_capsule_pointer: Callable[[object, bytes], int] = ctypes.PYFUNCTYPE(
    ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p
)(("PyCapsule_GetPointer", ctypes.pythonapi))


def _read(layout: struct.Struct, address: int) -> tuple[int, ...]:
    return layout.unpack(ctypes.string_at(address, layout.size))


def _integers(address: int, count: int) -> tuple[int, ...]:
    return struct.unpack(f"{count}q", ctypes.string_at(address, 8 * count))


def _export(array: Any, stream: int | None) -> object:
    try:
        try:
            return array.__dlpack__(stream=stream, max_version=(1, 1))
        except TypeError:
            return array.__dlpack__(stream=stream)
    except (BufferError, RuntimeError, ValueError) as error:
        raise Refusal(f"cannot be exported through DLPack: {error}") from error


def _consumer_stream(array: Any, stream: Stream | None) -> int | None:
    """What `__dlpack__` is to make wait for the work that is queued on the array."""
    if stream is None:
        # CuPy would make the default stream wait, which spoils a capture of its current one.
        return _NO_ORDERING if library_of(array.__class__) == "cupy" else None
    if stream.graph is None:
        return stream.handle or _LEGACY_DEFAULT_STREAM
    # A captured stream may not wait for work outside its graph. JAX would take -1 for a handle;
    # given no stream, it waits on the host.
    is_jax = isinstance(array, getattr(sys.modules.get("jax"), "Array", ()))
    return None if is_jax else _NO_ORDERING


def dlpack_view(array: Any, stream: Stream | None) -> ArrayView:
    kind, number = array.__dlpack_device__()
    if kind not in (_CPU, _CUDA_PINNED, _CUDA, _CUDA_MANAGED):
        raise Refusal(f"is on a device of DLPack type {int(kind)}, neither a CPU nor a CUDA GPU")
    device = number if kind in (_CUDA, _CUDA_MANAGED) else HOST
    capsule = _export(array, None if device == HOST else _consumer_stream(array, stream))
    # Left unclaimed, the capsule releases the array when it is itself released.
    name = _capsule_name(capsule)
    address, flags = _capsule_pointer(capsule, name), 0
    if name == b"dltensor_versioned":
        major, *_, flags = _read(_VERSIONED_HEADER, address)
        if major != 1:
            raise Refusal(f"uses DLPack {major}, but version 1 was asked for")
        address += _VERSIONED_HEADER.size
    data, _, _, rank, code, bits, lanes, shape, strides, offset = _read(_TENSOR, address)
    dtype = _FORMATS.get(code) or f"{_FAMILIES.get(code, f'DLPack type {code}, bits ')}{bits}"
    form = Form(
        dtype if lanes == 1 else f"{dtype}_x{lanes}",
        _integers(shape, rank),
        _integers(strides, rank) if strides else None,
    )
    is_writable = not flags & _READ_ONLY_OR_COPIED
    return ArrayView(data + offset, form, device, is_writable, library_of(array.__class__), capsule)
