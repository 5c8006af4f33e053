"""Nests of three loops that are bound to Mma."""
