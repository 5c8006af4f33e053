"""Tile copies and pipelines, and the loops that are bound to Bulk and Mma."""
