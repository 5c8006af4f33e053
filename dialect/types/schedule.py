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
    "split": (range(1, 1025), "from 1 to 1024"),
}
_FOR_RAISING = ("tile", "split")
_MOST_SIDES, _LONGEST_SIDE = 3, 1 << 20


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
    tile: tuple[int, ...] | None = None
    """Where the compiler makes the tiles: M, N and K, or rows and the elements of a row."""
    split: int | None = None
    """Where the compiler makes the tiles: how many blocks share a reduction."""

    def __post_init__(self) -> None:
        for name, value in self.given.items():
            if name == "tile":
                object.__setattr__(self, name, _checked_sides(value))
                continue
            values, words = _LEGAL[name]
            if value.__class__ is not values[0].__class__ or value not in values:
                raise ValueError(f"a schedule's {name} must be {words}, not {value!r}")

    @property
    def given(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value is not None}

    @property
    def is_complete(self) -> bool:
        """Whether it has all that `nv-schedule-tiles` fills in."""
        return all(name in self.given for name in _FIELDS if name not in _FOR_RAISING)

    @property
    def is_for_raising(self) -> bool:
        return any(name in self.given for name in _FOR_RAISING)

    def __str__(self) -> str:
        shown = self.given | ({"tile": list(self.tile)} if self.tile else {})
        return ", ".join(f"{name} = {str(value).lower()}" for name, value in shown.items())


_FIELDS = tuple(Schedule.__dataclass_fields__)


def _checked_sides(given: Any) -> tuple[int, ...]:
    sides: tuple[Any, ...] = tuple(given) if given.__class__ in (tuple, list) else ()
    are_legal = (n.__class__ is int and 0 < n <= _LONGEST_SIDE and not n & (n - 1) for n in sides)
    if not (0 < len(sides) <= _MOST_SIDES and all(are_legal)):
        raise ValueError(
            f"a schedule's tile must list 1 to 3 powers of two up to {_LONGEST_SIDE}, not {given!r}"
        )
    return sides


@irdl_attr_definition
class ScheduleAttr(Data[Schedule]):
    """A tile kernel's `warps`, `stages`, `producer`, `persistent`, `group` and `promote_fp8`.

    For a kernel that the compiler raises to tiles, also their sides as `tile = [64, 128]`, and the
    blocks that share a reduction as `split`. The compiler chooses those that are left out.

    Example: #nv.schedule<warps = 8, stages = 3, producer = false>
    """

    name = "nv.schedule"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Schedule:
        def parse_field() -> None:
            position, name = parser.pos, parser.parse_identifier()
            if name not in _FIELDS or name in fields:
                parser.raise_error(f"#nv.schedule: expected {either(_FIELDS)}, each once", position)
            parser.parse_punctuation("=")
            square = parser.Delimiter.SQUARE
            sides = parser.parse_optional_comma_separated_list(square, parser.parse_integer)
            if sides is not None:
                fields[name] = sides
                return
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
