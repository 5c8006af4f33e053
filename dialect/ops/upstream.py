"""Tells MLIR's own ops from others, without importing their dialects."""

from xdsl.ir import Operation

from ..errors import name_of
from .base import NvOp

UPSTREAM_DIALECTS = (
    *("arith", "math", "complex", "scf", "affine", "memref", "vector", "gpu", "linalg", "cf", "ub"),
    *("index", "printf", "tensor", "bufferization"),
)


def is_upstream(op: Operation) -> bool:
    return not isinstance(op, NvOp) and name_of(op).partition(".")[0] in UPSTREAM_DIALECTS


def holds_upstream(root: Operation) -> bool:
    """Whether it is such an op, or has one inside."""
    pending, others = [root], set[type]()
    while pending:
        for op in (op for region in pending.pop().regions for b in region.blocks for op in b.ops):
            if op.__class__ not in others and is_upstream(op):
                return True
            others.add(op.__class__)
            if op.regions:
                pending.append(op)
    return is_upstream(root)
