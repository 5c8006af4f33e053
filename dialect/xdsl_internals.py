"""Every use of xDSL's private members, so that a new version of xDSL is checked in one place."""

# pyright: reportPrivateUsage=false

import sys
from collections.abc import Callable, Generator
from contextlib import contextmanager
from threading import Lock
from typing import Any, Protocol, cast

from xdsl import builder as xdsl_builder
from xdsl.ir import Attribute, Block, Operation
from xdsl.ir.affine import AffineExpr
from xdsl.parser import Parser, ParserState
from xdsl.parser.affine_parser import AffineParser
from xdsl.utils.mlir_lexer import MLIRLexer, MLIRToken


class Inserter(Protocol):
    def insert(self, op: Any, /) -> object: ...


class _ConstructorHook:
    """xDSL's hook that inserts each new op, kept in place while any thread needs it.

    `ImplicitBuilder` puts it in and takes it out for each thread, which fails when two overlap.
    """

    def __init__(self) -> None:
        self._lock, self._users = Lock(), 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._original = xdsl_builder._override_operation_post_init()
            self._users += 1

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                Operation.__post_init__ = self._original  # pyright: ignore


_HOOK = _ConstructorHook()


def implicit_builder() -> Inserter | None:
    """The one that takes the ops which this thread constructs."""
    return xdsl_builder._current_builder.builder


@contextmanager
def implicitly(builder: Inserter | None) -> Generator[None]:
    """`ImplicitBuilder`, safe in threads. With None, new ops go nowhere."""
    state: Any = xdsl_builder._current_builder
    outer, state.builder = state.builder, builder
    try:
        if outer is None and builder is not None:
            with _HOOK:
                yield
        else:
            yield
    finally:
        state.builder = outer


def parent_with_advice(advice: str) -> Any:
    """As an op's `parent`, it explains a second insertion, where xDSL only says "attached"."""

    def get(op: Operation) -> Block | None:
        parent = op.__dict__.get("parent")
        if parent is not None and sys._getframe(1).f_code is Block._attach_op.__code__:
            raise ValueError(advice)
        return parent

    def put(op: Operation, parent: Block | None) -> None:
        cast(dict[str, object], op.__dict__)["parent"] = parent

    return property(get, put)


class ExtensibleLexer(MLIRLexer):
    @classmethod
    def use_patterns(cls, string: Any, whitespace: Any) -> None:
        cls._unescaped_characters_regex, cls._whitespace_regex = string, whitespace

    def check_string(self, start: int) -> None:
        """Called before a string literal is lexed."""

    def _lex_string_literal(self, start_pos: int) -> MLIRToken:
        self.check_string(start_pos)
        return super()._lex_string_literal(start_pos)


class ExtensibleAffineParser(AffineParser):
    def semi_affine(self, lhs: AffineExpr, rhs: AffineExpr, operator: str) -> AffineExpr:
        """For a product or a quotient that xDSL will not make."""
        raise NotImplementedError

    def expression(self, leaf: Callable[[], AffineExpr | None]) -> AffineExpr:
        return self._parse_affine_expr(leaf)

    def _create_binop_expr(self, lhs: AffineExpr, rhs: AffineExpr, binop: MLIRToken) -> AffineExpr:
        try:
            return super()._create_binop_expr(lhs, rhs, binop)
        except NotImplementedError:
            return self.semi_affine(lhs, rhs, binop.text)


class ExtensibleParser(Parser):
    """Each hook is given xDSL's own behaviour as `usual`."""

    @property
    def state(self) -> ParserState[Any]:
        return self._parser_state

    @property
    def token(self) -> MLIRToken:
        return self._current_token

    def use_lexer(self, lexer: MLIRLexer) -> None:
        self._parser_state = ParserState(lexer)

    def consume(self) -> MLIRToken:
        return self._consume_token()

    def resume_from(self, position: int) -> None:
        self._resume_from(position)

    def op_named(self, name: str, usual: Callable[[str], type[Operation]]) -> type[Operation]:
        return usual(name)

    def attribute_entry(self, usual: Callable[[], tuple[str, Attribute]]) -> tuple[str, Attribute]:
        return usual()

    def alias(self, usual: Callable[[], None]) -> None:
        usual()

    def file_metadata(self) -> None:
        """Reads `{-# ... #-}`."""
        super()._parse_file_metadata_dictionary()

    def _parse_alias_def(self) -> None:
        self.alias(super()._parse_alias_def)

    def _parse_file_metadata_dictionary(self) -> None:
        self.file_metadata()

    def _get_op_by_name(self, name: str) -> type[Operation]:
        return self.op_named(name, super()._get_op_by_name)

    def _parse_attribute_entry(self) -> tuple[str, Attribute]:
        return self.attribute_entry(super()._parse_attribute_entry)
