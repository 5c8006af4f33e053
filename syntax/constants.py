"""Reads the value of an `arith.constant` or a `memref.global`, and keeps its every bit."""

import re
import struct
from collections.abc import Iterator
from decimal import Decimal
from math import prod
from typing import cast

from xdsl.dialects.builtin import ShapedType, VectorType, f64, i1, i64
from xdsl.ir import Attribute
from xdsl.utils.exceptions import ParseError

from ..dialect import ArrayType, Bits, Constant, ConstantAttr, DType, Kind, dtype_of
from ..dialect.numerics.codes import encode
from ..dialect.types.constant_syntax import parse_literal
from ..dialect.types.constants import Plain
from .dense import DenseAttr, Elements, code_size
from .scanner import Scanner

_DECIMALS = re.compile(r"\[[-+\d.eE,\[\]\s]*+(?=>)")
_STRUCT_CODES = {"f16": "e", "f32": "f", "f64": "d", "i8": "b", "i16": "h", "i32": "i", "i64": "q"}


class _NoDType(Exception):
    """The constant is of no type that a kernel can use, so xDSL's own attribute will do."""


def parse_constant(p: Scanner, type: Attribute | None = None) -> tuple[Attribute, Attribute]:
    """A value and its type, which is written after it unless it is given."""
    start = p.pos
    if (aliased := p.alias_positions.get(p.token.text)) is not None:
        p.consume()
        end = p.pos
        p.resume_from(aliased)
        found = parse_constant(p)
        p.resume_from(end)
        return found
    try:
        if p.accept("dense_resource"):
            return _resource(p, type)
        return _dense(p, type) if p.accept("dense") else _scalar(p)
    except _NoDType:
        p.resume_from(start)
    if type is not None:
        p.require("dense")
        return p.parse_dense_int_or_fp_elements_attr(type), type  # pyright: ignore
    value = p.parse_attribute()
    return value, value.data.type if isinstance(value, ConstantAttr) else getattr(
        value, "type", value
    )


def _scalar(p: Scanner) -> tuple[Attribute, Attribute]:
    try:
        literal = parse_literal(p)
        defaults: dict[object, Attribute] = {bool: i1, Decimal: f64}
        type = p.parse_type() if p.accept(":") else defaults.get(literal.__class__, i64)
        if (dtype := dtype_of(type)) is None:
            raise _NoDType
        return ConstantAttr(Constant(type, tuple(_codes(literal, dtype, False)))), type
    except (ParseError, ValueError):
        raise _NoDType from None


def _shaped_type(p: Scanner, type: Attribute | None) -> tuple[Attribute, DType, int]:
    p.require(">")
    if type is None:
        p.require(":")
        type = p.parse_type()
    if not isinstance(type, ShapedType) or min(type.get_shape(), default=0) < 0:
        raise ValueError(f"a constant needs a static shape, not {type}")
    if (dtype := dtype_of(getattr(type, "element_type", type))) is None:
        raise _NoDType
    return type, dtype, prod(type.get_shape())


def _resource(p: Scanner, type: Attribute | None) -> tuple[Attribute, Attribute]:
    """Its data comes at the end of the file."""
    p.require("<")
    key = p.parse_identifier_or_str_literal()
    type, _, _ = _shaped_type(p, type)
    return DenseAttr(Elements(type, None, key)), type


def _dense(p: Scanner, type: Attribute | None) -> tuple[Attribute, Attribute]:
    p.require("<")
    start, hexadecimal, literal = p.pos, None, cast(Plain, [])
    if decimals := _DECIMALS.match(p.text, start):
        p.resume_from(decimals.end())
    elif p.token.text.startswith('"'):
        hexadecimal = p.consume().text[1:-1]
    elif p.token.text != ">":
        literal = parse_literal(p)
    type, dtype, count = _shaped_type(p, type)
    try:
        raw = _packed(decimals[0], dtype) if decimals else None
        if decimals and raw is None:
            end = p.pos
            p.resume_from(start)
            literal = parse_literal(p)
            p.require(">")
            p.resume_from(end)
        if hexadecimal is not None:
            raw = _from_hexadecimal(hexadecimal, dtype, count)
        elif raw is None:
            size = code_size(dtype)
            raw = b"".join(code.to_bytes(size, "little") for code in _codes(literal, dtype, True))
        return attribute_of(Elements.of(type, raw)), type
    except ValueError as error:
        p.raise_error(str(error), start)


def attribute_of(elements: Elements) -> Attribute:
    """A vector is a value of nv's, and a splat of one is its element."""
    if not isinstance(elements.type, VectorType):
        return DenseAttr(elements)
    element = elements.dtype.type
    type = element if elements.is_splat else ArrayType(elements.count, element)
    return ConstantAttr(Constant(type, tuple(elements.codes())))


def _packed(text: str, dtype: DType) -> bytes | None:
    """A list of decimals without a token for each. None if it needs a closer look."""
    if text.count("[") != text.count("]") or dtype.part:
        return None
    words = text.replace("[", " ").replace("]", " ").split(",")
    number = float if dtype.format else int
    try:
        if code := _STRUCT_CODES.get(dtype.name):
            return struct.pack(f"<{len(words)}{code}", *map(number, words))
        size = code_size(dtype)
        known = {w: _code(number(w), dtype).to_bytes(size, "little") for w in set(words)}
        return b"".join(map(known.__getitem__, words))
    except (ValueError, OverflowError, struct.error):
        return None


def _codes(literal: Plain, dtype: DType, takes_lists: bool) -> Iterator[int]:
    if isinstance(literal, list) and takes_lists:
        for item in literal:
            yield from _codes(item, dtype, True)
    elif dtype.part:
        for part in literal if isinstance(literal, tuple) else (literal, 0):
            yield _code(part, dtype.part)
    else:
        yield _code(literal, dtype)


def _code(literal: object, dtype: DType) -> int:
    """As MLIR reads it: a decimal through f64, and a signless integer either way."""
    if dtype.format and isinstance(literal, Decimal | float):
        code = dtype.format.encode(float(literal))
        return dtype.format.convert(float(literal), "ieee") if code is None else code
    if isinstance(literal, int) and dtype.kind is Kind.BOOL and abs(literal) == 1:
        return 1
    if isinstance(literal, int) and literal > 0 and not dtype.format:
        return encode(Bits(literal), dtype)
    return encode(literal, dtype)


def resource_bytes(hexadecimal: str) -> bytes:
    """A resource's data, without the four bytes that give its alignment."""
    return _bytes_of(hexadecimal)[4:]


def _bytes_of(hexadecimal: str) -> bytes:
    try:
        return bytes.fromhex(hexadecimal.removeprefix("0x"))
    except ValueError:
        raise ValueError("expected 0x and pairs of hexadecimal digits") from None


def _from_hexadecimal(text: str, dtype: DType, count: int) -> bytes:
    """How MLIR writes long arrays: each element in whole bytes, but a boolean in a bit."""
    data = _bytes_of(text)
    if dtype.kind is not Kind.BOOL or data in (b"\0", b"\xff"):
        return data
    if len(data) != -(-count // 8):
        return data  # xDSL writes a byte for each.
    spread = [bytes(byte >> n & 1 for n in range(8)) for byte in range(256)]
    return b"".join(map(spread.__getitem__, data))[:count]
