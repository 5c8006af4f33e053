"""Reads and verifies a program, and says where in it each op is."""

import linecache
import re
from collections.abc import Generator
from contextlib import contextmanager
from dataclasses import dataclass, field
from os import PathLike, fspath
from pathlib import Path
from typing import TypeAlias, cast

from xdsl.dialects.builtin import FileLineColLoc, ModuleOp
from xdsl.ir import Operation
from xdsl.utils.exceptions import ParseError

from ...dialect import OpError
from ...dialect.ops.upstream import holds_upstream
from ...dialect.positions import Lines, callers_of
from ...lowering.emitter import names_with_rules
from ...passes.lower import convert_program
from ..errors import CompileError, Position

Source: TypeAlias = str | PathLike[str] | ModuleOp
"""MLIR text, the path of a file of it, or a module, which is left as it is."""

_FILE_NAME = re.compile(r"[^\n{}%\"]*\.mlir", re.IGNORECASE)


@dataclass(frozen=True)
class ParsedProgram:
    """A verified module of our own, which lowering may change."""

    module: ModuleOp
    name: str
    lines: Lines | None = None
    failures: dict[str, CompileError] = field(default_factory=dict[str, CompileError])
    """Why each function that could have been a program is none."""
    _conversions: list[int] = field(default_factory=list[int])

    def position_of(self, op: Operation) -> Position:
        location = op.location
        if not isinstance(location, FileLineColLoc):
            return Position(self.name)
        return self._position_at(location)

    def _position_at(self, location: FileLineColLoc) -> Position:
        file, line = location.filename.data, location.line.data
        text = self.lines[line] if self.lines else linecache.getline(file, line).rstrip("\n")
        callers = tuple(map(self._position_at, callers_of(location)))
        return Position(file, line, location.column.data, text, callers)

    @contextmanager
    def locating_errors(self) -> Generator[None]:
        try:
            yield
        except OpError as error:
            raise CompileError(str(error), self.position_of(error.op)) from None

    def verify(self) -> None:
        with self.locating_errors():
            _verify(self.module)

    def convert(
        self,
        index_bits: int,
        prefers_kernels: bool = True,
        makes_tiles: bool = True,
        tf32: bool = False,
    ) -> None:
        """Brings its device code into nv. Only the first call does anything.

        A function that cannot be converted is an error if nothing else can run. Otherwise it may be
        meant for another host, and `failures` gets the error.
        """
        if self._conversions:
            return
        self._conversions.append(index_bits)
        with self.locating_errors():
            failures = convert_program(self.module, index_bits, prefers_kernels, makes_tiles, tf32)
        for name, error in failures.items():
            self.failures[name] = CompileError(str(error), self.position_of(error.op))


def _verify(op: Operation) -> None:
    """xDSL's rules for upstream ops are not MLIR's, so the conversion checks those instead."""
    is_whole = not holds_upstream(op)
    try:
        if is_whole or op.name in ("builtin.module", "func.func"):
            op.verify(verify_nested_ops=is_whole)
    except OpError:
        raise
    # Other dialects' verifiers raise all sorts, and do not say at which op.
    except Exception as error:
        raise OpError(_first_invalid(op), str(error)) from None
    for inner in op.ops if isinstance(op, ModuleOp) and not is_whole else ():
        _verify(inner)


def _first_invalid(op: Operation) -> Operation:
    names: set[object] = set()
    for inner in (o for region in op.regions for block in region.blocks for o in block.ops):
        try:
            if not holds_upstream(inner):
                inner.verify()
        except Exception:
            return _first_invalid(inner)
        if (name := inner.properties.get("sym_name")) is not None and name in names:
            return inner
        names.add(name)
    return op


def decode(data: bytes, name: str) -> str:
    if data.startswith(b"ML\xefR"):
        raise CompileError("this is MLIR bytecode; mlir-opt prints it as text", Position(name))
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        before = error.object[: error.start]
        position = Position(name, before.count(b"\n") + 1, len(before) - before.rfind(b"\n"))
        raise CompileError("this is not UTF-8 text; save the file as UTF-8", position) from None


def read(source: "Source | ParsedProgram", name: str = "<string>") -> ParsedProgram:
    """`name` is what messages call text that comes from no file."""
    if isinstance(source, ParsedProgram):
        return source
    if isinstance(source, ModuleOp):
        program = ParsedProgram(source, "<module>")
        program.verify()
        return ParsedProgram(source.clone(), program.name)
    if isinstance(source, Operation):
        raise TypeError(f"expected a module, not {source.name}; pass ModuleOp([op])")
    if not isinstance(cast(object, source), str | PathLike):
        call = "module()" if hasattr(source, "op") else "module(arguments)"
        advice = f"; pass its {call}" if hasattr(source, "module") else ""
        kind = source.__class__.__name__
        raise TypeError(f"expected MLIR text, a Path or a module, not a {kind}{advice}")
    if not isinstance(source, str):
        name = fspath(source)
        source = decode(Path(source).read_bytes(), name)
    elif _FILE_NAME.fullmatch(source):
        raise CompileError(f"a str is MLIR text; pass Path({source!r}) for a file", Position(name))
    text = re.sub(r"\r\n?", "\n", source.removeprefix("\ufeff"))
    lines = Lines(text)
    program = ParsedProgram(_parse(text, name, lines), name, lines)
    program.verify()
    return program


def _parse(text: str, name: str, lines: Lines) -> ModuleOp:
    from ...syntax.parser import parse  # A module that was built needs no reader.

    try:
        # A lowering that the user registered for an upstream op expects xDSL's class.
        return parse(text, name, lines, native=names_with_rules())
    except ParseError as error:
        line, column = lines.locate(error.span.start)
        raise CompileError(error.msg, Position(name, line, column, lines[line])) from None
