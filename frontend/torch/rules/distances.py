"""The p-norms of the differences between rows."""

from math import inf
from typing import Any

import torch

from ..linalg.scalars import Scalar, call, index, maximum, minimum, scalar, where
from ..linalg.shapes import reshape, unsqueeze
from ..linalg.sizes import Size
from ..linalg.tensors import (
    Indexed,
    Tensor,
    cast,
    counters,
    elementwise,
    full,
    generate,
    mapped,
    position,
)
from ..linalg.types import INDEX, TensorType, Unsupported, computed_in
from ..linalg.windows import element_or
from .reductions import folded, summed
from .table import aten, converts


def _power(x: Scalar, exponent: float) -> Scalar:
    if exponent in (1, 2):
        return x if exponent == 1 else x * x
    if exponent == 0.5:
        return call("math.sqrt", x)
    return call("math.powf", x, scalar(exponent, x.dtype))


def _constant(p: Any) -> float:
    if isinstance(p, Scalar):
        raise Unsupported("its p is not a constant")
    return p


def _norms(differences: Tensor, p: float) -> Tensor:
    def share(difference: Scalar) -> Scalar:
        size = call("math.absf", difference)
        if p == 0:
            return minimum(call("math.ceil", size), 1)
        return size if p == inf else _power(size, p)

    shares, axes = elementwise(share, differences), [differences.rank - 1]
    if p == inf:
        return folded(shares, axes, maximum, 0)
    return elementwise(_power, summed(shares, axes), 1 / p if p else 1)


def _differences(a: Tensor, b: Tensor) -> Tensor:
    """Between each row of one and each of the other."""
    a, b = unsqueeze(a, [a.rank - 1]), unsqueeze(b, [b.rank - 2])
    return elementwise(Scalar.__sub__, *(cast(each, computed_in(each.dtype)) for each in (a, b)))


@converts(aten._cdist_forward)
def between_rows(out: TensorType, a: Tensor, b: Tensor, p: Any, _: int | None) -> Tensor:
    if a.shape[-1] == 0:
        return full(out.shape, 0, out.dtype)
    return reshape(_norms(_differences(a, b), _constant(p)), out.shape)


@converts(aten._cdist_backward)
def between_rows_backward(
    out: TensorType, gradient: Tensor, a: Tensor, b: Tensor, p: Any, distances: Tensor
) -> Tensor:
    if _constant(p) == 0 or 0 in gradient.shape:
        return full(out.shape, 0, out.dtype)

    def share(difference: Scalar, gradient: Scalar, distance: Scalar) -> Scalar:
        size, distance = call("math.absf", difference), distance.widened()
        if p == inf:
            slope = size.equals(distance).to(size.dtype)
        else:
            slope = scalar(1, size.dtype) if p == 1 else _power(size / distance, p - 1)
        signed = where(difference < 0, -slope, slope)
        return where(difference.equals(0), 0, signed) * gradient.widened()

    gradient, distances = (unsqueeze(each, [each.rank]) for each in (gradient, distances))
    shares = elementwise(share, _differences(a, b), gradient, distances)
    return reshape(summed(shares, [shares.rank - 2]), out.shape)


def _pairs_among(rows: Scalar) -> Scalar:
    return rows * (rows - 1) / 2


@converts(aten._pdist_forward)
def within_rows(out: TensorType, x: Tensor, p: Any) -> Tensor:
    """Counted from the end, the pairs come in runs of 1, 2, 3 and so on that share a first row."""
    rows, width = x.shape
    if width == 0:
        return full(out.shape, 0, out.dtype)

    def pair() -> list[Scalar]:
        later = (out.shape[0] - 1 - position(0)).to(torch.int64)
        run = ((call("math.sqrt", later.to(torch.float64) * 8 + 1) + 1) / 2).to(torch.int64)
        return [(rows - 1 - each).to(INDEX) for each in (run, later - _pairs_among(run))]

    def difference(one: Scalar, other: Scalar) -> list[Scalar]:
        return [x.at(one, position(1)).widened() - x.at(other, position(1)).widened()]

    pairs = [Indexed(each, counters(1)) for each in mapped(out.shape, [], pair)]
    (differences,) = mapped([*out.shape, width], pairs, difference)
    return reshape(_norms(differences, _constant(p)), out.shape)


def _square(listed: Tensor, rows: Size) -> Tensor:
    """The symmetric matrix whose upper triangle that is, with zeros on its diagonal."""

    def element(i: Scalar, j: Scalar) -> Scalar:
        first, second = (each(i, j).to(torch.int64) for each in (minimum, maximum))
        place = listed.shape[0] - _pairs_among(rows - first) + second - first - 1
        return element_or(listed, [index(place)], i.differs(j), 0)

    return generate([rows, rows], element)


@converts(aten._pdist_backward)
def within_rows_backward(
    out: TensorType, gradient: Tensor, x: Tensor, p: Any, distances: Tensor
) -> Tensor:
    if x.shape[0] == 1:
        return full(out.shape, 0, out.dtype)
    gradient, distances = (_square(each, x.shape[0]) for each in (gradient, distances))
    return between_rows_backward(out, gradient, x, x, p, distances)
