"""Sizes and alignments of values, and the shape and memory space of buffers."""

from collections.abc import Iterable
from math import prod
from typing import NamedTuple, TypeGuard, cast

from xdsl.dialects.builtin import DYNAMIC_INDEX, MemRefType, NoneAttr, StridedLayoutAttr
from xdsl.ir import Attribute

from ..numerics.dtypes import (
    I1,
    INDEX,
    UI8,
    UI16,
    UI32,
    dtype_of,
    lane_count,
    lane_dtype,
    lane_type,
)
from .attributes import Memory, MemoryAttr
from .compound import (
    ArrayType,
    OpaqueType,
    PointerType,
    StructType,
    natural_alignment,
    parts_of,
    representation,
    value_type_problem,
)
from .swizzle import SwizzleAttr, swizzle_problem


class Layout(NamedTuple):
    bits: int
    alignment: int
    """In bytes."""

    @property
    def size(self) -> int:
        """In bytes."""
        return (self.bits + 7) // 8


POINTER_LAYOUT = Layout(64, 8)


def round_up(size: int, alignment: int) -> int:
    return -(-size // alignment) * alignment


def pack(layouts: Iterable[Layout]) -> tuple[list[int], int]:
    """The byte offsets of values placed one after another as in C, and where the last ends."""
    offsets: list[int] = []
    end = 0
    for layout in layouts:
        offsets.append(round_up(end, layout.alignment))
        end = offsets[-1] + layout.size
    return offsets, end


def layout_of(type: Attribute, index_bits: int = 64) -> Layout:
    """The size and alignment of a value."""
    match type := representation(type):
        case PointerType():
            return POINTER_LAYOUT
        case OpaqueType():
            return Layout(type.size.data * 8, type.alignment.data)
        case ArrayType():
            element = layout_of(type.element, index_bits)
            return Layout(element.size * 8 * type.length.data, element.alignment)
        case StructType():
            fields = [layout_of(field, index_bits) for field in type.field_types]
            alignment = max(field.alignment for field in fields)
            return Layout(round_up(pack(fields)[1], alignment) * 8, alignment)
        case _:
            bits = lane_dtype(type).width(index_bits) * (lane_count(type) or 1)
            return Layout(bits, natural_alignment((bits + 7) // 8))


def bitcast_problem(before: Attribute, after: Attribute) -> str | None:
    """Why the bits of one type cannot be read as the other, if they cannot."""
    if problem := _undefined_bits(before) or _undefined_bits(after):
        return problem
    before_bits, after_bits = layout_of(before).bits, layout_of(after).bits
    if before_bits != after_bits:
        return (
            f"{before} has {before_bits} bits but {after} has {after_bits}; "
            "the sizes must be equal, or use nv.cast to convert"
        )
    return None


def _undefined_bits(type: Attribute) -> str | None:
    type = representation(type)
    dtype = dtype_of(lane_type(type))
    if dtype is INDEX:
        return f"the width of {type} is not fixed yet; nv.cast it to or from i32 or i64"
    if dtype is I1:
        return f"{type} has no defined bits; nv.cast it to or from an integer"
    if not isinstance(type, ArrayType | StructType):
        return None
    count = type.length.data if isinstance(type, ArrayType) else 1
    if count * sum(layout_of(part).bits for part in parts_of(type)) != layout_of(type).bits:
        return f"{type} has padding, whose bits are undefined; convert its fields"
    return next(filter(None, map(_undefined_bits, parts_of(type))), None)


def element_bits(element: Attribute, index_bits: int = 64) -> int:
    """From one element of a memref to the next. Only scalars share bytes."""
    layout = layout_of(element, index_bits)
    return layout.bits if dtype_of(representation(element)) else 8 * layout.size


def is_packed(memref: MemRefType) -> bool:
    """Whether its elements share bytes."""
    dtype = dtype_of(representation(memref.element_type))
    return dtype is not None and dtype.is_sub_byte


def storage_scalar(type: Attribute) -> Attribute:
    """The native scalar in which C++ holds a scalar, or a vector's lanes."""
    dtype = lane_dtype(type)
    if dtype.is_native:
        return dtype.type
    is_in_words = dtype.is_sub_byte and layout_of(type).size % 4 == 0
    return (UI32 if is_in_words else UI16 if dtype.width() == 16 else UI8).type


def is_memref(type: Attribute) -> TypeGuard[MemRefType]:
    return type.__class__ is MemRefType


def memory_of(memref: MemRefType) -> Memory:
    space = memref.memory_space
    return space.data if isinstance(space, MemoryAttr) else Memory.GLOBAL


def sizes_of(memref: MemRefType) -> list[int | None]:
    """The size of each dimension; None where it is dynamic."""
    return [None if size.data == DYNAMIC_INDEX else size.data for size in memref.shape.data]


def given_strides(memref: MemRefType) -> list[int | None] | None:
    """The strides written in the type, None where dynamic; no list if it is row-major."""
    layout = memref.layout
    return list(layout.get_strides()) if isinstance(layout, StridedLayoutAttr) else None


def span_of(memref: MemRefType) -> int:
    """How many elements the static part of a buffer's shape reaches over."""
    sizes = [1 if size is None else size for size in sizes_of(memref)]
    strides = given_strides(memref)
    if strides is None or 0 in sizes:
        return prod(sizes)
    return 1 + sum((size - 1) * abs(s or 0) for size, s in zip(sizes, strides, strict=True))


def dynamic_parameter_count(memref: MemRefType) -> int:
    """How many sizes and strides follow the pointer when this buffer is passed."""
    return (*sizes_of(memref), *(given_strides(memref) or ())).count(None)


def type_problem(type: Attribute) -> str | None:
    """Why device code cannot use this type, if it cannot."""
    if not isinstance(type, MemRefType):
        return value_type_problem(type)
    memref = cast(MemRefType, type)
    if not isinstance(memref.memory_space, MemoryAttr | NoneAttr):
        return (
            f"{memref} has an unknown memory space; use #nv.memory<register>, "
            "#nv.memory<shared> or #nv.memory<global>"
        )
    if isinstance(memref.layout, SwizzleAttr):
        return swizzle_problem(memref)
    if not isinstance(memref.layout, NoneAttr):
        strides = given_strides(memref)
        if strides is None or len(strides) != len(memref.shape):
            return f"{memref} needs no layout, or strided<[...]> with a stride for each dimension"
    return value_type_problem(memref.element_type)


class TypeTraits(NamedTuple):
    is_native: bool
    """Whether C++ itself has the scalar, or the vector's lanes."""
    storage: Attribute
    lanes: int
    bits: int
    size: int
    alignment: int
    """With `size`, in bytes."""


def traits_of(type: Attribute, index_bits: int = 64) -> TypeTraits:
    """What every scalar and vector answers. Raises ValueError for any other type."""
    if problem := value_type_problem(type):
        raise ValueError(problem)
    if dtype_of(lane_type(type)) is None:
        raise ValueError(f"{type} is neither a scalar nor a vector; layout_of gives its size")
    layout = layout_of(type, index_bits)
    lanes = lane_count(type) or 1
    native = lane_dtype(type).is_native
    return TypeTraits(
        native, storage_scalar(type), lanes, layout.bits, layout.size, layout.alignment
    )
