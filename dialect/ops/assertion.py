"""Assertions in device code."""

from typing import Self

from xdsl.dialects.builtin import i1
from xdsl.irdl import irdl_op_definition, operand_def, prop_def, traits_def
from xdsl.parser import Parser
from xdsl.printer import Printer

from ..types.attributes import TextAttr, parse_optional_text, quote
from .base import NvOp, Value
from .effects import MayAbort


@irdl_op_definition
class AssertOp(NvOp):
    """Aborts the launch if the condition is false. The thread does not execute what follows.

    The message is plain text. On the CPU the call raises `KernelFault`. On a GPU this is CUDA's
    assertion: the driver prints the message, and the next call or wait fails.

    Example: nv.assert %is_inside, "the index is out of range"
    """

    name = "nv.assert"

    condition = operand_def()
    message = prop_def(TextAttr)

    traits = traits_def(MayAbort())

    def __init__(self, condition: Value, message: str) -> None:
        super().__init__(operands=[condition], properties={"message": TextAttr(message)})

    def check(self) -> None:
        if self.condition.type != i1:
            self.fail(f"the condition must be an i1, not {self.condition.type}")
        if "\0" in self.message.data:
            self.fail("the message cannot hold a NUL character")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        condition = parser.parse_unresolved_operand()
        parser.parse_punctuation(",", " and a message")
        message = parser.expect(lambda: parse_optional_text(parser), "expected a message in quotes")
        op = cls(parser.resolve_operand(condition, i1), message)
        return op.with_attributes(parser.parse_optional_attr_dict())

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_ssa_value(self.condition)
        printer.print_string(f", {quote(self.message.data)}")
        self.print_attributes(printer)
