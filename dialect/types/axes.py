"""Sets of thread axes, and maps over them."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Generic, TypeVar

from xdsl.ir import Data
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer

from ..errors import either
from .attributes import THREAD_AXES, ParallelType, parse_choice

_Value = TypeVar("_Value")
_POSITIONS: dict[str, int] = {axis: position for position, axis in enumerate(THREAD_AXES)}
_BID_BITS, _TID_BITS, _ALL_BITS = 0b000111, 0b111000, 0b111111


def _position(axis: ParallelType | str) -> int:
    if axis not in _POSITIONS:
        raise ValueError(f"{axis} is no thread axis; use {either(THREAD_AXES)}")
    return _POSITIONS[axis]


@dataclass(frozen=True, slots=True)
class ParallelTypeBitmap:
    """A set of the six thread axes. It never changes: `set`, `clear` and their kin give another."""

    bits: int = 0
    """Bits 0 to 5 are BIDx, BIDy, BIDz, TIDx, TIDy and TIDz."""

    def __post_init__(self) -> None:
        if self.bits & ~_ALL_BITS:
            raise ValueError(f"a set of thread axes has six bits, unlike {self.bits:#b}")

    @staticmethod
    def of(*axes: ParallelType | str) -> "ParallelTypeBitmap":
        return ParallelTypeBitmap(sum({1 << _position(axis) for axis in axes}))

    def get(self, axis: ParallelType | str) -> bool:
        return bool(self.bits >> _position(axis) & 1)

    __contains__ = get

    def set(self, axis: ParallelType | str) -> "ParallelTypeBitmap":
        return self | self.of(axis)

    def clear(self, axis: ParallelType | str) -> "ParallelTypeBitmap":
        return self - self.of(axis)

    def set_all_tid(self) -> "ParallelTypeBitmap":
        return self | TIDS

    def set_all_bid(self) -> "ParallelTypeBitmap":
        return self | BIDS

    def clear_all_tid(self) -> "ParallelTypeBitmap":
        return self - TIDS

    def clear_all_bid(self) -> "ParallelTypeBitmap":
        return self - BIDS

    def any(self) -> bool:
        return self.bits != 0

    __bool__ = any

    def all(self) -> bool:
        return self.bits == _ALL_BITS

    def none(self) -> bool:
        return self.bits == 0

    def has_tid(self) -> bool:
        return self.bits & _TID_BITS != 0

    def has_bid(self) -> bool:
        return self.bits & _BID_BITS != 0

    def __and__(self, other: "ParallelTypeBitmap") -> "ParallelTypeBitmap":
        return _EVERY_SET[self.bits & other.bits]

    def __or__(self, other: "ParallelTypeBitmap") -> "ParallelTypeBitmap":
        return _EVERY_SET[self.bits | other.bits]

    def __xor__(self, other: "ParallelTypeBitmap") -> "ParallelTypeBitmap":
        return _EVERY_SET[self.bits ^ other.bits]

    def __sub__(self, other: "ParallelTypeBitmap") -> "ParallelTypeBitmap":
        return _EVERY_SET[self.bits & ~other.bits]

    def __invert__(self) -> "ParallelTypeBitmap":
        return _EVERY_SET[self.bits ^ _ALL_BITS]

    def __iter__(self) -> Iterator[ParallelType]:
        return (axis for position, axis in enumerate(THREAD_AXES) if self.bits >> position & 1)

    def __len__(self) -> int:
        return self.bits.bit_count()

    def __str__(self) -> str:
        return ", ".join(self)

    def __repr__(self) -> str:
        return f"ParallelTypeBitmap<{self}>"


_EVERY_SET = [ParallelTypeBitmap(bits) for bits in range(_ALL_BITS + 1)]
NO_AXES, BIDS, TIDS, ALL_AXES = (_EVERY_SET[n] for n in (0, _BID_BITS, _TID_BITS, _ALL_BITS))


class ParallelTypeMap(Mapping[ParallelType, _Value], Generic[_Value]):
    """A value for each of the six thread axes."""

    def __init__(self, initial: _Value) -> None:
        self._values = [initial] * len(THREAD_AXES)

    def __getitem__(self, axis: ParallelType | str) -> _Value:
        return self._values[_position(axis)]

    def __setitem__(self, axis: ParallelType | str, value: _Value) -> None:
        self._values[_position(axis)] = value

    def __contains__(self, axis: object) -> bool:
        return axis in THREAD_AXES

    def __iter__(self) -> Iterator[ParallelType]:
        return iter(THREAD_AXES)

    def __len__(self) -> int:
        return len(THREAD_AXES)

    def __repr__(self) -> str:
        return f"ParallelTypeMap<{', '.join(f'{axis}: {self[axis]!r}' for axis in self)}>"


def parallel_types_except(left_out: Iterable[ParallelType | str] = ()) -> set[ParallelType]:
    """All other parallel types that act within one launch, so never DIDx or Stream."""
    launches = {ParallelType.DIDx, ParallelType.Stream}
    return set(ParallelType) - launches - set(map(ParallelType, left_out))


@irdl_attr_definition
class ParallelTypeBitmapAttr(Data[ParallelTypeBitmap]):
    """A set of thread axes. Example: #nv.axes<BIDx, TIDx>"""

    name = "nv.axes"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> ParallelTypeBitmap:
        axes = parser.parse_comma_separated_list(
            parser.Delimiter.ANGLE, lambda: parse_choice(parser, THREAD_AXES, "expected an axis")
        )
        return ParallelTypeBitmap.of(*axes)

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"<{self.data}>")
