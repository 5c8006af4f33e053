"""The fused ops that `scaled_dot_product_attention` becomes, as matmuls and a softmax.

The back end makes one kernel of a forward. A backward computes the weights again from the
logsumexp, and stores them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf
from typing import Any

from ..linalg.scalars import Scalar, call, maximum, scalar, where
from ..linalg.shapes import broadcast, merge_axes, narrow, reshape, split_axis, unsqueeze
from ..linalg.sizes import floor_div, is_static
from ..linalg.tensors import Indexed, Tensor, cast, counters, elementwise, full, generic, position
from ..linalg.types import Unsupported, computed_in
from .reductions import folded, summed
from .table import aten, converts

Outs = Sequence[Any]
_QUERY, _KEY = 2, 3


def _contracted(formula: str, a: Tensor, b: Tensor) -> Tensor:
    """As `einsum`, with a widened result."""
    operands, kept = formula.split("->")
    letters = operands.split(",")
    sizes = dict(zip("".join(letters), a.shape + b.shape, strict=True))
    order = [*kept, *(letter for letter in sizes if letter not in kept)]
    loops = dict(zip(order, counters(len(order)), strict=True))
    total = full([sizes[letter] for letter in kept], 0, computed_in(a.dtype))
    *inputs, output = (
        Indexed(tensor, [loops[letter] for letter in own])
        for tensor, own in zip((a, b, total), (*letters, kept), strict=True)
    )

    def step(one: Scalar, other: Scalar, total: Scalar) -> list[Scalar]:
        return [total + one.widened() * other.widened()]

    return generic(len(order), inputs, [output], step, range(len(kept), len(order)))[0]


@dataclass
class _Attention:
    """Of tensors that are [batch, heads, length, size]."""

    query: Tensor
    key: Tensor
    value: Tensor
    bias: Tensor | None
    dropout: Any
    is_causal: bool
    scale: Any
    aligns_ends: bool = False
    """Whether a causal mask lets the last query see all keys, or the first query only the first."""

    def __post_init__(self) -> None:
        if any(each.rank != 4 for each in (self.query, self.key, self.value)):
            raise Unsupported("its tensors do not have four dimensions")
        if self.dropout != 0:
            raise Unsupported("it has dropout")

    def _for_each_head(self, x: Tensor) -> Tensor:
        batch, heads = self.query.shape[:2]
        if x.shape[:2] == (batch, heads):
            return x
        shape = [batch, x.shape[1], floor_div(heads, x.shape[1]), *x.shape[2:]]
        return merge_axes(broadcast(unsqueeze(x, [2]), shape), 1)

    def _scaled(self, x: Scalar) -> Scalar:
        if self.scale is not None:
            return x * scalar(self.scale, x.dtype)
        size = self.query.shape[3]
        return x * (size**-0.5 if is_static(size) else call("math.rsqrt", scalar(size, x.dtype)))

    def _scores(self) -> Tensor:
        shift = self.key.shape[2] - self.query.shape[2] if self.aligns_ends else 0

        def score(product: Scalar, bias: Scalar | None) -> Scalar:
            result = self._scaled(product)
            if bias is not None:
                result += bias.to(result.dtype)
            if self.is_causal:
                result = where(position(_KEY) <= position(_QUERY) + shift, result, -inf)
            return result

        products = _contracted("bhid,bhjd->bhij", self.query, self._for_each_head(self.key))
        return elementwise(score, products, self.bias, shape=products.shape)

    def forward(self, if_masked: float) -> tuple[Tensor, Tensor]:
        """A row that is wholly masked gives zeros, and `if_masked` as its logsumexp."""

        def weight(score: Scalar, largest: Scalar) -> Scalar:
            return call("math.exp", score - where(largest.equals(-inf), 0, largest))

        def logarithm(total: Scalar, largest: Scalar) -> Scalar:
            return where(total.equals(0), if_masked, largest + call("math.log", total))

        def normalized(output: Scalar, total: Scalar) -> Scalar:
            return (output / where(total.equals(0), 1, total)).to(self.value.dtype)

        largest = folded(scores := self._scores(), [_KEY], maximum, -inf)
        totals = summed(weights := elementwise(weight, scores, largest), [_KEY])
        logsumexp = elementwise(logarithm, totals, largest)
        weights = cast(weights, self.value.dtype)
        outputs = _contracted("bhij,bhjc->bhic", weights, self._for_each_head(self.value))
        return elementwise(normalized, outputs, totals), reshape(logsumexp, scores.shape[:3])

    def backward(self, gradient: Tensor, output: Tensor, logsumexp: Tensor) -> list[Tensor]:
        """The gradients of the query, the key, the value and the scores."""
        dtype, rows = self.query.dtype, self.query.shape[:3]

        def weight(score: Scalar, logsumexp: Scalar) -> Scalar:
            return call("math.exp", score - where(logsumexp.equals(-inf), 0, logsumexp))

        def of_score(weight: Scalar, of_weight: Scalar, mean: Scalar) -> Scalar:
            return weight * (of_weight - mean)

        def over_queries(a: Tensor, b: Tensor, like: Tensor) -> Tensor:
            a, b = (split_axis(each, 1, like.shape[1]) for each in (a, b))
            return _contracted("bhgij,bhgic->bhjc", a, b)

        logsumexp = reshape(narrow(logsumexp, 2, 0, rows[2]), [*rows, 1])
        weights = elementwise(weight, self._scores(), logsumexp)
        products = elementwise(lambda a, b: a.widened() * b.widened(), gradient, output)
        means = summed(products, [3])
        of_weights = _contracted("bhic,bhjc->bhij", gradient, self._for_each_head(self.value))
        of_scores = cast(elementwise(of_score, weights, of_weights, means), dtype)
        of_query = _contracted("bhij,bhjd->bhid", of_scores, self._for_each_head(self.key))
        return [
            elementwise(self._scaled, of_query),
            elementwise(self._scaled, over_queries(of_scores, self.query, self.key)),
            over_queries(cast(weights, dtype), gradient, self.value),
            of_scores,
        ]


@converts(aten._scaled_dot_product_flash_attention_for_cpu)
def on_cpu(outs: Outs, *arguments: Any, attn_mask: Tensor | None, scale: Any) -> Sequence[Tensor]:
    query, key, value, dropout, is_causal = arguments
    return _Attention(query, key, value, attn_mask, dropout, is_causal, scale).forward(0)


@converts(aten._scaled_dot_product_flash_attention_for_cpu_backward)
def on_cpu_backward(outs: Outs, *arguments: Any, attn_mask: Tensor | None, scale: Any):
    gradient, query, key, value, output, logsumexp, dropout, is_causal = arguments
    attention = _Attention(query, key, value, attn_mask, dropout, is_causal, scale)
    return attention.backward(gradient, output, logsumexp)[:3]
