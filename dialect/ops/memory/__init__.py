"""Buffers, pointers and atomics."""
