"""Constant data in global memory."""

from math import prod
from typing import Self, cast

from xdsl.dialects.builtin import MemRefType
from xdsl.ir import Attribute
from xdsl.irdl import irdl_op_definition, prop_def, result_def, traits_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import Pure

from ...errors import OpError
from ...numerics.dtypes import dtype_of
from ...types.compound import ArrayType
from ...types.constant_syntax import ConstantAttr, parse_literal
from ...types.constants import Constant, Plain
from ...types.layout import is_memref, sizes_of
from ..base import NvOp, parse_attributes_and_type
from .buffers import DimOp, LoadOp
from .pointers import BitAddressOp


def _array_for(type: Attribute) -> ArrayType:
    count = prod(size or 0 for size in sizes_of(type)) if is_memref(type) else 0
    if not (is_memref(type) and count and dtype_of(type.element_type)) or type != MemRefType(
        type.element_type, type.shape
    ):
        raise ValueError(f"a table is a static, row-major, global memref of scalars, not {type}")
    return ArrayType(count, type.element_type)


@irdl_op_definition
class TableOp(NvOp):
    """A buffer that can only be read, with its elements in row-major order.

    Unlike a constant array, it costs a thread nothing to index with a value known only at run time.

    Example: %squares = nv.table [0, 1, 4, 9] : memref<2x2xi32>
    """

    name = "nv.table"

    values = prop_def(ConstantAttr)
    result = result_def()

    traits = traits_def(Pure())

    def __init__(self, values: Plain, type: Attribute) -> None:
        constant = Constant.of(values, _array_for(type))
        super().__init__(result_types=[type], properties={"values": ConstantAttr(constant)})

    @property
    def memref(self) -> MemRefType:
        return cast(MemRefType, self.result.type)

    def check(self) -> None:
        try:
            if (wanted := _array_for(self.result.type)) != self.values.data.type:
                self.fail(f"needs values of {wanted}, not {self.values.data.type}")
        except ValueError as error:
            self.fail(str(error))
        for use in self.result.uses:
            if not isinstance(use.operation, LoadOp | DimOp | BitAddressOp):
                raise OpError(use.operation, "cannot take an nv.table, which is only for nv.load")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        position, values = parser.pos, parse_literal(parser)
        attributes, type = parse_attributes_and_type(parser)
        try:
            return cls(values, type).with_attributes(attributes)
        except ValueError as error:
            parser.raise_error(f"nv.table: {error}", position)

    def print(self, printer: Printer) -> None:
        printer.print_string(f" {self.values.data}")
        self.print_syntax(printer, (), [self.result.type])
