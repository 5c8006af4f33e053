"""Where in its source an op was written."""

import re
from bisect import bisect_right
from collections.abc import Callable, Sequence
from functools import lru_cache, wraps
from typing import TypeVar

from xdsl.dialects.builtin import FileLineColLoc, IntAttr, StringAttr
from xdsl.ir import Operation
from xdsl.parser import Parser

_Op = TypeVar("_Op", bound=Operation)
_CALLERS = "_nv_callers"


class Lines:
    """Turns offsets in a text into lines and columns, counted from 1."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._starts = [0, *(match.end() for match in re.finditer("\n", text))]

    def locate(self, offset: int) -> tuple[int, int]:
        line = bisect_right(self._starts, offset)
        return line, offset - self._starts[line - 1] + 1

    def __getitem__(self, line: int) -> str:
        start = self._starts[line - 1]
        end = self._starts[line] - 1 if line < len(self._starts) else len(self.text)
        return self.text[start:end]


_lines_of = lru_cache(1)(Lines)


def locating(parse: Callable[[type[_Op], Parser], _Op]) -> Callable[[type[_Op], Parser], _Op]:
    """Makes an op's `parse` record its line, which xDSL's own parser does not."""

    @wraps(parse)
    def located(cls: type[_Op], parser: Parser) -> _Op:
        if parser.__class__ is not Parser:  # Ours does, and knows the column too.
            return parse(cls, parser)
        source = parser.lexer.input
        # The parser is past the op's name, and may be on a later line.
        start = max(source.content.rfind(cls.name.partition(".")[2], 0, parser.pos), 0)
        op = parse(cls, parser)
        line, _ = _lines_of(source.content).locate(start)
        op.location = FileLineColLoc(StringAttr(source.name), IntAttr(line), IntAttr(0))
        return op

    return located


def inlined_at(location: FileLineColLoc, callers: Sequence[FileLineColLoc]) -> FileLineColLoc:
    """Notes on it the calls that led there. Only messages read them, so they are not in the IR."""
    vars(location)[_CALLERS] = tuple(callers)
    return location


def callers_of(location: FileLineColLoc) -> tuple[FileLineColLoc, ...]:
    return vars(location).get(_CALLERS, ())


def location_of(op: Operation) -> FileLineColLoc | None:
    """Its own, or else that of the nearest op around it that has one."""
    outer: Operation | None = op
    while outer is not None and not isinstance(outer.location, FileLineColLoc):
        outer = outer.parent_op()
    return outer.location if outer and isinstance(outer.location, FileLineColLoc) else None
