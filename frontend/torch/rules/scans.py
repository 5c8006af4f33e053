"""Running sums, products and extremes."""

import math
from collections.abc import Sequence

import torch

from ..linalg.scalars import Scalar, call, is_nan, maximum, minimum, where
from ..linalg.scans import Identity, Item, cumsum, scan
from ..linalg.tensors import Tensor
from ..linalg.types import TensorType, computed_in, limits_of
from .table import aten, converts


@converts(aten.cumsum.default)
def running_sum(out: TensorType, x: Tensor, dim: int) -> Tensor:
    return cumsum(x, x.axis(dim), out.dtype)


@converts(aten.cumprod.default)
def running_product(out: TensorType, x: Tensor, dim: int) -> Tensor:
    return scan(
        x,
        x.axis(dim),
        lambda element, _: [element.to(out.dtype).widened()],
        lambda before, after: [before[0] * after[0]],
        [(1, computed_in(out.dtype))],
        [out.dtype],
    )[0]


@converts(aten.logcumsumexp.default, aten._logcumsumexp.default)
def running_log_sum_exp(out: TensorType, x: Tensor, dim: int) -> Tensor:
    def combine(before: Item, after: Item) -> Item:
        low, high = minimum(*before, *after), maximum(*before, *after)
        # Equal infinities have no difference.
        difference = where(low.equals(high), 0, low - high)
        return [high + call("math.log1p", call("math.exp", difference))]

    identity: Identity = [(-math.inf, computed_in(out.dtype))]
    return scan(x, x.axis(dim), lambda each, _: [each.widened()], combine, identity, [out.dtype])[0]


def _running_best(is_largest: bool):
    """The last of equal elements counts, and a NaN is better than any number."""

    def item(element: Scalar, at: Scalar) -> Item:
        return [element.widened(), at.to(torch.int64)]

    def combine(before: Item, after: Item) -> Item:
        wins = (after[0] >= before[0] if is_largest else after[0] <= before[0]) | is_nan(after[0])
        return [where(wins, new, old) for new, old in zip(after, before, strict=True)]

    def rule(outs: Sequence[TensorType], x: Tensor, dim: int) -> list[Tensor]:
        identity: Identity = [
            (limits_of(x.dtype)[not is_largest], computed_in(x.dtype)),
            (0, torch.int64),
        ]
        return scan(x, x.axis(dim), item, combine, identity, [each.dtype for each in outs])

    return rule


converts(aten.cummax.default)(_running_best(True))
converts(aten.cummin.default)(_running_best(False))
