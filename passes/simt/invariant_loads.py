"""Takes a loop's invariant loads out of its vector form, with what is computed from them alone.

In `for i: y[t, i] = table[position[t], i]`, the row of the table is known only after a load. Once
that load stands before the loop, the table's access is like any other. Three things make that safe:

- The load is made only if the loop has at least two iterations that would all make it. So it cannot
  fault where the loop would not, and no iteration of a parallel loop may write its element.
- The vector loop runs only if its stores are apart from that element, which the plan tests.
- Until that is known, a value that a store of the first iteration may have changed is only a guess,
  so no other load is made at an address that comes from it.
"""

from collections.abc import Sequence

from xdsl.ir import Operation, SSAValue

from ... import dialect as nv
from ...analysis.aliasing import Root, may_alias, roots_of
from ...analysis.effects import effects_within, is_speculatable
from ...dialect.builder.op_builder import OpBuilder
from ...dialect.numerics.dtypes import dtype_of
from ...dialect.traversal import body_of, is_inside
from ...dialect.types.layout import memory_of

_MOST_LOADS = 8
"""Each holds a register for the whole loop."""


def hoist_invariants(loop: nv.ForOp) -> list[Operation]:
    """Moves ops of its own body before the loop, and gives them. The caller guards the loads."""
    hoisted: list[Operation] = []
    written: list[Root] = []
    guesses: set[SSAValue] = set()
    room = _MOST_LOADS
    for op in body_of(loop.body.block):
        is_guess = not guesses.isdisjoint(op.operands)
        can_go = not any(is_inside(value, loop) for value in op.operands)
        if isinstance(op, nv.LoadOp):
            can_go = can_go and room > 0 and not is_guess and _is_plain(op)
            is_guess = can_go and may_read(op, written)
            # Before that store, shared memory may be uninitialised.
            can_go = can_go and not (is_guess and memory_of(op.memref) is nv.Memory.SHARED)
            room -= can_go
        else:
            can_go = can_go and (is_speculatable(op) or isinstance(op, nv.ScalarOp))
        if can_go:
            hoisted.append(OpBuilder.before(loop).move(op))
            guesses.update(op.results if is_guess else ())
        else:
            written += (effect.root for _, effect in effects_within(op) if effect.writes)
    return hoisted


def _is_plain(load: nv.LoadOp) -> bool:
    is_scalar = dtype_of(load.result.type) is not None
    return is_scalar and not load.is_volatile and memory_of(load.memref) is not nv.Memory.REGISTER


def may_read(load: nv.LoadOp, roots: Sequence[Root]) -> bool:
    return any(may_alias(own, root) for own in roots_of(load.buffer) for root in roots)
