"""What scalar ops compute, on Python's numbers.

A function takes the operands' dtype first, which is f32 for f16 and bf16. Its result is then
wrapped or rounded to the result's type. None stands for an unspecified value.
"""

import math
import struct
from collections.abc import Callable, Mapping
from fractions import Fraction
from typing import Any, TypeAlias

from .dtypes import INDEX, DType, Kind

Number: TypeAlias = int | float | complex
Function: TypeAlias = Callable[..., Number | None]
Functions: TypeAlias = Mapping[Kind, Function]


def plain(function: Callable[..., Any]) -> Function:
    """For a function that needs no dtype."""

    def apply(dtype: DType, *numbers: Number) -> Number | None:
        return function(*numbers)

    return apply


def rounded(dtype: DType, x: float) -> float:
    """An f64 has over twice the digits of an f32, so that one operation rounds as if once."""
    format = (dtype.part or dtype).format
    assert format is not None
    return format.decode(format.convert(x))


def _is_negative(x: float) -> bool:
    return math.copysign(1, x) < 0


def divide(dtype: DType, a: float, b: float) -> float:
    return a / b if b else a * math.copysign(math.inf, b)


def _dividing(function: Callable[[int, int], int]) -> Function:
    def apply(dtype: DType, a: int, b: int) -> int | None:
        return None if b == 0 or (b == -1 and a == dtype.integer_range()[0]) else function(a, b)

    return apply


def _truncated(a: int, b: int) -> int:
    return a // b if (a < 0) == (b < 0) else -(-a // b)


quotient = _dividing(_truncated)
modulo = _dividing(lambda a, b: a - b * _truncated(a, b))
integer_remainder = _dividing(lambda a, b: a % b)
integer_ceildiv = _dividing(lambda a, b: -(-a // b))


def integer_power(dtype: DType, base: int, exponent: int) -> int | None:
    if abs(base) == 1:
        return base ** (exponent % 2)
    if exponent < 0:
        return 0
    if dtype.bits is None:  # An index does not wrap.
        return base**exponent if exponent < 64 else None
    return pow(base, exponent, 1 << 64)


def shift_left(dtype: DType, a: int, b: int) -> int | None:
    return a << b if 0 <= b < dtype.width() else None


def shift_right(dtype: DType, a: int, b: int) -> int | None:
    return a >> b if 0 <= b < dtype.width() else None


def whole(function: Callable[[float], int]) -> Callable[[DType, float], float]:
    """Rounding to an integer, which keeps the sign of a zero."""
    return lambda dtype, x: math.copysign(function(x), x) if math.isfinite(x) else x


def fraction(dtype: DType, x: float) -> float:
    return x - whole(math.trunc)(dtype, x)


def float_ceildiv(dtype: DType, a: float, b: float) -> float:
    return whole(math.ceil)(dtype, rounded(dtype, divide(dtype, a, b)))


def float_modulo(dtype: DType, a: float, b: float) -> float:
    return math.nan if b == 0 or math.isinf(a) else math.fmod(a, b)


def float_remainder(dtype: DType, a: float, b: float) -> float:
    return a % b if b else math.nan


def reciprocal(dtype: DType, x: float) -> float:
    return divide(dtype, 1.0, x)


def square_root(dtype: DType, x: float) -> float:
    return math.nan if x < 0 else math.sqrt(x)


def next_after(dtype: DType, a: float, b: float) -> float:
    if dtype.width() == 64 or not (a < b or a > b):
        return math.nextafter(a, b)
    if a == 0:
        return math.copysign(2**-149, b)
    (code,) = struct.unpack("I", struct.pack("f", a))
    return struct.unpack("f", struct.pack("I", code + (1 if (a < b) == (a > 0) else -1)))[0]


def maximum(dtype: DType, a: float, b: float) -> float:
    return a if a != a or a > b or (a == b and _is_negative(b)) else b


def minimum(dtype: DType, a: float, b: float) -> float:
    return a if a != a or a < b or (a == b and _is_negative(a)) else b


def maximum_of_numbers(dtype: DType, a: float, b: float) -> float:
    return a if b != b else b if a != a else maximum(dtype, a, b)


def minimum_of_numbers(dtype: DType, a: float, b: float) -> float:
    return a if b != b else b if a != a else minimum(dtype, a, b)


def relu(dtype: DType, x: float) -> float:
    return 0 if x < 0 else x


def clamp(dtype: DType, x: float, low: float, high: float) -> float:
    raised = low if x < low or low != low else x
    return high if raised > high or high != high else raised


def threshold(dtype: DType, x: float, limit: float, value: float) -> float:
    return value if x <= limit else x


def lerp(dtype: DType, start: float, end: float, weight: float) -> float:
    span = rounded(dtype, end - start)
    if abs(weight) < 0.5:
        return start + rounded(dtype, weight * span)
    return end - rounded(dtype, span * rounded(dtype, 1 - weight))


def fused(dtype: DType, a: float, b: float, c: float) -> float:
    if not (math.isfinite(a) and math.isfinite(b)):
        return a * b + c
    if not math.isfinite(c):
        return c
    total = Fraction(a) * Fraction(b) + Fraction(c)
    assert dtype.format is not None
    return dtype.format.decode(dtype.format.convert(total)) if total else a * b + c


def set_bits(dtype: DType, x: int) -> int | None:
    return None if dtype is INDEX and x < 0 else (x % (1 << dtype.width())).bit_count()


def leading_zeros(dtype: DType, x: int) -> int | None:
    """That of an index depends on its width."""
    return None if dtype is INDEX else dtype.width() - (x % (1 << dtype.width())).bit_length()


def complex_product(dtype: DType, a: complex, b: complex) -> complex:
    real = rounded(dtype, a.real * b.real) - rounded(dtype, a.imag * b.imag)
    return complex(real, rounded(dtype, a.real * b.imag) + rounded(dtype, a.imag * b.real))


def real_part(dtype: DType, z: complex) -> float:
    return z.real


def imaginary_part(dtype: DType, z: complex) -> float:
    return z.imag


def equals(value: float) -> Callable[[DType, Number], bool]:
    return lambda dtype, x: x == value


def is_real(dtype: DType, z: complex) -> bool:
    return z.imag == 0


def sign_bit(dtype: DType, x: float) -> bool:
    return _is_negative(x)
