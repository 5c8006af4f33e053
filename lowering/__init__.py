"""Prints legal nv IR as CUDA, and lets a larger compiler add rules for its own ops."""

from importlib import import_module

from .emitter import Emitter, lowers
from .expr import Expr, atom, c_cast, conditional, infix, prefix
from .helpers import register_helpers
from .module import emit_cuda
from .options import CudaOptions

__all__ = [
    "CudaOptions",
    "Emitter",
    "Expr",
    "atom",
    "c_cast",
    "conditional",
    "emit_cuda",
    "infix",
    "lowers",
    "prefix",
    "register_helpers",
]

for _group in ("aggregates", "control", "copies", "memory", "random", "scalar", "text", "threads"):
    import_module(f".rules_{_group}", __name__)
import_module(".rules_wgmma", __name__)
