"""The fused ops that `scaled_dot_product_attention` becomes, as matmuls and a softmax.

The back end makes one kernel of a forward. A backward computes the weights again from the
logsumexp, and stores them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf
from typing import Any, NamedTuple

import torch

from ..linalg.contractions import einsum, wide_product
from ..linalg.random import Draw, sampled, seeded_by
from ..linalg.scalars import Scalar, call, maximum, scalar, where
from ..linalg.shapes import (
    broadcast,
    merge_axes,
    narrow,
    pad,
    reshape,
    split_axis,
    stored_in,
    unsqueeze,
)
from ..linalg.sizes import count, floor_div, is_static
from ..linalg.tensors import (
    Tensor,
    cast,
    elementwise,
    empty,
    position,
)
from ..linalg.types import TensorType, Unsupported
from .reductions import folded, summed
from .table import Op, aten, converts


class Ops(NamedTuple):
    forward: Op
    backward: Op
    seeds: tuple[int, ...] = ()
    """Which of the forward's results are the random state that the backward takes."""


_CPU = Ops(
    aten._scaled_dot_product_flash_attention_for_cpu.default,
    aten._scaled_dot_product_flash_attention_for_cpu_backward.default,
)
_FLASH = Ops(
    aten._scaled_dot_product_flash_attention.default,
    aten._scaled_dot_product_flash_attention_backward.default,
    (6, 7),
)
_EFFICIENT = Ops(
    aten._scaled_dot_product_efficient_attention.default,
    aten._scaled_dot_product_efficient_attention_backward.default,
    (2, 3),
)
_CUDNN = Ops(
    aten._scaled_dot_product_cudnn_attention.default,
    aten._scaled_dot_product_cudnn_attention_backward.default,
    (6, 7),
)
ATTENTIONS = (_CPU, _FLASH, _EFFICIENT, _CUDNN)

Outs = Sequence[TensorType | None]
_QUERY, _KEY = 2, 3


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
    seed: Tensor | None = None
    aligns_ends: bool = False
    """Whether a causal mask lets the last query see all keys, or the first query only the first."""

    def __post_init__(self) -> None:
        if isinstance(self.dropout, Scalar):
            raise Unsupported("its dropout probability is not a constant")
        if any(each.rank != 4 for each in (self.query, self.key, self.value)):
            raise Unsupported("its tensors do not have four dimensions")
        if self.dropout != 0 and self.seed is None:
            raise Unsupported("it has dropout, but no seed")

    def _kept(self, weights: Tensor) -> Tensor:
        """After dropout, but not yet scaled up. The mask follows from the seed alone."""
        if self.seed is None or self.dropout == 0:
            return weights

        def kept(draw: Draw, weight: Scalar) -> Scalar:
            return weight * (draw.uniform() >= self.dropout).to(weight.dtype)

        with seeded_by(self.seed):
            return sampled(weights.shape, kept, weights)

    def _scaled_up(self, x: Scalar) -> Scalar:
        return x if self.dropout in (0, 1) else x * (1 / (1 - self.dropout))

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

        products = einsum("bhid,bhjd->bhij", self.query, self._for_each_head(self.key))
        return elementwise(score, products, self.bias, shape=products.shape)

    def forward(self, if_masked: float, order: Sequence[int]) -> tuple[Tensor, Tensor]:
        """A row that is wholly masked gives zeros, and `if_masked` as its logsumexp.

        `order` is that of the logsumexp's axes in memory.
        """

        def weight(score: Scalar, largest: Scalar) -> Scalar:
            return call("math.exp", score - where(largest.equals(-inf), 0, largest))

        def logarithm(total: Scalar, largest: Scalar) -> Scalar:
            return where(total.equals(0), if_masked, largest + call("math.log", total))

        def normalized(output: Scalar, total: Scalar) -> Scalar:
            return self._scaled_up(output / where(total.equals(0), 1, total)).to(self.value.dtype)

        largest = folded(scores := self._scores(), [_KEY], maximum, -inf)
        totals = summed(weights := elementwise(weight, scores, largest), [_KEY])
        # Before the second matmul, so that its kernel can store this too.
        logsumexp = reshape(elementwise(logarithm, totals, largest), scores.shape[:3])
        logsumexp = stored_in(logsumexp, order)
        weights = cast(self._kept(weights), self.value.dtype)
        outputs = einsum("bhij,bhjc->bhic", weights, self._for_each_head(self.value))
        return elementwise(normalized, outputs, totals), logsumexp

    def backward(self, gradient: Tensor, output: Tensor, logsumexp: Tensor) -> list[Tensor]:
        """The gradients of the query, the key, the value and the scores."""
        dtype, rows = self.query.dtype, self.query.shape[:3]

        def weight(score: Scalar, logsumexp: Scalar) -> Scalar:
            return call("math.exp", score - where(logsumexp.equals(-inf), 0, logsumexp))

        def of_score(weight: Scalar, of_weight: Scalar, mean: Scalar) -> Scalar:
            return weight * (self._scaled_up(of_weight) - mean)

        def over_queries(a: Tensor, b: Tensor, like: Tensor) -> Tensor:
            a, b = (split_axis(each, 1, like.shape[1]) for each in (a, b))
            return einsum("bhgij,bhgic->bhjc", a, b)

        logsumexp = reshape(narrow(logsumexp, 2, 0, rows[2]), [*rows, 1])
        weights = elementwise(weight, self._scores(), logsumexp)
        products = elementwise(wide_product, gradient, output)
        means = summed(products, [3])
        of_weights = einsum("bhic,bhjc->bhij", gradient, self._for_each_head(self.value))
        of_scores = cast(elementwise(of_score, weights, self._kept(of_weights), means), dtype)
        kept = cast(self._kept(weights), dtype)
        of_query = einsum("bhij,bhjd->bhid", of_scores, self._for_each_head(self.key))
        return [
            elementwise(self._scaled, of_query),
            elementwise(self._scaled, over_queries(of_scores, self.query, self.key)),
            elementwise(self._scaled_up, over_queries(kept, gradient, self.value)),
            of_scores,
        ]


def _new_seed(dropout: Any) -> Tensor | None:
    return None if dropout == 0 else cast(sampled((), Draw.bits), torch.int64)


def _given_seed(state: Tensor) -> Tensor:
    first = narrow(reshape(state, [count(state.shape)]), 0, 0, 1)
    return cast(reshape(first, []), torch.int64)


def _results(ops: Ops, outs: Outs, attention: _Attention, if_masked: float) -> list[Tensor | None]:
    """Results that nothing can need are left unwritten, which takes no launch."""
    results = [out and empty(*out) for out in outs]
    if attention.seed and (state := outs[ops.seeds[0]]):
        results[ops.seeds[0]] = broadcast(attention.seed, state.shape)
    output, logsumexp = attention.forward(if_masked, (0, 2, 1) if ops is _CPU else (0, 1, 2))
    # An op that reads the logsumexp ends the kernel's epilogue, so the transposition goes first.
    results[0] = stored_in(output, (0, 2, 1, 3)) if ops is _EFFICIENT else output
    if (out := outs[1]) and out.shape[2] != 0:
        # The memory-efficient op pads the queries to a multiple of 32.
        padding = [0, 0, out.shape[2] - logsumexp.shape[2]]
        logsumexp = pad(logsumexp, [0, 0, 0], padding, scalar(inf, logsumexp.dtype))
        results[1] = reshape(logsumexp, out.shape)
    return results


def _refuse_debug_mask(is_asked: bool) -> None:
    if is_asked:
        raise Unsupported("it returns its debug mask")


@converts(_CPU.forward)
def on_cpu(outs: Outs, *arguments: Any, attn_mask: Tensor | None, scale: Any):
    query, key, value, dropout, is_causal = arguments
    attention = _Attention(query, key, value, attn_mask, dropout, is_causal, scale)
    return _results(_CPU, outs, attention, 0)


@converts(_CPU.backward)
def on_cpu_backward(outs: Outs, *arguments: Any, attn_mask: Tensor | None, scale: Any):
    gradient, query, key, value, output, logsumexp, dropout, is_causal = arguments
    attention = _Attention(query, key, value, attn_mask, dropout, is_causal, scale)
    return attention.backward(gradient, output, logsumexp)[:3]


@converts(_FLASH.forward)
def flash(outs: Outs, *arguments: Any, scale: Any):
    query, key, value, dropout, is_causal, has_debug_mask = arguments
    _refuse_debug_mask(has_debug_mask)
    seed = _new_seed(dropout)
    attention = _Attention(query, key, value, None, dropout, is_causal, scale, seed, True)
    return _results(_FLASH, outs, attention, inf)


@converts(_FLASH.backward)
def flash_backward(outs: Outs, *arguments: Any, scale: Any):
    gradient, query, key, value, output, logsumexp, *_, dropout, is_causal, state, _ = arguments
    seed = _given_seed(state)
    attention = _Attention(query, key, value, None, dropout, is_causal, scale, seed, True)
    return attention.backward(gradient, output, logsumexp)[:3]


@converts(_EFFICIENT.forward)
def efficient(outs: Outs, *arguments: Any, scale: Any):
    query, key, value, bias, _, dropout, is_causal = arguments
    attention = _Attention(query, key, value, bias, dropout, is_causal, scale, _new_seed(dropout))
    return _results(_EFFICIENT, outs, attention, 0)


@converts(_EFFICIENT.backward)
def efficient_backward(outs: Outs, *arguments: Any, scale: Any):
    gradient, query, key, value, bias, output, logsumexp, state, _, dropout, _, causal = arguments
    attention = _Attention(query, key, value, bias, dropout, causal, scale, _given_seed(state))
    *gradients, of_scores = attention.backward(gradient, output, logsumexp)
    if (of_bias := outs[3]) is None:
        return [*gradients, None]
    shape = (1,) * (4 - len(of_bias.shape)) + of_bias.shape
    shared = [axis for axis in range(4) if shape[axis] == 1 != of_scores.shape[axis]]
    return [*gradients, reshape(summed(of_scores, shared), of_bias.shape)]


@converts(_CUDNN.forward)
def cudnn(outs: Outs, *arguments: Any, scale: Any):
    query, key, value, bias, _, dropout, is_causal, has_debug_mask = arguments
    _refuse_debug_mask(has_debug_mask)
    attention = _Attention(query, key, value, bias, dropout, is_causal, scale, _new_seed(dropout))
    return _results(_CUDNN, outs, attention, -inf)


@converts(_CUDNN.backward)
def cudnn_backward(outs: Outs, *arguments: Any, scale: Any):
    gradient, query, key, value, output, logsumexp, state, _, bias, *_, dropout, causal = arguments
    attention = _Attention(query, key, value, bias, dropout, causal, scale, _given_seed(state))
    return attention.backward(gradient, output, logsumexp)[:3]
