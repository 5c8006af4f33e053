"""Starts a thread-bound vector loop at its row's first aligned element, so any row can use it.

Take a row of 13 floats that starts one element past a multiple of 16 bytes. The vectors start at
element 3, and cover 8. The scalar loop then counts from 8 to 13 as it does after any 8, but takes
elements 0, 1 and 2, which are the *head*, and then 11 and 12. So a head needs no loop of its own.
"""

from xdsl.ir import Operation, SSAValue

from ... import dialect as nv
from ...analysis.indices.index_analysis import IndexAnalysis
from ...dialect.builder.op_builder import OpBuilder
from ...dialect.ops.memory.access import AccessOp
from ...dialect.traversal import block_of
from ...dialect.types.layout import sizes_of
from .vector_body import neighbouring_draws
from .vector_plan import VectorPlan, alignment_in_bits, bits_of, is_global

_SHORTEST_ROW, _HIGHEST_START = 1024, 2**30


def row_to_align(loop: nv.ForOp, plan: VectorPlan, indices: IndexAnalysis) -> Operation | None:
    """The loop's one vector load, if it is worth a head that the stores are likely to share."""
    loads = [op for op in plan.offsets if isinstance(op, nv.LoadOp)]
    if len(loads) != 1 or plan.inner_offsets or neighbouring_draws(loop, plan, indices):
        return None
    counts = (count.constant for count in indices.trip_count_bounds(loop))
    if any(count is not None and count < _SHORTEST_ROW for count in counts):
        return None
    # Adding a head to a start near the end of `index` would overflow.
    if not loop.binding.is_thread or indices.ranges.of(loop.lower).high > _HIGHEST_START:
        return None
    # Finding a head would add a tenth to the instructions of a short copy whose rows have none.
    is_cheap = loop.results or any(isinstance(op, nv.BlockReduceOp) for op in block_of(loop).ops)
    if not (is_cheap or has_odd_rows(loads[0], plan)):
        return None
    bits = bits_of(loads[0])
    are_alike = all(
        is_global(op) and bits_of(op) == bits and has_odd_rows(op, plan) is not False
        for op in plan.offsets
    )
    return loads[0] if are_alike and bits % 8 == 0 else None


def has_odd_rows(op: Operation, plan: VectorPlan) -> bool | None:
    """Whether most rows of its buffer are misaligned; None if that depends on the array passed."""
    assert isinstance(op, AccessOp)
    *rows, length = sizes_of(op.memref)
    if all(size == 1 for size in rows):
        return False
    return None if length is None else length * bits_of(op) % alignment_in_bits(op, plan) != 0


def take_head_too(loop: nv.ForOp, lower: SSAValue, aligned: SSAValue) -> None:
    """Makes the scalar loop's first iterations those from `lower` up to `aligned`."""
    counter, block = loop.counter, loop.body.block
    uses, builder = list(counter.uses), OpBuilder.before(loop).at(block, block.first_op)
    in_head = builder.apply(
        nv.AddOp, lower, builder.apply(nv.SubOp, counter, loop.lower), "in_head"
    )
    (chosen,) = builder.select(builder.apply(nv.LtOp, in_head, aligned), [in_head], [counter])
    chosen.name_hint, counter.name_hint = counter.name_hint, "in_tail"
    for use in uses:
        use.operation.operands[use.index] = chosen
