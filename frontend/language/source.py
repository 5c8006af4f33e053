"""Finding the syntax tree of a function: the one that it was compiled from, whatever is on disk."""

import __future__

import ast
import dis
import linecache
from collections.abc import Iterator, Sequence
from copy import copy
from functools import cached_property, lru_cache
from inspect import CO_ASYNC_GENERATOR, CO_COROUTINE
from types import CodeType, FunctionType
from typing import NamedTuple, TypeAlias, cast

from ...runtime.errors import CompileError, Position

Definition: TypeAlias = ast.FunctionDef | ast.Lambda
Node: TypeAlias = ast.stmt | ast.expr

_PADDING = ("NOP", "PUSH_NULL", "EXTENDED_ARG", "RESUME")
_WORK = ("LOAD_", "STORE_", "BINARY_", "COMPARE_", "UNARY_")


class Source:
    """One version of a file, or a notebook's cell."""

    def __init__(self, file: str, lines: Sequence[str]) -> None:
        self.file, self.lines = file, lines

    @cached_property
    def _tree(self) -> ast.Module:
        try:
            return ast.parse("".join(self.lines), self.file)
        except (SyntaxError, ValueError):
            return ast.Module([], [])

    @cached_property
    def _lambdas(self) -> list[Definition]:
        return [node for node in ast.walk(self._tree) if isinstance(node, ast.Lambda)]

    @cached_property
    def _functions(self) -> list[ast.FunctionDef]:
        return [node for node in _statements(self._tree) if isinstance(node, ast.FunctionDef)]

    def definitions(self, name: str) -> Sequence[Definition]:
        return (
            self._lambdas if name == "<lambda>" else [f for f in self._functions if f.name == name]
        )


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    """Much sooner than ast.walk, which visits every expression too."""
    for field in ("body", "orelse", "handlers", "finalbody", "cases"):
        for inner in getattr(node, field, ()):
            yield inner
            yield from _statements(inner)


class Site(NamedTuple):
    source: Source
    node: Node

    @property
    def position(self) -> Position:
        text = self.source.lines[self.node.lineno - 1].rstrip("\r\n")
        column = len(text.encode()[: self.node.col_offset].decode(errors="ignore")) + 1
        return Position(self.source.file, self.node.lineno, column, text)


_versions: dict[str, list[Source]] = {}


def remember(function: FunctionType) -> list[Source]:
    """Keeps its file as it is now. Gives all the versions of it, the newest first."""
    file = function.__code__.co_filename
    linecache.checkcache(file)
    lines, known = linecache.getlines(file, function.__globals__), _versions.setdefault(file, [])
    if lines and all(lines != source.lines for source in known):
        known.insert(0, Source(file, lines))
    if not known and file.startswith(("<timed ", "<magic-timeit>")):
        raise CompileError(
            f"{function.__name__} is defined under %%time or %%timeit, and these cell magics keep "
            "no source; define it in a cell of its own, and time only the call",
            Position(file, function.__code__.co_firstlineno, 1),
        )
    if not known:
        raise CompileError(
            f"the source of {function.__name__} cannot be found; write it in a file or a notebook, "
            "since Python keeps none for exec, `python -c` and its plain prompt",
            Position(file, function.__code__.co_firstlineno, 1),
        )
    return known


def definition_of(function: FunctionType) -> tuple[Source, Definition]:
    code = function.__code__
    if code.co_flags & (CO_COROUTINE | CO_ASYNC_GENERATOR):
        at = Position(code.co_filename, code.co_firstlineno, 1)
        raise CompileError("a kernel cannot use `async`", at)
    candidates = [
        (source, node) for source in remember(function) for node in source.definitions(code.co_name)
    ]
    candidates.sort(key=lambda pair: _first_line(pair[1]) != code.co_firstlineno)
    for source, node in candidates:
        if _compiles_to(node, code):
            return source, node
    raise CompileError(
        f"the source of {function.__name__} has changed since Python read it; reload its module",
        Position(code.co_filename, code.co_firstlineno, 1),
    )


def _first_line(node: Definition) -> int:
    return min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))


def _compiled(node: Definition, code: CodeType) -> CodeType:
    """As `code` was: with its free variables, and its way with annotations."""
    text = f"def outer({', '.join(code.co_freevars)}): pass"
    module = ast.parse(text)
    outer, inner = cast(ast.FunctionDef, module.body[0]), copy(node)
    if isinstance(inner, ast.FunctionDef):
        inner.name = "<inner>"  # Or its own name would become a free variable.
    outer.body = [
        ast.copy_location(ast.Expr(inner), node) if isinstance(inner, ast.Lambda) else inner
    ]
    flags = code.co_flags & __future__.annotations.compiler_flag
    (compiled,) = _inner_codes(compile(module, "", "exec", flags, dont_inherit=True))
    # Lambdas among its defaults and decorators come before it.
    return _inner_codes(compiled)[-1]


def _inner_codes(code: CodeType) -> list[CodeType]:
    return [each for each in code.co_consts if isinstance(each, CodeType)]


@lru_cache(1024)
def _compiles_to(node: Definition, code: CodeType) -> bool:
    try:
        own = _compiled(node, code)
    except SyntaxError:
        return False
    count = code.co_argcount + code.co_kwonlyargcount
    if own.co_varnames[:count] != code.co_varnames[:count]:
        return False
    if _instructions(own) == _instructions(code):
        return True
    # pytest rewrites assertions, and that moves the jumps around them.
    asserts = [each for each in ast.walk(node) if isinstance(each, ast.Assert)]
    lines = {line for each in asserts for line in range(each.lineno, (each.end_lineno or 0) + 1)}
    return _was_rewritten(code) and set(_work(own, lines)) == set(_work(code, lines))


def _instructions(code: CodeType) -> list[tuple[str, object]]:
    """Without what depends on the rest of the file: an imported name's methods load otherwise."""
    kept: list[dis.Instruction] = []
    numbers: dict[int, int] = {}
    for each in dis.get_instructions(code):
        numbers[each.offset] = len(kept)
        if each.opname not in _PADDING:
            kept.append(each)

    def operand(each: dis.Instruction) -> object:
        if isinstance(each.argval, CodeType):
            return _instructions(each.argval)
        return numbers[each.argval] if each.opcode in dis.hasjrel else _text(each.argval)

    return [(each.opname.replace("METHOD", "ATTR"), operand(each)) for each in kept]


def _text(constant: object) -> str:
    is_set = isinstance(constant, frozenset)
    return repr(sorted(map(repr, cast(frozenset[object], constant))) if is_set else constant)


def _was_rewritten(code: CodeType) -> bool:
    return "@pytest_ar" in code.co_names or any(map(_was_rewritten, _inner_codes(code)))


def _work(code: CodeType, skipped: set[int]) -> Iterator[tuple[int, str]]:
    for each in dis.get_instructions(code):
        line = (each.positions and each.positions.lineno) or 0
        if isinstance(each.argval, CodeType):
            yield from _work(each.argval, skipped)
        elif each.opname.startswith(_WORK) and line not in skipped and each.argval is not None:
            yield line, _text(each.argval)
