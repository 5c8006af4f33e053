"""xDSL's lexer, made faster on the common tokens, and linear on strings that do not end."""

import re

from xdsl.utils.exceptions import ParseError
from xdsl.utils.lexer import Span, Token
from xdsl.utils.mlir_lexer import KIND_BY_PUNCTUATION_SPELLING, MLIRToken, MLIRTokenKind

from ..dialect.xdsl_internals import ExtensibleLexer

SPACE = r"(?://[^\n]*+|\s++)*+"
_STRING_BODY = r'"(?:[^"\\\n\v\f]++|\\(?:["nt\\]|[0-9A-Fa-f]{2}))*+'
_STRING_START = re.compile(_STRING_BODY)
_SUFFIX = r"(?:\d++|[a-zA-Z$._-][\w$.-]*+)"
_COMMON = {
    r"->|[:,()}\[\]<>=]|\{(?!-#)": None,
    "%" + _SUFFIX: MLIRTokenKind.PERCENT_IDENT,
    r"[a-zA-Z_][\w$.]*+": MLIRTokenKind.BARE_IDENT,
    r"\d++(?![.x])": MLIRTokenKind.INTEGER_LIT,
    r"\^" + _SUFFIX: MLIRTokenKind.CARET_IDENT,
}
_TOKEN = re.compile(f"{SPACE}(?:{'|'.join(f'({pattern})' for pattern in _COMMON)})", re.ASCII)
_KINDS = [None, *_COMMON.values()]
_PUNCTUATION: dict[str, MLIRTokenKind] = {**KIND_BY_PUNCTUATION_SPELLING}


class _Span(Span[str]):
    """The parser asks for a token's text many times, so it is stored."""

    text = ""  # pyright: ignore[reportIncompatibleMethodOverride, reportAssignmentType]


class _Token(Token[MLIRTokenKind, str]):
    text = ""  # pyright: ignore[reportIncompatibleMethodOverride, reportAssignmentType]


class Lexer(ExtensibleLexer):
    def lex(self) -> MLIRToken:
        match = _TOKEN.match(self.input.content, self.pos)
        if match is None:
            return super().lex()
        group = match.lastindex or 0
        text = match[group]
        self.pos = end = match.end()
        # Their frozen constructors would take most of the time.
        span, token = object.__new__(_Span), object.__new__(_Token)
        span.__dict__.update(start=end - len(text), end=end, input=self.input, text=text)
        token.__dict__.update(kind=_KINDS[group] or _PUNCTUATION[text], span=span, text=text)
        return token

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
Lexer.use_patterns(re.compile(_STRING_BODY + '"'), re.compile(SPACE, re.ASCII))
