"""`print`, and f-strings that hold run-time values."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, cast

from ... import dialect as nv
from ...dialect.builder import Term
from ...dialect.builder.terms import placed
from ...dialect.numerics.dtypes import F64, I32
from .arrays import Array
from .values import FLOAT, category_of, is_tile, kind_of, row_of

_SPECIFICATION = re.compile(r"([+ ]?#?0?[0-9]*(?:\.[0-9]+)?)([dxXoeEfgG])")


class Field(NamedTuple):
    value: Term
    specification: str = ""


class Text:
    """An f-string, which only `print` takes."""

    def __init__(self, pieces: Sequence[str | Field]) -> None:
        self.pieces = pieces


def pieces_of(value: Any, is_nested: bool = False) -> Iterator[str | Field]:
    if isinstance(value, Array) or is_tile(value):
        raise TypeError(f"print takes scalars, not {kind_of(value)}; index it or reduce it")
    if isinstance(value, Text):
        yield from value.pieces
    elif isinstance(value, Term):
        yield Field(value)
    elif value.__class__ in (tuple, list):
        is_list = isinstance(value, list)
        yield "[" if is_list else "("
        for n, item in enumerate(cast(Sequence[Any], value)):
            yield ", " * bool(n)
            yield from pieces_of(item, True)
        yield "]" if is_list else ",)" if len(cast(Sequence[Any], value)) == 1 else ")"
    else:
        yield repr(value) if is_nested else str(value)


def print_(
    *values: Any, sep: str | None = None, end: str | None = None, flush: bool = False
) -> None:
    pieces: list[str | Field] = []
    for n, value in enumerate(values):
        pieces += ((" " if sep is None else sep) * bool(n), *pieces_of(value))
    fields = [piece for piece in pieces if isinstance(piece, Field)]
    end = "\n" if end is None else end
    if end.endswith("\n") and not any(field.specification for field in fields):
        texts = (
            re.sub("[{}]", r"\g<0>\g<0>", p) if isinstance(p, str) else "{}"
            for p in [*pieces, end[:-1]]
        )
        placed(nv.PrintOp([field.value.value for field in fields], "".join(texts)))
        return
    conversions = {id(field): _conversion(field) for field in fields}
    texts = (
        p.replace("%", "%%") if isinstance(p, str) else conversions[id(p)][0]
        for p in [*pieces, end]
    )
    placed(nv.PrintfOp("".join(texts), [conversions[id(field)][1].value for field in fields]))


def _conversion(field: Field) -> tuple[str, Term]:
    value, dtype = field.value, row_of(field.value.type)
    is_float = category_of(value) >= FLOAT
    plain = ".17g" if dtype is F64 else ".9g" if is_float else "d"
    found = _SPECIFICATION.fullmatch(field.specification or plain)
    if found is None or (is_float and found[2] in "dxXo"):
        raise ValueError(
            f"{kind_of(value)} cannot be printed as '{field.specification}'; give a width, a "
            "precision and a letter, as in 4d, x or 8.3f"
        )
    flags, letter = found.groups()
    if letter not in "dxXo":
        return f"%{flags}{letter}", value if is_float else value.to(F64.type)
    letter = "u" if letter == "d" and dtype.kind is nv.Kind.UNSIGNED else letter
    return f"%{flags}{letter}", value if dtype.kind in nv.Kind.INTEGER else value.to(I32.type)
