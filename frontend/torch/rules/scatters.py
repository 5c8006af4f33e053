"""Operators that write or accumulate elements at places which a tensor gives."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import torch

from ..linalg.control import if_else, when
from ..linalg.scalars import Operand, Scalar, call, index, maximum, require, scalar, where
from ..linalg.scans import cumsum
from ..linalg.scatters import Put, Reduction, scattered
from ..linalg.shapes import at_least_1d, broadcast, broadcast_element, reshape, unraveled
from ..linalg.sizes import Shape, Size, count, is_static
from ..linalg.tensors import Tensor, cast, elementwise, full, position, positions
from ..linalg.types import TensorType, Unsupported, computed_in, is_float, limits_of
from .checks import require_broadcasts, require_same
from .indexing import Check, Indices, Selection, along, in_range, is_mask, on_device_of, unchecked
from .table import aten, converts, rewrites

_Places: TypeAlias = Callable[[Sequence[Scalar]], Sequence[Operand]]
"""From the indices of a value, those of the element that it goes to."""
_Values: TypeAlias = Any
"""A number, a tensor that is broadcast, or a function of a value's indices."""

_MISFIT = "the values must have the shape of the elements that the indices select"
_REDUCTIONS: dict[str | None, Reduction] = {
    None: "assign",
    **dict.fromkeys(("add", "sum", "mean"), "sum"),
    **dict.fromkeys(("multiply", "prod"), "prod"),
    **dict.fromkeys(("max", "amax"), "amax"),
    **dict.fromkeys(("min", "amin"), "amin"),
}


def _updated(
    x: Tensor,
    shape: Shape,
    places: _Places,
    values: _Values,
    reduce: str | None = None,
    include_self: bool = True,
) -> Tensor:
    reduction, result = _REDUCTIONS[reduce], x

    def update(put: Put, *at: Scalar) -> None:
        if isinstance(values, Tensor):
            put(places(at), broadcast_element(values, at))
        else:
            put(places(at), values(at) if callable(values) else values)

    if not include_self:
        least, greatest = limits_of(x.dtype)
        neutral = {"sum": 0, "prod": 1, "amax": least, "amin": greatest}[reduction]
        result = _updated(x, shape, places, neutral)
    is_uniform = count(values.shape) == 1 if isinstance(values, Tensor) else not callable(values)
    result = scattered(result, shape, update, reduction, is_uniform=is_uniform)
    if reduce != "mean":
        return result
    counts = _updated(full(x.shape, include_self, torch.int32), shape, places, 1, "sum")

    def mean(total: Scalar, number: Scalar) -> Scalar:
        if is_float(x.dtype):
            return total / maximum(number, 1).to(total.dtype)
        total = total.to(x.dtype).to(torch.int64)
        return call("arith.floordivsi", total, maximum(number, 1).to(torch.int64))

    return elementwise(mean, result, counts)


# x[indices] = values


def _index_put(x: Tensor, indices: Indices, values: Tensor, accumulate: bool, check: Check):
    if any(map(is_mask, indices)):
        return _put_where(x, indices, values, accumulate)
    selection = Selection(x, indices, check)
    require_broadcasts(values.shape, selection.shape, _MISFIT)
    values = _without_leading_ones(values, len(selection.shape))
    reduce = "sum" if accumulate else None
    return _updated(x, selection.shape, selection.source, values, reduce)


def _without_leading_ones(values: Tensor, rank: int) -> Tensor:
    return reshape(values, values.shape[max(values.rank - rank, 0) :])


@converts(aten.index_put.default)
def index_put(out: TensorType, x: Tensor, indices: Indices, values: Tensor, accumulate: bool):
    return _index_put(x, indices, values, accumulate, in_range("index_put", wraps=True))


@rewrites(aten.index_put.default)
def with_indices_moved(x: Any, indices: Sequence[Any], *rest: Any) -> Any:
    moved = on_device_of(x, indices)
    return aten.index_put(x, moved, *rest) if moved else NotImplemented


@converts(aten._unsafe_index_put.default)
def index_put_unchecked(
    out: TensorType, x: Tensor, indices: Indices, values: Tensor, accumulate: bool
) -> Tensor:
    return _index_put(x, indices, values, accumulate, unchecked)


def _put_where(x: Tensor, indices: Indices, values: Tensor, accumulate: bool) -> Tensor:
    """One mask stands for one dimension of the values, with a row for each true element."""
    (start, mask), *others = [(n, each) for n, each in enumerate(indices) if each is not None]
    if others:
        raise Unsupported("it takes a mask and other indices, so a size depends on the data")
    rank, after = x.rank - mask.rank + 1, x.rank - mask.rank - start
    end = start + mask.rank
    require_same(mask.shape, x.shape[start:end], "a mask must have the shape of what it indexes")
    sizes = ((1,) * rank + values.shape)[-rank:]
    require_broadcasts(values.shape, [*x.shape[:start], sizes[start], *x.shape[end:]], _MISFIT)
    if sizes[start] != 1:
        return _put_in_order(x, start, cast(mask, torch.bool), reshape(values, sizes), accumulate)
    values = reshape(values, [*sizes[:start], *[1] * mask.rank, *sizes[start + 1 :]])

    def element(old: Scalar, is_set: Scalar, value: Scalar) -> Scalar:
        return where(is_set.to(torch.bool), _replaced(old, value, accumulate), old)

    return elementwise(element, x, reshape(mask, [*mask.shape, *[1] * after]), values)


def _replaced(old: Scalar, value: Scalar, accumulate: bool) -> Scalar:
    value = value.to(old.dtype)
    return (old.widened() + value.widened()).to(old.dtype) if accumulate else value


def _numbered(mask: Tensor) -> tuple[Tensor, Callable[[], Scalar]]:
    """For each element, how many up to it are true; and a way to load how many are in all."""
    size = count(mask.shape)
    numbers = cumsum(reshape(mask, [size]), 0, torch.int64)
    return reshape(numbers, mask.shape), lambda: numbers.at(size - 1)


def _put_in_order(x: Tensor, start: int, mask: Tensor, values: Tensor, accumulate: bool) -> Tensor:
    if count(values.shape) == 0:
        raise Unsupported("it takes a mask and no values")
    (numbers, total), end = _numbered(mask), start + mask.rank

    def element(old: Scalar, is_set: Scalar, number: Scalar) -> Scalar:
        message = "index_put: there must be as many values as the mask has true elements"
        require(total().equals(values.shape[start]), message)
        at = positions(x.rank)
        at[start:end] = [index(number - 1)]
        return if_else(
            is_set,
            lambda: [_replaced(old, broadcast_element(values, at), accumulate)],
            lambda: [old],
        )[0]

    shape = [*mask.shape, *[1] * (x.rank - end)]
    return elementwise(element, x, reshape(mask, shape), reshape(numbers, shape))


@converts(aten.masked_scatter)
def masked_scatter(out: TensorType, x: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    mask, size = broadcast(mask, out.shape), count(source.shape)

    def element(old: Scalar, is_set: Scalar, number: Scalar) -> Scalar:
        require(number <= size, "masked_scatter: the mask has more true elements than the source")
        if size == 0:
            return old
        return if_else(
            is_set, lambda: [source.at(*unraveled(index(number - 1), source.shape))], lambda: [old]
        )[0]

    return elementwise(element, x, mask, _numbered(mask)[0], shape=out.shape)


@converts(aten.masked_scatter_backward)
def masked_scatter_backward(out: TensorType, grad: Tensor, mask: Tensor, sizes: Shape) -> Tensor:
    if count(grad.shape) == 0:
        return full(out.shape, 0, out.dtype)
    numbers, _ = _numbered(mask := broadcast(mask, grad.shape))

    def update(put: Put, *at: Scalar) -> None:
        with when(mask.at(*at)):
            place = in_range("masked_scatter")(numbers.at(*at) - 1, count(out.shape))
            put(unraveled(place, out.shape), grad.at(*at))

    return scattered(full(out.shape, 0, out.dtype), grad.shape, update, is_unique=True)


@converts(aten._unsafe_masked_index_put_accumulate)
def accumulate_where(
    out: TensorType, x: Tensor, mask: Tensor, indices: Indices, values: Tensor
) -> Tensor:
    selection = Selection(x, indices, unchecked)

    def update(put: Put, *at: Scalar) -> None:
        with when(broadcast_element(mask, at)):
            put(selection.source(at), broadcast_element(values, at))

    return scattered(x, selection.shape, update, "sum")


@converts(aten.put)
def put_flat(out: TensorType, x: Tensor, indices: Tensor, source: Tensor, accumulate: bool):
    require_same([count(source.shape)], [count(indices.shape)], _MISFIT)
    source, check = reshape(source, indices.shape), in_range("put", wraps=True)

    def places(at: Sequence[Scalar]) -> list[Scalar]:
        return unraveled(check(indices.at(*at), count(x.shape)), x.shape)

    return _updated(x, indices.shape, places, source, "sum" if accumulate else None)


# An index for each element


@converts(aten.scatter.src, aten.scatter.value, aten.scatter.reduce, aten.scatter.value_reduce)
@converts(aten.scatter_reduce.two)
def scatter(
    out: TensorType,
    x: Tensor,
    dim: int,
    indices: Tensor,
    source: Any,
    reduce: str | None = None,
    include_self: bool = True,
) -> Tensor:
    """The source may be larger than the indices."""
    if count(indices.shape) == 0:
        return x
    x, indices, axis = at_least_1d(x), at_least_1d(indices), x.axis(dim)

    def places(at: Sequence[Scalar]) -> list[Scalar]:
        return [*at[:axis], in_range("scatter")(indices.at(*at), x.shape[axis]), *at[axis + 1 :]]

    values = source if isinstance(source, Tensor) else scalar(source, x.dtype)
    is_one_hot = indices.shape == (*x.shape[:axis], 1, *x.shape[axis + 1 :])
    if is_one_hot and reduce is None and not isinstance(values, Tensor):
        return reshape(_with_one_set(x, axis, indices, values), out.shape)
    return reshape(_updated(x, indices.shape, places, values, reduce, include_self), out.shape)


def _with_one_set(x: Tensor, axis: int, indices: Tensor, value: Scalar) -> Tensor:
    """In each line along the axis. As a comparison, the gradient of a loss needs no memory."""

    def element(old: Scalar, place: Scalar) -> Scalar:
        return where(position(axis).equals(place), value, old)

    return elementwise(element, x, elementwise(in_range("scatter"), indices, x.shape[axis]))


@converts(aten.scatter_add.default)
def scatter_add(out: TensorType, x: Tensor, dim: int, indices: Tensor, source: Tensor) -> Tensor:
    return scatter(out, x, dim, indices, source, "sum")


# An index for each slice


def _update_slices(
    x: Tensor, dim: int, indices: Tensor, check: Check, values: _Values, *how: Any
) -> Tensor:
    rows = at_least_1d(x)
    selection = Selection(rows, along(x.axis(dim), at_least_1d(indices)), check)
    return reshape(_updated(rows, selection.shape, selection.source, values, *how), x.shape)


def _require_slices(x: Tensor, dim: int, indices: Tensor, source: Tensor) -> None:
    wanted = [*x.shape] or [1]
    wanted[x.axis(dim)] = count(indices.shape)
    require_same(source.shape or [1], wanted, _MISFIT)


@converts(aten.index_copy.default)
def index_copy(out: TensorType, x: Tensor, dim: int, indices: Tensor, source: Tensor) -> Tensor:
    _require_slices(x, dim, indices, source)
    return _update_slices(x, dim, indices, in_range("index_copy"), source)


@converts(aten.index_fill.int_Scalar, aten.index_fill.int_Tensor)
def index_fill(out: TensorType, x: Tensor, dim: int, indices: Tensor, value: Any) -> Tensor:
    return _update_slices(x, dim, indices, in_range("index_fill", wraps=True), value)


@converts(aten.index_add.default)
def index_add(
    out: TensorType, x: Tensor, dim: int, indices: Tensor, source: Tensor, *, alpha: Any
) -> Tensor:
    def scaled(at: Sequence[Scalar]) -> Scalar:
        value = broadcast_element(source, at).widened()
        return value if alpha == 1 else value * scalar(alpha, value.dtype)

    _require_slices(x, dim, indices, source)
    return _update_slices(x, dim, indices, in_range("index_add"), scaled, "sum")


@converts(aten.index_reduce)
def index_reduce(
    out: TensorType,
    x: Tensor,
    dim: int,
    indices: Tensor,
    source: Tensor,
    reduce: str,
    *,
    include_self: bool,
) -> Tensor:
    _require_slices(x, dim, indices, source)
    check = in_range("index_reduce")
    return _update_slices(x, dim, indices, check, source, reduce, include_self)


@converts(aten.diagonal_scatter)
def diagonal_scatter(
    out: TensorType, x: Tensor, part: Tensor, offset: int, dim1: int, dim2: int
) -> Tensor:
    axes = x.axis(dim1), x.axis(dim2)
    if is_static(*x.shape):
        length = min(x.shape[axes[0]] + min(offset, 0), x.shape[axes[1]] - max(offset, 0))
        others = (size for axis, size in enumerate(x.shape) if axis not in axes)
        require_same(part.shape, [*others, max(length, 0)], _MISFIT)
    if count(part.shape) == 0:
        return x

    def element(old: Scalar) -> Scalar:
        at = {axis: position(axis) for axis in range(x.rank)}
        row, column = map(at.pop, axes)
        place = [*at.values(), row if offset >= 0 else column]
        is_on_it = (column - row).equals(offset)
        return if_else(is_on_it, lambda: [part.at(*place).to(old.dtype)], lambda: [old])[0]

    return elementwise(element, x)


@converts(aten.embedding_dense_backward)
def embedding_backward(
    out: TensorType, grad: Tensor, indices: Tensor, rows: Size, padding: Size, by_frequency: bool
) -> Tensor:
    check = in_range("embedding")

    def update(put: Put, *at: Scalar) -> None:
        row = check(indices.at(*at[:-1]), rows)
        with when(row.differs(index(padding))):
            put([row, at[-1]], grad.at(*at))

    sums = scattered(full(out.shape, 0, computed_in(out.dtype)), grad.shape, update, "sum")
    return divided_by_frequency(sums, indices) if by_frequency else sums


def divided_by_frequency(rows: Tensor, indices: Tensor) -> Tensor:
    """Each row, by how often its index occurs."""
    zeros = full(rows.shape[:1], 0, torch.int32)
    selection = Selection(zeros, [indices], in_range("embedding"))
    counts = _updated(zeros, selection.shape, selection.source, 1, "sum")

    def divided(total: Scalar, number: Scalar) -> Scalar:
        return total / maximum(number, 1).to(total.dtype)

    return elementwise(divided, rows, reshape(counts, [*counts.shape, 1]))
