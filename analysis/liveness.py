"""Which ops and values a function's effects and results depend on."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from xdsl.ir import Block, Operation, SSAValue

from .. import dialect as nv
from ..dialect.ops.control.structured import is_control_flow
from ..dialect.traversal import blocks_of, is_terminator, ops_within
from .effects import is_removable


class Slots(NamedTuple):
    """Values that a loop or a branch passes on. The nth of each list are live or dead together."""

    senders: Sequence[tuple[Operation, int]]
    """Each op, with the position from which its operands are passed."""
    receivers: Sequence[Sequence[SSAValue]]


def slots_of(op: Operation) -> list[Slots]:
    if not is_control_flow(op):
        return []
    blocks = blocks_of(op)
    ends = [(end, 0) for block in blocks if (end := block.last_op) and is_terminator(end)]
    if isinstance(op, nv.IfOp):
        return [Slots(ends, [op.results])]
    if isinstance(op, nv.ForOp):
        return [Slots([(op, 3), *ends], [blocks[0].args[1:], op.results])]
    return [
        Slots([(op, 0), *ends[1:]], [blocks[0].args]),
        Slots([(ends[0][0], 1)], [blocks[1].args, op.results]),
    ]


def live_in(function: Operation) -> set[Operation | SSAValue]:
    """A loop or a branch that is live may still have dead results."""
    needs: dict[SSAValue, Sequence[SSAValue]] = {}
    own_operands: dict[Operation, int] = {}
    for slots in (slots for op in ops_within(function) for slots in slots_of(op)):
        own_operands.update(slots.senders)
        for n, receivers in enumerate(zip(*slots.receivers, strict=True)):
            sent = [op.operands[first + n] for op, first in slots.senders]
            needs |= dict.fromkeys(receivers, (*receivers, *sent))

    def inputs(node: Operation | SSAValue) -> Iterator[Operation | SSAValue]:
        if isinstance(node, SSAValue):
            yield from needs.get(node, ())
            yield from () if isinstance(node.owner, Block) else [node.owner]
            return
        yield from node.operands[: own_operands.get(node)]
        yield from (end for b in blocks_of(node) if (end := b.last_op) and is_terminator(end))
        if node is not function and (outer := node.parent_op()):
            yield outer

    pending: list[Operation | SSAValue] = [function]
    pending += (op for op in ops_within(function) if not (is_terminator(op) or is_removable(op)))
    live: set[Operation | SSAValue] = set()
    while pending:
        if (node := pending.pop()) not in live:
            live.add(node)
            pending += inputs(node)
    return live
