"""Sorting, order statistics, and the selections whose size depends on data."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import torch

from ..linalg.compaction import true_positions
from ..linalg.scalars import Scalar, index, is_nan, maximum, scalar, where
from ..linalg.shapes import (
    at_least_1d,
    broadcast,
    broadcast_element,
    inverse,
    narrow,
    pad,
    permute,
    reshape,
    unraveled,
)
from ..linalg.sizes import Size, count, is_nonnegative, larger
from ..linalg.sorting import argsort
from ..linalg.tensors import (
    Indexed,
    Tensor,
    common_shape,
    counters,
    elementwise,
    empty,
    full,
    mapped,
    position,
    positions,
)
from ..linalg.types import TensorType, is_float
from .checks import require_some
from .indexing import is_mask, on_device_of
from .reductions import folded
from .table import aten, converts, rewrites


def _ordered(
    outs: Sequence[TensorType], x: Tensor, dim: int, find: Callable[[Tensor], Tensor]
) -> list[Tensor]:
    """Values and indices. `find` gives the indices of rows that lie along the last axis."""
    x = at_least_1d(x)
    order = [*(axis for axis in range(x.rank) if axis != x.axis(dim)), x.axis(dim)]
    indices = find(rows := permute(x, order))

    def value(at: Scalar) -> Scalar:
        return rows.at(*positions(x.rank - 1), at)

    results = elementwise(value, indices), indices
    return [reshape(permute(each, inverse(order)), outs[0].shape) for each in results]


@converts(aten.sort.default)
def sort(outs: Sequence[TensorType], x: Tensor, dim: int, descending: bool) -> list[Tensor]:
    return _ordered(outs, x, dim, lambda rows: argsort(rows, rows.shape[-1], descending))


@converts(aten.sort.stable)
def stable_sort(
    outs: Sequence[TensorType], x: Tensor, *, stable: bool | None, dim: int, descending: bool
) -> list[Tensor]:
    return sort(outs, x, dim, descending)


@converts(aten.topk.default)
def top_k(
    outs: Sequence[TensorType], x: Tensor, k: Size, dim: int, largest: bool, is_sorted: bool
) -> list[Tensor]:
    return _ordered(outs, x, dim, lambda rows: argsort(rows, k if x.rank else 1, largest))


@converts(aten.kthvalue.default)
def kth_value(
    outs: Sequence[TensorType], x: Tensor, k: Size, dim: int, keepdim: bool
) -> list[Tensor]:
    return _ordered(outs, x, dim, lambda rows: narrow(argsort(rows, k), rows.rank - 1, k - 1, 1))


def _median_index(rows: Tensor, ignores_nan: bool) -> Tensor:
    """Of the lower median, or else of the first NaN."""
    *outer, length = rows.shape
    require_some(length, "a median needs at least one element")
    order = argsort(rows, length)

    def is_number(element: Scalar) -> Scalar:
        return (~is_nan(element.widened())).to(torch.int64)

    def middle(numbers: Scalar) -> Scalar:
        at = maximum(numbers - 1, 0) >> 1
        at = at if ignores_nan else where(numbers < length, numbers, at)
        return order.at(*positions(len(outer)), at)

    return elementwise(middle, folded(elementwise(is_number, rows), [len(outer)], operator.add, 0))


def _median(ignores_nan: bool):
    def along(outs: Sequence[TensorType], x: Tensor, dim: int, keepdim: bool) -> list[Tensor]:
        return _ordered(outs, x, dim, lambda rows: _median_index(rows, ignores_nan))

    def of_all(out: TensorType, x: Tensor) -> Tensor:
        if 0 in x.shape and is_float(x.dtype):
            return full((), math.nan, x.dtype)
        x = reshape(x, [length := count(x.shape)])
        if is_float(x.dtype) and not is_nonnegative(length - 1):
            x = pad(x, [0], [larger(1 - length, 0)], scalar(math.nan, x.dtype))
        return along([out], x, 0, False)[0]

    return along, of_all


for _op, _ignores_nan in ((aten.median, False), (aten.nanmedian, True)):
    for _overload, _rule in zip((_op.dim, _op.default), _median(_ignores_nan), strict=True):
        converts(_overload)(_rule)


@converts(aten.nonzero.default)
def nonzero(out: TensorType, x: Tensor) -> Tensor:
    places = true_positions(x, out.shape[0])
    if not x.rank:
        return empty(*out)

    def coordinate(at: Scalar) -> list[Scalar]:
        axis, found = position(1), index(0)
        for n, each in enumerate(unraveled(index(at), x.shape)):
            found = where(axis.equals(n), each, found)
        return [found.to(out.dtype)]

    return mapped(out.shape, [Indexed(places, counters(1))], coordinate)[0]


@converts(aten.masked_select.default)
def masked_select(out: TensorType, x: Tensor, mask: Tensor) -> Tensor:
    shape = common_shape([x, mask])

    def element(at: Scalar) -> Scalar:
        return broadcast_element(x, unraveled(index(at), shape))

    return elementwise(element, true_positions(broadcast(mask, shape), out.shape[0]))


@rewrites(aten.index.Tensor)
def indexed_by_mask(x: torch.Tensor, indices: Sequence[torch.Tensor | None]) -> Any:
    """A mask stands for the coordinates of its true elements."""
    if not any(map(is_mask, indices)):
        return aten.index(x, moved) if (moved := on_device_of(x, indices)) else NotImplemented
    coordinates: list[torch.Tensor | None] = []
    for each in indices:
        coordinates += aten.nonzero(each).unbind(1) if is_mask(each) else [each]
    return aten.index(x, on_device_of(x, coordinates) or coordinates)
