"""Which casts exist, and how each is spelled."""

from functools import cache
from typing import Literal, TypeAlias

from .dtypes import F32, I32, UI32, DType, Kind
from .float_format import PowerOfTwoFormat

CastMode: TypeAlias = Literal["saturate", "ieee", "down", "nearest"]
CAST_MODES = ("saturate", "ieee", "down", "nearest")


def cast_via(source: DType, target: DType) -> DType | None:
    """The type to go through where there is no direct cast; None where there is one."""
    if source is target:
        return None
    if target.kind is Kind.ADDRESS:
        return None if source is UI32 else UI32
    for one, other in ((source, target), (target, source)):
        if one.kind is Kind.STORAGE and other.kind not in Kind.FLOAT:
            return F32
        if one.kind is Kind.SMALL and other.kind in Kind.BOOL | Kind.COMPLEX:
            return I32
    return None


def takes_mode(target: DType, mode: str) -> bool:
    if mode == "saturate":
        return target.kind in Kind.STORAGE | Kind.INTEGER | Kind.SMALL
    if mode == "ieee":
        return target.format is not None
    return isinstance(target.format, PowerOfTwoFormat)


@cache
def is_lossless(source: DType, target: DType) -> bool:
    """Whether the cast keeps every value, whatever the width of `index`."""
    if source is target:
        return True
    if source.part and not target.part:
        return False
    source, target = source.part or source, target.part or target
    if source.format:
        return target.format is not None and target.format.holds(source.format)
    values = source.integer_range(64)
    if target.format:
        exact = 2 << target.format.mantissa_bits
        return target.format.has_infinity and max(-values[0], values[-1]) <= exact
    return values[0] in target.integer_range(32) and values[-1] in target.integer_range(32)


@cache
def cast_steps(source: DType, target: DType, mode: str | None = None) -> tuple[str, ...]:
    """The C casts and functions that make a legal cast, outermost first."""
    if source.kind is Kind.ADDRESS:
        source = UI32
    if source is target or target.kind is Kind.ADDRESS:
        return ()
    if target.kind is Kind.SMALL:
        suffix = "_saturate" if mode == "saturate" else ""
        return f"__int2{target.cast_to}{suffix}", *cast_steps(source, I32, mode)
    if source.kind is Kind.SMALL:
        return *cast_steps(I32, target, mode), f"__{source.cast_from}2int32"
    if mode == "saturate" and target.kind in Kind.INTEGER:
        exact = source.part or (source if source.is_native else F32)
        steps = ("std::real",) if source.part else cast_steps(source, exact)
        return f"saturateCast<{target.cuda}>", *steps
    has_nan = target.format is not None and target.format.nan is not None
    if mode not in (None, "saturate") and target.kind is Kind.STORAGE and has_nan:
        # Rounding to odd keeps what the second rounding needs to know.
        steps = ("roundToOdd",) if source.width() > 32 else cast_steps(source, F32)
        return f"__float2{target.cast_to}_{mode}", *steps
    c_cast = f"({target.cast_type or target.cuda})"
    if source.is_native and target.is_native:
        return (c_cast, "std::real") if source.part and not target.part else (c_cast,)
    function = f"__{source.cast_from}2{target.cast_to}"
    gives_other_type = target.part or (target.kind in Kind.INTEGER and target.width() < 32)
    return (c_cast, function) if gives_other_type else (function,)


def apply_steps(steps: tuple[str, ...], operand: str) -> str:
    """The operand, in brackets, under the steps of a cast."""
    for depth, step in enumerate(reversed(steps)):
        operand = step + operand if depth and step[0] == "(" else f"{step}({operand})"
    return operand
