"""Launching kernels, and what their shapes are computed from."""

from collections.abc import Sequence
from typing import ClassVar, Self

from xdsl.dialects.builtin import StringAttr, SymbolRefAttr, UnitAttr, i64
from xdsl.irdl import (
    AttrSizedOperandSegments,
    irdl_op_definition,
    operand_def,
    opt_operand_def,
    opt_prop_def,
    prop_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.parser import Parser, UnresolvedOperand
from xdsl.printer import Printer
from xdsl.traits import Pure

from ...errors import either
from ...types.attributes import TextAttr
from ..base import Value, parse_types
from .base import HostOp

OPTIONS = (
    *(f"{half}.{axis}" for half in ("grid", "block") for axis in "xyz"),
    *("shared", "streams", "rank", "ranks", "shaped", "multiprocessors"),
)


class KernelCallOp(HostOp):
    LABEL: ClassVar = SymbolRefAttr
    CLAUSES: ClassVar[dict[str, int]]
    """How the operands of its shape are written."""

    label = prop_def(SymbolRefAttr)
    arguments = var_operand_def()
    shape = var_operand_def()

    chosen = opt_prop_def(UnitAttr, prop_name="nv.chosen")
    """It launches a fast variant whose conditions the host has just tested."""

    irdl_options = (AttrSizedOperandSegments(as_property=True),)

    def __init__(
        self, kernel: str, arguments: Sequence[Value], shape: Sequence[Value] = ()
    ) -> None:
        super().__init__(operands=[arguments, shape], properties={"label": SymbolRefAttr(kernel)})

    def check(self) -> None:
        if len(self.shape) != sum(self.CLAUSES.values()):
            clauses = (f"{name}({', '.join('_' * count)})" for name, count in self.CLAUSES.items())
            self.fail(f"needs a shape of the form {' '.join(clauses)}")
        for value in self.shape:
            self.require_type(value, i64, "each number of the shape")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        def operands() -> list[UnresolvedOperand]:
            return parser.parse_comma_separated_list(
                parser.Delimiter.PAREN, parser.parse_unresolved_operand
            )

        kernel, arguments = parser.parse_symbol_name().data, operands()
        shape = [
            cls.resolve_any(parser, operand, i64)
            for clause in cls.CLAUSES
            if parser.parse_optional_keyword(clause)
            for operand in operands()
        ]
        attributes = parser.parse_optional_attr_dict()
        types = parse_types(parser) if arguments and parser.parse_punctuation(":") else []
        op = cls(kernel, cls.resolve_all(parser, arguments, types), shape)
        return op.with_attributes(attributes)

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_symbol_name(StringAttr(self.text))
        with printer.in_parens():
            printer.print_list(self.arguments, printer.print_ssa_value)
        start = 0
        for clause, count in self.CLAUSES.items() if self.shape else ():
            printer.print_string(f" {clause}")
            with printer.in_parens():
                printer.print_list(self.shape[start : start + count], printer.print_ssa_value)
            start += count
        self.print_syntax(printer, (), self.arguments.types)


@irdl_op_definition
class LaunchOp(KernelCallOp):
    """Calls a kernel with its own arguments. Without a shape, it gets the one that its loops imply.

    Example:
        nv.launch @double(%x, %y) : memref<8xf32>, memref<8xf32>
        nv.launch @fill(%y) grid(%n, %c1, %c1) block(%c8, %c1, %c1) shared(%c0) : memref<8xf32>
    """

    name = "nv.launch"
    CLAUSES: ClassVar[dict[str, int]] = {"grid": 3, "block": 3, "shared": 1}

    def check(self) -> None:
        if self.shape:
            super().check()


@irdl_op_definition
class EnqueueOp(KernelCallOp):
    """One launch of a lowered kernel, with its whole shape and the arguments that were added to it.

    `nv-expand-launches` makes these from each `nv.launch`. Tensor maps are no operands.

    Example:
        nv.host.enqueue @fill(%y) grid(%n, %c1, %c1) block(%c8, %c1, %c1) shared(%c0) streams(%c1)
            : memref<8xf32>
    """

    name = "nv.host.enqueue"
    CLAUSES: ClassVar[dict[str, int]] = {"grid": 3, "block": 3, "shared": 1, "streams": 1}


@irdl_op_definition
class OptionOp(HostOp):
    """An option of the call, or else the operand. Without an operand, the caller must give it.

    The options are `grid.x` to `block.z`, `shared`, `streams`, `rank` and `ranks`. `shaped` is 1 if
    the call gives a grid, a block or shared memory. The device gives one more, `multiprocessors`:
    how many SMs it has.

    Example: %threads = nv.host.option "block.x" %c256 : i64 -> i64
    """

    name = "nv.host.option"
    LABEL: ClassVar = TextAttr

    label = prop_def(TextAttr)
    default = opt_operand_def()
    result = result_def()

    def __init__(self, label: str, default: Value | None = None) -> None:
        super().__init__(
            operands=[default], result_types=[i64], properties={"label": TextAttr(label)}
        )

    def check(self) -> None:
        if self.text not in OPTIONS:
            self.fail(f"the option must be {either(OPTIONS)}, not '{self.text}'")
        for value in (*self.operands, self.result):
            self.require_type(value, i64, "an option")


@irdl_op_definition
class PowerOfTwoOp(HostOp):
    """The least power of two that is no smaller, up to 2^62.

    Example: %threads = nv.host.power_of_two %n : i64 -> i64
    """

    name = "nv.host.power_of_two"

    input = operand_def()
    result = result_def()

    traits = traits_def(Pure())

    def __init__(self, input: Value) -> None:
        super().__init__(operands=[input], result_types=[i64])

    def check(self) -> None:
        for value in (self.input, self.result):
            self.require_type(value, i64, "the number")


@irdl_op_definition
class AssertEqualOp(HostOp):
    """Refuses the call unless two sizes are equal. The message gets their values added.

    Example:
        nv.host.assert_equal "dimension 0 of %y must equal dimension 0 of %x" %n, %m : index, index
    """

    name = "nv.host.assert_equal"
    LABEL: ClassVar = TextAttr

    label = prop_def(TextAttr)
    expected = operand_def()
    found = operand_def()

    def __init__(self, message: str, expected: Value, found: Value) -> None:
        super().__init__(operands=[expected, found], properties={"label": TextAttr(message)})

    def check(self) -> None:
        if str(self.expected.type) not in ("index", "i64"):
            self.fail(f"compares sizes of index or i64, not {self.expected.type}")
        self.require_type(self.found, self.expected.type, "the second size")


@irdl_op_definition
class AssertWithinOp(HostOp):
    """Refuses the call unless a number is from the second operand to the third. The message gets
    the number added.

    Example: nv.host.assert_within "%n must be from 1 to 8" %n, %c1, %c8 : i64, i64, i64
    """

    name = "nv.host.assert_within"
    LABEL: ClassVar = TextAttr

    label = prop_def(TextAttr)
    found = operand_def()
    low = operand_def()
    high = operand_def()

    def __init__(self, message: str, found: Value, low: Value, high: Value) -> None:
        super().__init__(operands=[found, low, high], properties={"label": TextAttr(message)})

    def check(self) -> None:
        for value in self.operands:
            self.require_type(value, i64, "each number")
