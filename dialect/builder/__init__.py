"""Writing kernels in Python: operators promote their operands and insert the casts."""

from .kernels import KernelBuilder, Variable
from .op_builder import OpBuilder
from .terms import Term, apply, constant, extent, maximum, minimum, thread_id, vector, where
from .tiles import (
    arange,
    atomic,
    broadcast_to,
    concatenate,
    dot,
    full,
    gather,
    load,
    reduce,
    scan,
    scatter,
    store,
    zeros,
)

__all__ = [
    "KernelBuilder",
    "OpBuilder",
    "Term",
    "Variable",
    "apply",
    "arange",
    "atomic",
    "broadcast_to",
    "concatenate",
    "constant",
    "dot",
    "extent",
    "full",
    "gather",
    "load",
    "maximum",
    "minimum",
    "reduce",
    "scan",
    "scatter",
    "store",
    "thread_id",
    "vector",
    "where",
    "zeros",
]
