"""Addresses of elements, and access through them."""

from collections.abc import Sequence
from typing import Self

from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import irdl_op_definition, operand_def, result_def, traits_def, var_operand_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import Pure

from ...numerics.dtypes import INDEX, SMEM_ADDRESS, UI64
from ...types.attributes import Memory
from ...types.compound import PointerType, value_type_problem
from ...types.layout import is_packed, memory_of
from ..base import NvOp, Simpler, Value, parse_attributes_and_type, type_of
from ..constant import constant_integer
from ..effects import Reads, Writes
from ..folding import Simplifies
from .access import AccessOp, element_type_of


class _AddressOfOp(AccessOp):
    buffer = operand_def()
    indices = var_operand_def()
    result = result_def()

    traits = traits_def(Pure())

    def __init__(self, buffer: Value, indices: Sequence[Value]) -> None:
        super().__init__(
            operands=[buffer, indices], result_types=[self.address_type(element_type_of(buffer))]
        )

    @staticmethod
    def address_type(element: Attribute) -> Attribute:
        raise NotImplementedError

    def check(self) -> None:
        super().check()
        if is_packed(self.memref) and not isinstance(self, BitAddressOp):
            self.fail(f"an element of {self.memref} has no address, since it shares its byte")
        self.require_result(self.address_type(self.memref.element_type))

    def check_constant_indices(self) -> None:
        """An address may lie outside, as the end of a range does."""

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        buffer, indices, attributes = cls.parse_access(parser)
        return cls(buffer, indices).with_attributes(attributes)


@irdl_op_definition
class AddressOp(_AddressOfOp):
    """A pointer to an element. Example: %p = nv.address %x[%i] : memref<?xf32>"""

    name = "nv.address"

    @staticmethod
    def address_type(element: Attribute) -> Attribute:
        return element if value_type_problem(element) else PointerType(element)


@irdl_op_definition
class SmemAddressOp(_AddressOfOp):
    """The 32-bit address of an element of shared memory, as mbarriers and PTX take it.

    Example: %a = nv.smem_address %slots[%i] : memref<4xui64, #nv.memory<shared>>
    """

    name = "nv.smem_address"

    @staticmethod
    def address_type(element: Attribute) -> Attribute:
        return SMEM_ADDRESS.type

    def check(self) -> None:
        super().check()
        if memory_of(self.memref) is not Memory.SHARED:
            self.fail(f"needs a buffer in #nv.memory<shared>, not {self.memref}")


@irdl_op_definition
class BitAddressOp(_AddressOfOp):
    """Where an element starts, as a `ui64` that counts bits, for testing alignment and overlap.

    Example: %at = nv.bit_address %x[%i] : memref<?xf4E2M1FN>
    """

    name = "nv.bit_address"

    @staticmethod
    def address_type(element: Attribute) -> Attribute:
        return UI64.type


def _pointee(pointer: Attribute) -> Attribute:
    return pointer.pointee if isinstance(pointer, PointerType) else pointer


class _PointerOp(NvOp):
    def check_pointer(self, pointer: SSAValue) -> Attribute:
        """Returns the type pointed to."""
        if not isinstance(pointer.type, PointerType):
            self.fail(f"needs an !nv.ptr, not {pointer.type}; nv.address gives one")
        return pointer.type.pointee


@irdl_op_definition
class DereferenceOp(_PointerOp):
    """Reads through a pointer. Example: %x = nv.dereference %p : !nv.ptr<f32>"""

    name = "nv.dereference"

    pointer = operand_def()
    result = result_def()

    traits = traits_def(Reads("pointer"))

    def __init__(self, pointer: Value) -> None:
        super().__init__(operands=[pointer], result_types=[_pointee(type_of(pointer))])

    def check(self) -> None:
        self.require_result(self.check_pointer(self.pointer))

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        pointer = parser.parse_unresolved_operand()
        attributes, type = parse_attributes_and_type(parser)
        return cls(cls.resolve(parser, pointer, type)).with_attributes(attributes)

    def print(self, printer: Printer) -> None:
        self.print_typed_operands(printer, self.operands)


@irdl_op_definition
class AssignOp(_PointerOp):
    """Writes through a pointer. Example: nv.assign %x, %p : !nv.ptr<f32>"""

    name = "nv.assign"

    value = operand_def()
    pointer = operand_def()

    traits = traits_def(Writes("pointer"))

    def __init__(self, value: Value, pointer: Value) -> None:
        super().__init__(operands=[value, pointer])

    def check(self) -> None:
        self.require_type(self.value, self.check_pointer(self.pointer), "the value")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        value = AccessOp.parse_leading_operand(parser)
        pointer = parser.parse_unresolved_operand()
        attributes, type = parse_attributes_and_type(parser)
        op = cls(cls.resolve_any(parser, value, _pointee(type)), cls.resolve(parser, pointer, type))
        return op.with_attributes(attributes)

    def print(self, printer: Printer) -> None:
        self.print_syntax(printer, self.operands, [self.pointer.type])


@irdl_op_definition
class OffsetOp(_PointerOp):
    """A pointer moved by a number of elements. Example: %q = nv.offset %p, %i : !nv.ptr<f32>"""

    name = "nv.offset"

    pointer = operand_def()
    count = operand_def()
    result = result_def()

    traits = traits_def(Pure(), Simplifies())

    def __init__(self, pointer: Value, count: Value) -> None:
        super().__init__(operands=[pointer, count], result_types=[type_of(pointer)])

    def check(self) -> None:
        self.check_pointer(self.pointer)
        self.require_type(self.count, INDEX.type, "the count")
        self.require_result(self.pointer.type)

    def simplified(self) -> Simpler:
        return (self.pointer,) if constant_integer(self.count) == 0 else None

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        pointer = AccessOp.parse_leading_operand(parser)
        count = cls.resolve_any(parser, parser.parse_unresolved_operand(), INDEX.type)
        attributes, type = parse_attributes_and_type(parser)
        return cls(cls.resolve(parser, pointer, type), count).with_attributes(attributes)

    def print(self, printer: Printer) -> None:
        self.print_syntax(printer, self.operands, [self.pointer.type])
