"""Ties PTX to the source that it was compiled from."""

import linecache
import re
from collections.abc import Sequence
from typing import NamedTuple

from ....dialect import AllocOp, Memory
from ....dialect.ops.memory.buffers import TransferOp
from ....dialect.types.layout import is_packed, memory_of
from ....lowering.probes import SiteLines
from ....lowering.traced import TracedSource
from ...compile.source import ParsedProgram
from ...errors import Position
from ..faults import Label, Site
from .syntax import Variable


class SharedPart(NamedTuple):
    """A buffer within a shared variable."""

    site: Site
    offset: int
    bytes: int | None
    """None for the rest of dynamic shared memory."""


class SourceMap:
    """For PTX of which no more is known than it says itself."""

    index_bits = 64

    def __init__(self, name: str) -> None:
        self.unknown = Label(Position(name))

    def position_of(self, site: Site) -> Position:
        return (site if isinstance(site, Label) else self.unknown).position

    def site(self, file: str, line: int) -> Site:
        if file.endswith("generated.cu"):
            return self.unknown
        return Label(Position(file, line, 1, linecache.getline(file, line).rstrip("\n")))

    def is_packed(self, site: Site) -> bool:
        """Whether it accesses one element that shares its byte with others."""
        return False

    def label(self, variable: Variable) -> Label:
        name = "local memory" if variable.space == "local" else _plain_name(variable)[0]
        return Label(self.unknown.position, name)

    def shared_parts(self, kernel: str, variable: Variable) -> Sequence[SharedPart]:
        return [SharedPart(self.label(variable), 0, variable.size or None)]


class OpMap(SourceMap):
    """For the PTX of our own ops."""

    def __init__(self, program: ParsedProgram, source: TracedSource, index_bits: int) -> None:
        super().__init__(program.name)
        self._program, self._source, self.index_bits = program, source, index_bits

    def position_of(self, site: Site) -> Position:
        return site.position if isinstance(site, Label) else self._program.position_of(site)

    def site(self, file: str, line: int) -> Site:
        is_op = file.endswith(SiteLines.FILE) and line <= len(self._source.sites)
        return self._source.sites[line - 1] if is_op else self.unknown

    def is_packed(self, site: Site) -> bool:
        return isinstance(site, TransferOp) and not site.lanes and is_packed(site.memref)

    def shared_parts(self, kernel: str, variable: Variable) -> Sequence[SharedPart]:
        function = self._source.functions[kernel]
        if variable.size:
            name, number = _plain_name(variable)
            static = [op for op, own in function.allocs.items() if own == name and _is_static(op)]
            parts = [SharedPart(op, 0, variable.size) for op in static[number : number + 1]]
        else:
            parts = [
                SharedPart(op, at, None if op.takes_the_rest else op.layout(self.index_bits).size)
                for op, at in function.shared.offsets.items()
            ]
        return parts or super().shared_parts(kernel, variable)


def _is_static(op: AllocOp) -> bool:
    return memory_of(op.memref) is Memory.SHARED and not op.dynamic


def _plain_name(variable: Variable) -> tuple[str, int]:
    """Its name in C++, and how many of that name come before it in its function."""
    for start in re.finditer(r"E(\d+)", variable.name) if variable.name.startswith("_ZZ") else ():
        end = start.end() + int(start[1])
        if end <= len(variable.name) and (
            rest := re.fullmatch(r"(?:__?(\d+)_?)?", variable.name[end:])
        ):
            return variable.name[start.end() : end], int(rest[1] or -1) + 1
    return variable.name, 0
