"""The error that verifiers and passes raise about one op."""

import warnings
from collections.abc import Iterable

from xdsl.dialects.builtin import FileLineColLoc, UnregisteredOp
from xdsl.ir import Operation, SSAValue
from xdsl.utils.exceptions import VerifyException


def name_of(op: Operation) -> str:
    """As it was written, also where xDSL has no class for it."""
    return op.op_name.data if isinstance(op, UnregisteredOp) else op.name


class OpError(VerifyException):
    """An error in the user's program, with the op to show them."""

    def __init__(self, op: Operation, message: str) -> None:
        outer: Operation | None = op
        while outer is not None and "nv.family" not in outer.properties:
            outer = outer.parent_op()
        name = outer and getattr(outer.properties.get("sym_name"), "data", None)
        super().__init__(
            f"{name_of(op)}: {message}" + (f" (in the variant @{name})" if name else "")
        )
        self.op, self.message = op, message


def warn(op: Operation, message: str) -> None:
    at, position = op.location, ""
    if isinstance(at, FileLineColLoc):
        position = f"{at.filename.data}:{at.line.data}:{at.column.data}: "
    warnings.warn(f"{position}{name_of(op)}: {message}", stacklevel=1)


def either(choices: Iterable[object]) -> str:
    """`a, b or c`."""
    *others, last = map(str, choices)
    return f"{', '.join(others)} or {last}" if others else last


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """`1 index`, `2 indices`."""
    return f"{count} {noun if count == 1 else plural or noun + 's'}"


def listed(types: Iterable[object]) -> str:
    """`(f32, i1)`."""
    return f"({', '.join(map(str, types))})"


def describe(value: SSAValue) -> str:
    """How a message refers to a value."""
    return f"%{value.name_hint}" if value.name_hint else f"a value of type {value.type}"
