"""The table of ATen operators that become linalg. Importing a family fills in its rows."""

from . import (
    attention,
    convolutions,
    creation,
    elementwise,
    gathers,
    matmuls,
    pooling,
    reductions,
    scans,
    scatters,
    views,
)
from .table import DECOMPOSED, RULES

__all__ = ["DECOMPOSED", "RULES"]

_FAMILIES = (
    attention,
    convolutions,
    creation,
    elementwise,
    gathers,
    matmuls,
    pooling,
    reductions,
    scans,
    scatters,
    views,
)
