"""The table of ATen operators that become linalg. Each other file fills in a family's rows."""

from importlib import import_module
from pkgutil import iter_modules

from .table import DECOMPOSED, REWRITES, RULES

__all__ = ["DECOMPOSED", "REWRITES", "RULES"]

for _family in iter_modules(__path__):
    import_module(f".{_family.name}", __name__)
