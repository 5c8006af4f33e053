"""Ways to write kernels other than MLIR text."""
