"""From MLIR's own dialects to nv.

Ops are read by their names and properties, so xDSL need not have a class for one.
"""

from . import (
    rules_arith,
    rules_control,
    rules_gpu,
    rules_index,
    rules_linalg,
    rules_math,
    rules_memory,
    rules_print,
    rules_strided,
    rules_vector,
    rules_vector_memory,
    rules_vector_reduce,
)

__all__ = [
    "rules_arith",
    "rules_control",
    "rules_gpu",
    "rules_index",
    "rules_linalg",
    "rules_math",
    "rules_memory",
    "rules_print",
    "rules_strided",
    "rules_vector",
    "rules_vector_memory",
    "rules_vector_reduce",
]
