"""How a traced tensor lies in memory."""

from typing import Any, NamedTuple, Self

import torch

from .linalg.sizes import Shape, Size, are_equal, functions, is_static, size_of


class Layout(NamedTuple):
    shape: tuple[Size, ...]
    strides: tuple[Size, ...]
    offset: Size

    @classmethod
    def of(cls, tensor: Any) -> Self:
        shape, strides = (tuple(map(size_of, each)) for each in (tensor.shape, tensor.stride()))
        return cls(shape, strides, size_of(tensor.storage_offset()))

    @property
    def order(self) -> list[int] | None:
        """The permutation that makes it contiguous, unless it has gaps or overlaps itself."""
        axes = list(range(len(self.shape)))
        left, inner, step = [axis for axis in axes if self.shape[axis] != 1], list[int](), 1
        while left and 0 not in self.shape:
            fitting = [axis for axis in left if are_equal(_if_not_empty(self.strides[axis]), step)]
            if not fitting:
                return None
            left.remove(fitting[-1])
            inner.insert(0, fitting[-1])
            step *= _if_not_empty(self.shape[fitting[-1]])
        return axes if inner == sorted(inner) else [n for n in axes if n not in inner] + inner


def _if_not_empty(size: Size) -> Size:
    """PyTorch's strides take each size as at least 1."""
    if is_static(size):
        return size

    def without_one(*operands: Size) -> Size:
        return functions.Max(*(each for each in operands if each != 1))

    return size.replace(functions.Max, without_one)


def aligned(tensor: torch.Tensor) -> torch.Tensor:
    """Weights that are mapped from a file may start at any byte, which only a CPU can bear."""
    return tensor.clone() if tensor.data_ptr() % tensor.element_size() else tensor


def require_shape(tensor: torch.Tensor, shape: Shape) -> None:
    if list(tensor.shape) != list(shape):
        raise RuntimeError(
            f"a size depends on data: the ops that follow need {list(shape)}, "
            f"but the data gave {list(tensor.shape)}"
        )


def storage_size(shape: Shape, strides: Shape) -> int:
    """In elements, from the first to the last."""
    return 1 + sum(max(size - 1, 0) * stride for size, stride in zip(shape, strides, strict=True))


def viewed_as(
    dense: torch.Tensor, dtype: torch.dtype, shape: Shape, strides: Shape
) -> torch.Tensor:
    """A program's result has a signless dtype, and its dimensions in the order of memory.

    Autograd must not take it for a view, or it would refuse an update in place.
    """
    return (
        (dense if dense.dtype is dtype else dense.view(dtype)).as_strided(shape, strides).detach()
    )


def copied_to(
    dense: torch.Tensor, dtype: torch.dtype, shape: Shape, strides: Shape, offset: int
) -> torch.Tensor:
    """For the rare result that has gaps or an offset, as one of `empty_strided` may."""
    storage = dense.new_empty(offset + storage_size(shape, strides), dtype=dtype)
    # Where elements overlap they are equal, but `copy_` refuses a stride of zero.
    once = tuple(slice(None if stride else 1) for stride in strides)
    result = storage.as_strided(shape, strides, offset)
    result[once].copy_(dense.view(dtype)[once])
    return result.detach()
