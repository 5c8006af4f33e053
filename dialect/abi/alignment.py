"""What `{nv.aligned}` promises of an array: all that TMA and 16-byte vectors need.

lowering/host/buffer.cuh makes the same tests in C++.
"""

from collections.abc import Collection, Sequence
from math import prod

from xdsl.dialects.builtin import MemRefType, StridedLayoutAttr
from xdsl.ir import Attribute

from ..types.layout import given_strides, is_memref, sizes_of

ALIGNMENT = 16
"""In bytes."""
_UNIT_BITS, _SIZE_LIMIT, _STRIDE_LIMIT_BITS = 8 * ALIGNMENT, 1 << 31, 8 << 40


def shape_problem(
    sizes: Sequence[int | None], strides: Sequence[int | None] | None, bits: int
) -> str | None:
    """Why such an array is not aligned, at any address. None stands for a number that is not
    known yet, and for row-major strides. `bits` are those of an element."""
    if not sizes:
        return "has no dimension"
    if (largest := max(size or 0 for size in sizes)) >= _SIZE_LIMIT:
        return f"has a dimension of {largest}, which is not below 2^31"
    if (row := (sizes[-1] or 0) * bits) % _UNIT_BITS:
        return f"has rows of {row / 8:.15g} bytes, which is no multiple of {ALIGNMENT}"
    if strides is None:
        strides = [prod(size or 0 for size in sizes[n + 1 :]) for n in range(len(sizes))]
    if strides[-1] not in (None, 1) and 0 not in sizes:
        return f"has a last stride of {strides[-1]} elements, not 1"
    for step in ((stride or 0) * bits for stride in strides[:-1]):
        if step % _UNIT_BITS or not 0 <= step < _STRIDE_LIMIT_BITS:
            return (
                f"has a stride of {step / 8:.15g} bytes, which is no multiple of {ALIGNMENT} "
                "from 0 to below 2^40"
            )
    return None


def type_problem(memref: MemRefType, bits: int) -> str | None:
    """Why no array of this type is aligned."""
    return shape_problem(sizes_of(memref), given_strides(memref), bits)


def transposed_type(type: Attribute, order: Sequence[int]) -> Attribute:
    """Of a strided memref. An empty order leaves any type as it is."""
    if not order:
        return type
    assert is_memref(type)
    assert isinstance(type.layout, StridedLayoutAttr)
    layout = StridedLayoutAttr([type.layout.get_strides()[n] for n in order], type.layout.offset)
    shape = [type.shape.data[n] for n in order]
    return MemRefType(type.element_type, shape, layout, type.memory_space)


def can_transpose(type: Attribute, order: Sequence[int]) -> bool:
    strides = given_strides(type) if is_memref(type) else None
    return not order or sorted(order) == list(range(len(strides or ())))


def variant_types(types: Sequence[Attribute], aligned: Collection[int]) -> list[Attribute]:
    """The arguments' types in a variant that has the arrays at these positions aligned."""
    return [
        _with_unit_stride(type) if n in aligned and is_memref(type) else type
        for n, type in enumerate(types)
    ]


def _with_unit_stride(memref: MemRefType) -> MemRefType:
    if not (strides := given_strides(memref)) or strides[-1] is not None:
        return memref
    assert isinstance(memref.layout, StridedLayoutAttr)
    layout = StridedLayoutAttr([*strides[:-1], 1], memref.layout.offset)
    return MemRefType(memref.element_type, memref.shape, layout, memref.memory_space)
