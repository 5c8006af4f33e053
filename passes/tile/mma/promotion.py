"""Finds where a nest's accumulator can stay in registers over the serial loop around it.

    for k { copy tiles; for m, n { sums[m, n] = sums[m, n] + ... } }

becomes a load of `sums`, the loop, and a store. A block with too few warps to hold all of `sums`
runs all three again for each further share. So the loop may do nothing that it could not repeat.
"""

from collections.abc import Sequence

from xdsl.ir import Operation, SSAValue

from .... import dialect as nv
from ....analysis.aliasing import may_alias
from ....analysis.effects import effects_within, is_speculatable
from ....analysis.indices.index_analysis import IndexAnalysis
from ....dialect.builder.op_builder import OpBuilder
from ....dialect.traversal import backward_slice, body_of, ops_within
from ..copies.transfers import Copy, is_load_copy
from .nest import Nest, has_effects
from .windows import is_ordered, is_plain


def accumulating_loop(nest: Nest) -> nv.ForOp | None:
    """If there is one, it also moves what locates the accumulator out of that loop."""
    loop, load, store = nest.op.parent_op(), nest.initial.owner, [None, *nest.epilogue][-1]
    if not isinstance(loop, nv.ForOp) or loop.binding is not nv.ParallelType.Serial or loop.results:
        return None
    if not (isinstance(load, nv.LoadOp) and isinstance(store, nv.StoreOp) and load in nest.ops):
        return None
    if not (_only_accumulates(nest, load, store) and _is_repeatable(loop, nest)):
        return None
    others = (effect for op, effect in effects_within(loop) if op not in (load, store))
    if any(may_alias(effect.root, load.buffer) for effect in others):
        return None
    body = [op for op in body_of(loop.body.block) if op is not nest.op]
    wanted = [*load.operands, *(bound for each in nest.loops[:2] for bound in each.operands[:3])]
    wanted += (value for op in nest.epilogue for value in op.operands)
    sources = backward_slice(wanted, [*body, *nest.ops])
    if not all(map(is_speculatable, [*sources, *nest.epilogue[:-1]])):
        return None
    if loop.counter in (*wanted, *(value for op in sources for value in op.operands)):
        return None
    for op in (op for op in sources if op in body):
        OpBuilder.before(loop).move(op)
    return loop


def _only_accumulates(nest: Nest, load: nv.LoadOp, store: nv.StoreOp) -> bool:
    indices = IndexAnalysis()
    return (
        is_plain(load)
        and is_plain(store)
        and load.buffer is store.buffer
        and [*map(indices.of, load.indices)] == [*map(indices.of, store.indices)]
        and store.value is nest.result
        and load.result.has_one_use()
    )


def _is_repeatable(loop: nv.ForOp, nest: Nest) -> bool:
    """Whether all else that it does is to fill the same shared cells, each time before the nest.

    The nest then never sees what a later iteration of an earlier run has left.
    """
    body = body_of(loop.body.block)
    position, inner = body.index(nest.op), list(ops_within(loop))

    def is_fixed(values: Sequence[SSAValue]) -> bool:
        sources = backward_slice(values, inner)
        inputs = (*values, *(value for op in sources for value in op.operands))
        return loop.counter not in inputs and all(map(is_speculatable, sources))

    def fills(op: Operation) -> bool:
        if isinstance(op, Copy):
            rows = (each for region in op.regions for each in body_of(region.block))
            is_same = isinstance(op.target.owner, nv.AllocOp) and is_fixed(op.target_indices)
            return is_load_copy(op) and is_same and all(map(_only_reads_arrays, rows))
        if isinstance(op, nv.StoreOp):
            return is_plain(op) and is_fixed(op.indices)
        if isinstance(op, nv.ForOp) and not op.results and is_fixed(op.operands):
            is_in_block = not op.binding.is_parallel or op.binding.is_thread
            return is_in_block and all(map(fills, body_of(op.body.block)))
        return _only_reads_arrays(op)

    return all(map(fills, body[:position])) and all(map(_only_reads_arrays, body[position + 1 :]))


def _only_reads_arrays(op: Operation) -> bool:
    if isinstance(op, nv.BarrierOp):
        return True
    is_global = all(effect.memory is nv.Memory.GLOBAL for _, effect in effects_within(op))
    return is_global and not has_effects(op) and not is_ordered(op)
