"""Compiling kernels."""

from .compiler import Cubin, compile_cubin
from .errors import CompileError, MissingDependency
from .nvrtc import Resources

__all__ = ["CompileError", "Cubin", "MissingDependency", "Resources", "compile_cubin"]
