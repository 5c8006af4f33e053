"""Memory spaces, parallel types, predicate kinds and text."""

from collections.abc import Collection
from enum import StrEnum
from typing import TypeVar

from xdsl.ir import Data
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer

from ..errors import either

_Choice = TypeVar("_Choice", bound=StrEnum)


class Memory(StrEnum):
    REGISTER = "register"
    SHARED = "shared"
    GLOBAL = "global"


class ParallelType(StrEnum):
    """What a loop can be bound to. The first six are the thread axes."""

    BIDx = "BIDx"
    BIDy = "BIDy"
    BIDz = "BIDz"
    TIDx = "TIDx"
    TIDy = "TIDy"
    TIDz = "TIDz"
    DIDx = "DIDx"
    Stream = "Stream"
    Serial = "Serial"
    Unswitch = "Unswitch"
    Unroll = "Unroll"
    Vectorize = "Vectorize"
    MisalignedVectorize = "MisalignedVectorize"
    Group = "Group"
    Bulk = "Bulk"
    Mma = "Mma"

    @property
    def is_parallel(self) -> bool:
        """Whether different threads, blocks, processes or streams take the iterations."""
        return self in PARALLEL_AXES

    spreads = is_parallel

    @property
    def is_thread(self) -> bool:
        """Whether it is an axis within a block."""
        return self.startswith("TID")

    @property
    def spelling(self) -> str:
        """As nvFuser prints it."""
        return _SPELLINGS[self]


THREAD_AXES = tuple(ParallelType)[:6]
PARALLEL_AXES = tuple(ParallelType)[:8]
_SPELLINGS = dict(
    zip(
        ParallelType,
        [
            *(f"{name}.{axis}" for name in ("blockIdx", "threadIdx") for axis in "xyz"),
            *("deviceIdx.x", "Stream", "S", "US", "UR", "V", "MV", "G", "B", "MMA"),
        ],
        strict=True,
    )
)


class Predicate(StrEnum):
    """Why an `nv.if` is there. It changes nothing that the op does."""

    Manual = "Manual"
    Inline = "Inline"
    Unswitch = "Unswitch"
    Vectorize = "Vectorize"
    Misaligned = "Misaligned"
    ReductionWrite = "ReductionWrite"
    LoopRotation = "LoopRotation"
    ElectSync = "ElectSync"


def parse_choice(parser: AttrParser, choices: Collection[_Choice], expectation: str) -> _Choice:
    position = parser.pos
    word = parser.parse_optional_identifier()
    for choice in choices:
        if choice == word:
            return choice
    found = f", not '{word}'" if word else ""
    parser.raise_error(f"{expectation}: {either(choices)}{found}", position)


@irdl_attr_definition
class MemoryAttr(Data[Memory]):
    """Where a memref lives; global if left out. Example: memref<32xf32, #nv.memory<shared>>"""

    name = "nv.memory"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Memory:
        with parser.in_angle_brackets():
            return parse_choice(parser, tuple(Memory), "expected a memory space")

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"<{self.data}>")


@irdl_attr_definition
class ParallelTypeAttr(Data[ParallelType]):
    """A thread axis or a loop's binding. Example: #nv.parallel<TIDx>"""

    name = "nv.parallel"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> ParallelType:
        with parser.in_angle_brackets():
            return parse_choice(parser, tuple(ParallelType), "expected a parallel type")

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"<{self.data}>")


_ESCAPES = {code: f"\\{code:02X}" for code in (*range(32), 127)} | {
    ord("\\"): "\\\\",
    ord('"'): '\\"',
    ord("\n"): "\\n",
    ord("\t"): "\\t",
}


def quote(text: str) -> str:
    """An MLIR string literal that stays readable: `\\"` where xDSL would print `\\22`."""
    return f'"{text.translate(_ESCAPES)}"'


def parse_optional_text(parser: AttrParser) -> str | None:
    """A string literal. xDSL lexes one as bytes if it has both an escape and non-ASCII text."""
    position = parser.pos
    if (text := parser.parse_optional_str_literal()) is not None:
        return text
    if (data := parser.parse_optional_bytes_literal()) is None:
        return None
    try:
        return data.decode()
    except UnicodeDecodeError:
        parser.raise_error("this string's escapes do not spell UTF-8 text", position)


def parse_text(parser: AttrParser) -> str:
    return parser.expect(lambda: parse_optional_text(parser), "expected a string")


@irdl_attr_definition
class TextAttr(Data[str]):
    """Text that, unlike a builtin string, may be non-ASCII. Example: #nv.text<"größe">"""

    name = "nv.text"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> str:
        with parser.in_angle_brackets():
            return parse_text(parser)

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"<{quote(self.data)}>")
