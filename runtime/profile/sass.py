"""Reads a cubin's machine code (SASS) with nvdisasm."""

import re
import subprocess
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from ..compile.toolkit import find_program
from ..errors import MissingDependency

_LINE = re.compile(
    r'^\s*//## File "[^"]*", line (?P<ptx_line>\d+)'
    r"|^(?P<label>\S+):$"
    r'|^\s*/\*[0-9a-f]{4,}\*/\s+(?P<text>.*?)(?:\(\*"(?P<note>.*)"\*\))? ?;',
    re.MULTILINE,
)
_PARTS = re.compile(r"(?:@(\S+) +)?([\w.]*) *(.*)")
_REGISTER = re.compile(r"\bR(\d+)(\.64)?")
_ACCESS_BYTES = {"U8": 1, "S8": 1, "U16": 2, "S16": 2, "64": 8, "128": 16, "256": 32}
_MEMORY = {"LD", "LDG", "LDL", "LDS", "ST", "STG", "STL", "STS"}
_ATOMICS = {"ATOM", "ATOMG", "ATOMS", "RED", "REDG"}
_DOUBLE = {"DADD", "DFMA", "DMNMX", "DMUL", "DSETP"}
_WIDE_TYPES = {"64", "F64", "S64", "U64"}
_WIDE_SOURCES = {"F2F": {"F64"}, "F2I": {"F64"}, "FRND": {"F64"}, "I2F": {"S64", "U64"}}


@dataclass(frozen=True, eq=False)
class Instruction:
    text: str
    guard: str
    """The predicate, such as "P0" or "!P0"; empty if there is none."""
    name: str
    """The opcode without its modifiers, such as "LDG"."""
    modifiers: tuple[str, ...]
    operands: tuple[str, ...]
    labels: tuple[str, ...] = ()
    ptx_line: int = 0
    """The line of the PTX that it came from, counted from 1; 0 without `-lineinfo`."""
    is_spill: bool = False

    @staticmethod
    def parse(
        text: str, labels: tuple[str, ...] = (), ptx_line: int = 0, is_spill: bool = False
    ) -> "Instruction":
        guard, opcode, rest = _PARTS.findall(text)[0]
        name, *modifiers = opcode.split(".")
        operands = tuple(rest.split(", ")) if rest else ()
        return Instruction(
            text, guard, name, tuple(modifiers), operands, labels, ptx_line, is_spill
        )

    @property
    def opcode(self) -> str:
        return ".".join((self.name, *self.modifiers))

    @property
    def labelled_text(self) -> str:
        return "".join(f"{label}: " for label in self.labels) + self.text

    @property
    def access_bytes(self) -> int:
        """What one thread loads or stores."""
        return next((_ACCESS_BYTES[m] for m in self.modifiers if m in _ACCESS_BYTES), 4)

    @property
    def targets(self) -> list[str]:
        """The labels that its operands name."""
        return re.findall(r"`\(([^)]+)\)", self.text)

    def registers(self, *, addresses: bool = True) -> set[int]:
        """The general registers that it reads or writes, with or without those in brackets."""
        found: set[int] = set()
        for number, operand in enumerate(self.operands):
            is_address = "[" in operand
            for first, is_pair in _REGISTER.findall(operand) if addresses or not is_address else ():
                count = 2 if is_pair else 1 if is_address else self._width(number)
                found.update(range(int(first), int(first) + count))
        return found

    def _width(self, operand: int) -> int:
        """SASS names only the first register of an operand that has several."""
        if self.name in _MEMORY:
            # A 256-bit access names two groups of four.
            return min(-(-self.access_bytes // 4), 4)
        if self.name in _ATOMICS:
            return (
                4 if "128" in self.modifiers else 1 + (not _WIDE_TYPES.isdisjoint(self.modifiers))
            )
        if self.name in ("HMMA", "IMMA", "QMMA"):
            # D, A, B and C, as in m16n8k16 with an f32 accumulator.
            return 2 if operand == 2 else 4
        if self.name in _WIDE_SOURCES:
            # F2F names the result's type, and then the source's.
            types = self.modifiers[1:] if self.name == "F2F" else self.modifiers
            return 1 + (operand > 0 and not _WIDE_SOURCES[self.name].isdisjoint(types))
        if self.name == "IMAD" and "WIDE" in self.modifiers:
            return 2 if operand in (0, len(self.operands) - 1) else 1
        return 2 if self.name in _DOUBLE or "64" in self.modifiers else 1


def parse_listing(listing: str) -> dict[str, tuple[Instruction, ...]]:
    kernels: dict[str, list[Instruction]] = {}
    code: list[Instruction] = []
    labels: list[str] = []
    ptx_line = 0
    for line in _LINE.finditer(listing):
        if line["ptx_line"]:
            ptx_line = int(line["ptx_line"])
        elif line["label"] and line["label"].startswith(".text."):
            code = kernels.setdefault(line["label"].removeprefix(".text."), [])
            labels, ptx_line = [], 0
        elif line["label"]:
            labels.append(line["label"])
        elif (text := line["text"].strip()) != "NOP":
            is_spill = "SpillRefill" in (line["note"] or "")
            code.append(Instruction.parse(text, tuple(labels), ptx_line, is_spill))
            labels = []
    # The last is a branch to itself, which nothing reaches.
    return {name: tuple(code[:-1]) for name, code in kernels.items()}


@lru_cache(16)
def disassemble(cubin: bytes) -> Mapping[str, tuple[Instruction, ...]]:
    """Each kernel's instructions, with its subroutines and without padding."""
    program = find_program("nvdisasm")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "kernels.cubin")
        path.write_bytes(cubin)
        command = [program, "--print-code", "--print-line-info-ptx", path]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode:
        raise MissingDependency(
            f"{program} cannot read the cubin ({result.stderr.strip()}); install an "
            "nvidia-cuda-nvdisasm that is at least as new as NVRTC"
        )
    return parse_listing(result.stdout)
