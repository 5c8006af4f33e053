"""The forms in which a scalar op states its CUDA spelling."""

from dataclasses import dataclass
from typing import TypeAlias

from .dtypes import F32, DType


@dataclass(frozen=True)
class Call:
    """A function: one of CUDA's, or a helper from `lowering/cuda`."""

    name: str
    f32_suffix: str = ""
    fast: str | None = None
    """The approximate f32 function that `fast-math` takes instead."""
    guarded: str | None = None
    """The function that the CPU calls instead, where the C library's differs from CUDA's."""

    def name_for(self, dtype: DType, fast_math: bool = False) -> str:
        if dtype is not F32:
            return self.name
        return self.fast if fast_math and self.fast else self.name + self.f32_suffix


@dataclass(frozen=True)
class Operator:
    """A C++ operator: prefix with one operand, infix with two."""

    symbol: str
    wraps: bool = False
    """Whether it can overflow, so that integers must go through an unsigned type."""
    fast: str | None = None
    """The approximate f32 function that `fast-math` takes instead."""
    guarded: str | None = None
    """The helper that divides instead, unless C++ defines the operator for every divisor here."""


Spelling: TypeAlias = Call | Operator


def libm(name: str, fast: str | None = None) -> Call:
    """A function of CUDA's math library, with `f` appended for f32."""
    return Call(name, "f", fast)
