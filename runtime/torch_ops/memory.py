"""Which memory a PyTorch tensor covers."""

import torch

from .internals import share_storage


def reach(tensor: torch.Tensor) -> int:
    """How many elements lie from its first to its last."""
    steps = zip(tensor.shape, tensor.stride(), strict=True)
    return tensor.numel() and 1 + sum((size - 1) * stride for size, stride in steps)


def may_overlap(one: torch.Tensor, other: torch.Tensor) -> bool:
    if not share_storage(one, other):
        return False
    ends = (each.data_ptr() + reach(each) * each.element_size() for each in (one, other))
    return max(one.data_ptr(), other.data_ptr()) < min(ends)
