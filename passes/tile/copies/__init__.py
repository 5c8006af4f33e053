"""Copies of tiles between global and shared memory, and the software pipeliner."""
