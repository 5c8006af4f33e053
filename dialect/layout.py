"""Sizes and alignments of values, and the shape and memory space of buffers."""

from collections.abc import Iterable
from math import prod
from typing import NamedTuple, TypeGuard, cast

from xdsl.dialects.builtin import DYNAMIC_INDEX, MemRefType, NoneAttr, StridedLayoutAttr
from xdsl.ir import Attribute

from .attributes import Memory, MemoryAttr
from .dtypes import lane_count, lane_dtype
from .types import (
    ArrayType,
    OpaqueType,
    PointerType,
    StructType,
    natural_alignment,
    representation,
    value_type_problem,
)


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
            return Layout(element.bits * type.length.data, element.alignment)
        case StructType():
            fields = [layout_of(field, index_bits) for field in type.field_types]
            alignment = max(field.alignment for field in fields)
            return Layout(round_up(pack(fields)[1], alignment) * 8, alignment)
        case _:
            bits = lane_dtype(type).width(index_bits) * (lane_count(type) or 1)
            return Layout(bits, natural_alignment((bits + 7) // 8))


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
    if not isinstance(memref.layout, NoneAttr):
        strides = given_strides(memref)
        if strides is None or len(strides) != len(memref.shape):
            return f"{memref} needs no layout, or strided<[...]> with a stride for each dimension"
    return value_type_problem(memref.element_type)
