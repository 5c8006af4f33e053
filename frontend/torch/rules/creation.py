"""Operators that make a tensor from numbers alone."""

from typing import Any

import torch

from ..layouts import Layout
from ..linalg.scalars import Scalar, scalar
from ..linalg.tensors import Tensor, full, generate
from ..linalg.types import TensorType, is_float
from .table import aten, converts, prims, rewrites


@converts(aten._efficientzerotensor)
@converts(aten.empty.memory_format, aten.empty_strided, aten.empty_permuted, aten.new_empty_strided)
def zeros(out: TensorType, *_: object) -> Tensor:
    """Also for `empty`: they cost nothing once fused, and no kernel reads unwritten memory."""
    return full(out.shape, 0, out.dtype)


@converts(aten.full.default, aten.full_like, aten.scalar_tensor, aten.fill.Scalar)
def filled(out: TensorType, *arguments: Any) -> Tensor:
    return full(out.shape, arguments[-1], out.dtype)


@rewrites(aten.full_like)
def without_operand(x: Any, value: Any, *, memory_format: Any = None, **options: Any) -> Any:
    """So that a backward does not have a tensor saved for the sake of its shape."""
    is_row_major = x.layout is torch.strided and Layout.of(x).order == [*range(x.dim())]
    if not is_row_major or memory_format not in (None, torch.preserve_format):
        return NotImplemented
    return aten.new_full(x, x.shape, value, **options)


@converts(aten.arange.start_step)
def arange(out: TensorType, start: Any, end: Any, step: Any) -> Tensor:
    # Only the result is rounded, so that no error grows along the range.
    dtype = torch.float64 if is_float(out.dtype) else torch.int64
    if all(not isinstance(each, float | Scalar) for each in (start, step)):
        dtype = torch.int64

    def element(n: Scalar) -> Scalar:
        return (scalar(start, dtype) + n.to(dtype) * scalar(step, dtype)).to(out.dtype)

    return generate(out.shape, element)


@converts(prims.iota)
def iota(out: TensorType, length: Any, *, start: Any, step: Any, requires_grad: bool) -> Tensor:
    return arange(out, start, None, step)
