"""Errors as a compiler prints them."""

from dataclasses import dataclass

_SHOWN_COLUMNS = 160


@dataclass(frozen=True)
class Position:
    file: str
    line: int = 0
    """With `column`, counted from 1; 0 where only the file is known."""
    column: int = 0
    text: str = ""
    """The source line."""

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}" if self.line else self.file

    def annotate(self, message: str) -> str:
        """`file:line:col: message`, then the source line and a caret."""
        if not self.text.strip():
            return f"{self}: {message}"
        start = max(self.column - _SHOWN_COLUMNS // 2, 0) if len(self.text) > _SHOWN_COLUMNS else 0
        # Control characters in a file must not reach the terminal.
        shown = "".join(
            c if c.isprintable() or c == "\t" else " "
            for c in self.text[start : start + _SHOWN_COLUMNS]
        )
        before = shown[: max(self.column - 1 - start, 0)]
        indent = "".join(c if c == "\t" else " " for c in before)
        return f"{self}: {message}\n{shown.rstrip()}\n{indent}^"


class CompileError(Exception):
    """A program that cannot be read, verified or compiled."""

    def __init__(self, message: str, position: Position) -> None:
        super().__init__(message, position)
        self.message = message
        self.position = position

    def __str__(self) -> str:
        return self.position.annotate(f"error: {self.message}")


class MissingDependency(RuntimeError):
    """A library, driver or compiler that this machine lacks."""
