"""The IR's types as dtypes of NumPy and PyTorch, and back."""

from importlib import import_module
from typing import Any

import numpy as np
from xdsl.ir import Attribute

from ...dialect import DTYPES, ArrayType, Kind, OpaqueType, PointerType, StructType, dtype_of
from ...dialect.errors import either
from ...dialect.numerics.dtypes import INDEX, lane_count, lane_type, packed_dtype
from ...dialect.types.compound import representation
from ...dialect.types.layout import layout_of, pack

_TYPES = {dtype.array_name: dtype.type for dtype in DTYPES if dtype.array_name}


def array_name(type: Attribute, index_bits: int | None = None) -> str:
    """What NumPy, ml_dtypes and PyTorch all call a scalar type."""
    dtype = dtype_of(representation(type))
    if dtype is INDEX:
        if index_bits not in (32, 64):
            raise ValueError("index has no dtype until its width is fixed: index_bits is 32 or 64")
        return f"int{index_bits}"
    if dtype is None or dtype.array_name is None:
        raise ValueError(f"{type} has no dtype; these have one: {either(_TYPES.values())}")
    return dtype.array_name


def numpy_dtype(type: Attribute, index_bits: int | None = None) -> np.dtype[Any]:
    """Vectors and arrays give subarray dtypes, structs structured ones, and addresses unsigned."""
    match type := representation(type):
        case PointerType():
            return np.dtype(np.uint64)
        case OpaqueType():
            return np.dtype((np.void, type.size.data))
        case ArrayType():
            element = numpy_dtype(type.element, index_bits)
            return np.dtype((element.base, (type.length.data, *element.shape)))
        case StructType():
            fields: Any = {
                "names": type.names,
                "formats": [numpy_dtype(field, index_bits) for field in type.field_types],
                "offsets": pack(layout_of(f, index_bits or 64) for f in type.field_types)[0],
                "itemsize": layout_of(type, index_bits or 64).size,
            }
            return np.dtype(fields)
        case _ if lane_count(type) and packed_dtype(type):
            return np.dtype((np.uint8, (layout_of(type).size,)))
        case _ if lanes := lane_count(type):
            return np.dtype((numpy_dtype(lane_type(type), index_bits), (lanes,)))
        case _ if (dtype := dtype_of(type)) and dtype.kind is Kind.ADDRESS:
            return np.dtype(np.uint32)
        case _:
            name = array_name(type, index_bits)
            # ml_dtypes is slow to import, so it waits until one of its types is wanted.
            return np.dtype(getattr(np if hasattr(np, name) else import_module("ml_dtypes"), name))


def torch_dtype(type: Attribute, index_bits: int | None = None) -> Any:
    """The `torch.dtype` of a scalar type; for fp4, that of a packed pair."""
    torch, name = import_module("torch"), array_name(type, index_bits)
    dtype = getattr(torch, name, None) or getattr(torch, f"{name}_x2", None)
    if dtype is None:
        raise ValueError(f"PyTorch has no dtype for {type}; hold its bytes as uint8")
    return dtype


def ir_type(dtype: Any) -> Attribute:
    """The scalar type for a `torch.dtype`, or for anything that `numpy.dtype` takes."""
    text = str(dtype)
    is_named = text.startswith("torch.") or text in _TYPES
    name = text.removeprefix("torch.").removesuffix("_x2") if is_named else str(np.dtype(dtype))
    if name not in _TYPES:
        raise ValueError(f"{name} has no type in the IR; use {either(_TYPES)}")
    return _TYPES[name]
