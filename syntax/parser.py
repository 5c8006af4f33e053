"""xDSL's parser, made to record positions and to stay fast and calm on any input."""

import re
from collections.abc import Callable, Sequence
from difflib import get_close_matches
from functools import cache
from typing import Self, TypeVar

from xdsl.dialects.builtin import FileLineColLoc, IntAttr, ModuleOp, StringAttr
from xdsl.ir import Attribute, Operation, Region, SSAValue, TypeAttribute
from xdsl.parser import Parser, UnresolvedOperand
from xdsl.universe import Universe
from xdsl.utils.exceptions import ParseError
from xdsl.utils.lexer import Input, Span

from ..dialect.ops.functions import MAX_NESTING
from ..dialect.positions import Lines
from ..dialect.xdsl_internals import ExtensibleLexer
from .upstream import UpstreamContext, UpstreamParser

_Parsed = TypeVar("_Parsed")
_Type = TypeVar("_Type", bound=Attribute)

_STRING_BODY = r'"(?:[^"\\\n\v\f]++|\\(?:["nt\\]|[0-9A-Fa-f]{2}))*+'
_STRING_START = re.compile(_STRING_BODY)
_PLAIN_SHAPED_TYPE = re.compile(r"(?:memref|vector)<[\w?]++(?:, #nv\.memory<\w++>)?>")
_UNKNOWN_OP = re.compile("Operation (.*) is not registered")


class _Lexer(ExtensibleLexer):
    def check_string(self, start: int) -> None:
        match = _STRING_START.match(self.input.content, start)
        end = match.end() if match else start
        if self.input.at(end) == "\\":
            raise ParseError(
                Span(end, end + 1, self.input),
                'unknown escape; a string has \\n, \\t, \\", \\\\ and two hexadecimal digits',
            )
        if self.input.at(end) != '"':
            raise ParseError(
                Span(start, start + 1, self.input), "this string does not end on its line"
            )


# xDSL's own pattern backtracks exponentially on a string that does not end.
_Lexer.use_patterns(re.compile(_STRING_BODY + '"'), re.compile(r"(?://[^\n]*+|\s++)*+", re.ASCII))


class _Scopes(dict[str, tuple[SSAValue, ...]]):
    """The parser copies its names at every region, which is quadratic; we unwind them instead."""

    def copy(self) -> Self:
        return self


@cache
def _universe() -> Universe:
    return Universe.get_multiverse()


def make_context() -> UpstreamContext:
    """Knows every installed dialect, and imports one only when the input uses it."""
    context = UpstreamContext()
    for name, factory in _universe().all_dialects.items():
        context.register_dialect(name, factory)
    return context


class LocatingParser(UpstreamParser):
    """Gives every op the `file:line:col` at which it starts."""

    def __init__(self, text: str, name: str, lines: Lines) -> None:
        super().__init__(make_context(), "", name)
        self.use_lexer(_Lexer(Input(text, name)))
        self.ssa_values = _Scopes()
        self._file = StringAttr(name)
        self._lines = lines
        self._number = cache(IntAttr[int])
        self._first_uses: dict[str, Span[str]] = {}
        self._types: dict[str, TypeAttribute | None] = {}
        self._regions = self._attributes = 0

    def parse_operation(self) -> Operation:
        start = self.pos
        line, column = self._lines.locate(start)
        try:
            op = super().parse_operation()
        except ParseError as error:
            # xDSL reports this at the next token, which may be on a later line.
            if unknown := _UNKNOWN_OP.fullmatch(error.msg):
                self.raise_error(self._describe_unknown(unknown[1]), start)
            raise
        op.location = FileLineColLoc(self._file, IntAttr(line), self._number(column))
        return op

    def _describe_unknown(self, name: str) -> str:
        guesses = get_close_matches(name, [op.name for op in self.ctx.loaded_ops], 1, 0.8)
        return f"there is no op named {name}" + "".join(f"; did you mean {g}?" for g in guesses)

    def parse_module(self, allow_implicit_module: bool = True) -> ModuleOp:
        try:
            return super().parse_module(allow_implicit_module)
        except ParseError as error:
            # xDSL reports these at the end of the file.
            if error.msg.startswith("values used but not defined"):
                span = self._first_uses[next(iter(self.forward_ssa_references))]
                self.raise_error(f"{span.text} is not defined here", span)
            raise

    def resolve_operand(self, operand: UnresolvedOperand, type: _Type) -> SSAValue[_Type]:
        name = operand.operand_name
        if name not in self.ssa_values and name not in self.forward_ssa_references:
            self._first_uses[name] = operand.span
        return super().resolve_operand(operand, type)

    def parse_optional_region(
        self, arguments: Sequence[Parser.Argument] | None = None
    ) -> Region | None:
        # One more than a function allows, for the module around it.
        if self._regions > MAX_NESTING:
            self.raise_error(f"regions are nested more than {MAX_NESTING} deep")
        self._regions += 1
        outer_names = len(self.ssa_values)
        region = super().parse_optional_region(arguments)
        while len(self.ssa_values) > outer_names:
            self.ssa_values.popitem()
        self._regions -= 1
        return region

    def _nested(self, parse: Callable[[], _Parsed]) -> _Parsed:
        if self._attributes == MAX_NESTING:
            self.raise_error(f"types and attributes are nested more than {MAX_NESTING} deep")
        self._attributes += 1
        try:
            return parse()
        finally:
            self._attributes -= 1

    def parse_optional_type(self) -> TypeAttribute | None:
        # The same few memrefs and vectors are written again and again, and are slow to parse.
        text = _PLAIN_SHAPED_TYPE.match(self.lexer.input.content, self.pos)
        if text and text[0] in self._types:
            self.resume_from(text.end())
            return self._types[text[0]]
        type = self._nested(super().parse_optional_type)
        if text:
            self._types[text[0]] = type
        return type

    def parse_optional_attribute(self) -> Attribute | None:
        return self._nested(super().parse_optional_attribute)
