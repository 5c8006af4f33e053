"""Writing kernels in Python: operators promote their operands and insert the casts."""

from .kernels import KernelBuilder, Variable
from .op_builder import OpBuilder
from .terms import Term, apply, constant, extent, maximum, minimum, thread_id, vector, where

__all__ = [
    "KernelBuilder",
    "OpBuilder",
    "Term",
    "Variable",
    "apply",
    "constant",
    "extent",
    "maximum",
    "minimum",
    "thread_id",
    "vector",
    "where",
]
