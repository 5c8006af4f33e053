"""Kernels as PyTorch's custom operators. It is imported only once PyTorch traces a call."""
