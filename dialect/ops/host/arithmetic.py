"""The scalar ops that a host computes for itself: those on integers and booleans."""

import operator
from collections.abc import Callable, Sequence
from typing import cast

from xdsl.ir import Attribute, Operation

from ...abi.formula import Formula
from ...numerics.dtypes import Kind, dtype_of


def _ceildiv(a: int, b: int) -> int:
    return -(-a // b) if b else 0


def _div(a: int, b: int) -> int:
    return a // b if a * b > 0 else _ceildiv(a, b)


_BINARY: dict[str, Callable[[int, int], int]] = {
    "nv.add": operator.add,
    "nv.sub": operator.sub,
    "nv.mul": operator.mul,
    "nv.div": _div,
    "nv.ceildiv": _ceildiv,
    "nv.mod": lambda a, b: a - b * _div(a, b) if b else 0,
    "nv.remainder": lambda a, b: a % b if b else 0,
    "nv.min": min,
    "nv.max": max,
    "nv.eq": operator.eq,
    "nv.ne": operator.ne,
    "nv.lt": operator.lt,
    "nv.le": operator.le,
    "nv.gt": operator.gt,
    "nv.ge": operator.ge,
    "nv.logical_and": lambda a, b: bool(a and b),
    "nv.logical_or": lambda a, b: bool(a or b),
    "nv.bitwise_and": lambda a, b: a & b,
    "nv.bitwise_or": lambda a, b: a | b,
    "nv.bitwise_xor": lambda a, b: a ^ b,
    "nv.lshift": lambda a, b: a << (b & 63),
    "nv.rshift": lambda a, b: a >> (b & 63),
}
_UNARY: dict[str, Callable[[int], int]] = {
    "nv.neg": operator.neg,
    "nv.logical_not": operator.not_,
    "nv.bitwise_not": operator.invert,
    "nv.cast": int,
    "nv.bitcast": int,
    "nv.host.power_of_two": lambda a: 1 << min(max(a - 1, 0).bit_length(), 62),
}


def _where(condition: int, a: int, b: int) -> int:
    return a if condition else b


ARITHMETIC: dict[str, Callable[..., int]] = {**_BINARY, **_UNARY, "nv.where": _where}
"""By op name. The result is then wrapped into its type, but a cast to i1 tests for zero.

Division by zero gives 0, so none of these can fail.
"""

FORMULA_OPS = {
    **{"+": "nv.add", "-": "nv.sub", "*": "nv.mul", "min": "nv.min", "max": "nv.max"},
    **{"quotient": "nv.div", "ceildiv": "nv.ceildiv", "power_of_two": "nv.host.power_of_two"},
}
"""The op for each function of a launch formula that only computes."""


def evaluate(formula: Formula, leaf: Callable[[str, Sequence[int]], int | None]) -> int | None:
    """In 64 bits, as a launcher does. `leaf` gives the sizes and arguments that it knows."""
    if isinstance(formula, int):
        return formula
    operands = [evaluate(each, leaf) for each in formula.operands]
    if None in operands:
        return None
    if formula.function not in FORMULA_OPS:
        return leaf(formula.function, cast(list[int], operands))
    return (ARITHMETIC[FORMULA_OPS[formula.function]](*operands) + 2**63) % 2**64 - 2**63


def is_integer(type: Attribute) -> bool:
    """Whether a host computes with it. Values of other types it only passes on."""
    return (dtype := dtype_of(type)) is not None and dtype.kind in Kind.INTEGER | Kind.BOOL


def is_host_arithmetic(op: Operation) -> bool:
    return (
        op.name in ARITHMETIC
        and not op.properties
        and all(map(is_integer, (*op.operand_types, *op.result_types)))
    )
