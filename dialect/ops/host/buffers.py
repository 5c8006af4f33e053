"""Buffers in the GPU's memory, as the host sees them."""

import re
from collections.abc import Sequence
from math import prod
from typing import ClassVar, Self, cast

from xdsl.dialects.builtin import (
    IntAttr,
    MemRefType,
    ModuleOp,
    NoneAttr,
    StringAttr,
    SymbolRefAttr,
    UnitAttr,
    i8,
    i64,
)
from xdsl.ir import Attribute
from xdsl.irdl import (
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import Pure, SymbolOpInterface

from ...numerics.dtypes import INDEX
from ...types.attributes import TextAttr
from ...types.layout import (
    dynamic_parameter_count,
    element_bits,
    given_strides,
    is_memref,
    sizes_of,
    type_problem,
)
from ..base import NvOp, Value
from .base import HostOp

_HEXADECIMAL = re.compile("[0-9A-Fa-f]*")


@irdl_op_definition
class HostAllocOp(HostOp):
    """An uninitialised row-major buffer, with an operand for each `?`.

    It is aligned to at least 64 bytes, and is freed when no value refers to it any more.

    Example: %y = nv.host.alloc %n : index -> memref<?x64xf32>
    """

    name = "nv.host.alloc"

    sizes = var_operand_def()
    result = result_def()

    def __init__(self, type: Attribute, sizes: Sequence[Value] = ()) -> None:
        super().__init__(operands=[sizes], result_types=[type])

    @property
    def memref(self) -> MemRefType:
        return cast(MemRefType, self.result.type)

    def check(self) -> None:
        count = dynamic_parameter_count(self.row_major_memref(self.result))
        self.require_indices(self.sizes, count, "sizes")


@irdl_op_definition
class HostViewOp(HostOp):
    """A buffer that starts `offset` elements into another.

    The other operands are the result's dynamic sizes, and then its dynamic strides. The element
    type can change only from `i8`.

    Example: %y = nv.host.view %bytes, %offset, %n : memref<?xi8>, index, index -> memref<?x4xf32>
    """

    name = "nv.host.view"

    base = operand_def()
    offset = operand_def()
    extents = var_operand_def()
    result = result_def()

    traits = traits_def(Pure())

    def __init__(
        self, type: Attribute, base: Value, offset: Value, extents: Sequence[Value] = ()
    ) -> None:
        super().__init__(operands=[base, offset, extents], result_types=[type])

    def check(self) -> None:
        before, after = self.global_memref(self.base), self.global_memref(self.result)
        if before.element_type not in (i8, after.element_type):
            self.fail(f"cannot see {before.element_type} as {after.element_type}; only i8 can be")
        self.require_type(self.offset, INDEX.type, "the offset")
        self.require_indices(self.extents, dynamic_parameter_count(after), "sizes and strides")


@irdl_op_definition
class HostStrideOp(HostOp):
    """A stride that a buffer's type leaves dynamic, in elements.

    Example: %s = nv.host.stride %x {nv.dimension = #builtin.int<0>}
        : memref<4xf32, strided<[?]>> -> index
    """

    name = "nv.host.stride"

    buffer = operand_def()
    dimension = prop_def(IntAttr, prop_name="nv.dimension")
    result = result_def()

    traits = traits_def(Pure())

    def __init__(self, buffer: Value, dimension: int) -> None:
        super().__init__(
            operands=[buffer],
            result_types=[INDEX.type],
            properties={"nv.dimension": IntAttr(dimension)},
        )

    def check(self) -> None:
        self.require_result(INDEX.type)
        strides = dict(enumerate(given_strides(self.global_memref(self.buffer)) or ()))
        if strides.get(self.dimension.data, 0) is not None:
            self.fail(f"{self.buffer.type} has no dynamic stride {self.dimension.data}")


@irdl_op_definition
class HostCopyOp(HostOp):
    """Copies one row-major buffer to another of its shape, with no launch.

    Example: nv.host.copy %x, %y : memref<8xf32>, memref<8xf32>
    """

    name = "nv.host.copy"

    source = operand_def()
    target = operand_def()

    def __init__(self, source: Value, target: Value) -> None:
        super().__init__(operands=[source, target])

    def check(self) -> None:
        source, target = map(self.row_major_memref, self.operands)
        if (source.element_type, len(source.shape)) != (target.element_type, len(target.shape)):
            self.fail(f"cannot copy {source} to {target}")
        if element_bits(source.element_type) % 8:
            self.fail(f"copies whole bytes, so it cannot take {source}")


@irdl_op_definition
class HostPrintOp(HostOp):
    """Waits for the GPU, and prints a buffer as `printMemrefF32` of MLIR's runner library does.

    Example: nv.host.print %x : memref<8xf32>
    """

    name = "nv.host.print"

    buffer = operand_def()

    def __init__(self, buffer: Value) -> None:
        super().__init__(operands=[buffer])

    def check(self) -> None:
        element = str(self.global_memref(self.buffer).element_type)
        if not re.fullmatch(r"u?i(8|16|32|64)|index|b?f16|f32|f64|complex<f(32|64)>", element):
            self.fail(f"prints integers and floats of 8 bits or more, not {element}")


@irdl_op_definition
class WorkspaceOp(HostOp):
    """A buffer of one dimension that a kernel has for itself, of at least this length.

    It is zeroed once, and kept between calls. Those with one label are the same memory.

    Example: %tickets = nv.host.workspace "sum tickets" %n : i64 -> memref<?xi32>
    """

    name = "nv.host.workspace"
    LABEL: ClassVar = TextAttr

    label = prop_def(TextAttr)
    length = operand_def()
    result = result_def()

    def __init__(self, label: str, type: Attribute, length: Value) -> None:
        super().__init__(
            operands=[length], result_types=[type], properties={"label": TextAttr(label)}
        )

    def check(self) -> None:
        self.require_type(self.length, i64, "the length")
        if sizes_of(self.row_major_memref(self.result)) != [None]:
            self.fail(f"gives a memref of one dynamic dimension, not {self.result.type}")


@irdl_op_definition
class GlobalOp(NvOp):
    """A buffer that is put on the device once for a loaded program, and keeps what is stored in it.

    The string has its bytes in hexadecimal. Without one, it starts as zeros.

    Example:
        nv.global constant @squares : memref<3xi8> = "000104"
        nv.global @state : memref<64xf32>
    """

    name = "nv.global"

    sym_name = prop_def(StringAttr)
    type = prop_def()
    constant = opt_prop_def(UnitAttr)
    initial = opt_prop_def(StringAttr)

    traits = traits_def(SymbolOpInterface())

    def __init__(
        self, name: str, type: Attribute, data: bytes | None = None, is_constant: bool = False
    ) -> None:
        super().__init__(
            properties={
                "sym_name": StringAttr(name),
                "type": type,
                "constant": UnitAttr() if is_constant else None,
                "initial": None if data is None else StringAttr(data.hex()),
            }
        )

    def size(self, index_bits: int) -> int:
        """In bytes."""
        type = cast(MemRefType, self.type)
        return -(-prod(type.get_shape()) * element_bits(type.element_type, index_bits) // 8)

    @property
    def data(self) -> bytes | None:
        return None if self.initial is None else bytes.fromhex(self.initial.data)

    def check(self) -> None:
        if (parent := self.parent_op()) is not None and not isinstance(parent, ModuleOp):
            self.fail(f"belongs directly in a module, not in {parent.name}")
        type = self.type
        is_plain = is_memref(type) and type.layout == type.memory_space == NoneAttr()
        if not is_plain or None in sizes_of(cast(MemRefType, type)) or type_problem(type):
            self.fail(f"needs a static, row-major memref in global memory, not {type}")
        if self.initial is not None:
            digits, sizes = self.initial.data, (self.size(32), self.size(64))
            if not _HEXADECIMAL.fullmatch(digits) or len(digits) / 2 not in sizes:
                self.fail(f"needs {self.size(64)} bytes in hexadecimal for {type}")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        is_constant = parser.parse_optional_keyword("constant") is not None
        name = parser.parse_symbol_name().data
        parser.parse_punctuation(":")
        op = cls(name, parser.parse_type(), None, is_constant)
        if parser.parse_optional_punctuation("="):
            op.initial = StringAttr(parser.parse_str_literal())
        return op.with_attributes(parser.parse_optional_attr_dict())

    def print(self, printer: Printer) -> None:
        printer.print_string(" constant " if self.constant else " ")
        printer.print_symbol_name(self.sym_name)
        printer.print_string(" : ")
        printer.print_attribute(self.type)
        if self.initial is not None:
            printer.print_string(f' = "{self.initial.data}"')
        self.print_attributes(printer)


@irdl_op_definition
class GetGlobalOp(HostOp):
    """The buffer of an `nv.global`. Example: %x = nv.host.get_global @state -> memref<64xf32>"""

    name = "nv.host.get_global"
    LABEL: ClassVar = SymbolRefAttr

    label = prop_def(SymbolRefAttr)
    result = result_def()

    traits = traits_def(Pure())

    def __init__(self, name: str, type: Attribute) -> None:
        super().__init__(result_types=[type], properties={"label": SymbolRefAttr(name)})

    def check(self) -> None:
        self.row_major_memref(self.result)
