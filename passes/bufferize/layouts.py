"""The types of buffers and of their views, as MLIR's verifiers compute them."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from typing import TypeAlias, TypeGuard

from xdsl.dialects.builtin import (
    MemRefType,
    NoneAttr,
    StridedLayoutAttr,
    TensorType,
    UnrankedMemRefType,
    UnrankedTensorType,
)
from xdsl.ir import Attribute

from ...dialect.types.layout import sizes_of
from ..convert.properties import DYNAMIC, Unsupported

Static: TypeAlias = int | None
"""None where the number is known only at run time."""
Groups: TypeAlias = Sequence[tuple[int, ...]]


def is_tensor(type: Attribute) -> TypeGuard[TensorType | UnrankedTensorType]:
    return type.__class__ is TensorType or type.__class__ is UnrankedTensorType


def is_ranked(type: Attribute) -> TypeGuard[TensorType]:
    return type.__class__ is TensorType


def is_static(type: Attribute) -> bool:
    return is_ranked(type) and DYNAMIC not in type.get_shape()


def buffer_type(type: Attribute) -> Attribute:
    """A tensor's memref, with the identity layout. Any other type stays."""
    if is_ranked(type):
        return memref_for(type)
    return UnrankedMemRefType.from_type(type.element_type) if is_tensor(type) else type


def memref_for(type: Attribute) -> MemRefType:
    if not is_ranked(type):
        raise Unsupported(f"needs a ranked tensor, not {type}")
    if not isinstance(type.encoding, NoneAttr):
        raise Unsupported(f"cannot be bufferized for {type}, which has an encoding")
    return _memref(type.element_type, type.get_shape())


@lru_cache(1024)
def _memref(element: Attribute, shape: tuple[int, ...]) -> MemRefType:
    """xDSL takes far longer to make a type than an op."""
    return MemRefType(element, shape)


def has_identity_layout(type: MemRefType) -> bool:
    return isinstance(type.layout, NoneAttr)


def _times(a: Static, b: Static) -> Static:
    return 0 if 0 in (a, b) else None if a is None or b is None else a * b


def strides_and_offset(type: MemRefType) -> tuple[list[Static], Static]:
    if isinstance(layout := type.layout, StridedLayoutAttr):
        return list(layout.get_strides()), layout.get_offset()
    strides: list[Static] = [1]
    for size in reversed(sizes_of(type)):
        strides.append(_times(strides[-1], size or None))
    return strides[:-1][::-1], 0


def _strided(plain: MemRefType, strides: Sequence[Static], offset: Static) -> MemRefType:
    return MemRefType(plain.element_type, plain.shape, StridedLayoutAttr(strides, offset))


def subview_type(
    source: MemRefType,
    plain: MemRefType,
    offsets: Sequence[Static],
    steps: Sequence[Static],
    kept: Sequence[int],
) -> MemRefType:
    """`plain` is the result with the identity layout, here and below."""
    strides, offset = strides_and_offset(source)
    for part in map(_times, offsets, strides):
        offset = None if offset is None or part is None else offset + part
    return _strided(plain, [_times(strides[n], steps[n]) for n in kept], offset)


def expanded_type(source: MemRefType, plain: MemRefType, groups: Groups) -> MemRefType:
    if has_identity_layout(source):
        return plain
    (outer, offset), sizes = strides_and_offset(source), sizes_of(plain)
    strides: list[Static] = [1] * len(sizes)
    for stride, group in zip(outer, groups, strict=True):
        for n in reversed(group):
            strides[n], stride = stride, _times(stride, sizes[n])
    return _strided(plain, strides, offset)


def collapsed_type(source: MemRefType, plain: MemRefType, groups: Groups) -> MemRefType | None:
    """None unless each group is provably contiguous."""
    if has_identity_layout(source):
        return plain
    (inner, offset), sizes = strides_and_offset(source), sizes_of(source)
    strides: list[Static] = []
    for whole_group in groups:
        group = list(whole_group)
        while len(group) > 1 and sizes[group[-1]] == 1:
            group.pop()
        if len(group) > 1 and sizes[group[-1]] is None:
            return None
        stride = inner[group[-1]]
        strides.append(stride)
        for minor, major in pairwise(reversed(group)):
            stride = _times(stride, sizes[minor])
            if sizes[major] != 1 and (stride is None or stride != inner[major]):
                return None
    return _strided(plain, strides, offset)


def cast_type(source: MemRefType, plain: MemRefType) -> MemRefType:
    if has_identity_layout(source):
        return plain
    return MemRefType(plain.element_type, plain.shape, source.layout)


def fits_identity_layout(type: MemRefType) -> bool:
    """Whether memref.cast can give a whole allocation this type."""
    if not isinstance(type.layout, NoneAttr | StridedLayoutAttr):
        return False
    strides, offset = strides_and_offset(type)
    own, _ = strides_and_offset(MemRefType(type.element_type, type.shape))
    return offset in (0, None) and all(a in (b, None) for a, b in zip(strides, own, strict=False))


def shape_of(sizes: Sequence[Static]) -> list[int]:
    return [DYNAMIC if size is None else size for size in sizes]
