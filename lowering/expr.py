"""C++ expressions, bracketed only where precedence or clarity needs it."""

from collections.abc import Iterable
from typing import NamedTuple

ATOM, UNARY, CONDITIONAL, UNKNOWN = 0, 1, 12, 13

# fmt: off
_INFIX = {
    "*": 2, "/": 2, "%": 2, "+": 3, "-": 3, "<<": 4, ">>": 4,
    "<": 5, "<=": 5, ">": 5, ">=": 5, "==": 6, "!=": 6,
    "&": 7, "^": 8, "|": 9, "&&": 10, "||": 11,
}
# Few readers know these ranks by heart, so they bracket more operands than C++ demands.
_LOOSEST_PLAIN_OPERAND = {"<<": UNARY, ">>": UNARY, "&": UNARY, "^": UNARY, "|": UNARY, "||": 6}
# fmt: on


class Expr(NamedTuple):
    """C++ text whose type is exactly that of the IR value that it stands for."""

    text: str
    precedence: int = UNKNOWN
    """How loosely the text binds. Left unknown, it is bracketed wherever it is an operand."""
    bare: "Expr | None" = None
    """A literal as a plain `int`, for places where the context gives it its type."""
    unsigned: "Expr | None" = None
    """The same low bits as an unsigned word, so that a chain of wrapping ops converts once."""
    widened: "Expr | None" = None
    """A narrow float literal as a `float`."""
    per_lane: bool = False
    """Whether the text gives one lane of a vector, numbered by the variable `lane`."""

    def __str__(self) -> str:
        """Bracketed unless it is an atom, so that it is safe anywhere in an f-string."""
        return self.within(ATOM)

    def within(self, loosest: int) -> str:
        return self.text if self.precedence <= loosest else f"({self.text})"

    @property
    def plain(self) -> str:
        """The text for a place that converts to the right type by itself."""
        return self.text if self.bare is None else self.bare.text


def atom(text: str) -> Expr:
    return Expr(text, ATOM)


def call(function: str, arguments: Iterable[Expr | str]) -> Expr:
    texts = (argument if isinstance(argument, str) else argument.text for argument in arguments)
    return Expr(f"{function}({', '.join(texts)})", ATOM)


def prefix(symbol: str, operand: Expr) -> Expr:
    text = operand.within(UNARY)
    return Expr(f"{symbol}({text})" if symbol == text[0] == "-" else symbol + text, UNARY)


def address_of(lvalue: Expr) -> Expr:
    is_dereference = lvalue.precedence == UNARY and lvalue.text[0] == "*"
    return Expr(lvalue.text[1:], UNARY) if is_dereference else prefix("&", lvalue)


def c_cast(type: str, operand: Expr) -> Expr:
    return Expr(f"({type}){operand.within(UNARY)}", UNARY)


def infix(left: Expr, symbol: str, right: Expr) -> Expr:
    """Both operands have one type, so one that is a literal can take its type from the other."""
    if right.bare is not None:
        right = right.bare
    elif left.bare is not None and symbol not in ("<<", ">>"):
        left = left.bare
    rank = _INFIX[symbol]
    loosest = _LOOSEST_PLAIN_OPERAND.get(symbol, rank - 1)
    left_text = left.text if left.precedence == rank else left.within(loosest)
    return Expr(f"{left_text} {symbol} {right.within(loosest)}", rank)


def conditional(condition: Expr, if_true: Expr, if_false: Expr) -> Expr:
    test, chosen = condition.within(CONDITIONAL - 1), if_true.within(CONDITIONAL - 1)
    return Expr(f"{test} ? {chosen} : {if_false.within(CONDITIONAL)}", CONDITIONAL)


def subscript(base: Expr, index: Expr) -> Expr:
    return Expr(f"{base.within(ATOM)}[{index.plain}]", ATOM)


def const_qualified(type: str) -> str:
    return f"{type} const" if type.endswith("*") else f"const {type}"
