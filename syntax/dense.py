"""A constant tensor as bytes. xDSL's own attribute loses some floats' bits, and expands a splat."""

from dataclasses import dataclass
from math import prod
from typing import cast

from xdsl.dialects.builtin import ShapedType
from xdsl.ir import Attribute, BuiltinAttribute, Data
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer

from ..dialect import DType, Kind, dtype_of
from ..dialect.numerics.codes import decode

_MOST_LISTED = 100


def code_size(dtype: DType) -> int:
    """The bytes that MLIR gives to a real scalar, or to one part of a complex one."""
    return -(-(dtype.part or dtype).width() // 8)


def element_size(dtype: DType) -> int:
    return code_size(dtype) * (2 if dtype.part else 1)


@dataclass(frozen=True)
class Elements:
    type: Attribute
    """A tensor or vector of static shape, whose elements have a dtype."""
    raw: bytes | None
    """Each element in whole bytes, little-endian, in row-major order; a splat has just one.
    None for a resource that the file does not hold."""
    resource: str = ""

    @staticmethod
    def of(type: Attribute, raw: bytes) -> "Elements":
        """Raises ValueError unless there is one element, or all."""
        found = Elements(type, raw)
        size, count = element_size(found.dtype), found.count
        if len(raw) not in (size, size * count):
            raise ValueError(f"{type} takes {count} elements, not {len(raw) / size:g}")
        if found.dtype.kind is Kind.BOOL:
            raw = raw.translate(bytes([0, *[1] * 255]))
        elif found.dtype.is_sub_byte:
            raw = raw.translate(bytes(n % (1 << found.dtype.width()) for n in range(256)))
        is_splat = raw.startswith(memoryview(raw)[size:])
        return Elements(type, b"" if not count else raw[:size] if is_splat else raw)

    @property
    def dtype(self) -> DType:
        return cast(DType, dtype_of(getattr(self.type, "element_type", self.type)))

    @property
    def shape(self) -> tuple[int, ...]:
        return cast(ShapedType, self.type).get_shape()

    @property
    def count(self) -> int:
        return prod(self.shape)

    @property
    def is_splat(self) -> bool:
        return len(self.raw or b"") == element_size(self.dtype)

    def codes(self) -> list[int]:
        """The bits of each real scalar in `raw`."""
        raw, size = self.raw or b"", code_size(self.dtype)
        return [int.from_bytes(raw[n : n + size], "little") for n in range(0, len(raw), size)]

    def __str__(self) -> str:
        if self.raw is None:
            return f"dense_resource<{self.resource}>"
        if not self.is_splat and self.count > _MOST_LISTED and self.dtype.kind is not Kind.BOOL:
            return f'dense<"0x{self.raw.hex().upper()}">'
        words = [_literal(code, self.dtype.part or self.dtype) for code in self.codes()]
        if self.dtype.part:
            words = [f"({re},{im})" for re, im in zip(words[::2], words[1::2], strict=True)]
        for size in () if self.is_splat or not words else reversed(self.shape):
            words = [f"[{', '.join(words[n : n + size])}]" for n in range(0, len(words), size)]
        return f"dense<{''.join(words)}>"


def _literal(code: int, dtype: DType) -> str:
    """In MLIR's spelling: a float has a point, and is in hexadecimal unless it is finite."""
    if dtype.kind is Kind.BOOL:
        return "true" if code else "false"
    if isinstance(number := decode(code, dtype), int):
        return str(number)
    if number - number != 0:
        return f"0x{code:X}"
    digits, e, exponent = repr(number).partition("e")
    return f"{digits}{'' if '.' in digits else '.0'}{e}{exponent}"


@irdl_attr_definition
class DenseAttr(Data[Elements], BuiltinAttribute):
    """Prints as MLIR's `dense<...> : tensor<...>`."""

    name = "nv.dense"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Elements:
        parser.raise_error("write dense<...>")

    def print_parameter(self, printer: Printer) -> None:
        self.print_builtin(printer)

    def print_builtin(self, printer: Printer) -> None:
        printer.print_string(f"{self.data} : ")
        printer.print_attribute(self.data.type)
