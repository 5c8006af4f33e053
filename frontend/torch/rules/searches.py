"""Operators that find places in a sorted sequence, by a binary search for each element."""

from collections.abc import Callable
from typing import Any

import torch

from ..linalg.control import for_range
from ..linalg.scalars import Scalar, ceil_log2, index, minimum, require, scalar, where
from ..linalg.scans import cumsum
from ..linalg.sizes import Size, size_of
from ..linalg.tensors import Tensor, elementwise, generate, positions
from ..linalg.types import TensorType, Unsupported, computed_in
from .checks import require_some
from .elementwise import promoted
from .indexing import in_range
from .table import aten, converts


def partition_point(size: Size, is_before: Callable[[Scalar], Scalar]) -> Scalar:
    """The first index at which `is_before` no longer holds, or the size.

    All threads take as many steps. With a constant size there is no loop, so it can be fused.
    """

    def halve(_: object, low: Scalar, high: Scalar) -> list[Scalar]:
        middle = low + ((high - low) >> 1)
        goes_up = is_before(minimum(middle, size - 1)) & (low < high)
        return [where(goes_up, middle + 1, low), where(goes_up, high, middle)]

    bounds, steps = [index(0), index(size)], ceil_log2(size_of(size + 1))
    if not isinstance(steps, int):
        return for_range(0, steps, bounds, halve)[0]
    for step in range(steps):
        bounds = halve(step, *bounds)
    return bounds[0]


@converts(aten.searchsorted)
def searchsorted(
    out: TensorType,
    sequence: Tensor,
    values: Any,
    *,
    out_int32: bool,
    right: bool,
    side: str | None = None,
    sorter: Tensor | None = None,
) -> Tensor:
    dtype, size = promoted(sequence, values), sequence.shape[-1]

    def element(value: Any) -> Scalar:
        row = positions(sequence.rank - 1)
        value = scalar(value, dtype).to(computed_in(dtype))

        def is_before(place: Scalar) -> Scalar:
            if sorter is not None:
                place = in_range("searchsorted")(sorter.at(*row, place), size)
            found = sequence.at(*row, place).to(dtype).widened()
            # Negated, so that a NaN goes to the end.
            return ~(found > value if right or side == "right" else found >= value)

        return partition_point(size, is_before).to(out.dtype)

    return elementwise(element, values, shape=out.shape)


@converts(aten.bucketize)
def bucketize(out: TensorType, values: Any, boundaries: Tensor, **options: Any) -> Tensor:
    if boundaries.rank != 1:
        raise Unsupported("its boundaries must be a vector")
    return searchsorted(out, boundaries, values, **options)


@converts(aten.repeat_interleave.Tensor)
def repeated_indices(out: TensorType, repeats: Tensor, *, output_size: Size | None) -> Tensor:
    if output_size is None:
        raise Unsupported("without output_size, its size depends on the data")
    require_some(size := repeats.shape[0], "repeat_interleave: there are no repeats")

    def checked(number: Scalar) -> Scalar:
        require(number >= 0, "repeat_interleave: a number of repeats is negative")
        return number

    ends = cumsum(elementwise(checked, repeats), 0, torch.int64)

    def element(n: Scalar) -> Scalar:
        is_right = ends.at(size - 1).equals(output_size)
        require(is_right, "repeat_interleave: output_size is not the sum of the repeats")
        return partition_point(size, lambda at: ends.at(at) <= n.to(torch.int64)).to(out.dtype)

    return generate(out.shape, element)
