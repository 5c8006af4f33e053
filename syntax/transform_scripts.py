"""Passes over the scripts of the transform dialect. They only say how to compile."""

import re

from xdsl.utils.mlir_lexer import MLIRTokenKind

from .scanner import Scanner

SCRIPT = re.compile(r'"?transform\.(?:named_sequence|sequence|with_pdl_patterns)\b')
_DEPTHS = {"(": 1, "[": 1, "{": 1, ")": -1, "]": -1, "}": -1}
_CONTINUATIONS = {"(", "{", "->", ":", ",", "attributes", "failures"}


def skip_script(parser: Scanner) -> None:
    """It ends where its brackets close, unless what follows cannot start an op."""
    start, depth = parser.pos, 0
    while True:
        last = parser.consume()
        depth += _DEPTHS.get(last.text, 0)
        if (token := parser.token).kind is MLIRTokenKind.EOF:
            if depth:
                parser.raise_error("the brackets of this transform script do not match", start)
            return
        if depth or token.text in (*_CONTINUATIONS, ">") or last.text in _CONTINUATIONS:
            continue
        if "}" in (last.text, token.text) or "\n" in parser.text[last.span.end : token.span.start]:
            return
