"""What gathers and scatters share: checks of indices, and the meaning of a list of them."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import torch

from ..linalg.scalars import Scalar, index, require, scalar, where
from ..linalg.sizes import Size, is_static
from ..linalg.tensors import Indexed, Tensor, broadcasting, common_shape, counters
from ..linalg.types import Unsupported
from .checks import require_broadcasts

Indices: TypeAlias = Sequence[Tensor | None]
Check: TypeAlias = Callable[[Scalar, Size], Scalar]
"""Makes an index into a dimension of this size from an element of an index tensor."""


def in_range(op: str, wraps: bool = False) -> Check:
    """With `wraps`, a negative index counts from the end."""

    def check(place: Scalar, size: Size) -> Scalar:
        # In 64 bits, since an index may have only 32. Unsigned, a negative number is too large.
        place = _wrapped(place, size) if wraps else place.to(torch.int64)
        dimension = f"a dimension of size {size}" if is_static(size) else "its dimension"
        is_inside = place.to(torch.uint64) < scalar(size, torch.int64).to(torch.uint64)
        require(is_inside, f"{op}: an index is out of range for {dimension}")
        return index(place)

    return check


def unchecked(place: Scalar, size: Size) -> Scalar:
    return index(_wrapped(place, size))


def _wrapped(place: Scalar, size: Size) -> Scalar:
    place = place.to(torch.int64)
    return where(place < 0, place + size, place)


def is_mask(tensor: Tensor | torch.Tensor | None) -> bool:
    return tensor is not None and tensor.dtype in (torch.bool, torch.uint8)


class Selection:
    """The elements that `x[indices]` takes.

    The index tensors are broadcast together. Their shape replaces the dimensions that they index if
    those are neighbours, and otherwise comes first: for `x` of (5, 6, 7) and `i` of (2,),
    `x[:, i, i]` is (5, 2), and `x[i, :, i]` is (2, 6).
    """

    def __init__(self, x: Tensor, indices: Indices, check: Check) -> None:
        if any(map(is_mask, indices)):
            raise Unsupported("it takes a mask, so a size depends on the data")
        self._x, self._check = x, check
        self._tensors = {axis: each for axis, each in enumerate(indices) if each is not None}
        axes = list(self._tensors)
        self._common = common_shape([*self._tensors.values()]) if axes else []
        for each in self._tensors.values():
            if each.dtype not in (torch.int32, torch.int64) or axes[-1] >= x.rank:
                raise Unsupported("its indices must be integers, and no more than the dimensions")
            require_broadcasts(each.shape, self._common, "the indices must broadcast together")
        self._start = axes[0] if axes and axes[-1] - axes[0] == len(axes) - 1 else 0
        self.shape = [size for axis, size in enumerate(x.shape) if axis not in axes]
        self.shape[self._start : self._start] = self._common

    def operands(self) -> list[Indexed]:
        """The index tensors, for a linalg op with a loop for each dimension of `shape`."""
        own = counters(len(self.shape))[self._start :]
        moved = dict(zip(counters(len(self._common)), own, strict=False))
        operands = (broadcasting(each, self._common) for each in self._tensors.values())
        return [Indexed(each, [moved.get(at, at) for at in indices]) for each, indices in operands]

    def source(self, at: Sequence[Scalar], elements: Sequence[Scalar] = ()) -> list[Scalar]:
        """Where in `x` an element is. Without the `elements` of the operands, it loads them."""
        elements = elements or [self._load(each, at) for each in self.operands()]
        given = dict(zip(self._tensors, elements, strict=True))
        others = iter([*at[: self._start], *at[self._start + len(self._common) :]])
        return [
            self._check(given[axis], size) if axis in given else next(others)
            for axis, size in enumerate(self._x.shape)
        ]

    def _load(self, operand: Indexed, at: Sequence[Scalar]) -> Scalar:
        values = dict(zip(counters(len(at)), at, strict=True))
        return operand.tensor.at(*(values.get(each, each) for each in operand.indices))


def along(axis: int, indices: Tensor) -> Indices:
    if indices.rank > 1:
        raise Unsupported("its indices must be a vector")
    return [*[None] * axis, indices]


def on_device_of(x: Any, indices: Sequence[Any]) -> list[Any] | None:
    """While tracing: the indices, if a copy to the GPU is all that keeps the op from being ours."""
    is_far = [each is not None and each.dim() > 0 and each.device != x.device for each in indices]
    if x.is_cpu or not any(is_far):
        return None
    return [each.to(x.device) if far else each for each, far in zip(indices, is_far, strict=True)]
