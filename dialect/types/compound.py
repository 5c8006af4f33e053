"""Pointers, arrays, structs and opaque types, and which types a value may have."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeVar, cast

from xdsl.dialects.builtin import ArrayAttr, IntAttr, StringAttr, VectorType
from xdsl.ir import Attribute, ParametrizedAttribute, TypeAttribute
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from ..errors import either
from ..numerics.dtypes import DTYPES, GenericType, Kind, dtype_of, lane_count, lane_type
from .elements import is_tile, scalar_type

MAX_LANES = 256
MAX_TYPE_DEPTH = 16
MAX_TYPE_PARTS = 1024

IDENTIFIER = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_QUALIFIED = rf"(?:::)?{IDENTIFIER.pattern}(?:::{IDENTIFIER.pattern})*"
_ARGUMENT = rf"(?:{_QUALIFIED}|[0-9]+)"
_CPP_TYPE_NAME = re.compile(rf"{_QUALIFIED}(?:<{_ARGUMENT}(?:, ?{_ARGUMENT})*>)?")


@irdl_attr_definition
class PointerType(ParametrizedAttribute, TypeAttribute):
    """A pointer into any memory space; `T*` in CUDA. Example: !nv.ptr<f32>"""

    name = "nv.ptr"

    pointee: Attribute

    def verify(self) -> None:
        _verify_parts(self)


@irdl_attr_definition
class ArrayType(ParametrizedAttribute, TypeAttribute):
    """A value of N elements of any type; `Array<T, N, 1>`. Example: !nv.array<4 x f32>"""

    name = "nv.array"

    length: IntAttr
    element: Attribute

    def __init__(self, length: int, element: Attribute) -> None:
        super().__init__(IntAttr(length), element)

    def verify(self) -> None:
        if not 1 <= self.length.data < 1 << 31:
            raise VerifyException(f"!nv.array needs 1 to 2^31 - 1 elements, not {self.length.data}")
        _verify_parts(self)

    @classmethod
    def parse_parameters(cls, parser: AttrParser) -> Sequence[Attribute]:
        with parser.in_angle_brackets():
            length = parser.parse_shape_dimension(allow_dynamic=False)
            parser.parse_shape_delimiter()
            return IntAttr(length), parser.parse_type()

    def print_parameters(self, printer: Printer) -> None:
        with printer.in_angle_brackets():
            printer.print_string(f"{self.length.data} x ")
            printer.print_attribute(self.element)


@irdl_attr_definition
class StructType(ParametrizedAttribute, TypeAttribute):
    """Named fields, laid out as in C. The struct's own name is optional.

    Example: !nv.struct<"Pair", key: i32, value: f32>
    """

    name = "nv.struct"

    struct_name: StringAttr
    field_names: ArrayAttr[StringAttr]
    field_types: ArrayAttr[Attribute]

    def __init__(self, fields: Mapping[str, Attribute], name: str = "") -> None:
        super().__init__(
            StringAttr(name), ArrayAttr(map(StringAttr, fields)), ArrayAttr(fields.values())
        )

    @property
    def names(self) -> list[str]:
        return [name.data for name in self.field_names]

    def verify(self) -> None:
        names = self.names
        if not names:
            raise VerifyException("!nv.struct needs at least one field")
        for name in (*names, self.struct_name.data or "unnamed"):
            if not IDENTIFIER.fullmatch(name):
                raise VerifyException(
                    f"!nv.struct cannot use the name {name!r}; use ASCII letters, digits and _"
                )
        _verify_parts(self)
        if len(set(names)) != len(names):
            repeated = next(name for name in names if names.count(name) > 1)
            raise VerifyException(f"!nv.struct has two fields named '{repeated}'")

    @classmethod
    def parse_parameters(cls, parser: AttrParser) -> Sequence[Attribute]:
        def parse_field() -> tuple[StringAttr, Attribute]:
            field = parser.parse_identifier(context_msg=" as the field's name")
            parser.parse_punctuation(":", " after the field's name, as in !nv.struct<key: i32>")
            return StringAttr(field), parser.parse_type()

        with parser.in_angle_brackets():
            if (name := parser.parse_optional_str_literal()) is not None:
                parser.parse_punctuation(",", " and the struct's fields")
            fields = parser.parse_comma_separated_list(parser.Delimiter.NONE, parse_field)
        names, types = zip(*fields, strict=True)
        return StringAttr(name or ""), ArrayAttr(names), ArrayAttr(types)

    def print_parameters(self, printer: Printer) -> None:
        def print_field(field: tuple[str, Attribute]) -> None:
            printer.print_string(f"{field[0]}: ")
            printer.print_attribute(field[1])

        with printer.in_angle_brackets():
            if self.struct_name.data:
                printer.print_string(f'"{self.struct_name.data}", ')
            printer.print_list(zip(self.names, self.field_types, strict=True), print_field)


@irdl_attr_definition
class OpaqueType(ParametrizedAttribute, TypeAttribute):
    """A C++ type defined elsewhere: its name, its size in bytes, and optionally its alignment.

    The alignment defaults to the largest power of two that divides the size, at most 16.

    Example: !nv.opaque<"float4", 16>
    """

    name = "nv.opaque"

    cpp_name: StringAttr
    size: IntAttr
    alignment: IntAttr

    def __init__(self, cpp_name: str, size: int, alignment: int | None = None) -> None:
        alignment = natural_alignment(size) if alignment is None else alignment
        super().__init__(StringAttr(cpp_name), IntAttr(size), IntAttr(alignment))

    def verify(self) -> None:
        size, alignment = self.size.data, self.alignment.data
        if not _CPP_TYPE_NAME.fullmatch(self.cpp_name.data):
            raise VerifyException(
                f"!nv.opaque needs a C++ type's name, such as ns::Tile<float, 4>, "
                f"not {self.cpp_name.data!r}"
            )
        if size < 1 or alignment.bit_count() != 1 or alignment < 1 or size % alignment:
            raise VerifyException(
                f"!nv.opaque needs a positive size and a power of two that divides it as its "
                f"alignment, not {size} and {alignment}"
            )

    @classmethod
    def parse_parameters(cls, parser: AttrParser) -> Sequence[Attribute]:
        with parser.in_angle_brackets():
            name = parser.parse_str_literal()
            parser.parse_punctuation(",", " and the size in bytes")
            size = parser.parse_integer(allow_boolean=False)
            alignment = natural_alignment(size)
            if parser.parse_optional_punctuation(","):
                alignment = parser.parse_integer(allow_boolean=False)
        return StringAttr(name), IntAttr(size), IntAttr(alignment)

    def print_parameters(self, printer: Printer) -> None:
        size, alignment = self.size.data, self.alignment.data
        suffix = "" if alignment == natural_alignment(size) else f", {alignment}"
        printer.print_string(f'<"{self.cpp_name.data}", {size}{suffix}>')


def natural_alignment(size: int) -> int:
    """The largest power of two that divides `size`, up to the widest access, 16 bytes."""
    return min(size & -size, 16)


_Foreign = TypeVar("_Foreign", bound=Attribute)
_REPRESENTATIONS: dict[type[Attribute], Callable[[Any], Attribute]] = {}


def represents(
    foreign: type[_Foreign],
) -> Callable[[Callable[[_Foreign], Attribute]], Callable[[_Foreign], Attribute]]:
    """Registers a function that gives the nv type in which another dialect's type is held."""

    def register(function: Callable[[_Foreign], Attribute]) -> Callable[[_Foreign], Attribute]:
        _REPRESENTATIONS[foreign] = function
        return function

    return register


def representation(type: Attribute) -> Attribute:
    """The nv type that holds a value of `type`; for our own types, the type itself."""
    function = _REPRESENTATIONS.get(type.__class__)
    return type if function is None else representation(function(type))


def parts_of(type: Attribute) -> Sequence[Attribute]:
    """The types that `type` is directly written in terms of."""
    match representation(type):
        case PointerType(pointee=part) | ArrayType(element=part):
            return (part,)
        case StructType(field_types=fields):
            return fields.data
        case _:
            return ()


def generics_in(type: Attribute) -> Sequence[GenericType]:
    """Those in a value's type."""
    if (lane := scalar_type(type)).__class__ is GenericType:
        return (cast(GenericType, lane),)
    is_compound = type.__class__ in (PointerType, ArrayType, StructType)
    return [each for part in parts_of(type) for each in generics_in(part)] if is_compound else ()


def element_types(type: Attribute) -> Sequence[Attribute]:
    """The type of each element of a vector, array or struct; none for any other type."""
    if isinstance(type, StructType):
        return type.field_types.data
    if isinstance(type, ArrayType):
        return [type.element] * type.length.data
    return [lane_type(type)] * (lane_count(type) or 0)


def _walk_parts(type: Attribute, depth: int) -> Iterator[tuple[Attribute, int]]:
    for part in parts_of(type):
        yield part, depth
        yield from _walk_parts(part, depth + 1)


def _verify_parts(type: Attribute) -> None:
    # Aliases can double a type at each step, so the walk stops at the limit.
    for count, (part, depth) in enumerate(_walk_parts(type, 1), 1):
        if depth > MAX_TYPE_DEPTH or count > MAX_TYPE_PARTS:
            raise VerifyException(
                f"!{type.name} is past the limit of {MAX_TYPE_DEPTH} levels "
                f"and {MAX_TYPE_PARTS} parts"
            )
        if depth == 1 and (problem := value_type_problem(part)):
            raise VerifyException(f"!{type.name} cannot hold this type: {problem}")


def value_type_problem(type: Attribute) -> str | None:
    """Why no variable or buffer element can have this type, if none can."""
    if dtype_of(type) is not None:
        return None
    type = representation(type)
    if isinstance(type, VectorType):
        return _vector_problem(cast(VectorType, type))
    if isinstance(type, PointerType | ArrayType | StructType | OpaqueType) or dtype_of(type):
        return None
    if is_tile(type):
        return (
            f"{type} belongs to a whole block, so it cannot be a kernel's argument, a buffer's "
            "element or a part of another type; load it from a buffer of its elements"
        )
    return (
        f"{type} is not a type that a value can have; use {either(DTYPES)}, "
        "or a vector, !nv.ptr, !nv.array, !nv.struct or !nv.opaque"
    )


def _vector_problem(vector: VectorType) -> str | None:
    shape = vector.shape.data
    if len(shape) != 1 or vector.scalable_dims.data[0].value.data:
        return f"{vector} must have exactly one dimension, of fixed length"
    if not 1 <= shape[0].data <= MAX_LANES:
        return f"{vector} must have 1 to {MAX_LANES} lanes"
    dtype = dtype_of(vector.element_type)
    if dtype is None or dtype.kind not in Kind.LANE:
        lanes = (row for row in DTYPES if row.kind in Kind.LANE)
        return f"{vector} must have lanes of {either(lanes)}; use !nv.array for other elements"
    return None
