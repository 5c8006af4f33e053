"""The choices that decide how fast a kernel of tiles is, and not what it computes."""

from dataclasses import asdict, dataclass
from typing import Any

from xdsl.ir import Data
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer

from ..errors import either

_FLAG = (False, True), "true or false"
_LEGAL: dict[str, tuple[range | tuple[int, ...], str]] = {
    "warps": ((1, 2, 4, 8, 16, 32), "1, 2, 4, 8, 16 or 32"),
    "stages": (range(1, 17), "from 1 to 16"),
    "producer": _FLAG,
    "persistent": _FLAG,
    "group": (range(1, 1025), "from 1 to 1024"),
    "promote_fp8": _FLAG,
}


@dataclass(frozen=True)
class Schedule:
    """A field that is None is left to the compiler."""

    warps: int | None = None
    """How many hold the tiles. A producer is not counted."""
    stages: int | None = None
    """The most buffers for each tile that a loop loads; 1 loads nothing ahead."""
    producer: bool | None = None
    """Whether one more warpgroup starts the TMA copies, on sm_90a."""
    persistent: bool | None = None
    """Whether the default grid has only as many blocks as run at once."""
    group: int | None = None
    """How many rows of tiles the blocks go down before they move right, so that they share L2."""
    promote_fp8: bool | None = None
    """Whether wgmma's sums of fp8 are added into f32 at least every 128 of K."""

    def __post_init__(self) -> None:
        for name, value in self.given.items():
            values, words = _LEGAL[name]
            if value.__class__ is not values[0].__class__ or value not in values:
                raise ValueError(f"a schedule's {name} must be {words}, not {value!r}")

    @property
    def given(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value is not None}

    def __str__(self) -> str:
        return ", ".join(f"{name} = {str(value).lower()}" for name, value in self.given.items())


@irdl_attr_definition
class ScheduleAttr(Data[Schedule]):
    """A tile kernel's `warps`, `stages`, `producer`, `persistent`, `group` and `promote_fp8`.

    The compiler chooses those that are left out.

    Example: #nv.schedule<warps = 8, stages = 3, producer = false>
    """

    name = "nv.schedule"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Schedule:
        def parse_field() -> None:
            position, name = parser.pos, parser.parse_identifier()
            if name not in _LEGAL or name in fields:
                parser.raise_error(f"#nv.schedule: expected {either(_LEGAL)}, each once", position)
            parser.parse_punctuation("=")
            flag = parser.parse_optional_boolean()
            fields[name] = parser.parse_integer() if flag is None else flag

        start, fields = parser.pos, dict[str, Any]()
        parser.parse_comma_separated_list(parser.Delimiter.ANGLE, parse_field)
        try:
            return Schedule(**fields)
        except ValueError as error:
            parser.raise_error(str(error), start)

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"<{self.data}>")
