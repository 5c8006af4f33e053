"""From functions of linalg ops and parallel loops to fused kernels of bound loops."""
