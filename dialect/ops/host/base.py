"""What host ops share."""

from collections.abc import Sequence
from typing import ClassVar, Self, cast

from xdsl.dialects.builtin import MemRefType, NoneAttr, StringAttr, SymbolRefAttr
from xdsl.ir import Attribute, SSAValue
from xdsl.parser import Parser
from xdsl.printer import Printer

from ...numerics.dtypes import INDEX
from ...traversal import ancestors
from ...types.attributes import Memory, TextAttr, parse_text, quote
from ...types.layout import is_memref, memory_of
from ..base import NvOp, parse_types


class HostOp(NvOp):
    """An op that only the host can execute.

    Its syntax is `label operands attributes : operand types -> result types`.
    """

    LABEL: ClassVar[type[Attribute] | None] = None
    """The class of the property `label`, if it has one: a symbol, or a text."""

    def verify_(self) -> None:
        functions = [op for op in ancestors(self) if "sym_name" in op.properties]
        if functions and functions[0].name != "nv.host":
            self.fail(f"belongs in an nv.host, not in {functions[0].name}")
        super().verify_()

    def global_memref(self, value: SSAValue) -> MemRefType:
        if not is_memref(value.type) or memory_of(value.type) is not Memory.GLOBAL:
            self.fail(f"needs a memref in global memory, not {value.type}")
        return value.type

    def row_major_memref(self, value: SSAValue) -> MemRefType:
        if not isinstance((type := self.global_memref(value)).layout, NoneAttr):
            self.fail(f"needs a row-major memref, not {type}")
        return type

    def require_indices(self, values: Sequence[SSAValue], count: int, role: str) -> None:
        if len(values) != count:
            self.fail(f"needs {count} {role}, not {len(values)}")
        for value in values:
            self.require_type(value, INDEX.type, f"each of the {role}")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        properties: dict[str, Attribute] = {}
        if cls.LABEL is SymbolRefAttr:
            properties["label"] = SymbolRefAttr(parser.parse_symbol_name())
        elif cls.LABEL is TextAttr:
            properties["label"] = TextAttr(parse_text(parser))
        operands, attributes = cls.parse_typed_operands(parser)
        results = parse_types(parser) if parser.parse_optional_punctuation("->") else []
        return cls.create(
            operands=operands, result_types=results, properties=properties, attributes=attributes
        )

    def print(self, printer: Printer) -> None:
        if self.LABEL is SymbolRefAttr:
            printer.print_string(" ")
            printer.print_symbol_name(StringAttr(self.text))
        elif self.LABEL is TextAttr:
            printer.print_string(f" {quote(self.text)}")
        super().print(printer)

    @property
    def text(self) -> str:
        """That of its label."""
        label = self.properties["label"]
        is_symbol = isinstance(label, SymbolRefAttr)
        return label.root_reference.data if is_symbol else cast(TextAttr, label).data
