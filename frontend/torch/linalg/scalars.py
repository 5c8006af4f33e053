"""Scalar values. Their operators write arith's ops into the current function."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, TypeAlias

import numpy as np
import torch

from .function import current, names
from .sizes import Size, functions, is_nonnegative, size_of, sympy
from .types import INDEX, Element, bits_of, computed_in, element_name, is_float, is_unsigned

Operand: TypeAlias = Any
"""A Scalar; or a number or a size, which takes the type of the Scalar beside it."""


def _operator(on_floats: str, signed: str, unsigned: str = "", on_bools: str = ""):
    def apply(one: Operand, other: Operand) -> "Scalar":
        one, other = alike(one, other)
        name = _by_kind(one.dtype, on_floats, signed, unsigned or signed)
        return call(
            f"arith.{on_bools if one.dtype is torch.bool and on_bools else name}", one, other
        )

    return apply


def _comparison(on_floats: str, signed: str, unsigned: str):
    def apply(one: Operand, other: Operand) -> "Scalar":
        one, other = alike(one, other)
        op = _by_kind(one.dtype, f"cmpf {on_floats}", f"cmpi {signed}", f"cmpi {unsigned}")
        return call(f"arith.{op},", one, other, result=torch.bool)

    return apply


def _reflected(apply: Callable[[Operand, Operand], "Scalar"]):
    def reflected(one: Operand, other: Operand) -> "Scalar":
        return apply(other, one)

    return reflected


def _by_kind(dtype: Element, on_floats: str, signed: str, unsigned: str) -> str:
    return on_floats if is_float(dtype) else unsigned if is_unsigned(dtype) else signed


@dataclass(frozen=True, eq=False)
class Scalar:
    """As in C, `/` and `%` truncate. Compare for equality with `equals` and `differs`."""

    name: str
    dtype: Element

    __add__ = _operator("addf", "addi", on_bools="ori")
    __sub__ = _operator("subf", "subi")
    __mul__ = _operator("mulf", "muli", on_bools="andi")
    __truediv__ = _operator("divf", "divsi", "divui")
    __mod__ = _operator("remf", "remsi", "remui")
    __and__ = _operator("", "andi")
    __or__ = _operator("", "ori")
    __xor__ = _operator("", "xori")
    __lshift__ = _operator("", "shli")
    __rshift__ = _operator("", "shrsi", "shrui")
    __radd__, __rsub__, __rmul__, __rtruediv__ = map(
        _reflected, (__add__, __sub__, __mul__, __truediv__)
    )
    __lt__ = _comparison("olt", "slt", "ult")
    __le__ = _comparison("ole", "sle", "ule")
    __gt__ = _comparison("ogt", "sgt", "ugt")
    __ge__ = _comparison("oge", "sge", "uge")
    equals = _comparison("oeq", "eq", "eq")
    differs = _comparison("une", "ne", "ne")

    @property
    def type(self) -> str:
        return element_name(self.dtype)

    def __neg__(self) -> "Scalar":
        return call("arith.negf", self) if is_float(self.dtype) else 0 - self

    def __invert__(self) -> "Scalar":
        return self ^ -1

    def __bool__(self) -> bool:
        raise TypeError("a scalar's value is not known until the kernel runs")

    def widened(self) -> "Scalar":
        return self.to(computed_in(self.dtype))

    def to(self, dtype: Element) -> "Scalar":
        """As PyTorch casts."""
        own = self.dtype
        if own == dtype:
            return self
        if dtype is torch.bool:
            return self.widened().differs(0)
        if INDEX in (own, dtype):
            if torch.int64 not in (own, dtype):
                return self.to(torch.int64).to(dtype)
            return self.converted("index_cast", dtype)
        if torch.float32 not in (own, dtype) and (computed_in(own), computed_in(dtype)) != (
            own,
            dtype,
        ):
            return self.to(torch.float32).to(dtype)
        if dtype is torch.float8_e4m3fn:
            # It has no infinity. PyTorch saturates, where MLIR gives NaN.
            largest = torch.finfo(torch.float8_e4m3fn).max
            return minimum(maximum(self, -largest), largest).converted("truncf", dtype)
        if is_float(own) and is_float(dtype):
            return self.converted("extf" if bits_of(dtype) > bits_of(own) else "truncf", dtype)
        if is_float(dtype):
            return self.converted("uitofp" if is_unsigned(own) else "sitofp", dtype)
        if is_float(own):
            if dtype in (torch.int32, torch.int64, torch.uint64):
                return self.converted("fptoui" if is_unsigned(dtype) else "fptosi", dtype)
            # A value outside the range wraps, where the op alone would give any value.
            return self.to(torch.int64).to(dtype)
        if bits_of(own) == bits_of(dtype):
            return Scalar(self.name, dtype)
        extension = "extui" if is_unsigned(own) else "extsi"
        return self.converted(extension if bits_of(dtype) > bits_of(own) else "trunci", dtype)

    def converted(self, op: str, dtype: Element) -> "Scalar":
        text = f"arith.{op} {self.name} : {self.type} to {element_name(dtype)}"
        return Scalar(current().define(text), dtype)


maximum = _operator("maximumf", "maxsi", "maxui", "ori")
minimum = _operator("minimumf", "minsi", "minui", "andi")


def call(op: str, *operands: Scalar, result: Element | None = None) -> Scalar:
    """An op whose operands are of one type."""
    text = f"{op} {names(operands)} : {operands[-1].type}"
    return Scalar(current().define(text), result or operands[-1].dtype)


def where(condition: Scalar, if_true: Operand, if_false: Operand) -> Scalar:
    return call("arith.select", condition, *alike(if_true, if_false))


def is_nan(value: Scalar) -> Scalar:
    return value.differs(value) if is_float(value.dtype) else scalar(False, torch.bool)


def require(condition: Scalar, message: str) -> None:
    """The message is ours, and so needs no escapes."""
    current().add(f'cf.assert {condition.name}, "{message}"')


def alike(one: Operand, other: Operand) -> tuple[Scalar, Scalar]:
    dtypes: set[Element] = {each.dtype for each in (one, other) if isinstance(each, Scalar)}
    (dtype,) = dtypes
    return scalar(one, dtype), scalar(other, dtype)


def scalar(value: Operand, dtype: Element) -> Scalar:
    """A number, a size or a Scalar, cast to this type."""
    value = size_of(value)
    if isinstance(value, Scalar):
        return value.to(dtype)
    if not isinstance(value, int | float):
        return current().hoisted((value, dtype), lambda: _size(value).to(dtype))
    if computed_in(dtype) != dtype:
        wide = scalar(value, torch.float32)
        return current().hoisted((wide.name, dtype), lambda: wide.to(dtype))
    text = f"arith.constant {_literal(value, dtype)}"
    return Scalar(current().hoisted(text, partial(current().define, text)), dtype)


def index(value: Operand) -> Scalar:
    return scalar(value, INDEX)


def ceil_log2(size: Operand) -> Operand:
    """An int for a constant, and else a binary search that the host can make. It is 0 for 0."""
    if isinstance(size, int):
        return max(size - 1, 0).bit_length()
    rest, bits = maximum(index(size) - 1, 0), index(0)
    for step in (32, 16, 8, 4, 2, 1):
        shift = where(rest >= 1 << step, index(step), 0)
        rest, bits = rest >> shift, bits + shift
    return bits + rest


def _literal(number: float, dtype: Element) -> str:
    if dtype is torch.bool:
        return "true" if number else "false"
    bits, name = bits_of(dtype), element_name(dtype)
    if not is_float(dtype):
        half = 1 << bits - 1
        return f"{(int(number) + half) % (2 * half) - half} : {name}"
    with np.errstate(over="ignore"):
        rounded = np.float32(number) if bits == 32 else np.float64(number)
    if not math.isfinite(rounded):
        return f"0x{int.from_bytes(rounded.tobytes(), 'little'):X} : {name}"
    return f"{np.format_float_scientific(rounded, trim='0')} : {name}"


def _size(size: Size) -> Scalar:
    if source := current().size_sources.get(size):
        return source()
    operands: tuple[Size, ...] = size.args
    if isinstance(size, sympy.Pow) and isinstance(exponent := size_of(operands[1]), int):
        operands = (operands[0],) * exponent
    if operands and all(each.is_integer for each in operands):
        for classes, combine in _SIZE_OPS:
            if isinstance(size, classes):
                return reduce(combine, map(index, operands))
        if isinstance(size, functions.FloorDiv):
            is_natural = all(map(is_nonnegative, operands))
            return call("arith.divsi" if is_natural else "arith.floordivsi", *map(index, operands))
    return current().size_parameter(size)


_SIZE_OPS: list[tuple[Any, Callable[[Scalar, Scalar], Scalar]]] = [
    (sympy.Add, Scalar.__add__),
    ((sympy.Mul, sympy.Pow), Scalar.__mul__),
    ((sympy.Max, functions.Max), maximum),
    ((sympy.Min, functions.Min), minimum),
]
