"""Each example as a Triton user would write it, for the benchmarks with and without a GPU.

A rival takes the example's arguments, as NumPy arrays or as tensors, and gives the launches that
compute the same. by_name.py and suite.py list them, and in_torch.py has the suite in PyTorch.
Nothing here imports xdsl-nv, so that a process that times Triton's start does not pay for ours.
"""
