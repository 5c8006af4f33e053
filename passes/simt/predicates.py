"""Guards the ops that only some threads are to run."""

from collections.abc import Mapping

from xdsl.ir import Block, Operation

from ... import dialect as nv
from ...analysis.axes import Axes
from ...analysis.effects import CONTROL, is_speculatable
from ...analysis.executors import Executors
from ...dialect import ParallelTypeBitmap, ParallelTypeBitmapAttr, marks
from ...dialect.ops.scalar.base import ComparisonOp
from ...dialect.types.axes import NO_AXES
from ...dialect.types.layout import is_memref
from .block_reduction import BlockReductions
from .building import Build, block_of, blocks_of, body_of, guard
from .segments import refuse_result_across_blocks


def add_predicates(kernel: nv.KernelOp, axes: Axes) -> None:
    executors = Executors(kernel, axes)
    if executors.wanted_elsewhere:
        reductions = BlockReductions(kernel)
        for op, along in executors.wanted_elsewhere.items():
            if along.has_bid():
                refuse_result_across_blocks(op)
            _broadcast(op, along, reductions)
        executors = Executors(kernel, axes)
    _guard_runs(kernel.body.block, NO_AXES, executors.only, axes)


def _broadcast(op: Operation, along: ParallelTypeBitmap, reductions: BlockReductions) -> None:
    """Hands the first thread's results to the others, as late as it can."""
    user = op.results[0].get_user_of_unique_use() if len(op.results) == 1 else None
    if isinstance(user, ComparisonOp) and user.parent is op.parent:
        op = user  # Its answer takes less room.
    uses = [(result.index, use) for result in op.results for use in result.uses]
    users = {block_of(op).find_ancestor_op_in_block(use.operation) for _, use in uses}
    first: Operation | None = op
    while first not in users:
        assert first is not None
        first = first.next_op
    assert first is not None
    shared = reductions.reduce(Build.before(first), along, op.results, lambda _, a, b: a)
    for value in shared:
        value.name_hint = "from_first"
    for index, use in uses:
        use.operation.operands[use.index] = shared[index]


def _guard_runs(
    block: Block,
    outer: ParallelTypeBitmap,
    only: Mapping[Operation, ParallelTypeBitmap],
    axes: Axes,
) -> None:
    run: dict[Operation, None] = {}
    along = reduced = NO_AXES

    def close() -> None:
        if ops := list(run):
            condition = Build.before(ops[0]).is_first_along(axes.types(along))
            kind = nv.Predicate.ReductionWrite if along & reduced else nv.Predicate.Inline
            guard(ops, condition, kind).attributes[marks.ONLY_FIRST] = ParallelTypeBitmapAttr(along)
        run.clear()

    for op in body_of(block):
        own = only[op] - outer
        for inner in blocks_of(op) if isinstance(op, CONTROL) else ():
            _guard_runs(inner, only[op], only, axes)
        if not (is_speculatable(op) or isinstance(op, nv.AllocOp)):
            if own != along:
                close()
            along = own
            reduced |= op.axes.data if isinstance(op, nv.BlockReduceOp) else NO_AXES
            if own:
                run[op] = None
        elif run and not along - own and not any(map(is_memref, op.result_types)):
            run[op] = None
        elif run and not any(operand.owner in run for operand in op.operands):
            Build.before(next(iter(run))).move(op)
        else:
            close()
    close()
