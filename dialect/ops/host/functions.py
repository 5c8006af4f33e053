"""Host functions."""

from collections.abc import Mapping, Sequence
from typing import Self

from xdsl.dialects.builtin import (
    ArrayAttr,
    DictionaryAttr,
    FunctionType,
    ModuleOp,
    StringAttr,
    UnitAttr,
)
from xdsl.ir import Attribute, Block, BlockArgument, Region
from xdsl.irdl import (
    irdl_op_definition,
    opt_prop_def,
    prop_def,
    region_def,
    traits_def,
    var_operand_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import IsolatedFromAbove, IsTerminator, NoTerminator, SymbolOpInterface

from ...errors import describe, listed
from ...marks import RESTRICT
from ...types.attributes import Memory
from ...types.layout import is_memref, memory_of
from ..base import NvOp, Value
from ..functions import verify_device_function
from .base import HostOp


@irdl_op_definition
class HostFuncOp(NvOp):
    """A function that the host runs, to allocate buffers and launch kernels.

    It computes with integers and booleans, and has `nv.for`, `nv.if` and `nv.while`, which here may
    carry buffers. An `nv.load` waits for the GPU. Any other op is device code, which
    `nv-outline-kernels` moves into kernels. A call is refused if an argument that is marked
    `{nv.restrict}` overlaps another.

    Example:
        nv.host @twice(%x: memref<8xf32>) -> memref<8xf32> {
          %y = nv.host.alloc -> memref<8xf32>
          nv.launch @double(%x, %y) : memref<8xf32>, memref<8xf32>
          nv.host.return %y : memref<8xf32>
        }
    """

    name = "nv.host"

    sym_name = prop_def(StringAttr)
    function_type = prop_def(FunctionType)
    arg_attrs = opt_prop_def(ArrayAttr[DictionaryAttr])
    body = region_def("single_block")

    # `check` asks for the terminator, since ops are verified while the body is still being built.
    traits = traits_def(IsolatedFromAbove(), NoTerminator(), SymbolOpInterface())

    def __init__(
        self, name: str, inputs: Sequence[Attribute], outputs: Sequence[Attribute] = ()
    ) -> None:
        super().__init__(
            regions=[Region(Block(arg_types=inputs))],
            properties={
                "sym_name": StringAttr(name),
                "function_type": FunctionType.from_lists(inputs, outputs),
            },
        )

    @property
    def args(self) -> tuple[BlockArgument, ...]:
        return self.body.block.args

    def marks_of(self, argument: BlockArgument) -> Mapping[str, Attribute]:
        return {} if self.arg_attrs is None else self.arg_attrs.data[argument.index].data

    def is_restrict(self, argument: BlockArgument) -> bool:
        return RESTRICT in self.marks_of(argument)

    def restrict(self, *arguments: BlockArgument) -> None:
        marks = [dict(self.marks_of(each)) for each in self.args]
        for argument in arguments:
            marks[argument.index][RESTRICT] = UnitAttr()
        if arguments:
            self.arg_attrs = ArrayAttr(map(DictionaryAttr, marks))

    def check(self) -> None:
        if (parent := self.parent_op()) is not None and not isinstance(parent, ModuleOp):
            self.fail(f"belongs directly in a module, not in {parent.name}")
        verify_device_function(self)
        inputs, outputs = self.function_type.inputs.data, self.function_type.outputs.data
        if self.body.block.arg_types != inputs:
            self.fail(f"must take {listed(inputs)}, not {listed(self.body.block.arg_types)}")
        if self.arg_attrs is not None and len(self.arg_attrs) != len(inputs):
            self.fail(f"arg_attrs needs {len(inputs)} entries, not {len(self.arg_attrs)}")
        for argument in self.args:
            if is_memref(type := argument.type) and memory_of(type) is not Memory.GLOBAL:
                self.fail(f"{describe(argument)} must be in global memory")
        end = self.body.block.last_op
        if not isinstance(end, HostReturnOp) or end.operand_types != outputs:
            self.fail(f"must end in an nv.host.return of {listed(outputs)}")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        from xdsl.dialects.utils import parse_func_op_like

        name, inputs, outputs, body, attributes, marks, _ = parse_func_op_like(
            parser, reserved_attr_names=()
        )
        if len(body.blocks) != 1:
            parser.raise_error("nv.host: needs a body of one block")
        op = cls(name, inputs, outputs)
        op.regions, op.arg_attrs = (), marks
        op.add_region(body)
        return op.with_attributes(attributes.data if attributes else {})

    def print(self, printer: Printer) -> None:
        from xdsl.dialects.utils import print_func_op_like

        print_func_op_like(
            printer,
            self.sym_name,
            self.function_type,
            self.body,
            self.attributes,
            arg_attrs=self.arg_attrs,
            reserved_attr_names=(),
        )


@irdl_op_definition
class HostReturnOp(HostOp):
    """Ends a host function. The caller gets a new array for each buffer, which must be row-major.

    A buffer that the function has allocated becomes that array, and any other is copied.

    Example: nv.host.return %y, %count : memref<8xf32>, i32
    """

    name = "nv.host.return"

    values = var_operand_def()

    traits = traits_def(IsTerminator())

    def __init__(self, *values: Value) -> None:
        super().__init__(operands=[values])

    def check(self) -> None:
        if (parent := self.parent_op()) is not None and not isinstance(parent, HostFuncOp):
            self.fail(f"ends an nv.host, not {parent.name}")
        for value in self.values:
            if is_memref(value.type):
                self.row_major_memref(value)
