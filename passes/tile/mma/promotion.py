"""Finds where a nest's accumulator can stay in registers over the serial loop around it.

    for k { copy tiles; for m, n { sums[m, n] = sums[m, n] + ... } }

becomes a load of `sums`, the loop, and a store. A block with too few warps to hold all of `sums`
runs all three again for each further share. So the loop may do nothing that it could not repeat.
"""

from itertools import takewhile

from xdsl.ir import Operation

from .... import dialect as nv
from ....analysis.aliasing import may_alias
from ....analysis.effects import effects_within, is_speculatable, may_synchronize
from ....analysis.indices.index_analysis import IndexAnalysis
from ....dialect.builder.op_builder import OpBuilder
from ....dialect.ops.constant import constant_of
from ....dialect.traversal import backward_slice, body_of
from ..copies.transfers import Copy, is_load_copy
from .nest import Nest, has_effects
from .windows import is_plain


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


def copies_before(nest: Nest) -> list[Copy]:
    """Those in its block that fill the same part of a shared buffer each time."""
    assert nest.op.parent is not None
    return [
        op
        for op in takewhile(lambda op: op is not nest.op, nest.op.parent.ops)
        if isinstance(op, Copy) and is_load_copy(op) and all(map(constant_of, op.target_indices))
    ]


def _is_repeatable(loop: nv.ForOp, nest: Nest) -> bool:
    """Whether it only copies the tiles that the nest then reads."""
    copies = copies_before(nest)
    others: list[Operation] = [
        op for op in body_of(loop.body.block) if op is not nest.op and op not in copies
    ]
    others += (op for copy in copies for region in copy.regions for op in body_of(region.block))
    reads = (effect for op in others for _, effect in effects_within(op))
    return all(effect.memory is nv.Memory.GLOBAL for effect in reads) and not any(
        has_effects(op) or any(map(may_synchronize, op.walk())) for op in others
    )
