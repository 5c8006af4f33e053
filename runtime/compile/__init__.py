"""From a program's text to CUDA source and to a cubin."""
