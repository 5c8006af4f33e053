"""gpu.printf, vector.print and xDSL's printf dialect, which all become nv.printf."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

from xdsl.dialects.builtin import IntegerType, i64
from xdsl.ir import Operation

from ... import dialect as nv
from ...dialect import Kind
from ...dialect.builder import Term
from ...dialect.builder.control import Terms, make
from ...dialect.builder.terms import placed
from ...dialect.errors import name_of
from ...dialect.numerics.dtypes import F64, INDEX, lane_count, lane_dtype
from ...dialect.ops.printing import FLOAT_CONVERSIONS, PRINTF_ARGUMENT_LIMIT
from .converter import Converter, converts
from .properties import Unsupported, choice, find, same_length, text
from .rules_arith import FLOATS, INTEGERS, require, signed, unsigned
from .vectors import shape_of

_CONVERSION = re.compile(r"%%|(%[^a-zA-Z%]*)([hlzjtL]*)([a-zA-Z]?)")
_NARROWED = {"h": IntegerType(16), "hh": IntegerType(8)}
_PUNCTUATION = {"no_punctuation": "", "newline": "\n", "comma": ", ", "open": "( ", "close": " )"}


class _Field(NamedTuple):
    conversion: str
    value: Term


_Piece: TypeAlias = str | _Field


def _print(pieces: Iterable[_Piece]) -> None:
    """In as few ops as CUDA allows, since other threads' text may come between two."""
    format, fields = list[str](), list[_Field]()

    def flush() -> None:
        if any(format):
            placed(nv.PrintfOp("".join(format), [field.value.value for field in fields]))
        del format[:], fields[:]

    for piece in pieces:
        if isinstance(piece, str):
            format.append(piece.replace("%", "%%"))
            continue
        if len(fields) == PRINTF_ARGUMENT_LIMIT:
            flush()
        format.append(piece.conversion)
        fields.append(piece)
    flush()


def _number(term: Term, c: Converter, for_floats: str) -> _Field:
    """A signless integer is signed, but for an i1."""
    require(term.type, INTEGERS | FLOATS)
    if (dtype := lane_dtype(term.type)).format:
        return _Field(for_floats, term)
    if dtype.is_signed_integer:
        return _Field("%d", signed(term, c))
    return _Field("%u", unsigned(term, c))


@converts("gpu", "printf")
def printf(op: Operation, c: Converter) -> None:
    format, terms = text(op, "format").partition("\0")[0], iter(c.terms(op.operands))
    pieces, end = list[_Piece](), 0
    for match in _CONVERSION.finditer(format):
        pieces.append(format[end : match.start()])
        end = match.end()
        if match[0] == "%%":
            pieces.append("%")
        elif (term := next(terms, None)) is None:
            raise Unsupported(f"has no value for {match[0]}")
        else:
            pieces.append(_as_c_prints(match[1], match[2], match[3], term, c))
    _print([*pieces, format[end:]])


def _as_c_prints(start: str, length: str, letter: str, term: Term, c: Converter) -> _Field:
    """Where the conversion does not fit the type, which C leaves undefined, the type wins."""
    if lane_dtype(term.type).format:
        return _Field(start + ("g" if letter in ("d", "i", "u") else letter), term)
    number = _number(term, c, "").value
    if letter and letter in FLOAT_CONVERSIONS:
        return _Field(start + letter, number.to(F64.type))
    if length in _NARROWED:
        number = number.to(_NARROWED[length])
    elif letter not in ("d", "i"):
        number = unsigned(term, c)
    elif not lane_dtype(number.type).is_signed_integer:
        letter = "u"
    return _Field(start + letter, number)


def _as_the_runner_prints(shape: Sequence[int], lanes: Terms, c: Converter) -> Iterator[_Piece]:
    if shape:
        size = len(lanes) // shape[0]
        for n in range(shape[0]):
            yield ", " if n else "( "
            yield from _as_the_runner_prints(shape[1:], lanes[n * size : (n + 1) * size], c)
        yield " )"
    elif lanes[0].type == INDEX.type:
        yield _Field("%u", lanes[0].to(i64))
    elif (dtype := nv.dtype_of(lanes[0].type)) and dtype.kind in Kind.COMPLEX:
        real, imaginary = (make(part, lanes[0]) for part in (nv.RealOp, nv.ImagOp))
        yield from ("(", _Field("%g", real), _Field("%+g", imaginary), "j)")
    else:
        yield _number(lanes[0], c, "%g")


@converts("vector", "print")
def print_value(op: Operation, c: Converter) -> None:
    if find(op, "stringLiteral") is not None:
        return _print([text(op, "stringLiteral").partition("\0")[0]])
    end = "newline" if find(op, "punctuation") is None else choice(op, "punctuation", _PUNCTUATION)
    pieces: list[_Piece] = []
    for value in op.operands:
        term = c.term(value)
        shape, lanes = (
            (shape_of(value.type) or [1], [*term]) if lane_count(term.type) else ([], [term])
        )
        pieces += _as_the_runner_prints(shape, lanes, c)
    _print([*pieces, _PUNCTUATION[end]])


@converts("printf", "print_format")
def print_format(op: Operation, c: Converter) -> None:
    """As xDSL's printf-to-llvm prints it."""
    first, *others = text(op, "format_str").partition("\0")[0].split("{}")
    same_length("{} and values", others, op.operands)
    pairs = zip((_number(term, c, "%f") for term in c.terms(op.operands)), others, strict=True)
    _print([first, *(piece for pair in pairs for piece in pair)])


@converts("printf", "print_int print_char")
def print_integer(op: Operation, c: Converter) -> None:
    require((term := c.term(op.operands[0])).type, INTEGERS)
    field = _number(term, c, "")
    _print([field._replace(conversion="%c") if name_of(op) == "printf.print_char" else field])
