"""Each example as a Triton user would write it, for the benchmarks with and without a GPU.

A rival is a function with the example's name. It takes the example's arguments, as NumPy arrays or
as tensors, and gives the launch that computes the same. Nothing here imports xdsl-nv, so that a
process that times Triton's start does not pay for ours.
"""
