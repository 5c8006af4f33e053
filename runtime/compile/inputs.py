"""A program as it is given, before anything reads it."""

from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

if TYPE_CHECKING:
    from .source import ParsedProgram, Source


class NamedText(NamedTuple):
    """MLIR text, or its bytes in UTF-8, with what messages call it."""

    data: str | bytes
    name: str


Input: TypeAlias = "Source | NamedText | ParsedProgram"


def snapshot(source: Input) -> Input:
    """Text and files become a NamedText, so that a later change to a file has no effect."""
    if isinstance(source, str):
        return NamedText(source, "<string>")
    if isinstance(source, PathLike):
        return NamedText(Path(source).read_bytes(), fspath(source))
    return source


def parsed(source: Input) -> "ParsedProgram":
    from .source import decode, read

    if not isinstance(source, NamedText):
        return read(source)
    data, name = source
    return read(decode(data, name) if isinstance(data, bytes) else data, name)
