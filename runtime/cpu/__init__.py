"""Runs a kernel's C++ on the CPU, with its threads as fibers."""

from .module import CpuModule

__all__ = ["CpuModule"]
