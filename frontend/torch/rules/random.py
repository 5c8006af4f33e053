"""Random numbers. They have eager's distributions, but are not eager's numbers."""

import math
import operator
from collections.abc import Callable, Sequence
from functools import partial, wraps
from typing import Any

import torch

from ..linalg.random import Draw, sampled
from ..linalg.scalars import (
    Operand,
    Scalar,
    call,
    maximum,
    minimum,
    require,
    scalar,
    where,
)
from ..linalg.scans import cumsum
from ..linalg.shapes import narrow
from ..linalg.sizes import Size
from ..linalg.sorting import argsort
from ..linalg.tensors import Tensor, cast, elementwise, full, positions
from ..linalg.types import (
    INDEX,
    Element,
    TensorType,
    Unsupported,
    bits_of,
    computed_in,
    is_float,
    limits_of,
)
from .reductions import folded
from .searches import partition_point
from .table import Op, Rule, aten, converts, decomposes

decomposes(aten.rrelu_with_noise_backward)


def _samples(*ops: Op) -> Callable[[Rule], Rule]:
    """As `converts`, but leaves to PyTorch a call with a generator of its own."""

    def register(rule: Rule) -> Rule:
        @wraps(rule)
        def checked(*arguments: Any, generator: object = None) -> Any:
            if any(isinstance(each, torch.Generator) for each in (*arguments, generator)):
                raise Unsupported("it has a generator")
            return rule(*arguments)

        converts(*ops)(checked)
        return rule

    return register


def _float(dtype: Element) -> Element:
    if not is_float(dtype) or bits_of(dtype) < 16:
        raise Unsupported(f"it gives {dtype}")
    return dtype


def _check(rule: str, holds: Callable[..., Any], *operands: Any, dtype: Element = torch.float64):
    """PyTorch is left to raise its own error for constants. Others are checked in each call."""
    if all(isinstance(each, int | float) for each in operands):
        if not holds(*operands):
            raise Unsupported(rule)
    else:
        require(holds(*(scalar(each, dtype) for each in operands)), rule)


@_samples(aten.rand, aten.rand_like)
def rand(out: TensorType, _: object) -> Tensor:
    return sampled(out.shape, Draw.uniform, _float(out.dtype))


@_samples(aten.uniform.default)
def uniform(out: TensorType, _: Tensor, low: Operand, high: Operand) -> Tensor:
    _check("uniform needs from <= to", operator.le, low, high)
    return sampled(out.shape, Draw.between, low, high, _float(out.dtype))


@_samples(aten.randn, aten.randn_like)
def randn(out: TensorType, _: object) -> Tensor:
    return sampled(out.shape, Draw.normal, computed_in(_float(out.dtype)))


@_samples(aten.normal)
def normal(out: TensorType, mean: Any, deviation: Any, *_: object) -> Tensor:
    dtype = computed_in(_float(out.dtype))

    def element(draw: Draw, mean: Operand, deviation: Operand) -> Scalar:
        _check("normal needs std >= 0", operator.ge, deviation, 0, dtype=dtype)
        return draw.normal(dtype) * scalar(deviation, dtype) + scalar(mean, dtype)

    return sampled(out.shape, element, mean, deviation)


@_samples(aten.normal_functional.default)
def normal_like(out: TensorType, _: Tensor, mean: Operand, deviation: Operand) -> Tensor:
    return normal(out, mean, deviation)


@_samples(aten.log_normal.default)
def log_normal(out: TensorType, _: Tensor, mean: Operand, deviation: Operand) -> Tensor:
    _check("log_normal needs std > 0", operator.gt, deviation, 0)
    return elementwise(partial(call, "math.exp"), normal(out, mean, deviation))


def _standard_exponential(draw: Draw, dtype: Element) -> Scalar:
    """Never 0, since samplers divide by it. A uniform 0 stands for one that was rounded up to 1."""
    unit = draw.uniform(dtype)
    return where(unit > 0, -call("math.log", unit), 2.0 ** (-53 if dtype is torch.float64 else -24))


@_samples(aten.exponential.default)
def exponential(out: TensorType, _: Tensor, rate: Operand) -> Tensor:
    _check("exponential needs lambda > 0", operator.gt, rate, 0)
    dtype = computed_in(_float(out.dtype))
    return elementwise(Scalar.__truediv__, sampled(out.shape, _standard_exponential, dtype), rate)


@_samples(aten.geometric.default)
def geometric(out: TensorType, _: Tensor, p: Operand) -> Tensor:
    _check("geometric needs p > 0", operator.gt, p, 0)
    _check("geometric needs p < 1", operator.lt, p, 1)
    dtype = torch.float64 if out.dtype is torch.float64 else torch.float32

    def element(draw: Draw) -> Scalar:
        rate = -call("math.log1p", -scalar(p, dtype))
        return call("math.ceil", _standard_exponential(draw, dtype) / rate)

    return sampled(out.shape, element)


@_samples(aten.cauchy.default)
def cauchy(out: TensorType, _: Tensor, median: Operand, sigma: Operand) -> Tensor:
    _check("cauchy needs sigma > 0", operator.gt, sigma, 0)
    dtype = computed_in(_float(out.dtype))

    def element(draw: Draw) -> Scalar:
        slope = call("math.tan", (draw.uniform(dtype) - 0.5) * math.pi)
        return slope * scalar(sigma, dtype) + scalar(median, dtype)

    return sampled(out.shape, element)


def _integers(out: TensorType, low: Size, high: Size) -> Tensor:
    """From `low` up to, not including, `high`. As in PyTorch, the bias is at most range / 2^64."""
    _check("random integers need low < high", operator.lt, low, high, dtype=torch.int64)
    least, greatest = _exact_integers(out.dtype)

    def fits(low: Any, high: Any) -> Any:
        return (low >= least) & (high - 1 <= min(greatest, 2**63 - 1))

    _check("random integers must all fit their dtype", fits, low, high, dtype=torch.int64)

    def element(draw: Draw) -> Scalar:
        start = scalar(low, torch.uint64)
        return (start + draw.bits() % (scalar(high, torch.uint64) - start)).to(torch.int64)

    return sampled(out.shape, element)


def _exact_integers(dtype: Any) -> tuple[float, float]:
    """The ends of the range in which it holds every integer."""
    return (-(end := int(2 / torch.finfo(dtype).eps)), end) if is_float(dtype) else limits_of(dtype)


@_samples(aten.randint.default, aten.randint.generator)
def randint(out: TensorType, high: Size, _: object) -> Tensor:
    return _integers(out, 0, high)


@_samples(aten.randint.low, aten.randint.low_generator)
def randint_from(out: TensorType, low: Size, high: Size, _: object) -> Tensor:
    return _integers(out, low, high)


@_samples(aten.randint_like.default, aten.randint_like.generator, aten.random.to)
def randint_like(out: TensorType, _: Tensor, high: Size) -> Tensor:
    return _integers(out, 0, high)


@_samples(aten.randint_like.low_dtype, aten.randint_like.low_generator_dtype)
@_samples(getattr(aten.random, "from"), aten.random.default)
def randint_like_from(out: TensorType, _: Tensor, low: Size = 0, high: Size = None) -> Tensor:
    return _integers(
        out, low, min(_exact_integers(out.dtype)[1] + 1, 2**63) if high is None else high
    )


@_samples(aten.randperm)
def randperm(out: TensorType, n: Size) -> Tensor:
    """With keys of 64 bits, a tie is too rare to matter."""
    greatest = min(_exact_integers(out.dtype)[1], 2**63 - 1)
    _check("randperm's n must fit its dtype", operator.le, n - 1, greatest, dtype=torch.int64)
    return argsort(sampled(out.shape, Draw.bits), out.shape[0])


def _happens(draw: Draw, p: Operand, dtype: Element = torch.float32) -> Scalar:
    def is_probability(p: Any) -> Any:
        return (p >= 0) & (p <= 1)

    _check("a probability must be from 0 to 1", is_probability, p, dtype=dtype)
    return draw.uniform(dtype) < scalar(p, dtype)


@_samples(aten.bernoulli)
def bernoulli(out: TensorType, x: Tensor, p: Any = None) -> Tensor:
    p = x if p is None else p
    dtype = computed_in(_float(p.dtype)) if isinstance(p, Tensor) else torch.float32
    return sampled(out.shape, _happens, p, dtype)


@converts(aten.native_dropout.default)
def dropout(outs: Sequence[TensorType], x: Tensor, p: Operand, train: bool | None) -> list[Tensor]:
    if train is False:
        return [x, full(x.shape, True, torch.bool)]
    dtype = computed_in(_float(x.dtype))
    scale = where((chance := scalar(1 - p, dtype)) > 0, 1 / chance, 0)
    mask = sampled(x.shape, _happens, 1 - p)

    def kept(element: Scalar, is_kept: Scalar) -> Scalar:
        """A product, so that a NaN stays, as in PyTorch."""
        return element.widened() * is_kept.to(dtype) * scale

    return [elementwise(kept, x, mask), mask]


@_samples(aten.rrelu_with_noise_functional.default)
def rrelu(
    outs: Sequence[TensorType],
    x: Tensor,
    noise: Tensor,
    low: Any,
    high: Any,
    is_training: bool,
    _: None,
) -> list[Tensor]:
    def leaked(element: Scalar, slope: Operand) -> Scalar:
        return where((wide := element.widened()) > 0, wide, wide * scalar(slope, wide.dtype))

    def applied(element: Scalar, slope: Scalar) -> Scalar:
        return where(element.widened() <= 0, slope, 1)

    if not is_training:
        return [elementwise(leaked, x, (low + high) / 2), noise]
    noise = elementwise(applied, x, uniform(x.type, x, low, high))
    return [elementwise(leaked, x, noise), noise]


@_samples(aten.multinomial.default)
def multinomial(out: TensorType, weights: Tensor, samples: Size, replacement: bool) -> Tensor:
    """Without replacement, the categories race, with exponential times of these rates."""
    dtype, last = computed_in(_float(weights.dtype)), weights.rank - 1
    weights, categories = cast(weights, dtype), weights.shape[last]
    most = 2**62 if replacement else categories
    _check("multinomial has too few categories", operator.le, samples, most, dtype=INDEX)
    _check("multinomial has too few categories", operator.gt, categories, 0, dtype=INDEX)

    def checked(weight: Scalar) -> Scalar:
        require((weight >= 0) & (weight < math.inf), "a weight is negative, infinite or NaN")
        return weight

    def share(weight: Scalar, largest: Scalar) -> Scalar:
        require(largest > 0, "all weights of a row are 0")
        return weight / largest

    shares = elementwise(share, weights, folded(elementwise(checked, weights), [last], maximum, 0))
    if replacement and samples != 1:
        return _with_replacement(out, shares)
    times = sampled(shares.shape, _standard_exponential, dtype)
    return argsort(elementwise(Scalar.__truediv__, shares, times), samples, is_descending=True)


def _with_replacement(out: TensorType, shares: Tensor) -> Tensor:
    """By bisection in running sums. Those are of integers, since rounded ones need not ascend."""
    last, categories = shares.rank - 1, shares.shape[-1]

    def fixed(share: Scalar) -> Scalar:
        return (share * 2.0**62 / scalar(categories, share.dtype)).to(torch.int64)

    sums = cumsum(shares, last, torch.int64, fixed)

    def category(draw: Draw, total: Scalar) -> Scalar:
        point = (draw.uniform(torch.float64) * total.to(torch.float64)).to(torch.int64)
        point, row = minimum(point, total - 1), positions(last)
        return partition_point(categories - 1, lambda at: sums.at(*row, at) <= point).to(out.dtype)

    return sampled(out.shape, category, narrow(sums, last, categories - 1, 1))
