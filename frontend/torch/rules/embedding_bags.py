"""Sums, means and maxima of rows of an embedding. A bag is a run of the indices."""

from collections.abc import Sequence
from typing import Any

import torch

from ..linalg.control import for_range, if_else, when
from ..linalg.scalars import Scalar, index, maximum, require, scalar, where
from ..linalg.scatters import Put, scattered
from ..linalg.shapes import reshape, unsqueeze
from ..linalg.sizes import Size, count
from ..linalg.tensors import Tensor, elementwise, full, generate, mapped, position
from ..linalg.types import TensorType, computed_in
from .indexing import in_range
from .reductions import summed
from .scatters import divided_by_frequency
from .searches import partition_point
from .table import aten, converts

_SUM, _MEAN, _MAX = range(3)
_check = in_range("embedding_bag")


def _bounds(bag: Scalar, offsets: Tensor, total: Size) -> list[Scalar]:
    """A bag ends where the next begins, or with the indices."""
    start = offsets.at(bag).to(torch.int64)
    (end,) = if_else(
        bag + 1 < offsets.shape[0],
        lambda: [offsets.at(bag + 1).to(torch.int64)],
        lambda: [scalar(total, torch.int64)],
    )
    is_in_order = where(bag.equals(0), start.equals(0), start >= 0) & (start <= end)
    message = "embedding_bag: the offsets must rise from 0 to at most the number of indices"
    require(is_in_order & (end <= total), message)
    return [index(start), index(end)]


def _bags_of_indices(offsets: Tensor, total: Size) -> Tensor:
    def bag(n: Scalar) -> Scalar:
        after = partition_point(offsets.shape[0], lambda at: index(offsets.at(at)) <= n)
        return (after - 1).to(torch.int64)

    return generate([total], bag)


@converts(aten._embedding_bag, aten._embedding_bag_forward_only)
def embedding_bag(
    outs: Sequence[TensorType],
    weight: Tensor,
    indices: Tensor,
    offsets: Tensor,
    by_frequency: bool,
    mode: int,
    sparse: bool,
    scales: Tensor | None,
    include_last_offset: bool,
    padding: int,
) -> list[Tensor]:
    """A thread goes through a bag's rows, for one column. The backward needs the other results."""
    total, dtype = indices.shape[0], computed_in(weight.dtype)

    def size_of_bag(bag: Scalar) -> Scalar:
        def step(n: Scalar, size: Scalar) -> list[Scalar]:
            return [size + indices.at(n).differs(padding).to(size.dtype)]

        start, end = _bounds(bag, offsets, total)
        size = end - start if padding < 0 else for_range(start, end, [index(0)], step)[0]
        return size.to(torch.int64)

    def reduced() -> list[Scalar]:
        def step(n: Scalar, so_far: Scalar, size: Scalar, best: Scalar) -> list[Scalar]:
            row = _check(indices.at(n), weight.shape[0])
            value, is_kept = weight.at(row, position(1)).widened(), row.differs(padding)
            size += is_kept.to(size.dtype)
            if mode == _MAX:
                wins = is_kept & ((best < 0) | (value > so_far))
                return [where(wins, value, so_far), size, where(wins, row, best)]
            value = value * scales.at(n).to(dtype) if scales else value
            return [where(is_kept, so_far + value, so_far), size, best]

        initial = [scalar(0, dtype), index(0), index(-1)]
        start, end = _bounds(position(0), offsets, total)
        value, size, best = for_range(start, end, initial, step)
        value = value / maximum(size, 1).to(dtype) if mode == _MEAN else value
        return [value.to(weight.dtype), *[best.to(outs[3].dtype)] * (mode == _MAX)]

    result, *best = mapped(outs[0].shape, [], reduced)
    bags = _bags_of_indices(offsets, outs[1].shape[0])
    best = best or [full(outs[3].shape, 0, outs[3].dtype)]
    return [result, bags, generate(outs[2].shape, size_of_bag), *best]


@converts(aten._embedding_bag_backward)
def embedding_bag_backward(
    out: TensorType, grad: Tensor, indices: Tensor, offsets: Tensor, bags: Tensor, *rest: Any
) -> Tensor:
    """On the CPU, the forward may not have said which bag each index is in."""
    sizes, best, rows, by_frequency, mode, _, scales, padding = rest
    bags = _bags_of_indices(offsets, indices.shape[0]) if bags.shape != indices.shape else bags
    options = rows, by_frequency, mode, scales, padding
    return dense_backward(out, grad, indices, bags, sizes, best, *options)


@converts(aten._embedding_bag_dense_backward)
def dense_backward(
    out: TensorType,
    grad: Tensor,
    indices: Tensor,
    bags: Tensor,
    sizes: Tensor,
    best: Tensor,
    rows: Size,
    by_frequency: bool,
    mode: int,
    scales: Tensor | None,
    padding: int,
) -> Tensor:
    zeros = full(out.shape, 0, computed_in(out.dtype))

    def to_best(put: Put, bag: Scalar, column: Scalar) -> None:
        with when(((row := best.at(bag, column)) >= 0) & row.differs(padding)):
            put([_check(row, rows), column], grad.at(bag, column))

    def to_each(put: Put, n: Scalar, column: Scalar) -> None:
        row, bag = _check(indices.at(n), rows), index(bags.at(n))
        with when(row.differs(padding) & (bag >= 0) & (bag < grad.shape[0])):
            value = grad.at(bag, column).widened()
            value = value * scales.at(n).to(value.dtype) if scales else value
            put([row, column], value / sizes.at(bag).to(value.dtype) if mode == _MEAN else value)

    if mode == _MAX:
        return scattered(zeros, grad.shape, to_best, "sum")
    sums = scattered(zeros, [indices.shape[0], grad.shape[1]], to_each, "sum")
    return divided_by_frequency(sums, indices) if by_frequency else sums


@converts(aten._embedding_bag_per_sample_weights_backward)
def scales_backward(
    out: TensorType,
    grad: Tensor,
    weight: Tensor,
    indices: Tensor,
    offsets: Tensor,
    bags: Tensor,
    mode: int,
    padding: int,
) -> Tensor:
    """The indices are checked on their own, since products with a check in them would be stored."""
    if count(grad.shape) == 0:
        return full(out.shape, 0, out.dtype)
    bags = _bags_of_indices(offsets, indices.shape[0]) if bags.shape != indices.shape else bags

    def product(row: Scalar, bag: Scalar) -> Scalar:
        is_kept = row.differs(padding) & (bag >= 0) & (bag < grad.shape[0])
        return if_else(
            is_kept,
            lambda: [grad.at(bag, position(1)).widened() * weight.at(row, position(1)).widened()],
            lambda: [scalar(0, computed_in(grad.dtype))],
        )[0]

    def checked(row: Scalar) -> Scalar:
        return _check(row, weight.shape[0]).to(torch.int64)

    columns = (unsqueeze(each, [1]) for each in (elementwise(checked, indices), bags))
    products = elementwise(product, *columns, shape=[*indices.shape, grad.shape[1]])
    return reshape(summed(products, [1]), out.shape)
