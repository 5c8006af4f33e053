"""PyTorch: our kernels as its operators, and a back end for `torch.compile`."""

from .custom_op import custom_op

__all__ = ["custom_op"]
