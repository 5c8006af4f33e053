"""A buffer as MLIR's runner library prints it."""

from typing import Any

import numpy as np

from .buffers import Memory


def memref_text(memory: Memory, data: bytes, dtype: np.dtype[Any]) -> str:
    """`data` is all that it spans."""
    shape, strides, size = memory.extent.shape, memory.extent.strides, dtype.itemsize
    in_bytes = [stride * size for stride in strides]
    array = (
        np.ndarray(shape, dtype, data, -memory.extent.low, in_bytes) if data else np.empty(shape)
    )
    offset = (memory.view.address - memory.origin) // size
    elements = _nested(array.tolist(), len(shape), len(shape), dtype == np.int8)
    return (
        f"Unranked Memref base@ = {memory.origin:#x} rank = {len(shape)} offset = {offset} "
        f"sizes = {list(shape)} strides = {list(strides)} data = \n"
        f"{elements if shape else f'[{elements}]'}\n"
    )


def _nested(items: Any, depth: int, rank: int, are_characters: bool) -> str:
    if depth:
        separator = ", " + "\n" * (depth > 1) + " " * (rank - depth + 1)
        return f"[{separator.join(_nested(i, depth - 1, rank, are_characters) for i in items)}]"
    if isinstance(items, complex):
        return f"({items.real:g},{items.imag:g})"
    if isinstance(items, float):
        return f"{'-' * (items != items and bool(np.signbit(items)))}{items:g}"
    return chr(items % 256) if are_characters else str(items)
