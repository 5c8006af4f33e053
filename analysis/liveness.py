"""Which ops a function's effects and results depend on."""

from xdsl.ir import Block, Operation

from ..dialect.traversal import blocks_of, is_terminator, ops_within
from .effects import is_removable


def live_ops(function: Operation) -> set[Operation]:
    """Of a loop or a branch that is live, so is all that it yields."""
    pending = [op for op in ops_within(function) if not (is_terminator(op) or is_removable(op))]
    pending.append(function)
    live: set[Operation] = set()
    while pending:
        if (op := pending.pop()) in live:
            continue
        live.add(op)
        owners = (value.owner for value in op.operands)
        pending += (owner for owner in owners if not isinstance(owner, Block))
        ends = (block.last_op for block in blocks_of(op))
        pending += (end for end in ends if end and is_terminator(end))
        if op is not function and (outer := op.parent_op()):
            pending.append(outer)
    return live
