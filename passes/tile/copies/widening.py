"""Finds the nests outside a loop with stages that would load a tile faster in wide chunks."""

from xdsl.ir import Operation

from .... import dialect as nv
from ....analysis.uniformity import Uniformity
from ....dialect.numerics.dtypes import dtype_of
from ....dialect.ops.control.structured import loops_in
from ....dialect.ops.effects import is_pure
from ....dialect.traversal import ancestors, block_of
from ....dialect.types.layout import element_bits, is_packed
from .by_threads import lanes_in_chunk
from .nests import NoCopy
from .row_nests import RowNest
from .transfers import is_uniform


def widen_tile_copies(kernel: nv.KernelOp, index_bits: int) -> None:
    nests: list[RowNest] = []
    for loop in loops_in(kernel):
        if not nests or not nests[-1].loops[0].is_ancestor(loop):
            try:
                nests += [nest] if _gains(nest := RowNest(loop), index_bits) else []
            except NoCopy:
                continue
    uniformity = Uniformity(kernel) if nests else None
    for nest in [nest for nest in nests if uniformity and is_uniform(nest.loops[0], uniformity)]:
        copy = nest.replace_nest()
        # It has barriers of its own.
        for barrier in filter(None, (_barrier_beside(copy, -1), _barrier_beside(copy, 1))):
            block_of(barrier).erase_op(barrier)


def _gains(nest: RowNest, index_bits: int) -> bool:
    array, tile = nest.load.memref, nest.store.memref
    dtype, outer = dtype_of(array.element_type), list(ancestors(nest.loops[0]))
    if dtype is None or dtype.kind not in nv.Kind.LANE or nest.load.hint:
        return False
    lanes = lanes_in_chunk(array, tile, element_bits(array.element_type, index_bits)) or 1
    # Row by row, threads that already take neighbouring elements would only gain barriers.
    is_whole = len(nest.loops) == len(tile.shape) and not nest.column_loop.cyclic
    is_slow = lanes > 1 and (is_whole or not nest.column_loop.binding.is_thread)
    return (
        (is_slow or is_packed(array))
        and any(loop.binding.is_thread for loop in nest.loops)
        # It is what the vectoriser left, for a head, a tail or unaligned rows.
        and not any(isinstance(op, nv.IfOp) and op.predicate for op in outer)
        # There it would join the copies that run ahead.
        and not (isinstance(outer[0], nv.ForOp) and outer[0].stages)
    )


def _barrier_beside(op: Operation, direction: int) -> nv.BarrierOp | None:
    other: Operation | None = op
    while other is op or (other is not None and is_pure(type(other))):
        other = other and (other.next_op if direction > 0 else other.prev_op)
    return other if isinstance(other, nv.BarrierOp) else None
