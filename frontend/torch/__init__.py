"""PyTorch: our kernels as its operators, and a back end for `torch.compile`."""
