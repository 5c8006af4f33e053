"""The ops of host functions, which allocate buffers and launch kernels."""
