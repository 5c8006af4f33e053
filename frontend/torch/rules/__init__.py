"""The table of ATen operators that become linalg. Importing a family fills in its rows."""

from . import creation, elementwise, matmuls, reductions, views
from .table import DECOMPOSED, RULES

__all__ = ["DECOMPOSED", "RULES"]

_FAMILIES = (creation, elementwise, matmuls, reductions, views)
