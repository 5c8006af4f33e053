"""Recognises upstream's idiom in which every thread stores a block's total to the same place."""

from xdsl.ir import BlockArgument, Operation, SSAValue

from ... import dialect as nv
from ...dialect.errors import name_of
from ...dialect.types.attributes import THREAD_AXES
from .purity import only_computes

_LAUNCH_VALUES = ("gpu.block_id", "gpu.block_dim", "gpu.grid_dim", "nv.extent")
_MOST_VISITED = 64


def stores_block_total(store: Operation) -> bool:
    """Whether its operands are equal in all of a block, and one comes from a gpu.all_reduce."""
    pending, seen, has_total = list(store.operands), set[SSAValue](), False
    while pending and len(seen) < _MOST_VISITED:
        if (value := pending.pop()) in seen:
            continue
        seen.add(value)
        if isinstance(value, BlockArgument):
            if not isinstance(value.block.parent_op(), nv.KernelOp):
                return False
        elif not isinstance(op := value.owner, Operation) or op.parent is not store.parent:
            return False
        elif name_of(op) == "gpu.all_reduce":
            has_total = True
        elif only_computes(op):
            pending += op.operands
        elif not (name_of(op) in _LAUNCH_VALUES or _is_block_id(op)):
            return False
    return has_total and not pending


def _is_block_id(op: Operation) -> bool:
    return isinstance(op, nv.IdOp) and op.axis.data in THREAD_AXES[:3]
