"""Reductions, and the normalisations that are made of them."""

import operator
from collections.abc import Callable, Collection, Sequence
from typing import Any

import torch

from ..linalg.scalars import Operand, Scalar, is_nan, maximum, minimum, scalar, where
from ..linalg.shapes import reshape, unsqueeze
from ..linalg.sizes import count
from ..linalg.tensors import Tensor, cast, elementwise, position, reduce
from ..linalg.types import INDEX, Element, TensorType, computed_in, is_float, limits_of
from .checks import require_some
from .table import aten, converts, decomposes, prims

decomposes(
    *(aten._softmax, aten._log_softmax, aten.linalg_vector_norm, aten.dist, aten.native_layer_norm),
    *(aten.native_group_norm, aten.native_batch_norm, aten.batch_norm_backward),
    *(aten._native_batch_norm_legit, aten._native_batch_norm_legit_functional),
    *(aten._native_batch_norm_legit_no_training, aten._batch_norm_no_update),
    *(aten._batch_norm_with_update, aten._batch_norm_with_update_functional),
)

Dims = int | Sequence[int] | None


def axes_of(x: Tensor, dims: Dims) -> set[int]:
    """No dimensions at all means every one."""
    dims = [dims] if isinstance(dims, int) else dims or range(x.rank)
    return {x.axis(dim) for dim in dims} if x.rank else set()


def folded(
    x: Tensor, axes: Collection[int], combine: Callable[[Scalar, Scalar], Scalar], start: Operand
) -> Tensor:
    """The result is widened, and keeps the axes, with size 1."""

    def step(element: Scalar, total: Scalar) -> list[Scalar]:
        return [combine(total, element)]

    x = cast(x, computed_in(x.dtype))
    return unsqueeze(reduce([x], axes, [(start, x.dtype)], step)[0], axes) if axes else x


def summed(x: Tensor, axes: Collection[int]) -> Tensor:
    return folded(x, axes, operator.add, 0)


def _reduction(combine: Callable[[Scalar, Scalar], Scalar], start: Callable[[Element], Operand]):
    def rule(out: TensorType, x: Tensor, dim: Dims = None, *_: object, **__: object) -> Tensor:
        if dim is None and combine in (maximum, minimum):
            require_some(count(x.shape), "max and min need at least one element")
        result = folded(cast(x, out.dtype), axes_of(x, dim), combine, start(out.dtype))
        return reshape(result, out.shape)

    return rule


converts(aten.sum.dim_IntList, aten.sum.default)(_reduction(operator.add, lambda _: 0))
converts(aten.prod.default, aten.prod.dim_int)(_reduction(operator.mul, lambda _: 1))
converts(aten.amax, aten.max.default)(_reduction(maximum, lambda dtype: limits_of(dtype)[0]))
converts(aten.amin, aten.min.default)(_reduction(minimum, lambda dtype: limits_of(dtype)[1]))


@converts(prims.sum)
def sum_of_listed(out: TensorType, x: Tensor, dims: Sequence[int], **_: object) -> Tensor:
    return reshape(summed(x, dims), out.shape)


@converts(aten.any.default, aten.any.dim, aten.any.dims)
def any_of(out: TensorType, x: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
    axes = set[int]() if dim == [] else axes_of(x, dim)
    return reshape(folded(cast(x, torch.bool), axes, Scalar.__or__, False), out.shape)


def _mean(x: Tensor, axes: Collection[int]) -> Tensor:
    return elementwise(Scalar.__truediv__, summed(x, axes), count(x.shape[axis] for axis in axes))


@converts(aten.mean.default, aten.mean.dim)
def mean(out: TensorType, x: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
    return reshape(_mean(cast(x, computed_in(out.dtype)), axes_of(x, dim)), out.shape)


@converts(aten.var_mean.correction)
def variance_and_mean(
    outs: Sequence[TensorType], x: Tensor, dim: Dims, *, correction: Any, keepdim: bool = False
) -> list[Tensor]:
    """In two passes, since a difference of the sums of squares would cancel."""
    x, axes = cast(x, computed_in(x.dtype)), axes_of(x, dim)
    centre = _mean(x, axes)

    def squared_distance(element: Scalar, centre: Scalar) -> Scalar:
        return (distance := element - centre) * distance

    def averaged(total: Scalar) -> Scalar:
        number = scalar(count(x.shape[axis] for axis in axes), x.dtype)
        return total / maximum(number - scalar(1 if correction is None else correction, x.dtype), 0)

    variance = elementwise(averaged, summed(elementwise(squared_distance, x, centre), axes))
    return [reshape(each, outs[0].shape) for each in (variance, centre)]


@converts(aten.var.correction)
def variance(out: TensorType, x: Tensor, dim: Dims, **options: Any) -> Tensor:
    return variance_and_mean([out], x, dim, **options)[0]


@converts(prims.var)
def variance_of_listed(out: TensorType, x: Tensor, dims: Dims, correction: Any, **_: object):
    return variance(out, x, dims, correction=correction)


def _best(x: Tensor, dim: int | None, is_largest: bool) -> list[Tensor]:
    """The first of the best elements and its index. A NaN is better than any number."""
    if dim is None or not x.rank:
        x, dim = reshape(x, [count(x.shape)]), 0
    x, axis = cast(x, computed_in(x.dtype)), x.axis(dim)

    def keep(element: Scalar, best: Scalar, best_at: Scalar) -> list[Scalar]:
        wins = element > best if is_largest else element < best
        if is_float(x.dtype):
            wins |= is_nan(element) & ~is_nan(best)
        return [where(wins, element, best), where(wins, position(axis), best_at)]

    return reduce([x], [axis], [(limits_of(x.dtype)[not is_largest], x.dtype), (0, INDEX)], keep)


def _selection(is_largest: bool):
    def rule(outs: Sequence[TensorType], x: Tensor, dim: int, keepdim: bool) -> list[Tensor]:
        return [reshape(each, outs[0].shape) for each in _best(x, dim, is_largest)]

    return rule


def _index_of_best(is_largest: bool):
    def rule(out: TensorType, x: Tensor, dim: int | None, keepdim: bool) -> Tensor:
        return reshape(_best(x, dim, is_largest)[1], out.shape)

    return rule


converts(aten.max.dim)(_selection(True))
converts(aten.min.dim)(_selection(False))
converts(aten.argmax)(_index_of_best(True))
converts(aten.argmin)(_index_of_best(False))
