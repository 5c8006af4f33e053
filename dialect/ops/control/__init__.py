"""Loops, branches and reductions."""
