"""Seeing a buffer as a less specific type."""

from collections.abc import Sequence
from typing import cast

from xdsl.dialects.builtin import MemRefType
from xdsl.ir import Attribute
from xdsl.irdl import irdl_op_definition

from ...types.layout import given_strides, is_memref, memory_of, sizes_of
from ...types.swizzle import swizzle_of
from ..base import Value
from ..scalar.values import ConversionOp


@irdl_op_definition
class BufferCastOp(ConversionOp):
    """The same buffer with some sizes or strides as `?`, so that one function serves many shapes.

    Example: %any = nv.buffer_cast %x : memref<8x32xf32> to memref<?x?xf32, strided<[?, 1]>>
    """

    name = "nv.buffer_cast"

    def __init__(self, buffer: Value, type: Attribute) -> None:
        super().__init__(operands=[buffer], result_types=[type])

    @property
    def memref(self) -> MemRefType:
        return cast(MemRefType, self.result.type)

    def check(self) -> None:
        before, after = self.input.type, self.result.type
        if not (is_memref(before) and is_memref(after)):
            self.fail(f"takes a memref to a memref, not {before} to {after}")
        if before.element_type != after.element_type or memory_of(before) is not memory_of(after):
            self.fail(f"{before} and {after} must have the same elements and memory space")
        if before != after and (swizzle_of(before) or swizzle_of(after)):
            self.fail(f"cannot change a swizzled memref, so not {before} into {after}")
        strides, wanted = given_strides(before), given_strides(after)
        if not _forgets(sizes_of(before), sizes_of(after)) or not (
            strides is None if wanted is None else _forgets(strides or _row_major(before), wanted)
        ):
            self.fail(f"can only turn sizes and strides into ?, so not {before} into {after}")


def _forgets(known: Sequence[int | None], kept: Sequence[int | None]) -> bool:
    return len(known) == len(kept) and all(b in (None, a) for a, b in zip(known, kept, strict=True))


def _row_major(memref: MemRefType) -> list[int | None]:
    strides: list[int | None] = [1]
    for size in reversed(sizes_of(memref)[1:]):
        strides.insert(0, None if size is None or strides[0] is None else size * strides[0])
    return strides[: len(memref.shape)]
