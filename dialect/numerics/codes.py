"""A real scalar as its bits: reading them, writing a literal as them, and casting."""

import math
from dataclasses import dataclass
from typing import TypeAlias

from .dtypes import DType, Kind
from .float_format import PowerOfTwoFormat, Real


@dataclass(frozen=True)
class Bits:
    """A scalar given by its bit pattern, which is how a NaN's payload is written."""

    code: int


class MinusZero(int):
    """`-0`, which is an integer, but keeps its sign as a float."""


Literal: TypeAlias = Real | Bits


def decode(code: int, dtype: DType) -> int | float:
    if dtype.format:
        return dtype.format.decode(code)
    is_negative = dtype.is_signed_integer and code >> (dtype.width() - 1)
    return code - (1 << dtype.width()) if is_negative else code


def encode(value: object, dtype: DType) -> int:
    """Raises ValueError for a value that the type cannot hold."""
    if isinstance(value, complex | tuple):
        raise ValueError(f"a complex number is no value of {dtype}")
    if isinstance(value, Bits):
        if not 0 <= value.code < (2 if dtype.kind is Kind.BOOL else 1 << dtype.width()):
            raise ValueError(f"{value.code:#x} has more bits than {dtype}")
        return value.code
    if not isinstance(value, Real):
        raise ValueError(f"{dtype} needs a number, not {value.__class__.__name__}")
    if dtype.format:
        if (code := dtype.format.encode(-0.0 if isinstance(value, MinusZero) else value)) is None:
            limit = f"largest is {dtype.format.shortest_decimal(dtype.format.largest)}"
            if isinstance(dtype.format, PowerOfTwoFormat) and value < 1:
                limit = f"smallest is {dtype.format.shortest_decimal(0)}"
            raise ValueError(f"{value} is out of range for {dtype}, whose {limit}")
        return code
    if not isinstance(value, int):
        raise ValueError(f"{dtype} needs an integer, not {value}")
    if value not in (legal := dtype.integer_range()):
        raise ValueError(f"{value} is out of range for {dtype}: {legal[0]} to {legal[-1]}")
    return value % (1 << dtype.width())


def convert(value: float, dtype: DType, mode: str | None = None) -> int | None:
    """What `nv.cast` makes of a number; None where that is unspecified."""
    if dtype.format:
        return dtype.format.convert(value, mode if dtype.kind is Kind.STORAGE else "ieee")
    if dtype.kind is Kind.BOOL:
        return int(value != 0)
    if mode == "saturate":
        legal = dtype.integer_range()
        value = 0 if value != value else int(min(max(value, legal[0]), legal[-1]))
    elif not isinstance(value, int):
        if not math.isfinite(value) or int(value) not in dtype.integer_range():
            return None
        value = int(value)
    return value % (1 << dtype.width())


def literal_text(code: int, dtype: DType) -> str:
    if dtype.kind is Kind.BOOL:
        return "true" if code else "false"
    value = decode(code, dtype)
    if dtype.format is None or math.isinf(value) or code == dtype.format.nan:
        return str(value)
    return f"0x{code:X}" if math.isnan(value) else dtype.format.shortest_decimal(code)
