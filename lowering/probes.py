"""The places where a rule lets the CPU run watch a kernel. For a GPU they add nothing."""

import re
from collections.abc import Sequence
from typing import Literal, TypeAlias

from xdsl.ir import Operation

from ..dialect import WgmmaOp
from ..dialect.positions import location_of
from .expr import Expr, call
from .literals import string_literal

Use: TypeAlias = Literal["Read", "Write", "VolatileRead", "VolatileWrite", "Atomic"]
Route: TypeAlias = Literal["access", "accessOwn", "follow"]
"""How memory is reached: by index, by index into a thread's own buffer, or through a pointer."""

_LINE_DIRECTIVE = re.compile(r"^#line .*\n", re.MULTILINE)


class Probes:
    is_cpu = False
    has_lines = False

    def line_directive(self, op: Operation) -> str:
        """What goes before each line that is written for the op."""
        return ""

    def index(
        self, op: Operation, index: Expr, size: Expr, dimension: int = 0, lanes: int = 1
    ) -> Expr:
        """An index that must leave room for `lanes` elements."""
        return index

    def place(self, op: Operation, lvalue: Expr, route: Route, use: Use) -> Expr:
        """Memory that is about to be used."""
        return lvalue

    def whole_bytes(self, op: Operation, element: Expr, bits: int) -> Expr:
        """The number of a packed element that must start a byte."""
        return element

    def packed(self, op: Operation, bytes: Expr, element: Expr, bits: int, use: Use) -> Expr:
        """The number of a packed element that is about to be used."""
        return element

    def statements(self, probe: str, op: Operation, *arguments: object) -> Sequence[str]:
        """The lines that call a function of `runtime/cpu/probes.cuh`."""
        return ()

    def guard(self, probe: str, op: Operation, *arguments: object) -> Sequence[str]:
        """The lines that declare an object of such a class, until the end of the scope."""
        return ()

    def iteration(self, loop: Operation, carried: Sequence[str]) -> Sequence[str]:
        """The lines that start each iteration of a loop that has a `Spin` guard."""
        return ()


class SourceLines(Probes):
    has_lines = True

    def line_directive(self, op: Operation) -> str:
        location = location_of(op)
        if location is None or not 0 < location.line.data < 1 << 31:
            return '#line 1 "<unknown>"\n'
        # NVRTC passes a quotation mark on to ptxas without its escape.
        file = string_literal(location.filename.data.replace('"', "'"))
        return f"#line {location.line.data} {file}\n"


class _Numbering(Probes):
    def __init__(self) -> None:
        self.sites: dict[Operation, int] = {}

    def _site(self, op: Operation) -> int:
        return self.sites.setdefault(op, len(self.sites))


class SiteLines(_Numbering):
    """Gives each op a line of its own, since several may share one in the source."""

    FILE = "<ops>"
    has_lines = True

    def line_directive(self, op: Operation) -> str:
        return f'#line {self._site(op) + 1} "{self.FILE}"\n'


class CpuProbes(_Numbering):
    is_cpu = True
    _has_wgmma: bool | None = None

    def call(self, probe: str, op: Operation, *arguments: object) -> Expr:
        texts = (a if isinstance(a, Expr) else str(a) for a in (self._site(op), *arguments))
        return call(f"__cpu::{probe}", texts)

    def index(
        self, op: Operation, index: Expr, size: Expr, dimension: int = 0, lanes: int = 1
    ) -> Expr:
        return self.call("within", op, index.plain, size.plain, dimension, lanes)

    def place(self, op: Operation, lvalue: Expr, route: Route, use: Use) -> Expr:
        checked = self.call(f"{route}<__cpu::{use}>", op, lvalue)
        if route != "access" and self._is_beside_wgmma(op):
            return self.call(f"watch<__cpu::{use}>", op, checked)
        return checked

    def _is_beside_wgmma(self, op: Operation) -> bool:
        if self._has_wgmma is None:
            module = op.get_toplevel_object()
            self._has_wgmma = any(isinstance(each, WgmmaOp) for each in module.walk())
        return self._has_wgmma

    def whole_bytes(self, op: Operation, element: Expr, bits: int) -> Expr:
        return self.call("wholeBytes", op, element, bits)

    def packed(self, op: Operation, bytes: Expr, element: Expr, bits: int, use: Use) -> Expr:
        return self.call(f"accessPacked<__cpu::{use}>", op, bytes, element, bits)

    def statements(self, probe: str, op: Operation, *arguments: object) -> Sequence[str]:
        return (f"{self.call(probe, op, *arguments)};",)

    def guard(self, probe: str, op: Operation, *arguments: object) -> Sequence[str]:
        return self.statements(f"{probe} __guard{self._site(op)}", op, *arguments)

    def iteration(self, loop: Operation, carried: Sequence[str]) -> Sequence[str]:
        return (f"__guard{self._site(loop)}.iteration({', '.join(carried)});",)


def without_line_directives(source: str) -> str:
    return _LINE_DIRECTIVE.sub("", source)


def has_line_directives(source: str) -> bool:
    return _LINE_DIRECTIVE.search(source) is not None
