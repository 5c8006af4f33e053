"""Kernels, the rules that hold across a whole one, and lowered source."""
