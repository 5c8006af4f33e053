"""Ops on tiles, which all threads of a block execute together."""

from .base import is_elementwise

__all__ = ["is_elementwise"]
