"""xDSL's parser, made to record positions and to stay fast and calm on any input."""

import re
from collections.abc import Callable, Collection, Sequence
from difflib import get_close_matches
from functools import cache
from typing import Self, TypeVar, cast

from xdsl.dialects.builtin import FileLineColLoc, IntAttr, LocationAttr, ModuleOp, StringAttr
from xdsl.ir import Attribute, Region, SSAValue, TypeAttribute
from xdsl.parser import Parser, UnresolvedOperand
from xdsl.universe import Universe
from xdsl.utils.exceptions import ParseError
from xdsl.utils.lexer import Input, Span

from ..dialect.ops.functions import MAX_NESTING
from ..dialect.positions import Lines
from .lexer import SPACE
from .upstream import OpenOp, UpstreamContext, UpstreamParser, forms, is_upstream_name

_Parsed = TypeVar("_Parsed")
_Type = TypeVar("_Type", bound=Attribute)

_UNKNOWN_OP = re.compile("Operation (.*) is not registered")
_UNKNOWN_TYPE = re.compile(r"'(?!nv\.).*' is not registered")
_TRY_GENERIC = (
    "we read MLIR 21's syntax, so if your mlir-opt takes this file, "
    "pass it through mlir-opt --mlir-print-op-generic"
)
_LOWER_IT = "if it is MLIR's, lower it with mlir-opt to the ops that docs/upstream.md lists"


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


def parse(
    text: str,
    name: str,
    lines: Lines | None = None,
    native: Collection[str] = (),
    allow_unregistered: bool = False,
) -> ModuleOp:
    """Raises only ParseError. The upstream ops named in `native` get xDSL's classes."""
    if re.fullmatch(SPACE, text):
        return ModuleOp([])
    parser = None
    try:
        parser = LocatingParser(text, name, lines or Lines(text), native)
        parser.ctx.allow_unregistered = allow_unregistered
        return parser.parse_module()
    except ParseError as error:
        message, offset = error.msg, error.span.start
    except RecursionError:
        message, offset = "this is nested too deeply", parser.pos if parser else 0
    # Types and attributes refuse bad parameters with plain exceptions.
    except Exception as error:
        message, offset = str(error) or repr(error), parser.culprit() if parser else 0
    if parser:
        message, offset = parser.explained(message, offset)
    offset = min(offset, len(text.rstrip()))
    raise ParseError(Span(offset, offset, Input(text, name)), message)


class LocatingParser(UpstreamParser):
    """Gives every op the `file:line:col` at which it starts."""

    def __init__(self, text: str, name: str, lines: Lines, native: Collection[str] = ()) -> None:
        super().__init__(make_context(), text, name, native)
        self.ssa_values = _Scopes()
        self._file = StringAttr(name)
        self._lines = lines
        self._number = cache(IntAttr[int])
        self._first_uses: dict[str, Span[str]] = {}
        self._regions = self._attributes = 0

    def op_location(self) -> LocationAttr:
        line, column = self._lines.locate(self.open_ops[-1].start)
        return FileLineColLoc(self._file, IntAttr(line), self._number(column))

    def culprit(self) -> int:
        """Where an error without a position is. MLIR's ops are checked once they have been read."""
        is_own = self.open_ops and is_upstream_name(self.open_ops[-1].name)
        return self.open_ops[-1].start if is_own else self.pos

    def explained(self, message: str, offset: int) -> tuple[str, int]:
        """After an error there: names the op of MLIR's that it is in, and the way out."""
        own = self.open_ops[-1] if self.open_ops else OpenOp(offset)
        # What is left of an op's line is taken for the next op.
        last, is_unknown = self.last_op, _UNKNOWN_OP.fullmatch(message)
        is_rest = "." not in own.name and last.is_custom and is_upstream_name(last.name)
        if is_rest and last.end == own.start and "\n" not in self.text[last.start : last.end]:
            own, offset, message = last, own.start, "has more text than its syntax takes"
        elif is_unknown:
            # xDSL reports this at the next token, which may be on a later line.
            return self._describe_unknown(own.name), own.start
        if own.name.partition(".")[0] in ("", "nv", "func", "builtin"):
            is_foreign_type = _UNKNOWN_TYPE.fullmatch(message)
            return f"{message}; {_LOWER_IT}" if is_foreign_type else message, offset
        advice = ""
        if own.name not in forms():
            advice = f"; {_LOWER_IT}"
        elif own.is_custom and "expected" in message.lower():
            advice = f"; {_TRY_GENERIC}"
        return f"{own.name}: {message.rstrip('.!')}{advice}", offset

    def _describe_unknown(self, name: str) -> str:
        known = [*(op.name for op in self.ctx.loaded_ops), *forms()]
        guesses = "".join(f"; did you mean {g}?" for g in get_close_matches(name, known, 1, 0.8))
        if "." not in name or name.startswith("nv."):
            return f"there is no op named {name}{guesses}"
        return f"there is no op named {name} that we can read; {_LOWER_IT}{guesses}"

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
        if (values := self.ssa_values.get(name)) is None:
            if name not in self.forward_ssa_references:
                self._first_uses[name] = operand.span
        elif operand.index < len(values) and values[operand.index].type is type:
            return cast(SSAValue[_Type], values[operand.index])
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

    def parse_new_type(self) -> TypeAttribute | None:
        return self._nested(super().parse_new_type)

    def parse_optional_attribute(self) -> Attribute | None:
        # xDSL reads a block argument's type as an attribute, trying all other kinds first.
        if self.is_at_plain_type():
            return self.parse_optional_type()
        return self._nested(super().parse_optional_attribute)
