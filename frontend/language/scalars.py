"""Our functions of numbers. Each works on scalars, and on tiles element by element."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, cast

from xdsl.ir import Attribute

from ... import dialect as nv
from ...dialect.builder import Term, apply, terms
from ...dialect.numerics.cast_rules import CastMode
from ...dialect.numerics.dtypes import I1
from .values import (
    INT,
    Value,
    applied,
    as_dtype,
    as_value,
    category_of,
    converted,
    is_tile,
    is_true,
    spread,
)

_F = TypeVar("_F")


def _described(op: type[nv.ScalarOp], function: _F) -> _F:
    named = cast(Any, function)
    named.__name__ = named.__qualname__ = op.name.removeprefix("nv.")
    named.__doc__ = (op.__doc__ or "").partition("Example:")[0].strip()
    return function


def _unary(op: type[nv.ScalarOp]) -> Callable[[Value], Term]:
    def function(x: Value, /) -> Term:
        return applied(partial(apply, op), x)

    return _described(op, function)


def _rounding(op: type[nv.ScalarOp]) -> Callable[[Value], Term]:
    """An integer stays as it is, since a float may not hold it."""

    def rounded(term: Term) -> Term:
        return apply(op, term) if category_of(term) > INT else term

    def function(x: Value, /) -> Term:
        return applied(rounded, x)

    return _described(op, function)


def _binary(op: type[nv.ScalarOp]) -> Callable[[Value, Value], Term]:
    def function(a: Value, b: Value, /) -> Term:
        return applied(partial(apply, op), a, b)

    return _described(op, function)


def _ternary(op: type[nv.ScalarOp]) -> Callable[[Value, Value, Value], Term]:
    def function(a: Value, b: Value, c: Value, /) -> Term:
        return applied(partial(apply, op), a, b, c)

    return _described(op, function)


def convert(value: Value, dtype: Attribute | Any, mode: CastMode | None = None) -> Term:
    """`value.to(dtype)`, which takes Python's numbers too: `total = nv.convert(0, nv.f64)`."""
    value, type = as_value(value), as_dtype(dtype)
    if isinstance(value, Term):
        return value.to(type, mode)
    if mode is None:
        return converted(value, type)
    return terms.constant(value, nv.Constant.of(value).type).to(type, mode)


def where(condition: Value, if_true: Value, if_false: Value) -> Term:
    """`if_true` where the condition holds, and `if_false` elsewhere. Both are computed."""
    test = as_value(condition)
    if not isinstance(test, Term):
        test = bool(test)
    elif not is_tile(test):
        test = is_true(test)
    elif test.dtype != I1.type:
        test = test != 0
    return (spread if is_tile(test) else applied)(partial(terms.where, test), if_true, if_false)


def _on_integers(op: type[nv.ScalarOp], constant: Callable[[int, int], int], a: Any, b: Any) -> Any:
    """Constants stay constant, so that they can size a tile."""
    if isinstance(a, int) and isinstance(b, int):
        return constant(a, b)
    return applied(partial(apply, op), a, b)


def maximum(a: Value, b: Value) -> Any:
    """The larger, or NaN if either is."""
    return _on_integers(nv.MaxOp, max, a, b)


def minimum(a: Value, b: Value) -> Any:
    """The smaller, or NaN if either is."""
    return _on_integers(nv.MinOp, min, a, b)


def ceildiv(a: Value, b: Value) -> Any:
    """The ceiling of a / b, for integers."""
    return _on_integers(nv.CeilDivOp, lambda a, b: -(-a // b), a, b)


abs = _unary(nv.AbsOp)
"""Magnitude. The smallest signed integer wraps to itself; a complex gives its part's type."""
acos = _unary(nv.AcosOp)
"""Arc cosine."""
acosh = _unary(nv.AcoshOp)
"""Inverse hyperbolic cosine."""
asin = _unary(nv.AsinOp)
"""Arc sine."""
asinh = _unary(nv.AsinhOp)
"""Inverse hyperbolic sine."""
atan = _unary(nv.AtanOp)
"""Arc tangent."""
atan2 = _binary(nv.Atan2Op)
"""The angle of the point whose y is a and whose x is b."""
atanh = _unary(nv.AtanhOp)
"""Inverse hyperbolic tangent."""
cbrt = _unary(nv.CbrtOp)
"""Cube root."""
ceil = _rounding(nv.CeilOp)
"""Rounds up."""
clamp = _ternary(nv.ClampOp)
"""x raised to `low`, then lowered to `high`; NaN if any is NaN."""
clz = _unary(nv.ClzOp)
"""How many zero bits come before the highest set one."""
complex = _binary(nv.ComplexOp)
"""The complex number a + bi."""
cos = _unary(nv.CosOp)
"""Cosine."""
cosh = _unary(nv.CoshOp)
"""Hyperbolic cosine."""
erf = _unary(nv.ErfOp)
"""Error function."""
erfc = _unary(nv.ErfcOp)
"""1 - erf(x), accurate for large x."""
erfcinv = _unary(nv.ErfcinvOp)
"""Inverse of erfc."""
erfinv = _unary(nv.ErfinvOp)
"""Inverse of erf."""
exp = _unary(nv.ExpOp)
"""e to the power x."""
exp2 = _unary(nv.Exp2Op)
"""2 to the power x."""
expm1 = _unary(nv.Expm1Op)
"""exp(x) - 1, accurate near 0."""
floor = _rounding(nv.FloorOp)
"""Rounds down."""
fma = _ternary(nv.FmaOp)
"""a * b + c, rounded once."""
fmax = _binary(nv.FmaxOp)
"""The larger, skipping a NaN."""
fmin = _binary(nv.FminOp)
"""The smaller, skipping a NaN."""
fmod = _binary(nv.FmodOp)
"""Remainder with the dividend's sign."""
frac = _unary(nv.FracOp)
"""x - trunc(x)."""
gcd = _binary(nv.GcdOp)
"""Greatest common divisor of the magnitudes."""
gelu = _unary(nv.GeluOp)
"""x / 2 * (1 + erf(x / sqrt(2)))."""
imag = _unary(nv.ImagOp)
"""The imaginary part."""
isfinite = _unary(nv.IsFiniteOp)
"""Neither infinite nor NaN, in both parts of a complex."""
isinf = _unary(nv.IsInfOp)
"""Infinite, in either part of a complex."""
isnan = _unary(nv.IsNanOp)
"""NaN, in either part of a complex."""
isneginf = _unary(nv.IsNegInfOp)
"""Equal to minus infinity."""
isposinf = _unary(nv.IsPosInfOp)
"""Equal to plus infinity."""
isreal = _unary(nv.IsRealOp)
"""Whether the imaginary part, if there is one, is zero."""
lerp = _ternary(nv.LerpOp)
"""start + weight * (end - start), exact at weights 0 and 1."""
lgamma = _unary(nv.LgammaOp)
"""log |gamma(x)|."""
log = _unary(nv.LogOp)
"""Natural logarithm."""
log10 = _unary(nv.Log10Op)
"""Logarithm to base 10."""
log1p = _unary(nv.Log1pOp)
"""log(1 + x), accurate near 0."""
log2 = _unary(nv.Log2Op)
"""Logarithm to base 2."""
logical_and = _binary(nv.LogicalAndOp)
"""And."""
logical_not = _unary(nv.LogicalNotOp)
"""Not."""
logical_or = _binary(nv.LogicalOrOp)
"""Or."""
nextafter = _binary(nv.NextAfterOp)
"""The next value after a in the direction of b."""
popcount = _unary(nv.PopcountOp)
"""How many bits are set."""
pow = _binary(nv.PowOp)
"""Power. An integer to a negative power is 0, unless it is 1 or -1."""
real = _unary(nv.RealOp)
"""The real part."""
reciprocal = _unary(nv.ReciprocalOp)
"""1 / x."""
relu = _unary(nv.ReluOp)
"""0 where x is negative, else x; NaN stays NaN."""
remainder = _binary(nv.RemainderOp)
"""Remainder with the divisor's sign, as Python's `%`."""
round = _rounding(nv.RoundOp)
"""Rounds to the nearest integer, ties to even."""
rsqrt = _unary(nv.RsqrtOp)
"""1 / sqrt(x)."""
sigmoid = _unary(nv.SigmoidOp)
"""1 / (1 + exp(-x))."""
signbit = _unary(nv.SignbitOp)
"""Whether the sign bit is set, as it is in -0."""
silu = _unary(nv.SiluOp)
"""x / (1 + exp(-x))."""
sin = _unary(nv.SinOp)
"""Sine."""
sinh = _unary(nv.SinhOp)
"""Hyperbolic sine."""
sqrt = _unary(nv.SqrtOp)
"""Square root."""
tan = _unary(nv.TanOp)
"""Tangent."""
tanh = _unary(nv.TanhOp)
"""Hyperbolic tangent."""
threshold = _ternary(nv.ThresholdOp)
"""`value` where x <= `limit`, else x."""
trunc = _rounding(nv.TruncOp)
"""Rounds toward zero."""
