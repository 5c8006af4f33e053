"""The type of a value that a whole block holds."""

from collections.abc import Sequence
from math import prod

from xdsl.dialects.builtin import ArrayAttr, IntAttr, NoneAttr
from xdsl.ir import Attribute, ParametrizedAttribute, TypeAttribute
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from ..numerics.dtypes import Kind, dtype_of
from .linear_layout import LayoutAttr, LinearLayout

MOST_ELEMENTS, MOST_AXES = 1 << 20, 8


@irdl_attr_definition
class TileType(ParametrizedAttribute, TypeAttribute):
    """An array of scalars that a whole block holds. Its sides are powers of two.

    `nv-assign-layouts` adds an `#nv.layout` after the elements' type.

    Example: !nv.tile<128x64xbf16>
    """

    name = "nv.tile"

    sides: ArrayAttr[IntAttr]
    element: Attribute
    placement: LayoutAttr | NoneAttr

    def __init__(
        self, shape: Sequence[int], element: Attribute, layout: LinearLayout | None = None
    ) -> None:
        placement = NoneAttr() if layout is None else LayoutAttr(layout)
        super().__init__(ArrayAttr(map(IntAttr, shape)), element, placement)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(side.data for side in self.sides)

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def layout(self) -> LinearLayout | None:
        return self.placement.data if isinstance(self.placement, LayoutAttr) else None

    def verify(self) -> None:
        shape, dtype = self.shape, dtype_of(self.element)
        sides = " x ".join(map(str, shape))
        if not 1 <= len(shape) <= MOST_AXES:
            raise VerifyException(f"!nv.tile has 1 to {MOST_AXES} axes, not {len(shape)}")
        if any(side < 1 or side.bit_count() != 1 for side in shape):
            raise VerifyException(
                f"!nv.tile needs sides that are powers of two, not {sides}; "
                "take the next larger, since loads and stores clip"
            )
        if self.size > MOST_ELEMENTS:
            raise VerifyException(
                f"a tile of {sides} is more than a block can hold; shrink it, and loop over tiles"
            )
        if dtype is None or dtype.kind is Kind.ADDRESS:
            raise VerifyException(f"!nv.tile holds numbers or booleans, not {self.element}")
        if self.layout and self.layout.shape != shape:
            raise VerifyException(f"a tile of {sides} cannot have {self.placement}")

    @classmethod
    def parse_parameters(cls, parser: AttrParser) -> Sequence[Attribute]:
        with parser.in_angle_brackets():
            shape: list[int] = []
            while (first := parser.lexer.input.at(parser.pos) or "") in tuple("0123456789?"):
                if first == "?":
                    parser.raise_error("!nv.tile needs constant sides; loop over tiles")
                shape.append(parser.parse_shape_dimension(allow_dynamic=False))
                parser.parse_shape_delimiter()
            sides, element = ArrayAttr(map(IntAttr, shape)), parser.parse_type()
            has_layout = parser.parse_optional_punctuation(",")
            return sides, element, parser.parse_attribute() if has_layout else NoneAttr()

    def print_parameters(self, printer: Printer) -> None:
        with printer.in_angle_brackets():
            printer.print_string("".join(f"{side}x" for side in self.shape))
            printer.print_attribute(self.element)
            if self.layout:
                printer.print_string(", ")
                printer.print_attribute(self.placement)
