"""Launching kernels through the CUDA driver."""
