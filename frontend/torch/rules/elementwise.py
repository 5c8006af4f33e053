"""Operators that work element by element, with PyTorch's broadcasting and type promotion."""

import math
import operator
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import torch

from ..linalg.function import current
from ..linalg.scalars import Operand, Scalar, call, is_nan, maximum, minimum, scalar, where
from ..linalg.shapes import recomputable, reshape
from ..linalg.sizes import size_of
from ..linalg.tensors import Tensor, cast, elementwise
from ..linalg.types import Element, TensorType, bits_of, computed_in, is_float, is_unsigned
from .table import Op, aten, converts, decomposes, prims

decomposes(aten.gelu, aten.elu, aten.leaky_relu, aten.hardtanh, aten.ldexp, aten.lcm)


def computed(
    out: TensorType, dtype: Element, body: Callable[..., Scalar], *operands: Any
) -> Tensor:
    """The operands are cast to `dtype`. The body gets them widened, and its result is rounded."""

    def on_elements(*elements: Operand) -> Scalar:
        widened = (each if each is None else scalar(each, dtype).widened() for each in elements)
        return body(*widened).to(out.dtype)

    return elementwise(on_elements, *operands, shape=out.shape)


def _arithmetic(
    out: TensorType, body: Callable[..., Scalar], *operands: Any, scales: bool = False
) -> Tensor:
    """As `computed`, but a number keeps the precision of f32, as in PyTorch's CUDA kernels.

    If the op `scales`, so does a tensor without dimensions: a loss scale of 65536 is no f16.
    """

    def is_rounded(operand: Any) -> bool:
        return isinstance(operand, Tensor) and not (scales and operand.rank == 0)

    def on_elements(*elements: Operand) -> Scalar:
        pairs = zip(elements, operands, strict=True)
        rounded = (each.to(out.dtype) if is_rounded(own) else each for each, own in pairs)
        return body(*(scalar(each, computed_in(out.dtype)) for each in rounded)).to(out.dtype)

    result = elementwise(on_elements, *operands, shape=out.shape)
    return recomputable(result, on_elements, *operands)


def promoted(one: Any, other: Any) -> torch.dtype:
    def stand_in(operand: Any) -> Any:
        if isinstance(operand, Tensor):
            dtype: Any = operand.dtype
            return torch.empty([1] * min(operand.rank, 1), dtype=dtype, device="meta")
        if isinstance(operand, Scalar):
            return 1.0 if is_float(operand.dtype) else True
        return operand if isinstance(operand, int | float) else 1

    return torch.result_type(stand_in(one), stand_in(other))


def formula(body: Callable[..., Scalar], *ops: Op) -> None:
    """For ops that compute in their result's dtype."""

    def rule(out: TensorType, *operands: Any) -> Tensor:
        return computed(out, out.dtype, body, *operands)

    converts(*ops)(rule)


def _predicate(body: Callable[..., Scalar], *ops: Op) -> None:
    def rule(out: TensorType, *operands: Any) -> Tensor:
        return computed(out, promoted(operands[0], operands[-1]), body, *operands)

    converts(*ops)(rule)


def _logical(body: Callable[..., Scalar], *ops: Op) -> None:
    def rule(out: TensorType, *operands: Any) -> Tensor:
        return computed(out, torch.bool, body, *operands)

    converts(*ops)(rule)


def _math(name: str) -> Callable[..., Scalar]:
    return partial(call, f"math.{name}")


def _rounding(name: str) -> Callable[[Scalar], Scalar]:
    return lambda x: _math(name)(x) if is_float(x.dtype) else x


def absolute(x: Scalar) -> Scalar:
    return x if is_unsigned(x.dtype) else _math("absf" if is_float(x.dtype) else "absi")(x)


def _reciprocal(x: Scalar) -> Scalar:
    return 1 / x


def _sigmoid(x: Scalar) -> Scalar:
    return 1 / (1 + _math("exp")(-x))


def _sign(x: Scalar) -> Scalar:
    return x if x.dtype is torch.bool else (x > 0).to(x.dtype) - (x < 0).to(x.dtype)


def _signbit(x: Scalar) -> Scalar:
    return (_math("copysign")(scalar(1, x.dtype), x) if is_float(x.dtype) else x) < 0


def _is_infinite(x: Scalar) -> Scalar:
    return absolute(x).equals(math.inf) if is_float(x.dtype) else scalar(False, torch.bool)


def _clamp(x: Scalar, low: Scalar | None = None, high: Scalar | None = None) -> Scalar:
    x = x if low is None else maximum(x, low)
    return x if high is None else minimum(x, high)


def _ignoring_nan(on_floats: str, on_integers: Callable[[Scalar, Scalar], Scalar]):
    def apply(x: Scalar, y: Scalar) -> Scalar:
        return call(f"arith.{on_floats}", x, y) if is_float(x.dtype) else on_integers(x, y)

    return apply


def _hypot(x: Scalar, y: Scalar) -> Scalar:
    """Scaled by the larger, so that no square overflows."""
    x, y = absolute(x), absolute(y)
    large = maximum(x, y)
    ratio = where(large.equals(0), 0, minimum(x, y) / large)
    length = large * _math("sqrt")(1 + ratio * ratio)
    return where(_is_infinite(x) | _is_infinite(y), math.inf, length)


def _shift_left(x: Scalar, by: Scalar) -> Scalar:
    last = bits_of(x.dtype) - 1
    return where((by < 0) | (by > last), 0, x << (by & last))


def _shift_right(x: Scalar, by: Scalar) -> Scalar:
    last = bits_of(x.dtype) - 1
    return where((by < 0) | (by > last), 0 if is_unsigned(x.dtype) else x >> last, x >> (by & last))


def _truncated(x: Scalar, y: Scalar) -> Scalar:
    if is_float(x.dtype):
        return _math("trunc")(x / y)
    if is_unsigned(x.dtype):
        return x / y
    # The least integer over -1 wraps in PyTorch, but is undefined in MLIR.
    return where(y.equals(-1), -x, x / _not_minus_one(y))


def _not_minus_one(y: Scalar) -> Scalar:
    return y if is_float(y.dtype) or is_unsigned(y.dtype) else where(y.equals(-1), 1, y)


def _fmod(x: Scalar, y: Scalar) -> Scalar:
    return x % _not_minus_one(y)


def _has_other_sign(rest: Scalar, y: Scalar) -> Scalar:
    return rest.differs(0) & ((rest < 0) ^ (y < 0))


def _remainder(x: Scalar, y: Scalar) -> Scalar:
    rest = _fmod(x, y)
    return where(_has_other_sign(rest, y), rest + y, rest)


def _floored(x: Scalar, y: Scalar) -> Scalar:
    """Python's `//`, which on floats is the floor of the exact quotient, not of the rounded one."""
    rest = _fmod(x, y)
    excess = _has_other_sign(rest, y).to(x.dtype)
    if not is_float(x.dtype):
        return _truncated(x, y) - excess
    nearly = (x - rest) / y - excess
    below = _math("floor")(nearly)
    whole = where(nearly - below > 0.5, below + 1, below)
    zero = _math("copysign")(scalar(0, x.dtype), x / y)
    return where(y.equals(0), x / y, where(nearly.equals(0), zero, whole))


def _power(x: Scalar, y: Scalar) -> Scalar:
    if is_float(x.dtype):
        return _math("powf")(x, y)
    if x.dtype is torch.bool:
        return x | ~y
    wide, exponent = x.to(torch.int64), y.to(torch.int64)
    # With a negative exponent, only 1 and -1 give anything but 0; and only its parity matters.
    natural = _math("ipowi")(wide, where(exponent < 0, exponent & 1, exponent))
    return where((exponent < 0) & absolute(wide).differs(1), 0, natural)


for _name in (
    *("acos", "acosh", "asin", "asinh", "atan", "atan2", "atanh", "copysign", "cos", "cosh", "erf"),
    *("erfc", "exp", "exp2", "expm1", "log", "log10", "log1p", "log2", "rsqrt", "sin", "sinh"),
    *("sqrt", "tan", "tanh"),
):
    formula(_math(_name), getattr(aten, _name))
for _name in ("ceil", "floor", "trunc"):
    formula(_rounding(_name), getattr(aten, _name))
for _name in ("and", "or", "xor"):
    formula(getattr(operator, f"__{_name}__"), getattr(aten, f"bitwise_{_name}"))
    _logical(getattr(operator, f"__{_name}__"), getattr(aten, f"logical_{_name}"))
for _name in ("lt", "le", "gt", "ge"):
    _predicate(getattr(operator, _name), getattr(aten, _name))

formula(_rounding("roundeven"), aten.round.default)
formula(absolute, aten.abs)
formula(Scalar.__neg__, aten.neg)
formula(_sign, aten.sign)
formula(_reciprocal, aten.reciprocal)
formula(_sigmoid, aten.sigmoid)
formula(partial(maximum, other=0), aten.relu)
formula(maximum, aten.maximum, aten.clamp_min)
formula(minimum, aten.minimum, aten.clamp_max)
formula(_ignoring_nan("maxnumf", maximum), aten.fmax)
formula(_ignoring_nan("minnumf", minimum), aten.fmin)
formula(_clamp, aten.clamp)
formula(_hypot, aten.hypot)
formula(_fmod, aten.fmod)
formula(_remainder, aten.remainder)
formula(_power, aten.pow.Tensor_Tensor, aten.pow.Scalar)
formula(Scalar.__invert__, aten.bitwise_not)
formula(_shift_left, aten.bitwise_left_shift, aten.__lshift__)
formula(_shift_right, aten.bitwise_right_shift, aten.__rshift__)
_logical(Scalar.__invert__, aten.logical_not)
_predicate(Scalar.equals, aten.eq)
_predicate(Scalar.differs, aten.ne)
_predicate(is_nan, aten.isnan)
_predicate(_is_infinite, aten.isinf)
_predicate(_signbit, aten.signbit)


def _scaled(combine: Callable[[Scalar, Scalar], Scalar]):
    def scaled(x: Scalar, y: Scalar, alpha: Scalar) -> Scalar:
        return combine(x, alpha * y)

    def rule(out: TensorType, x: Any, y: Any, alpha: Any = 1) -> Tensor:
        if isinstance(alpha, int | float) and alpha == 1:
            return _arithmetic(out, combine, x, y)
        return _arithmetic(out, scaled, x, y, alpha)

    return rule


converts(aten.add)(_scaled(operator.add))
converts(aten.sub)(_scaled(operator.sub))


@converts(aten.mul)
def multiply(out: TensorType, x: Any, y: Any) -> Tensor:
    return _arithmetic(out, operator.mul, x, y, scales=True)


@converts(import_module("torch._inductor.inductor_prims").fma)
def multiply_and_add(out: TensorType, x: Any, y: Any, addend: Any) -> Tensor:
    """Dynamo makes it of `addcmul_`, `addcdiv_`, and `add_` with a tensor as `alpha`."""

    def body(x: Scalar, y: Scalar, addend: Scalar) -> Scalar:
        return x * y + addend

    return _arithmetic(out, body, x, y, addend)


@converts(aten.div, aten.true_divide, prims.div)
def divide(out: TensorType, x: Any, y: Any, rounding_mode: str | None = None) -> Tensor:
    if rounding_mode == "trunc" and isinstance(y, Tensor) and is_float(out.dtype):
        # PyTorch rounds the quotient to the result's dtype first.
        return computed(out, out.dtype, _math("trunc"), divide(out, x, y))
    body = {None: Scalar.__truediv__, "trunc": _truncated, "floor": _floored}[rounding_mode]
    return _arithmetic(out, body, x, y, scales=True)


# PyTorch takes these too, and they differ from `pow` at -0 and -inf.
_POWERS: dict[float, Callable[[Scalar], Scalar]] = {
    1: lambda x: x,
    2: lambda x: x * x,
    3: lambda x: x * x * x,
    0.5: _math("sqrt"),
    -0.5: _math("rsqrt"),
    -1: _reciprocal,
    -2: lambda x: 1 / (x * x),
}


@converts(aten.pow.Tensor_Scalar)
def power(out: TensorType, x: Tensor, exponent: Any) -> Tensor:
    if isinstance(exponent := size_of(exponent), int | float) and exponent in _POWERS:
        return computed(out, out.dtype, _POWERS[exponent], x)
    return computed(out, out.dtype, _power, x, exponent)


@converts(aten.round.decimals)
def round_to_decimals(out: TensorType, x: Tensor, *, decimals: int) -> Tensor:
    def body(x: Scalar) -> Scalar:
        scale, nearest = 10.0 ** abs(decimals), _math("roundeven")
        return nearest(x / scale) * scale if decimals < 0 else nearest(x * scale) / scale

    return computed(out, out.dtype, body, x) if is_float(x.dtype) else x


@converts(aten.where.self)
def select(out: TensorType, condition: Tensor, x: Any, y: Any) -> Tensor:
    def body(condition: Scalar, x: Operand, y: Operand) -> Scalar:
        return where(condition.to(torch.bool), scalar(x, out.dtype), scalar(y, out.dtype))

    return elementwise(body, condition, x, y, shape=out.shape)


@converts(aten.clone, aten._to_copy, aten.lift_fresh_copy, prims.convert_element_type)
def copy(out: TensorType, x: Tensor, *_: object) -> Tensor:
    # Fusion cannot share a producer's loops with an op that has them merged.
    base = current().unmerged.get(x.name, x) if x.dtype != out.dtype else x
    result = cast(base, out.dtype)
    if bits_of(out.dtype) > bits_of(x.dtype):
        result.read_through(lambda *indices: base.at(*indices).to(out.dtype))
    return reshape(result, x.shape)


@converts(aten.copy.default)
def overwrite(out: TensorType, _: Tensor, source: Any, non_blocking: bool) -> Tensor:
    return elementwise(scalar, source, out.dtype, shape=out.shape)
