"""One row for each scalar type. Rules ask about a row's kind, never its name."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Flag, auto
from functools import cached_property
from typing import cast

from xdsl.dialects import builtin
from xdsl.dialects.builtin import (
    ArrayAttr,
    ComplexType,
    IndexType,
    IntegerType,
    Signedness,
    StringAttr,
    VectorType,
)
from xdsl.ir import Attribute, ParametrizedAttribute, TypeAttribute
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from .float_format import FloatFormat, PowerOfTwoFormat, Specials


@irdl_attr_definition
class SmemAddressType(ParametrizedAttribute, TypeAttribute):
    """A 32-bit address in shared memory, as PTX takes it. Example: !nv.smem_address"""

    name = "nv.smem_address"


@irdl_attr_definition
class GenericType(ParametrizedAttribute, TypeAttribute):
    """A named choice among dtypes. A kernel whose buffers hold one has a variant for each.

    Example: !nv.generic<T: f16, bf16, f32>
    """

    name = "nv.generic"

    variable: StringAttr
    options: ArrayAttr[Attribute]

    def __init__(self, variable: str, options: Sequence[Attribute]) -> None:
        super().__init__(StringAttr(variable), ArrayAttr(options))

    def verify(self) -> None:
        rows = [None if isinstance(t, GenericType) else dtype_of(t) for t in self.options]
        if not rows or any(row is None or row.array_name is None for row in rows):
            raise VerifyException("!nv.generic takes one or more scalar types, but not index")
        if len(set(rows)) < len(rows) or not self.variable.data.isidentifier():
            raise VerifyException("!nv.generic takes a plain name, and each type once")

    @classmethod
    def parse_parameters(cls, parser: AttrParser) -> Sequence[Attribute]:
        with parser.in_angle_brackets():
            variable = parser.parse_identifier(context_msg=", as in !nv.generic<T: f16, f32>")
            parser.parse_punctuation(":", ", as in !nv.generic<T: f16, f32>")
            options = parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_type)
        return StringAttr(variable), ArrayAttr(options)

    def print_parameters(self, printer: Printer) -> None:
        printer.print_string(f"<{self.variable.data}: {', '.join(map(str, self.options))}>")


class Kind(Flag):
    """The classes of scalar types."""

    BOOL = auto()
    SIGNED = auto()
    UNSIGNED = auto()
    HALF = auto()
    """A float whose arithmetic is done in f32."""
    WIDE = auto()
    """A float that C++ has."""
    STORAGE = auto()
    """A float without arithmetic."""
    SMALL = auto()
    """An integer of less than a byte, without arithmetic. It casts through i32."""
    COMPLEX = auto()
    ADDRESS = auto()

    INTEGER = SIGNED | UNSIGNED
    FLOAT = HALF | WIDE
    REAL = INTEGER | FLOAT
    NUMBER = REAL | COMPLEX
    NARROW = HALF | STORAGE
    LANE = BOOL | REAL | STORAGE | SMALL


@dataclass(frozen=True, eq=False)
class DType:
    type: TypeAttribute
    kind: Kind
    bits: int | None
    """Bits in memory; None for `index`, whose width is chosen when lowering."""
    cuda: str
    cast_from: str
    """The type's word before the 2 in a name such as `__int2half`."""
    cast_to: str
    """Its word after the 2."""
    array_name: str | None
    """Its name in NumPy, ml_dtypes and PyTorch, where they have it."""
    format: FloatFormat | None = None
    part: "DType | None" = None
    """The type of a complex number's two parts."""
    cast_type: str | None = None
    """Its name in a C cast, where that is not `cuda`."""

    @cached_property
    def name(self) -> str:
        return str(self.type)

    @cached_property
    def is_native(self) -> bool:
        """Whether a C cast converts to and from it."""
        return self.kind not in Kind.NARROW | Kind.SMALL

    @cached_property
    def is_signed_integer(self) -> bool:
        is_unsigned = getattr(self.type, "signedness", None) == _unsigned(8).signedness
        return self.kind in Kind.SIGNED | Kind.SMALL and not is_unsigned

    @cached_property
    def is_sub_byte(self) -> bool:
        """Whether it is packed in vectors and memrefs. On its own, it takes a byte."""
        return self.width() < 8

    def width(self, index_bits: int = 64) -> int:
        return self.bits or index_bits

    def integer_range(self, index_bits: int = 64) -> range:
        if self.kind is Kind.BOOL:
            return range(2)
        count = 1 << self.width(index_bits)
        return range(-count // 2, count // 2) if self.is_signed_integer else range(count)

    def __str__(self) -> str:
        return self.name


def _unsigned(bits: int) -> IntegerType:
    return IntegerType(bits, Signedness.UNSIGNED)


def _storage(
    type: TypeAttribute, bits: int, word: str, array_name: str, format: FloatFormat
) -> DType:
    return DType(type, Kind.STORAGE, bits, f"__{word}", word, word, array_name, format)


_REAL_PART = "real_then_"

# fmt: off
I1 = DType(builtin.i1, Kind.BOOL, 8, "bool", "bool", "bool", "bool")
I8 = DType(builtin.i8, Kind.SIGNED, 8, "int8_t", "int", "int32", "int8")
I16 = DType(builtin.i16, Kind.SIGNED, 16, "int16_t", "int", "int32", "int16")
I32 = DType(builtin.i32, Kind.SIGNED, 32, "int", "int", "int32", "int32", cast_type="int32_t")
I64 = DType(builtin.i64, Kind.SIGNED, 64, "int64_t", "int", "int", "int64")
UI8 = DType(_unsigned(8), Kind.UNSIGNED, 8, "uint8_t", "int", "uint32", "uint8")
UI16 = DType(_unsigned(16), Kind.UNSIGNED, 16, "uint16_t", "int", "uint32", "uint16")
UI32 = DType(_unsigned(32), Kind.UNSIGNED, 32, "uint32_t", "int", "uint32", "uint32")
UI64 = DType(_unsigned(64), Kind.UNSIGNED, 64, "uint64_t", "int", "uint", "uint64")
INDEX = DType(IndexType(), Kind.SIGNED, None, "nvfuser_index_t", "int", "index", None)
F16 = DType(builtin.f16, Kind.HALF, 16, "__half", "half", "half", "float16", FloatFormat(5, 10))
BF16 = DType(builtin.bf16, Kind.HALF, 16, "__bfloat", "bfloat", "bfloat", "bfloat16",
             FloatFormat(8, 7))
F32 = DType(builtin.f32, Kind.WIDE, 32, "float", "float", "float", "float32", FloatFormat(8, 23))
F64 = DType(builtin.f64, Kind.WIDE, 64, "double", "double", "double", "float64",
            FloatFormat(11, 52))
E4M3 = _storage(builtin.f8E4M3FN, 8, "e4m3", "float8_e4m3fn", FloatFormat(4, 3, Specials.ONE_NAN))
E5M2 = _storage(builtin.f8E5M2, 8, "e5m2", "float8_e5m2", FloatFormat(5, 2))
C32 = DType(ComplexType(builtin.f32), Kind.COMPLEX, 64, "std::complex<float>", _REAL_PART, "float",
            "complex64", part=F32)
C64 = DType(ComplexType(builtin.f64), Kind.COMPLEX, 128, "std::complex<double>", _REAL_PART,
            "double", "complex128", part=F64)
E4M3FNUZ = _storage(builtin.f8E4M3FNUZ, 8, "e4m3fnuz", "float8_e4m3fnuz",
                    FloatFormat(4, 3, Specials.NAN_FOR_MINUS_ZERO))
E5M2FNUZ = _storage(builtin.f8E5M2FNUZ, 8, "e5m2fnuz", "float8_e5m2fnuz",
                    FloatFormat(5, 2, Specials.NAN_FOR_MINUS_ZERO))
E8M0 = _storage(builtin.f8E8M0FNU, 8, "e8m0", "float8_e8m0fnu", PowerOfTwoFormat(8))
E2M3 = _storage(builtin.f6E2M3FN, 6, "e2m3", "float6_e2m3fn", FloatFormat(2, 3, Specials.NONE))
E3M2 = _storage(builtin.f6E3M2FN, 6, "e3m2", "float6_e3m2fn", FloatFormat(3, 2, Specials.NONE))
E2M1 = _storage(builtin.f4E2M1FN, 4, "e2m1", "float4_e2m1fn", FloatFormat(2, 1, Specials.NONE))
I4 = DType(IntegerType(4), Kind.SMALL, 4, "__int4", "int4", "int4", "int4")
UI4 = DType(_unsigned(4), Kind.SMALL, 4, "__uint4", "uint4", "uint4", "uint4")
SMEM_ADDRESS = DType(SmemAddressType(), Kind.ADDRESS, 32, "unsigned", "int", "uint32", None)

DTYPES = (
    I1, I8, I16, I32, I64, UI8, UI16, UI32, UI64, INDEX,
    F16, BF16, F32, F64, E4M3, E5M2, C32, C64,
    E4M3FNUZ, E5M2FNUZ, E8M0, E2M3, E3M2, E2M1, I4, UI4, SMEM_ADDRESS,
)
# fmt: on


def _key(attribute: Attribute) -> object:
    # Hashing an xDSL attribute walks its parameters, which is too slow to do for every operand.
    cls = type(attribute)
    if cls is IntegerType:
        integer = cast(IntegerType, attribute)
        width, signedness = integer.width.data, integer.signedness.data
        is_plain = signedness is Signedness.SIGNLESS or (
            signedness is Signedness.SIGNED and width > 1
        )
        return width if is_plain else -width
    if cls is ComplexType:
        return cls, type(cast(ComplexType, attribute).element_type)
    # Its other options are verified one by one, in copies of the kernel.
    return _key(cast(GenericType, attribute).options.data[0]) if cls is GenericType else cls


_ROWS = {_key(dtype.type): dtype for dtype in DTYPES}


def dtype_of(type: Attribute) -> DType | None:
    """The row of a scalar type. `si32` shares the row of `i32`."""
    return _ROWS.get(_key(type))


def lane_type(type: Attribute) -> Attribute:
    """A vector's element type; any other type is its own."""
    return cast(VectorType, type).element_type if type.__class__ is VectorType else type


def lane_dtype(type: Attribute) -> DType:
    """The row of a scalar or of a vector's elements, for types that have been verified."""
    return _ROWS[_key(lane_type(type))]


def lane_count(type: Attribute) -> int | None:
    """A vector's length; None for any other type."""
    if type.__class__ is not VectorType:
        return None
    shape = cast(VectorType, type).shape.data
    return shape[0].data if len(shape) == 1 else 0


def shaped_like(type: Attribute, element: Attribute) -> Attribute:
    """`element`, or a vector of it if `type` is a vector."""
    if type.__class__ is not VectorType:
        return element
    vector = cast(VectorType, type)
    return VectorType[Attribute].new((element, vector.shape, vector.scalable_dims))


def dtypes_in(kinds: Kind) -> list[DType]:
    return [dtype for dtype in DTYPES if dtype.kind in kinds]


def packed_dtype(type: Attribute) -> DType | None:
    """The row of a scalar or of a vector's lanes, if that is less than a byte."""
    dtype = dtype_of(lane_type(type))
    return dtype if dtype is not None and dtype.is_sub_byte else None
