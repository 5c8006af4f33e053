"""Operators that count elements in the order of memory, as indexing of a flat tensor."""

from collections.abc import Sequence
from math import prod
from typing import Any

import torch

from ..layouts import Layout
from ..linalg.shapes import inverse
from ..linalg.sizes import are_equal, count, size_of
from .table import aten, rewrites


def _in_memory_order(x: Any) -> list[int] | None:
    """Unless its storage has other elements too, which a program is not given."""
    layout, size = Layout.of(x), size_of(x.untyped_storage().nbytes())
    is_all = are_equal(size, count(layout.shape) * x.element_size())
    return layout.order if is_all and layout.offset == 0 else None


@rewrites(aten.as_strided_scatter)
def as_strided_scatter(
    x: Any, source: Any, shape: Sequence[Any], strides: Sequence[Any], offset: Any = None
) -> Any:
    if (order := _in_memory_order(x)) is None:
        return NotImplemented
    places = torch.full((), 0 if offset is None else offset, dtype=torch.int64, device=x.device)
    for size, stride in zip(shape, strides, strict=True):
        places = places.unsqueeze(-1) + torch.arange(size, device=x.device) * stride
    stored = x.permute(order)
    flat = aten.index_put(stored.reshape(-1), [places], source.to(x.dtype))
    return flat.view(stored.shape).permute(inverse(order))


@rewrites(aten.resize)
def resize(x: Any, shape: Sequence[Any], *, memory_format: Any = None) -> Any:
    """New elements may have any value, and are zeros."""
    order = _in_memory_order(x)
    if order is None or memory_format not in (None, torch.contiguous_format):
        return NotImplemented
    if tuple(map(size_of, shape)) == Layout.of(x).shape:
        return x.clone(memory_format=memory_format or torch.preserve_format)
    flat = x.permute(order).reshape(-1)
    return aten.constant_pad_nd(flat, [0, prod(shape) - x.numel()]).view(shape)
