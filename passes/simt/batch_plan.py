"""Decides how many iterations of a thread-bound loop start their loads together."""

from math import inf

from xdsl.dialects.builtin import IntegerAttr, i64
from xdsl.ir import Operation, SSAValue

from ... import dialect as nv
from ...analysis.aliasing import Root
from ...analysis.effects import effects_within, is_speculatable, may_abort, may_synchronize
from ...analysis.indices.index_analysis import IndexAnalysis
from ...dialect.arch import WARP_SIZE
from ...dialect.numerics.dtypes import dtype_of, lane_type
from ...dialect.traversal import ancestors, blocks_of, body_of, is_inside, ops_within
from ...dialect.types.axes import TIDS
from ...dialect.types.layout import memory_of
from .invariant_loads import may_read
from .launch_shape import DEFAULT_THREADS
from .weights import own_weight

_BYTES_IN_FLIGHT, _LARGEST_BATCH = 32, 8
"""On a full SM that is twice what an H100 needs, and more would take registers from occupancy."""
_BUDGET = 128
"""The weight of a batch. While a warp runs a longer body, the loads of the others are in flight."""


def early_loads(loop: nv.ForOp) -> list[nv.LoadOp]:
    """The global loads that an iteration can start with, given only its counter."""
    if may_abort(loop) or any(map(may_synchronize, ops_within(loop))):
        return []
    known: set[SSAValue] = {loop.counter}
    written: list[Root] = []
    loads: list[nv.LoadOp] = []
    for op in body_of(loop.body.block):
        if all(value in known or not is_inside(value, loop) for value in op.operands):
            if is_speculatable(op):
                known.update(op.results)
            elif isinstance(op, nv.LoadOp) and _can_wait(op) and not may_read(op, written):
                loads.append(op)
        written += (effect.root for _, effect in effects_within(op) if effect.writes)
    return loads


def _can_wait(op: nv.LoadOp) -> bool:
    """Whether its result can wait in a register buffer without being touched."""
    if op.is_volatile or memory_of(op.memref) is not nv.Memory.GLOBAL:
        return False
    return dtype_of(lane_type(op.result.type)) is not None and (
        nv.layout_of(op.result.type).bits % 8 == 0
    )


def plan_batch(loop: nv.ForOp, indices: IndexAnalysis, is_apart: bool = False) -> None:
    """`is_apart` says that no iteration writes what another loads, though the buffers may alias."""
    if loop.unroll_count not in (None, 1) or not (loads := early_loads(loop)):
        return
    written = [effect.root for _, effect in effects_within(loop) if effect.writes]
    if not is_apart and any(may_read(load, written) for load in loads):
        return
    iterations = _iterations_of_a_thread(loop, indices)
    is_in_threads = any(isinstance(op, nv.ForOp) and op.binding.is_thread for op in ancestors(loop))
    # Rows that share a block seldom fill a batch, whose stores would still take registers.
    if written and is_in_threads and iterations == inf:
        return
    size = min(
        _BYTES_IN_FLIGHT // sum(nv.layout_of(load.result.type).size for load in loads),
        _LARGEST_BATCH,
        _BUDGET / _weight(loop, indices),
        iterations,
    )
    if size >= 2:
        loop.batch = IntegerAttr(1 << int(size).bit_length() - 1, i64)


def _weight(op: Operation, indices: IndexAnalysis) -> float:
    """Of one iteration, for a loop."""
    total = 0.0 if isinstance(op, nv.ConstantOp) else own_weight(op)
    for inner in (inner for block in blocks_of(op) for inner in body_of(block)):
        count = indices.trip_count(inner) if isinstance(inner, nv.ForOp) else 1
        is_endless = count is None or isinstance(inner, nv.WhileOp)
        total += inf if is_endless else count * _weight(inner, indices) if count else 0
    return total


def _iterations_of_a_thread(loop: nv.ForOp, indices: IndexAnalysis) -> float:
    """At most, in the block that the kernel is likely to get."""
    kernel = next((op for op in ancestors(loop) if isinstance(op, nv.KernelOp)), None)
    threads = (kernel and kernel.thread_limit) or DEFAULT_THREADS
    axis = list(TIDS).index(loop.binding)
    if block := kernel and kernel.required_block:
        threads = block[axis]
    elif axis:
        threads = max(threads // WARP_SIZE, 1)
    counts = (bound.constant for bound in indices.trip_count_bounds(loop))
    return min((-(-count // threads) for count in counts if count is not None), default=inf)
