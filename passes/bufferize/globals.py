"""The globals that hold a module's tensor constants."""

from collections.abc import Iterable
from itertools import count

from xdsl.dialects.builtin import (
    MemRefType,
    StringAttr,
    SymbolRefAttr,
    UnitAttr,
)
from xdsl.ir import Attribute, Block, Operation

from ...dialect import dtype_of
from ...syntax.frontend import printable
from ..convert.dense import splat_of
from .builder import MemRefBuilder


def splat_scalar(value: Attribute, element: Attribute) -> Attribute | None:
    """The value of every element, if there is one that arith.constant holds bit for bit."""
    if dtype_of(element) is None or (splat := splat_of(value, element)) is None:
        return None
    has_sign = str(element).startswith(("ui", "si"))
    return None if has_sign else printable(splat, element)


class Globals:
    def __init__(self, taken: Iterable[str]) -> None:
        symbols = set(taken)
        names = (f"__constant_{number}" for number in count())
        self._names = (name for name in names if name not in symbols)
        self._known: dict[tuple[Attribute, MemRefType], SymbolRefAttr] = {}
        self.block = Block()
        """Holds them until it is known which functions are replaced."""

    def symbol(self, value: Attribute, type: MemRefType, origin: Operation) -> SymbolRefAttr:
        if (value, type) not in self._known:
            name = StringAttr(next(self._names))
            properties = {
                "constant": UnitAttr(),
                "initial_value": value,
                "sym_name": name,
                "sym_visibility": StringAttr("private"),
                "type": type,
            }
            MemRefBuilder(self.block, origin).op("memref.global", properties=properties)
            self._known[value, type] = SymbolRefAttr(name)
        return self._known[value, type]
