"""Rejects a constant index that is out of bounds in code that always runs."""

from xdsl.ir import Block

from ..base import NvOp
from ..constant import constant_integer
from ..control.structured import ForOp


def verify_constant_indices(block: Block) -> None:
    """Folding leaves such indices in branches that are never taken, so those are not checked."""
    for op in block.ops:
        if isinstance(op, ForOp):
            lower, upper = constant_integer(op.lower), constant_integer(op.upper)
            if lower is not None and upper is not None and lower < upper:
                verify_constant_indices(op.body.block)
        elif isinstance(op, NvOp):
            op.check_constant_indices()
