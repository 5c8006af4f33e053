"""Atomic updates of buffer elements, and memory fences."""

from collections.abc import Sequence
from typing import Literal, Self, TypeAlias

from xdsl.dialects.builtin import StringAttr
from xdsl.irdl import (
    irdl_op_definition,
    operand_def,
    prop_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer

from ...errors import either
from ...numerics.dtypes import DType, Kind, dtype_of, dtypes_in
from ...types.attributes import Memory
from ...types.layout import memory_of
from ..base import ReplicableOp, Value, parse_word, print_word
from ..effects import Fence, Reads, Writes
from .access import AccessOp, TileableOp, element_type_of

AtomicKind: TypeAlias = Literal["add", "min", "max", "and", "or", "xor", "exchange"]
FenceScope: TypeAlias = Literal["block", "device", "system"]

# The hardware has no integer atomics below 32 bits.
_INTEGERS = [dtype for dtype in dtypes_in(Kind.INTEGER) if dtype.width() >= 32]
_NUMBERS = _INTEGERS + dtypes_in(Kind.FLOAT)
_WORDS = _INTEGERS + dtypes_in(Kind.WIDE)

ATOMIC_DTYPES = {
    "add": _NUMBERS,
    "min": _WORDS,
    "max": _WORDS,
    "and": _INTEGERS,
    "or": _INTEGERS,
    "xor": _INTEGERS,
    "exchange": _NUMBERS,
}
FENCE_SCOPES = ("block", "device", "system")


class AtomicAccessOp(AccessOp):
    result = result_def()

    traits = traits_def(Reads("buffer"), Writes("buffer"))

    def check_element(self, what: str, legal: Sequence[DType]) -> None:
        element = self.memref.element_type
        if memory_of(self.memref) is Memory.REGISTER:
            self.fail(f"needs global or shared memory, not {self.memref}")
        if dtype_of(element) not in legal:
            self.fail(f"{what} does not take {element}. It takes {either(legal)}")
        self.require_result(element)


@irdl_op_definition
class AtomicOp(AtomicAccessOp, TileableOp, ReplicableOp):
    """Updates an element in one step and gives its old value.

    The kinds are add, min, max, and, or, xor and exchange. It is relaxed, at device scope: order
    other accesses with `nv.fence`.

    Example: %old = nv.atomic add %one, %counts[%bin] : memref<?xi32>
    """

    name = "nv.atomic"

    kind = prop_def(StringAttr)
    value = operand_def()
    buffer = operand_def()
    indices = var_operand_def()

    def __init__(
        self, kind: AtomicKind, value: Value, buffer: Value, indices: Sequence[Value]
    ) -> None:
        super().__init__(
            operands=[value, buffer, indices],
            result_types=[element_type_of(buffer)],
            properties={"kind": StringAttr(kind)},
        )

    def check(self) -> None:
        super().check()
        self.require_word(self.kind, ATOMIC_DTYPES, "the kind")
        self.check_element(self.kind.data, ATOMIC_DTYPES[self.kind.data])
        self.require_type(self.value, self.memref.element_type, "the value")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        kind = parse_word(parser, cls.name, ATOMIC_DTYPES)
        operand = cls.parse_leading_operand(parser)
        access, moved = cls.parse_tileable(parser)
        return access.create(cls, [cls.resolve_any(parser, operand, moved)], [moved], kind=kind)

    def print(self, printer: Printer) -> None:
        print_word(printer, self.kind)
        super().print(printer)


@irdl_op_definition
class AtomicCasOp(AtomicAccessOp):
    """Writes `desired` if the element's bits equal `expected`, and gives its old value.

    Example: %old = nv.atomic_cas %expected, %desired, %locks[%i] : memref<?xi32>
    """

    name = "nv.atomic_cas"

    expected = operand_def()
    desired = operand_def()
    buffer = operand_def()
    indices = var_operand_def()

    def __init__(
        self, expected: Value, desired: Value, buffer: Value, indices: Sequence[Value]
    ) -> None:
        super().__init__(
            operands=[expected, desired, buffer, indices], result_types=[element_type_of(buffer)]
        )

    def check(self) -> None:
        super().check()
        self.check_element("compare-and-swap", _NUMBERS)
        self.require_type(self.expected, self.memref.element_type, "the expected value")
        self.require_type(self.desired, self.memref.element_type, "the desired value")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        operands = cls.parse_leading_operand(parser), cls.parse_leading_operand(parser)
        buffer, indices, attributes = cls.parse_access(parser)
        expected, desired = (cls.resolve_any(parser, o, element_type_of(buffer)) for o in operands)
        return cls(expected, desired, buffer, indices).with_attributes(attributes)


@irdl_op_definition
class FenceOp(ReplicableOp):
    """Orders this thread's accesses, as seen by the block, the device or the system.

    Example: nv.fence device
    """

    name = "nv.fence"

    scope = prop_def(StringAttr)

    traits = traits_def(Fence())

    def __init__(self, scope: FenceScope) -> None:
        super().__init__(properties={"scope": StringAttr(scope)})

    def check(self) -> None:
        self.require_word(self.scope, FENCE_SCOPES, "the scope")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        scope = parse_word(parser, cls.name, FENCE_SCOPES)
        return cls.create(properties={"scope": scope}, attributes=parser.parse_optional_attr_dict())

    def print(self, printer: Printer) -> None:
        print_word(printer, self.scope)
        self.print_attributes(printer)
