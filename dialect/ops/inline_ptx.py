"""The way out: PTX that the dialect has no op for."""

import re
from collections.abc import Sequence
from collections.abc import Set as AbstractSet
from dataclasses import dataclass
from typing import Self, cast

from xdsl.dialects.builtin import StringAttr, UnitAttr
from xdsl.ir import Attribute, Operation
from xdsl.irdl import (
    irdl_op_definition,
    opt_prop_def,
    prop_def,
    traits_def,
    var_operand_def,
    var_result_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import EffectInstance, MemoryEffect, MemoryWriteEffect

from ..arch import ARCHS, OLDEST_ARCH, Arch
from ..errors import counted
from ..numerics.dtypes import INDEX, Kind, dtype_of, lane_count, lane_type
from ..types.attributes import TextAttr, parse_text, quote
from ..types.compound import PointerType
from ..types.layout import layout_of
from .base import NeedsArch, NvOp, Value, word_property

PERCENT = re.compile(r"%%|%([0-9]+)|%")
"""An escaped percent sign, a placeholder, or the percent sign of a special register."""


class _EffectUnlessPure(MemoryEffect):
    @classmethod
    def get_effects(cls, op: Operation) -> AbstractSet[EffectInstance]:
        return frozenset() if cast(InlinePtxOp, op).pure else MemoryWriteEffect.get_effects(op)


@dataclass(frozen=True)
class _StatedArch(NeedsArch):
    def needed_by(self, op: Operation) -> Arch:
        stated = cast(InlinePtxOp, op).arch
        return Arch.named(self.arch if stated is None else stated.data)


@irdl_op_definition
class InlinePtxOp(NvOp):
    """PTX text, in which `%0`, `%1`, ... are the results and then the operands.

    Each is a pointer, or a scalar or vector of 16, 32 or 64 bits. The text must not write to an
    operand. `pure` promises that it only computes its results, so that it can be merged or removed.
    `arch` is the lowest architecture that has the instructions.

    Example:
        %lane = nv.inline_ptx pure "mov.u32 %0, %laneid;" () : () -> ui32
        %sum = nv.inline_ptx arch(sm_80) "redux.sync.add.s32 %0, %1, -1;" (%x) : (i32) -> i32
    """

    name = "nv.inline_ptx"

    text = prop_def(TextAttr)
    pure = opt_prop_def(UnitAttr)
    arch = opt_prop_def(StringAttr)
    inputs = var_operand_def()
    outputs = var_result_def()

    traits = traits_def(_EffectUnlessPure(), _StatedArch(OLDEST_ARCH.name))

    def __init__(
        self,
        text: str,
        inputs: Sequence[Value] = (),
        result_types: Sequence[Attribute] = (),
        pure: bool = False,
        arch: str | None = None,
    ) -> None:
        super().__init__(
            operands=[inputs],
            result_types=[result_types],
            properties={
                "text": TextAttr(text),
                "pure": UnitAttr() if pure else None,
                "arch": word_property(arch),
            },
        )

    def check(self) -> None:
        self.require_word(self.arch, ARCHS, "arch")
        if not self.text.data.isascii() or "\0" in self.text.data:
            self.fail("PTX must be ASCII text")
        types = (*self.result_types, *self.operand_types)
        for type in types:
            if not _fits_a_register(type):
                self.fail(
                    f"{type} does not fit a PTX register; use a pointer, or a scalar or vector "
                    "of 16, 32 or 64 bits"
                )
        for match in PERCENT.finditer(self.text.data):
            if match[1] and (len(match[1]) > 9 or int(match[1]) >= len(types)):
                self.fail(
                    f"{match[0]} names nothing: there are {counted(len(self.results), 'result')} "
                    f"and {counted(len(self.operands), 'operand')}, counted from %0"
                )

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        pure = parser.parse_optional_keyword("pure") is not None
        arch = None
        if parser.parse_optional_keyword("arch"):
            with parser.in_parens():
                arch = parser.parse_identifier()
        text = parse_text(parser)
        operands = parser.parse_op_args_list()
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        signature = parser.parse_function_type()
        inputs = cls.resolve_all(parser, operands, signature.inputs.data)
        return cls(text, inputs, signature.outputs.data, pure, arch).with_attributes(attributes)

    def print(self, printer: Printer) -> None:
        if self.pure:
            printer.print_string(" pure")
        if self.arch:
            printer.print_string(f" arch({self.arch.data})")
        printer.print_string(f" {quote(self.text.data)} ")
        printer.print_operands(self.operands)
        self.print_attributes(printer)
        printer.print_string(" : ")
        printer.print_function_type(self.operand_types, self.result_types)


def _fits_a_register(type: Attribute) -> bool:
    dtype = dtype_of(lane_type(type))
    if dtype is None:
        return isinstance(type, PointerType)
    if dtype.kind is Kind.BOOL or (dtype is INDEX and lane_count(type)):
        return False
    return layout_of(type).bits in (16, 32, 64)
