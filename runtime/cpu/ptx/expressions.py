"""PTX's constant expressions. They are C's, but every number has 64 bits."""

import operator
import re
import struct
from collections.abc import Callable
from typing import Any, NamedTuple

_TOKEN = re.compile(
    r"\(\.[su]64\)|0[xXbBdD]\w+|[\d.]+(?:[eE][-+]?\d+)?U?|\w+|<<|>>|[<>=!]=|&&|\|\||."
)
_LEVELS = ("||", "&&", "|", "^", "&", "== !=", "< > <= >=", "<< >>", "+ -", "* / %")
_PRECEDENCE = {sign: level for level, signs in enumerate(_LEVELS) for sign in signs.split()}
_TESTS: dict[str, Callable[[Any, Any], object]] = {
    "||": lambda a, b: a or b,
    "&&": lambda a, b: a and b,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    ">": operator.gt,
    "<=": operator.le,
    ">=": operator.ge,
}
_ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {
    "|": lambda a, b: a | b,
    "^": lambda a, b: a ^ b,
    "&": lambda a, b: a & b,
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
}


class _Number(NamedTuple):
    value: Any
    """An int or a float."""
    is_unsigned: bool = False


def _typed(value: Any, is_unsigned: bool) -> _Number:
    if isinstance(value, float):
        return _Number(value)
    bias = 0 if is_unsigned else 1 << 63
    return _Number((value + bias) % (1 << 64) - bias, is_unsigned)


def _literal(text: str) -> _Number:
    if text[:2] in ("0d", "0D"):
        return _Number(struct.unpack(">d", bytes.fromhex(text[2:]))[0])
    if re.fullmatch(r"[\d.]+([eE].*)?", text) and not text.isdigit():
        return _Number(float(text))
    digits = "32" if text == "WARP_SZ" else text.removesuffix("U")
    value = int(digits, 8 if re.fullmatch(r"0\d+", digits) else 0)
    return _Number(value, text.endswith("U") or value >= 1 << 63)


def _combined(sign: str, left: _Number, right: _Number) -> _Number:
    if sign in ("<<", ">>"):
        count = right.value % 64
        return _typed(left.value << count if sign == "<<" else left.value >> count, left[1])
    is_unsigned = left.is_unsigned or right.is_unsigned or sign == "%"
    a, b = (_typed(number.value, is_unsigned).value for number in (left, right))
    if sign in _TESTS:
        return _Number(int(bool(_TESTS[sign](a, b))))
    if sign == "%":
        return _typed(a % b, False)
    if sign != "/":
        return _typed(_ARITHMETIC[sign](a, b), is_unsigned)
    if isinstance(a, float) or isinstance(b, float):
        return _Number(a / b)
    return _typed(abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1), is_unsigned)


class _Reader:
    def __init__(self, text: str) -> None:
        self._tokens: list[str] = ["", *reversed(_TOKEN.findall(text))]

    def until(self, end: str) -> _Number:
        number = self._binary(0)
        if self._tokens[-1] == "?":
            self._tokens.pop()
            a, b = self.until(":"), self.until(end)
            return _typed((a if number.value else b).value, a.is_unsigned or b.is_unsigned)
        if self._tokens.pop() != end:
            raise ValueError(end)
        return number

    def _binary(self, lowest: int) -> _Number:
        number = self._unary()
        while (level := _PRECEDENCE.get(self._tokens[-1], -1)) >= lowest:
            number = _combined(self._tokens.pop(), number, self._binary(level + 1))
        return number

    def _unary(self) -> _Number:
        token = self._tokens.pop()
        if token == "(":
            return self.until(")")
        if token not in ("+", "-", "!", "~", "(.s64)", "(.u64)"):
            return _literal(token)
        value, is_unsigned = self._unary()
        if token in ("+", "-"):
            return _typed(-value if token == "-" else value, is_unsigned)
        if token == "!":
            return _Number(int(not value))
        return _typed(~value if token == "~" else value, token != "(.s64)")


_PART = re.compile(r"[^{}\[\],]+")
_HAS_OPERATOR = re.compile(r"[(!~+]|.[-+*/%<>=&|^?]")
_BASE = re.compile(r"[A-Za-z_$%][\w$]*\+")


def _folded_part(part: re.Match[str]) -> str:
    base = _BASE.match(part[0])
    start = base[0] if base and base[0] != "WARP_SZ+" else ""
    text = part[0].removeprefix(start)
    try:
        value = _Reader(text).until("").value if _HAS_OPERATOR.search(text) else None
    except (ValueError, TypeError, ZeroDivisionError, struct.error):
        value = None
    if isinstance(value, float):
        return f"0d{struct.pack('>d', value).hex()}"
    return part[0] if value is None else f"{start}{value}"


def folded(operands: str) -> str:
    """With a literal for each constant expression. The operands have no white space."""
    return _PART.sub(_folded_part, operands)
