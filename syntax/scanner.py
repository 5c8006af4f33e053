"""The phrases that ops are made of. Those that programs repeat are parsed only once."""

import re
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from xdsl.context import Context
from xdsl.dialects.builtin import BytesAttr, LocationAttr, UnknownLoc
from xdsl.ir import Attribute, TypeAttribute
from xdsl.parser import UnresolvedOperand
from xdsl.utils.lexer import Input
from xdsl.utils.mlir_lexer import MLIRTokenKind

from ..dialect.xdsl_internals import ExtensibleParser
from .lexer import Lexer

_Item = TypeVar("_Item")

# Each matches only a whole phrase, which means the same wherever it stands.
_PLAIN_TYPE = re.compile(
    r"(?:memref|vector|tensor)<[\w?]++(?:, #nv\.memory<\w++>|, strided<[\w\[\]?,: ]++>)?>"
    r"|(?:[if]\d++|bf16|index)(?![\w$.])"
)
_PLAIN_DICTIONARY = re.compile(r'\{(?:[^{}"/\n]++|"\w*+")*+\}')
_PLAIN_LISTS = re.compile(r"\[(?:\[[\d, ]*+\](?:, )?)*+\]")


class Scanner(ExtensibleParser):
    def __init__(self, context: Context, text: str, name: str) -> None:
        super().__init__(context, "", name)
        self.use_lexer(Lexer(Input(text, name)))
        self.text = text
        self._phrases: dict[str, Any] = {}
        self.alias_positions: dict[str, int] = {}
        """Where the value of each alias is written."""

    def op_location(self) -> LocationAttr:
        """That of the innermost op being read."""
        return UnknownLoc()

    def accept(self, text: str) -> bool:
        state = self.state
        if state.current_token.text != text:
            return False
        state.current_token = state.lexer.lex()
        return True

    def require(self, text: str) -> None:
        if not self.accept(text):
            self.raise_error(f"expected '{text}'")

    def separated(self, item: Callable[[], _Item]) -> list[_Item]:
        items = [item()]
        while self.accept(","):
            items.append(item())
        return items

    def is_at_operand(self) -> bool:
        return self.state.current_token.kind is MLIRTokenKind.PERCENT_IDENT

    def operand(self) -> UnresolvedOperand:
        state = self.state
        token = state.current_token
        if token.kind is not MLIRTokenKind.PERCENT_IDENT:
            self.raise_error("expected an operand")
        state.current_token = state.lexer.lex()
        if state.current_token.kind is not MLIRTokenKind.HASH_IDENT:
            return UnresolvedOperand(token.span, 0)
        self.resume_from(token.span.start)
        return self.parse_unresolved_operand()

    def operand_list(self) -> list[UnresolvedOperand]:
        return self.separated(self.operand) if self.is_at_operand() else []

    def type_list(self) -> list[Attribute]:
        return [] if self.token.text == ")" else [*self.separated(self.parse_type)]

    def result_types(self) -> list[Attribute]:
        if not self.accept("("):
            return [self.parse_type()]
        types = self.type_list()
        self.require(")")
        return types

    def _remembered(self, pattern: re.Pattern[str], parse: Callable[[], _Item]) -> _Item:
        state = self.state
        if (match := pattern.match(self.text, state.current_token.span.start)) is None:
            return parse()
        if (found := self._phrases.get(match[0])) is None:
            found = self._phrases[match[0]] = parse()
        else:
            state.lexer.pos = match.end()
            state.current_token = state.lexer.lex()
        return found

    def parse_optional_type(self) -> TypeAttribute | None:
        return self._remembered(_PLAIN_TYPE, self.parse_new_type)

    def is_at_plain_type(self) -> bool:
        return _PLAIN_TYPE.match(self.text, self.pos) is not None

    def parse_new_type(self) -> TypeAttribute | None:
        return super().parse_optional_type()

    def dictionary(self) -> Mapping[str, Attribute]:
        if self.token.text != "{":
            return {}
        return self._remembered(_PLAIN_DICTIONARY, self.parse_optional_attr_dict)

    def list_attribute(self) -> Attribute:
        if self.token.text != "[":
            self.raise_error("expected '['")
        return self._remembered(_PLAIN_LISTS, self.parse_attribute)

    def parse_optional_bytes_attribute(self) -> Attribute | None:
        """How xDSL holds a string that is not ASCII."""
        data = self.parse_optional_bytes_literal()
        return None if data is None else BytesAttr(data)

    def parse_optional_location(self) -> LocationAttr | None:
        """Passed over: they may be aliases that are defined last, and ops get ours anyway."""
        if not self.accept("loc"):
            return None
        self.require("(")
        depth = 1
        while depth:
            if (kind := self.consume().kind) is MLIRTokenKind.EOF:
                self.raise_error("this location does not end")
            depth += (kind is MLIRTokenKind.L_PAREN) - (kind is MLIRTokenKind.R_PAREN)
        return UnknownLoc()
