"""Errors as a compiler prints them."""

from dataclasses import dataclass
from enum import StrEnum

_SHOWN_COLUMNS = 160
_SHOWN_PARTIES = 8


@dataclass(frozen=True)
class Position:
    file: str
    line: int = 0
    """With `column`, counted from 1; 0 where only the file is known."""
    column: int = 0
    text: str = ""
    """The source line."""
    callers: tuple["Position", ...] = ()
    """In a Python helper, the calls that led here, the innermost first."""

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}" if self.line else self.file

    def annotate(self, message: str) -> str:
        """`file:line:col: message`, then the source line and a caret, then the same for callers."""
        notes = (caller.annotate("note: called from here") for caller in self.callers)
        return "\n".join((self._with_caret(message), *notes))

    def _with_caret(self, message: str) -> str:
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


class ArgumentError(TypeError, ValueError):
    """A launch that was refused before it began."""


class FaultKind(StrEnum):
    OUT_OF_BOUNDS = "out of bounds"
    MISALIGNED = "misaligned access"
    RACE = "race"
    UNINITIALISED = "uninitialised read"
    DEADLOCK = "deadlock"
    DIVERGENT_BARRIER = "divergent barrier"
    MBARRIER = "mbarrier misuse"
    COPY_IN_FLIGHT = "copy in flight"
    BYTE_COUNT = "wrong byte count"
    PARITY = "wrong parity"
    PROXY_FENCE = "missing proxy fence"
    BAD_COPY = "bad copy"
    WRONG_MASK = "wrong mask"
    STACK_OVERFLOW = "stack overflow"
    INLINE_PTX = "inline PTX"
    WGMMA_IN_FLIGHT = "wgmma in flight"
    WGMMA_FENCE = "missing wgmma fence"
    BAD_OPERAND = "bad operand"
    TRAP = "trap"
    ASSERTION = "failed assertion"
    GPU = "GPU fault"


@dataclass(frozen=True)
class Party:
    """Threads of one block that had the same part in a fault."""

    block: tuple[int, int, int]
    threads: tuple[tuple[int, int, int], ...]
    position: Position | None
    """None for threads that had exited."""
    description: str


class KernelFault(Exception):
    """A kernel that went wrong as it ran. What it had written so far stays written."""

    def __init__(
        self,
        kind: FaultKind,
        kernel: str,
        parties: tuple[Party, ...] = (),
        buffer: str | None = None,
        advice: str = "",
    ) -> None:
        super().__init__(kind, kernel, parties, buffer, advice)
        self.kind = kind
        self.kernel = kernel
        self.parties = parties
        self.buffer = buffer
        """The name of the buffer concerned, without its %."""
        self.advice = advice

    def __str__(self) -> str:
        heading = f"error: {self.kind} in @{self.kernel}"
        lines: list[str] = []
        for party in self.parties[:_SHOWN_PARTIES]:
            message = f"{'note' if lines else heading}: {party.description}"
            lines.append(party.position.annotate(message) if party.position else message)
        if len(self.parties) > _SHOWN_PARTIES:
            lines.append(f"note: {len(self.parties) - _SHOWN_PARTIES} more groups are not shown")
        if self.advice:
            lines.append(f"{'note' if lines else heading}: {self.advice}")
        return "\n".join(lines)


class DriverError(RuntimeError):
    """A call that the CUDA driver refused, for a reason other than a kernel's fault."""


class MissingDependency(RuntimeError):
    """A library, driver or compiler that this machine lacks."""


class UnusableGpu(MissingDependency):
    """There is an NVIDIA driver, but it or its GPU is too old or broken to run on."""
