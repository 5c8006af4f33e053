"""How an ABI stores the numbers that follow from the arguments: `ceildiv(size(0, 1), 8)`."""

import ast
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple, TypeAlias

from xdsl.ir import Attribute

from ..numerics.dtypes import Kind, dtype_of
from ..types.layout import is_memref

MAX_LENGTH = 4096

_OPERATORS: dict[type, str] = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*"}
_ARITIES = {
    **dict.fromkeys(("min", "max", "ceildiv", "quotient", "size"), 2),
    **dict.fromkeys(("power_of_two", "argument", "threads", "blocks"), 1),
    **dict.fromkeys(("rank", "ranks", "stream", "streams", "multiprocessors"), 0),
}
_OF_A_LAUNCH = ("threads", "blocks", *(name for name, arity in _ARITIES.items() if not arity))


class Application(NamedTuple):
    function: str
    """The name of a function, or an operator."""
    operands: "tuple[Formula, ...]"


Formula: TypeAlias = int | Application


@lru_cache(1024)
def parse_formula(text: str) -> Formula:
    """Raises ValueError unless it has only whole numbers, +, -, * and the functions above."""
    try:
        if len(text) <= MAX_LENGTH:
            return _formula(ast.parse(text, mode="eval").body)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        pass
    raise ValueError(f"'{text[:80]}' is not a formula")


def _formula(node: ast.expr) -> Formula:
    match node:
        case ast.Constant(int(number)) if not isinstance(number, bool):
            return number
        case ast.UnaryOp(ast.USub(), operand):
            return Application("-", (0, _formula(operand)))
        case ast.BinOp(left, operator, right) if type(operator) in _OPERATORS:
            return Application(_OPERATORS[type(operator)], (_formula(left), _formula(right)))
        case ast.Call(ast.Name(name), operands, []) if _ARITIES.get(name) == len(operands):
            return Application(name, tuple(map(_formula, operands)))
        case _:
            raise ValueError


def _applications_in(text: str) -> Iterator[Application]:
    pending = [parse_formula(text)]
    while pending:
        if isinstance(formula := pending.pop(), Application):
            yield formula
            pending += formula.operands


def numbers_read_by(formula: str) -> set[int]:
    """The positions of the integer arguments that a checked formula depends on."""
    given = (each.operands[0] for each in _applications_in(formula) if each.function == "argument")
    return {position for position in given if isinstance(position, int)}


def launch_functions_in(formula: str) -> list[str]:
    """Those by which it depends on more than the arguments."""
    return [each.function for each in _applications_in(formula) if each.function in _OF_A_LAUNCH]


def check_formula(formula: str, types: Sequence[Attribute]) -> None:
    """Raises ValueError unless a launch with arguments of these types can work it out."""
    for name, operands in _applications_in(formula):
        if name not in ("size", "argument", "threads", "blocks"):
            continue
        first, *rest = (each if isinstance(each, int) else -1 for each in operands)
        type = types[first] if 0 <= first < len(types) else None
        if name == "size":
            exists = type is not None and is_memref(type) and rest[0] in range(len(type.shape))
        elif name == "argument":
            exists = (dtype := type and dtype_of(type)) is not None and dtype.kind in Kind.INTEGER
        else:
            exists = first in range(3)
        if not exists:
            raise ValueError(f"'{formula[:80]}' asks {name} for something that does not exist")
