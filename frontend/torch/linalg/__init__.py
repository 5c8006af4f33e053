"""Writes a function of linalg on tensors, as MLIR text."""
