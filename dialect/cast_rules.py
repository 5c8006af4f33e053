"""Which casts exist, and how each is spelled."""

from functools import cache
from typing import Literal, TypeAlias

from .dtypes import F32, UI32, DType, Kind

CastMode: TypeAlias = Literal["saturate", "ieee"]
CAST_MODES = ("saturate", "ieee")


def cast_via(source: DType, target: DType) -> DType | None:
    """The type to go through where there is no direct cast; None where there is one."""
    if source is target:
        return None
    for one, other in ((source, target), (target, source)):
        if one.kind is Kind.STORAGE and other.kind not in Kind.FLOAT:
            return UI32 if target.kind is Kind.ADDRESS else F32
    return UI32 if target.kind is Kind.ADDRESS and source is not UI32 else None


def mode_targets(mode: str) -> Kind:
    """The kinds that a cast with this mode can give."""
    return Kind.STORAGE | (Kind.INTEGER if mode == "saturate" else Kind.FLOAT)


@cache
def cast_steps(source: DType, target: DType, mode: str | None = None) -> tuple[str, ...]:
    """The C casts and functions that make a legal cast, outermost first."""
    if source.kind is Kind.ADDRESS:
        source = UI32
    if source is target or target.kind is Kind.ADDRESS:
        return ()
    if mode == "saturate" and target.kind in Kind.INTEGER:
        exact = source.part or (source if source.is_native else F32)
        steps = ("std::real",) if source.part else cast_steps(source, exact)
        return f"saturateCast<{target.cuda}>", *steps
    if mode == "ieee" and target.kind is Kind.STORAGE:
        # Rounding to odd keeps what the second rounding needs to know.
        steps = ("roundToOdd",) if source.width() > 32 else cast_steps(source, F32)
        return f"__float2{target.cast_to}_ieee", *steps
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
