"""Operators that read elements at places which a tensor gives."""

from collections.abc import Sequence
from typing import Any

import torch

from ..linalg.control import if_else
from ..linalg.scalars import Scalar, scalar
from ..linalg.shapes import at_least_1d, recomputed_element, reshape, unraveled
from ..linalg.sizes import count
from ..linalg.tensors import Tensor, broadcasting, elementwise, mapped, positions
from ..linalg.types import TensorType
from .indexing import Check, Indices, Selection, along, in_range, unchecked
from .table import aten, converts, rewrites


def _element(x: Tensor, indices: Sequence[Scalar]) -> Scalar:
    """No index into an empty tensor passes its check."""
    return scalar(0, x.dtype) if count(x.shape) == 0 else x.at(*indices)


def _selected(x: Tensor, indices: Indices, check: Check) -> Tensor:
    selection = Selection(x, indices, check)

    def element(*places: Scalar) -> list[Scalar]:
        return [_element(x, selection.source(positions(len(selection.shape)), places))]

    return mapped(selection.shape, selection.operands(), element)[0]


@converts(aten.index.Tensor)
def indexed(out: TensorType, x: Tensor, indices: Indices) -> Tensor:
    return _selected(x, indices, in_range("index", wraps=True))


@converts(aten._unsafe_index.Tensor)
def indexed_unchecked(out: TensorType, x: Tensor, indices: Indices) -> Tensor:
    return _selected(x, indices, unchecked)


@converts(aten._unsafe_masked_index)
def indexed_where(out: TensorType, x: Tensor, mask: Tensor, indices: Indices, fill: Any) -> Tensor:
    selection = Selection(x, indices, unchecked)

    def element(is_read: Scalar, *places: Scalar) -> list[Scalar]:
        source = selection.source(positions(len(out.shape)), places)
        return if_else(is_read, lambda: [_element(x, source)], lambda: [scalar(fill, x.dtype)])

    return mapped(out.shape, [broadcasting(mask, out.shape), *selection.operands()], element)[0]


@converts(aten.embedding)
def embedding(out: TensorType, weight: Tensor, indices: Tensor, *_: object) -> Tensor:
    return _selected(weight, [indices], in_range("embedding"))


@converts(aten.index_select.default)
def index_select(out: TensorType, x: Tensor, dim: int, indices: Tensor) -> Tensor:
    result = _selected(at_least_1d(x), along(x.axis(dim), indices), in_range("index_select"))
    return reshape(result, out.shape)


@converts(aten.gather.default)
def gather(out: TensorType, x: Tensor, dim: int, indices: Tensor, **_: object) -> Tensor:
    x, indices, axis = at_least_1d(x), at_least_1d(indices), x.axis(dim)

    def element(place: Scalar) -> Scalar:
        at = positions(x.rank)
        at[axis] = in_range("gather")(place, x.shape[axis])
        # A loss takes one element from each row of logits.
        is_sparse = indices.shape[axis] == 1 and count(x.shape) != 0
        return recomputed_element(x, at) if is_sparse else _element(x, at)

    return reshape(elementwise(element, indices), out.shape)


@converts(aten.take)
def take(out: TensorType, x: Tensor, indices: Tensor) -> Tensor:
    def element(place: Scalar) -> Scalar:
        return _element(x, unraveled(in_range("take", wraps=True)(place, count(x.shape)), x.shape))

    return elementwise(element, indices)


@rewrites(aten.embedding_renorm.default)
def renormalised(table: Any, indices: Any, max_norm: float, norm_type: float) -> Any:
    """A row that is named twice is given the same value twice."""
    rows = table[indices := indices.flatten()]
    norms = aten.linalg_vector_norm(rows, norm_type, [1], True).double()
    scales = torch.where(norms > max_norm, max_norm / (norms + 1e-7), 1)
    scaled = rows * scales.to(torch.promote_types(rows.dtype, torch.float32))
    return aten.index_put(table, [indices], scaled.to(rows.dtype))
