"""Binary floating-point formats, with exact encoding and decoding."""

import math
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction


@dataclass(frozen=True)
class FloatFormat:
    exponent_bits: int
    mantissa_bits: int
    has_infinity: bool = True
    """Without it, the top exponent holds numbers and only the all-ones magnitude is NaN."""

    @property
    def bias(self) -> int:
        return (1 << (self.exponent_bits - 1)) - 1

    @property
    def sign_bit(self) -> int:
        return 1 << (self.exponent_bits + self.mantissa_bits)

    @property
    def largest(self) -> int:
        """The code of the largest finite value. The next code is infinity, or else NaN."""
        return self.sign_bit - 1 - (1 << self.mantissa_bits if self.has_infinity else 1)

    @property
    def nan(self) -> int:
        """The code of the quiet NaN."""
        return self.largest + 1 + (1 << (self.mantissa_bits - 1) if self.has_infinity else 0)

    def decode(self, code: int) -> float:
        sign = -1.0 if code & self.sign_bit else 1.0
        magnitude = code & (self.sign_bit - 1)
        if magnitude > self.largest:
            is_infinite = self.has_infinity and magnitude == self.largest + 1
            return math.copysign(math.inf if is_infinite else math.nan, sign)
        exponent, mantissa = divmod(magnitude, 1 << self.mantissa_bits)
        if exponent:
            mantissa += 1 << self.mantissa_bits
        return sign * math.ldexp(mantissa, max(exponent, 1) - self.bias - self.mantissa_bits)

    def encode(self, value: float | int | Decimal | Fraction) -> int | None:
        """The nearest code, ties to even; None where the value is past the format's range."""
        if isinstance(value, int | Fraction):
            sign = self.sign_bit if value < 0 else 0
        else:
            sign = self.sign_bit if math.copysign(1.0, value) < 0 else 0
            if math.isnan(value):
                return sign | self.nan
            if value in (math.inf, -math.inf):
                return sign | (self.largest + 1) if self.has_infinity else None
            # Spares 1e999999999 from being expanded; no format is wider than a Python float.
            if math.isinf(value):
                return None
            if float(value) == 0:
                return sign
        numerator, denominator = value.as_integer_ratio()
        magnitude = self._round(abs(numerator), denominator) if numerator else 0
        return sign | magnitude if magnitude <= self.largest else None

    def _round(self, numerator: int, denominator: int) -> int:
        exponent = numerator.bit_length() - denominator.bit_length()
        if numerator << max(-exponent, 0) < denominator << max(exponent, 0):
            exponent -= 1
        exponent = max(exponent, 1 - self.bias)
        shift = self.mantissa_bits - exponent
        steps = round(Fraction(numerator << max(shift, 0), denominator << max(-shift, 0)))
        # `steps` includes the hidden bit, so a carry out of the mantissa raises the exponent.
        return ((exponent + self.bias - 1) << self.mantissa_bits) + steps

    def shortest_decimal(self, code: int) -> str:
        """The shortest decimal with a point that reads back as this finite code."""
        value = self.decode(code)
        text = repr(value)
        # Short exact values, such as 448.0, read better than a neighbour that rounds to them.
        if len(text) > 8 and self.mantissa_bits < 52:
            candidates = (f"{value:.{digits}e}" for digits in range(17))
            text = repr(float(next(c for c in candidates if self.encode(Decimal(c)) == code)))
        return text if "." in text else text.replace("e", ".0e")
