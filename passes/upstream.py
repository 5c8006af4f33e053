"""The released name of `convert`."""

from .convert import (
    rules_arith,
    rules_control,
    rules_gpu,
    rules_linalg,
    rules_math,
    rules_memory,
    rules_vector,
)

__all__ = [
    "rules_arith",
    "rules_control",
    "rules_gpu",
    "rules_linalg",
    "rules_math",
    "rules_memory",
    "rules_vector",
]
