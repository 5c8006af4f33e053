"""Host programs: from upstream's functions to `nv.host` and the kernels that it launches."""
