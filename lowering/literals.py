"""Constants and text as C++ literals that keep every bit."""

import math

from ..dialect import DType, Kind
from ..dialect.numerics.codes import decode, literal_text
from ..dialect.numerics.dtypes import F32, I32, I64, INDEX, UI32, UI64
from .expr import ATOM, UNARY, Expr, atom

_SUFFIXES = {I32: "", I64: "LL", UI32: "U", UI64: "ULL"}

# A second ? could start a trigraph. Octal, unlike \x, cannot swallow a following digit.
_ESCAPES = {code: f"\\{code:03o}" for code in (*range(32), *range(127, 256))} | {
    ord("\\"): "\\\\",
    ord('"'): '\\"',
    ord("\n"): "\\n",
    ord("\t"): "\\t",
}


def string_literal(text: str) -> str:
    escaped = text.encode(errors="replace").decode("latin-1").translate(_ESCAPES)
    return '"' + (escaped.replace("?", "\\?") if "??" in escaped else escaped) + '"'


def _number(text: str) -> Expr:
    return Expr(text, UNARY if text[0] == "-" else ATOM)


def integer_literal(value: int, dtype: DType) -> Expr:
    suffix = _SUFFIXES.get(dtype, "")
    # The smallest value has no literal: its magnitude does not fit the type.
    if value == -(1 << 63) or (value == -(1 << 31) and dtype is I32):
        digits = atom(f"({value + 1}{suffix} - 1)")
    else:
        digits = _number(f"{value}{suffix}")
    exact = digits if dtype in _SUFFIXES else Expr(f"({dtype.cuda}){digits.text}", UNARY)
    bare = _number(str(value)) if abs(value) < 1 << 31 else None
    unsigned = Expr(f"{value}{'U' if dtype.width() <= 32 else 'ULL'}", ATOM, bare)
    return exact._replace(bare=bare, unsigned=unsigned if value >= 0 else None)


def index_literal(value: int) -> Expr:
    return integer_literal(value, INDEX)


def literal(code: int, dtype: DType) -> Expr:
    """The real scalar with these bits."""
    if dtype.kind is Kind.BOOL:
        return atom("true" if code else "false")
    value = decode(code, dtype)
    if dtype.format is None and dtype.is_native:
        return integer_literal(int(value), dtype)
    is_decimal = dtype.format is not None and math.isfinite(value)
    readable = literal_text(code, dtype) if is_decimal else str(value)
    if dtype.is_native and math.isfinite(value):
        return _number(readable + ("f" if dtype is F32 else ""))
    bits = f"(uint{max(dtype.width(), 8)}_t){code:#x}"
    exact = atom(f"std::bit_cast<{dtype.cuda}>({bits} /* {readable} */)")
    wide = F32.format and F32.format.encode(value)
    return exact if dtype.is_native or wide is None else exact._replace(widened=literal(wide, F32))
