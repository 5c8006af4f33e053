"""Numbers that a launcher works out from its arguments, written so that Python and C++ agree."""

import ast
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from types import CodeType

from xdsl.ir import Attribute

from ..numerics.dtypes import Kind, dtype_of
from ..types.layout import is_memref

MAX_LENGTH = 4096


def _ceildiv(a: int, b: int) -> int:
    return -(-a // b) if b else 0


def _quotient(a: int, b: int) -> int:
    return a // b if a * b > 0 else _ceildiv(a, b)


def _power_of_two(least: int) -> int:
    return 1 << max(least - 1, 0).bit_length()


_ARITHMETIC: dict[str, Callable[..., int]] = {
    "min": min,
    "max": max,
    "ceildiv": _ceildiv,
    "quotient": _quotient,
    "power_of_two": _power_of_two,
}
# The others come from the launch: size(argument, dimension), argument(position), threads(axis)...
_ARITIES = {
    **dict.fromkeys(("min", "max", "ceildiv", "quotient", "size"), 2),
    **dict.fromkeys(("power_of_two", "argument", "threads", "blocks"), 1),
    **dict.fromkeys(("rank", "ranks", "stream", "streams"), 0),
}
_SYNTAX = (ast.Expression, ast.BinOp, ast.UnaryOp, ast.Add, ast.Sub, ast.Mult, ast.USub, ast.Load)


def _calls_in(formula: str) -> list[tuple[str, list[ast.expr]]]:
    try:
        nodes = list(ast.walk(ast.parse(formula[: MAX_LENGTH + 1], mode="eval")))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        nodes = []
    calls = {n.func: n.args for n in nodes if isinstance(n, ast.Call)}
    known = {
        name: (name.id, arguments)
        for name, arguments in calls.items()
        if isinstance(name, ast.Name) and _ARITIES.get(name.id) == len(arguments)
    }
    is_sound = len(known) == len(calls) and all(
        isinstance(node, (*_SYNTAX, ast.Call))
        or node in known
        or (isinstance(node, ast.Constant) and type(node.value) is int)
        for node in nodes
    )
    if not nodes or not is_sound or len(formula) > MAX_LENGTH:
        raise ValueError(f"'{formula[:80]}' is not a formula")
    return list(known.values())


def numbers_read_by(formula: str) -> set[int]:
    """The positions of the integer arguments that a checked formula depends on."""
    return {ast.literal_eval(given[0]) for name, given in _calls_in(formula) if name == "argument"}


def check_formula(formula: str, types: Sequence[Attribute]) -> None:
    """Raises ValueError unless a launch with arguments of these types can work it out."""
    for name, arguments in _calls_in(formula):
        if name in _ARITHMETIC or not arguments:
            continue
        first, *rest = (a.value if isinstance(a, ast.Constant) else -1 for a in arguments)
        type = types[first] if isinstance(first, int) and 0 <= first < len(types) else None
        if name == "size":
            exists = type is not None and is_memref(type) and rest[0] in range(len(type.shape))
        elif name == "argument":
            exists = (dtype := type and dtype_of(type)) is not None and dtype.kind in Kind.INTEGER
        else:
            exists = first in range(3)
        if not exists:
            raise ValueError(f"'{formula[:80]}' asks {name} for something that does not exist")


@lru_cache(1024)
def _compiled(formula: str) -> CodeType:
    _calls_in(formula)
    return compile(formula, "<formula>", "eval")


def evaluate(formula: str, launch: Mapping[str, Callable[..., int]]) -> int:
    """Only whole numbers, +, -, * and calls of the functions above get as far as eval."""
    return eval(_compiled(formula), {"__builtins__": _ARITHMETIC}, launch)
