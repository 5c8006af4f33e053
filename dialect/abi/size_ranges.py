"""What `nv.sizes` promises: that formulas over a call's sizes and integers are within bounds."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, cast

from xdsl.dialects.builtin import ArrayAttr
from xdsl.ir import Attribute, Data
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer

from ..types.attributes import parse_text, quote
from .formula import check_formula, launch_functions_in

LOWEST, HIGHEST = -(2**63), 2**63 - 1
"""A launcher computes in 64 bits, so these bound nothing."""


class SizeRange(NamedTuple):
    """A launch formula over sizes and arguments, and its bounds. Both are included."""

    formula: str
    low: int
    high: int

    def has(self, number: int) -> bool:
        return self.low <= number <= self.high

    @property
    def legal(self) -> str:
        if self.low == self.high:
            return str(self.low)
        if self.high == HIGHEST:
            return f"at least {self.low}"
        return f"at most {self.high}" if self.low == LOWEST else f"from {self.low} to {self.high}"

    def check(self, types: Sequence[Attribute]) -> None:
        """Raises ValueError unless a call with arguments of these types can be tested for it."""
        check_formula(self.formula, types)
        for name in launch_functions_in(self.formula):
            raise ValueError(f"a size range depends on the arguments alone, and not on {name}()")
        if not LOWEST <= self.low <= self.high <= HIGHEST:
            raise ValueError(
                f"a size range takes its least value and then its greatest, both in 64 bits, "
                f"not {self.low} and {self.high}"
            )


def intersected(ranges: Iterable[SizeRange]) -> tuple[SizeRange, ...]:
    """One for each formula. It may be empty."""
    found: dict[str, SizeRange] = {}
    for each in ranges:
        _, low, high = found.get(each.formula, each)
        found[each.formula] = SizeRange(each.formula, max(low, each.low), min(high, each.high))
    return tuple(found.values())


@irdl_attr_definition
class SizeRangeAttr(Data[SizeRange]):
    """In a kernel's `nv.sizes`: a launch formula, with its least and its greatest value.

    Example: #nv.size_range<"size(0, 1)", 1, 4096>
    """

    name = "nv.size_range"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> SizeRange:
        def bound(which: str) -> int:
            parser.parse_punctuation(",", f" and the {which} value")
            return parser.parse_integer(allow_boolean=False)

        with parser.in_angle_brackets():
            return SizeRange(parse_text(parser), bound("least"), bound("greatest"))

    def print_parameter(self, printer: Printer) -> None:
        formula, low, high = self.data
        printer.print_string(f"<{quote(formula)}, {low}, {high}>")


def ranges_in(attribute: Attribute) -> tuple[SizeRange, ...] | None:
    """None unless it is an array of ranges."""
    if not isinstance(attribute, ArrayAttr):
        return None
    items = cast(ArrayAttr[Attribute], attribute).data
    ranges = tuple(item.data for item in items if isinstance(item, SizeRangeAttr))
    return ranges if len(ranges) == len(items) else None
