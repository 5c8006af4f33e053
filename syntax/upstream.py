"""Reads what MLIR writes in generic form, whether or not xDSL has its ops and attributes."""

from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from functools import cache
from math import prod
from typing import cast

from xdsl.context import Context
from xdsl.dialects.builtin import (
    LocationAttr,
    ShapedType,
    UnitAttr,
    UnknownLoc,
    UnregisteredAttr,
    UnregisteredOp,
    f64,
    i1,
    i64,
)
from xdsl.ir import Attribute, Operation
from xdsl.ir.affine import AffineBinaryOpExpr, AffineBinaryOpKind, AffineExpr, AffineMap, AffineSet
from xdsl.parser import Parser
from xdsl.utils.exceptions import ParseError
from xdsl.utils.mlir_lexer import MLIRTokenKind

from ..dialect import ArrayType, Bits, Constant, ConstantAttr, DType, Kind, dtype_of
from ..dialect.ops.upstream import UPSTREAM_DIALECTS
from ..dialect.types.constant_syntax import parse_literal
from ..dialect.types.constants import Plain
from ..dialect.xdsl_internals import ExtensibleAffineParser, ExtensibleParser

GENERIC_ADVICE = (
    "; xDSL reads only some of MLIR's custom syntax, so if mlir-opt takes this file, "
    "pass it through mlir-opt --mlir-print-op-generic"
)
_NUMBERS = ("value", "initial_value")
_WITH_NUMBERS = ("arith.constant", "memref.global")

_unregistered_op = cache(UnregisteredOp.with_name)
_unregistered_attribute = cache(UnregisteredAttr.with_name_and_type)


def is_upstream_name(name: str) -> bool:
    return name.partition(".")[0] in UPSTREAM_DIALECTS


class UpstreamContext(Context):
    """Outside custom syntax, upstream's attributes are kept as text, since xDSL lacks some."""

    is_in_custom_syntax = is_in_upstream_op = False

    def get_optional_attr(self, name: str) -> type[Attribute] | None:
        if not is_upstream_name(name):
            known = super().get_optional_attr(name)
            # Such as a gpu.module's #nvvm.target, which has no bearing on us.
            is_passed_over = self.is_in_upstream_op and not name.startswith("nv.")
            return known or (_unregistered_attribute(name, False) if is_passed_over else None)
        known = super().get_optional_attr(name) if self.is_in_custom_syntax else None
        return known or _unregistered_attribute(name, False)


class _ConstantOp(UnregisteredOp.with_name("arith.constant")):
    @classmethod
    def parse(cls, parser: Parser) -> Operation:
        attributes = parser.parse_optional_attr_dict()
        value, type = cast(UpstreamParser, parser).parse_numbers()
        return cls.create(result_types=[type], properties={"value": value}, attributes=attributes)


class _SemiAffineParser(ExtensibleAffineParser):
    def semi_affine(self, lhs: AffineExpr, rhs: AffineExpr, operator: str) -> AffineExpr:
        # xDSL will not multiply or divide by a symbol, though it can hold the result.
        (kind,) = (kind for kind in AffineBinaryOpKind if kind.get_token() == operator)
        return AffineBinaryOpExpr(kind, lhs, rhs)


class UpstreamParser(ExtensibleParser):
    def __init__(self, context: UpstreamContext, text: str, name: str) -> None:
        super().__init__(context, text, name)
        self._context = context
        self._open: list[tuple[str, bool]] = []
        """The ops being parsed, and whether each is in upstream's custom syntax."""
        self._last_custom = -1

    def blames_custom_syntax(self, offset: int) -> bool:
        """After an error there. What xDSL leaves of an op's line is taken for the next op."""
        text = self.lexer.input.content
        is_same_line = (
            0 <= self._last_custom <= offset and "\n" not in text[self._last_custom : offset]
        )
        return is_same_line or bool(self._open and self._open[-1][1])

    def parse_operation(self) -> Operation:
        self._open.append(("", False))
        outer = self._context.is_in_custom_syntax, self._context.is_in_upstream_op
        op = super().parse_operation()
        self._context.is_in_custom_syntax, self._context.is_in_upstream_op = outer
        self._open.pop()
        return op

    def op_named(self, name: str, usual: Callable[[str], type[Operation]]) -> type[Operation]:
        self._context.is_in_custom_syntax = False
        self._context.is_in_upstream_op = is_upstream_name(name)
        if not is_upstream_name(name):
            return usual(name)
        text = self.lexer.input.content
        is_custom = text[text.rfind(name, 0, self.pos) - 1] != '"'
        self._open[-1] = name, is_custom
        if not is_custom:
            return _unregistered_op(name)
        self._context.is_in_custom_syntax, self._last_custom = True, self.pos
        return _ConstantOp if name == "arith.constant" else usual(name)

    def parse_affine_map(self) -> AffineMap:
        return _SemiAffineParser(self.state).parse_affine_map()

    def parse_affine_set(self) -> AffineSet:
        return _SemiAffineParser(self.state).parse_affine_set()

    def parse_optional_location(self) -> LocationAttr | None:
        """Passed over: they may be aliases that are defined last, and ops get ours anyway."""
        if not self.parse_optional_characters("loc"):
            return None
        self.parse_punctuation("(")
        depth = 1
        while depth:
            if (kind := self.consume().kind) is MLIRTokenKind.EOF:
                self.raise_error("this location does not end")
            depth += (kind is MLIRTokenKind.L_PAREN) - (kind is MLIRTokenKind.R_PAREN)
        return UnknownLoc()

    def attribute_entry(self, usual: Callable[[], tuple[str, Attribute]]) -> tuple[str, Attribute]:
        name = self.token.text
        if not (name in _NUMBERS and self._open and self._open[-1][0] in _WITH_NUMBERS):
            return usual()
        self.consume()
        return name, self.parse_numbers()[0] if self.parse_optional_punctuation("=") else UnitAttr()

    def parse_numbers(self) -> tuple[Attribute, Attribute]:
        """A constant and its type. xDSL's own attributes lose some floats' bits."""
        start = self.pos
        try:
            return self._parse_exactly()
        except (ParseError, ValueError):
            # It is of no type that a kernel can use.
            self.resume_from(start)
            value = self.parse_attribute()
            return value, getattr(value, "type", value)

    def _parse_exactly(self) -> tuple[Attribute, Attribute]:
        text, literal = None, cast(Plain, [])
        if self.parse_optional_keyword("dense"):
            with self.in_angle_brackets():
                if (text := self.parse_optional_str_literal()) is None:
                    literal = parse_literal(self)
        else:
            literal = parse_literal(self)
        defaults: dict[object, Attribute] = {bool: i1, Decimal: f64}
        has_type = self.parse_optional_punctuation(":")
        type = self.parse_type() if has_type else defaults.get(literal.__class__, i64)
        element = cast(
            Attribute, getattr(type, "element_type", type) if isinstance(type, ShapedType) else type
        )
        if (dtype := dtype_of(element)) is None:
            raise ValueError
        count = prod(type.get_shape()) if isinstance(type, ShapedType) else 1
        found = _from_hexadecimal(text, dtype, count) if text else list(_flattened(literal, dtype))
        if len(found) == 1:
            return ConstantAttr(Constant.of(found[0], element)), type
        return ConstantAttr(Constant.of([*found], ArrayType(count, element))), type


def _flattened(literal: Plain, dtype: DType) -> Iterator[Plain]:
    """As MLIR reads them: a decimal through f64, and a signless integer either way."""
    if isinstance(literal, list):
        for item in literal:
            yield from _flattened(item, dtype)
    elif isinstance(literal, Decimal):
        yield float(literal)
    elif isinstance(literal, int) and dtype.kind is Kind.BOOL and abs(literal) == 1:
        yield True
    elif isinstance(literal, int) and literal > 0 and not (dtype.format or dtype.part):
        yield Bits(literal)
    else:
        yield literal


def _from_hexadecimal(text: str, dtype: DType, count: int) -> Sequence[Plain]:
    """How MLIR writes long arrays: each element in whole bytes, but a boolean in a bit."""
    data = bytes.fromhex(text.removeprefix("0x"))
    if dtype.kind is Kind.BOOL:
        return [bool(byte >> n & 1) for byte in data for n in range(8)][:count]
    part = dtype.part or dtype
    size, mask = -(-part.width() // 8), (1 << part.width()) - 1
    codes = [
        Bits(int.from_bytes(data[n : n + size], "little") & mask) for n in range(0, len(data), size)
    ]
    return [*zip(codes[::2], codes[1::2], strict=True)] if dtype.part else [*codes]
