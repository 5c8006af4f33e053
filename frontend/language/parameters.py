"""What a call's arguments decide about the kernel that is built for it."""

import sys
from collections.abc import Callable, Hashable, Sequence
from enum import Enum
from inspect import Parameter
from typing import Annotated, Any, TypeAlias, TypeVar, get_args, get_origin

import numpy as np
from xdsl.dialects.builtin import DYNAMIC_INDEX, MemRefType, NoneAttr, StridedLayoutAttr
from xdsl.ir import Attribute

from ...dialect.numerics.dtypes import C64, F64, I1, INDEX, DType
from ...runtime.launch.array_dtypes import ir_type
from ...runtime.launch.buffers import row_major
from ...runtime.launch.packing import PackedArray
from ...runtime.launch.views import ArrayView, Refusal, library_of, view_of
from .guards import fingerprint
from .objects import is_dtype

_T = TypeVar("_T")
_CONSTANT = "known when the kernel is compiled"
Const: TypeAlias = Annotated[_T, _CONSTANT]
"""Marks a parameter whose value is compiled in: `D: nv.Const`, or `D: nv.Const[int]`."""

_NUMBERS: dict[type, DType] = {bool: I1, int: INDEX, float: F64, complex: C64}
Describer: TypeAlias = Callable[[Any], Hashable]


def is_constant(parameter: Parameter, names: dict[str, Any]) -> bool:
    annotation = parameter.annotation
    if isinstance(annotation, str):
        try:
            annotation = eval(annotation, names)
        except Exception:
            # It may name the variables of a function that has returned.
            return annotation.partition("[")[0].rpartition(".")[2] == "Const"
    return get_origin(annotation) is Annotated and _CONSTANT in get_args(annotation)


def is_always_constant(value: object) -> bool:
    """No kernel could take it at run time."""
    return value is None or isinstance(value, str | Enum) or callable(value) or is_dtype(value)


def python_number(value: object) -> Attribute | None:
    return next((_NUMBERS[cls].type for cls in value.__class__.__mro__ if cls in _NUMBERS), None)


def _unit_stride(shape: Sequence[int], strides: Sequence[int] | None, unit: int) -> int | None:
    """None if it is row-major. Otherwise the last dimension whose stride is 1, or else -1."""
    if strides is None or 0 in shape:
        return None
    rows = zip(shape, strides, row_major(shape), strict=True)
    if all(size == 1 or stride == dense * unit for size, stride, dense in rows):
        return None
    return max((n for n, stride in enumerate(strides) if stride == unit), default=-1)


def _layout_of(view: ArrayView) -> int | None:
    form = view.form
    return _unit_stride(form.shape, form.strides, getattr(form.dtype, "itemsize", 1))


def array_type(view: ArrayView) -> MemRefType:
    form, rank, unit = view.form, len(view.form.shape), _layout_of(view)
    try:
        element = ir_type(str(form.dtype).removesuffix("_x2"))
    except (TypeError, ValueError):
        raise Refusal(f"holds {form.dtype}, which no kernel takes") from None
    strides = [1 if n == unit else None for n in range(rank)]
    layout = NoneAttr() if unit is None else StridedLayoutAttr(strides, 0)
    return MemRefType(element, [DYNAMIC_INDEX] * rank, layout)


# A describer gives all of an argument that decides the kernel. It runs in every call.


def _describe_array(array: Any) -> Hashable:
    view = view_of(array, None)
    return view.form.dtype, len(view.form.shape), _layout_of(view), view.device


def _describe_numpy(array: Any) -> Hashable:
    return (array.dtype, array.ndim) if array.flags.c_contiguous else _describe_array(array)


def _describe_torch(tensor: Any) -> Hashable:
    if tensor.layout is sys.modules["torch"].strided and tensor.is_contiguous():
        return tensor.dtype, tensor.ndim, tensor.get_device()
    return _describe_array(tensor)


class _Describers(dict[type, Describer]):
    def __init__(self, sees_arrays: bool) -> None:
        self._sees_arrays = sees_arrays

    def __missing__(self, cls: Any) -> Describer:
        if Enum not in cls.__mro__ and {*_NUMBERS, np.generic}.intersection(cls.__mro__):
            self[cls] = type
        elif hasattr(cls, "__dlpack__") or cls is PackedArray:
            known = {"numpy": _describe_numpy, "torch": _describe_torch}
            self[cls] = known.get(library_of(cls), _describe_array) if self._sees_arrays else type
        else:
            self[cls] = fingerprint
        return self[cls]


DESCRIBERS = _Describers(sees_arrays=True)
QUICK_DESCRIBERS = _Describers(sees_arrays=False)
