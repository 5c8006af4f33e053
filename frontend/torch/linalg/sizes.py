"""Sizes: ints, or SymPy's expressions in the symbols of PyTorch's dynamic shapes.

Two sizes are compared by their form, so `==` means "known to be equal", and adds no guard.
"""

from collections.abc import Iterable, Sequence
from importlib import import_module
from math import prod
from typing import Any, TypeAlias

import torch

# SymPy is mostly without annotations.
sympy: Any = import_module("sympy")
functions: Any = import_module("torch.utils._sympy.functions")

Size: TypeAlias = Any
Shape: TypeAlias = Sequence[Size]


def expression_of(symbolic: Any) -> Any:
    """Of a `torch.SymInt`, `SymFloat` or `SymBool`."""
    return symbolic.node.expr


def size_of(value: Any) -> Size:
    """Of an int, a `torch.SymInt` or an expression. One that is constant becomes an int."""
    value = expression_of(value) if isinstance(value, torch.SymInt) else value
    return int(value) if isinstance(value, sympy.Integer) else value


def is_static(*sizes: Size) -> bool:
    return all(isinstance(size_of(size), int) for size in sizes)


def are_equal(one: Size, other: Size) -> bool:
    return one == other or (not is_static(one, other) and sympy.expand(one - other) == 0)


def is_nonnegative(size: Size) -> bool:
    """Whether that is known."""
    return bool(sympy.sympify(size).is_nonnegative)


def count(shape: Iterable[Size]) -> Size:
    return size_of(prod(shape))


def floor_div(dividend: Size, divisor: Size) -> Size:
    if is_static(dividend, divisor):
        return int(dividend) // int(divisor)
    return size_of(functions.FloorDiv(dividend, divisor))


def ceil_div(dividend: Size, divisor: Size) -> Size:
    """The divisor must be positive."""
    return floor_div(dividend + divisor - 1, divisor)


def smaller(one: Size, other: Size) -> Size:
    return size_of(functions.Min(one, other))


def larger(one: Size, other: Size) -> Size:
    return size_of(functions.Max(one, other))
