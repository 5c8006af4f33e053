"""Binary floating-point formats, with exact encoding and decoding."""

import math
from dataclasses import dataclass
from decimal import Decimal
from enum import Enum, auto
from fractions import Fraction
from functools import cached_property
from typing import TypeAlias

Real: TypeAlias = float | int | Decimal | Fraction


class Specials(Enum):
    """Which codes are no numbers."""

    IEEE = auto()
    """The top exponent holds infinity and the NaNs."""
    ONE_NAN = auto()
    """The magnitude of all ones is NaN."""
    NAN_FOR_MINUS_ZERO = auto()
    """The code of -0 is NaN. These formats also have a bias one higher."""
    NONE = auto()


@dataclass(frozen=True)
class FloatFormat:
    exponent_bits: int
    mantissa_bits: int
    specials: Specials = Specials.IEEE

    @cached_property
    def bias(self) -> int:
        return (1 << (self.exponent_bits - 1)) - (self.specials is not Specials.NAN_FOR_MINUS_ZERO)

    @cached_property
    def sign_bit(self) -> int:
        return 1 << (self.exponent_bits + self.mantissa_bits)

    @property
    def has_infinity(self) -> bool:
        return self.specials is Specials.IEEE

    @cached_property
    def largest(self) -> int:
        """The code of the largest finite value. The next is infinity, or else any NaN."""
        reserved = {Specials.IEEE: 1 << self.mantissa_bits, Specials.ONE_NAN: 1}
        return self.sign_bit - 1 - reserved.get(self.specials, 0)

    @property
    def smallest(self) -> int:
        """The code of the smallest positive value."""
        return 1

    @cached_property
    def nan(self) -> int | None:
        """The code of the quiet NaN."""
        if self.specials is Specials.NONE:
            return None
        return self.largest + 1 + (1 << (self.mantissa_bits - 1) if self.has_infinity else 0)

    def decode(self, code: int) -> float:
        sign = -1.0 if code & self.sign_bit else 1.0
        magnitude = code & (self.sign_bit - 1)
        if magnitude > self.largest or code == self.nan:
            is_infinite = self.has_infinity and magnitude == self.largest + 1
            return math.copysign(math.inf if is_infinite else math.nan, sign)
        exponent, mantissa = divmod(magnitude, 1 << self.mantissa_bits)
        if exponent:
            mantissa += 1 << self.mantissa_bits
        return sign * math.ldexp(mantissa, max(exponent, 1) - self.bias - self.mantissa_bits)

    def encode(self, value: Real) -> int | None:
        """The nearest code, ties to even; None for a value that the format cannot hold."""
        if value != value:
            return self.nan if self.nan is None else self._signed(self.nan, value)
        magnitude = self._magnitude(value)
        is_infinity = self.has_infinity and value in (math.inf, -math.inf)
        return self._signed(magnitude, value) if magnitude <= self.largest or is_infinity else None

    def convert(self, value: Real, mode: str | None = "ieee") -> int:
        """The code that a cast gives. Any mode but `ieee` saturates."""
        if value != value:
            return self.largest if self.nan is None else self.nan
        limit = self.largest + (mode == "ieee" and self.nan is not None)
        return self._signed(min(self._magnitude(value, mode), limit), value)

    def _signed(self, magnitude: int, value: Real) -> int:
        if magnitude == 0 and self.specials is Specials.NAN_FOR_MINUS_ZERO:
            return 0
        is_negative = (
            value < 0 if isinstance(value, int | Fraction) else math.copysign(1, value) < 0
        )
        return magnitude | (self.sign_bit if is_negative else 0)

    def _magnitude(self, value: Real, mode: str | None = "nearest") -> int:
        """The code of |value|, or one past the largest on overflow."""
        # Spares 1e999999999 from being expanded; no format is wider than a Python float.
        if not isinstance(value, int | Fraction) and math.isinf(value):
            return self.largest + 1
        if value == 0 or (isinstance(value, Decimal) and float(value) == 0):
            return 0
        numerator, denominator = value.as_integer_ratio()
        numerator = abs(numerator)
        exponent = numerator.bit_length() - denominator.bit_length()
        if numerator << max(-exponent, 0) < denominator << max(exponent, 0):
            exponent -= 1
        return min(self._round(numerator, denominator, exponent, mode), self.largest + 1)

    def _round(self, numerator: int, denominator: int, exponent: int, mode: str | None) -> int:
        exponent = max(exponent, 1 - self.bias)
        shift = self.mantissa_bits - exponent
        denominator <<= max(-shift, 0)
        steps, rest = divmod(numerator << max(shift, 0), denominator)
        steps += 2 * rest + steps % 2 > denominator
        # `steps` includes the hidden bit, so a carry out of the mantissa raises the exponent.
        return ((exponent + self.bias - 1) << self.mantissa_bits) + steps

    def holds(self, other: "FloatFormat") -> bool:
        """Whether every value of `other` is one of this format, which must be an IEEE one."""
        return (
            self.has_infinity
            and self.mantissa_bits >= other.mantissa_bits
            and self.decode(self.largest) >= other.decode(other.largest)
            and self.decode(self.smallest) <= other.decode(other.smallest)
        )

    def shortest_decimal(self, code: int) -> str:
        """The shortest decimal with a point that reads back as this finite code."""
        value = self.decode(code)
        text = repr(value)
        # Short exact values, such as 448.0, read better than a neighbour that rounds to them.
        if len(text) > 8 and 0 < self.mantissa_bits < 52:
            candidates = (f"{value:.{digits}e}" for digits in range(17))
            text = repr(float(next(c for c in candidates if self.encode(Decimal(c)) == code)))
        return text if "." in text else text.replace("e", ".0e")


@dataclass(frozen=True)
class PowerOfTwoFormat(FloatFormat):
    """Only an exponent: no sign, no zero and no subnormals. A cast rounds up unless told."""

    mantissa_bits: int = 0
    specials: Specials = Specials.ONE_NAN

    @property
    def smallest(self) -> int:
        return 0

    def decode(self, code: int) -> float:
        return math.nan if code == self.nan else math.ldexp(1, code - self.bias)

    def encode(self, value: Real) -> int | None:
        is_held = value != value or value > 0.75 * self.decode(0)
        return super().encode(value) if is_held else None

    def _signed(self, magnitude: int, value: Real) -> int:
        return magnitude

    def _round(self, numerator: int, denominator: int, exponent: int, mode: str | None) -> int:
        significand = Fraction(numerator, denominator) / Fraction(2) ** exponent
        rises = significand >= 1.5 if mode == "nearest" else mode != "down" and significand > 1
        return max(exponent + rises + self.bias, 0)
