"""Guards the ops that only some threads are to run."""

from collections.abc import Mapping

from xdsl.ir import Block, Operation

from ... import dialect as nv
from ...analysis.axes import Axes
from ...analysis.effects import is_speculatable
from ...analysis.executors import Executors
from ...analysis.grid_dependences import refuse_result_across_blocks
from ...dialect import ParallelTypeBitmap, ParallelTypeBitmapAttr
from ...dialect.builder.op_builder import OpBuilder
from ...dialect.ops.control.structured import is_control_flow
from ...dialect.ops.scalar.base import ComparisonOp
from ...dialect.traversal import block_of, blocks_of, body_of
from ...dialect.types.axes import NO_AXES
from ...dialect.types.layout import is_memref
from ..base import DevicePass
from ..preconditions import AXES, PREDICATES, REDUCTIONS, SPLIT, require
from ..rewriting import guard
from .block_reduction import BlockReductions


class PredicatePass(DevicePass):
    """Leaves to one thread the writes that several would repeat."""

    name = "nv-predicate"

    def run_on_kernel(self, kernel: nv.KernelOp) -> None:
        require(kernel, self.name, AXES, SPLIT, REDUCTIONS)
        if not PREDICATES.is_pending(kernel):
            return
        executors = Executors(kernel, axes := Axes.stated_on(kernel))
        if executors.needs_broadcast:
            reductions = BlockReductions(kernel)
            for op, along in executors.needs_broadcast.items():
                if along.has_bid():
                    refuse_result_across_blocks(op)
                _broadcast(op, along, axes, reductions)
            executors = Executors(kernel, axes)
        _guard_runs(kernel.body.block, NO_AXES, executors.only_first, axes)
        kernel.runs_once = None


def _broadcast(
    op: Operation, along: ParallelTypeBitmap, axes: Axes, reductions: BlockReductions
) -> None:
    """Hands the first thread's results to the others, as late as it can."""
    user = op.results[0].get_user_of_unique_use() if len(op.results) == 1 else None
    if isinstance(user, ComparisonOp) and user.parent is op.parent and not along & axes.explicit:
        op = user  # Its answer takes less room, and is the same for all if no id can enter it.
    uses = [(result.index, use) for result in op.results for use in result.uses]
    users = {block_of(op).find_ancestor_op_in_block(use.operation) for _, use in uses}
    first: Operation | None = op
    while first not in users:
        assert first is not None
        first = first.next_op
    assert first is not None
    shared = reductions.reduce(OpBuilder.before(first), along, op.results, lambda _, a, b: a)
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
            condition = OpBuilder.before(ops[0]).is_first_along(axes.types(along))
            kind = nv.Predicate.ReductionWrite if along & reduced else nv.Predicate.Inline
            guard(ops, condition, kind).only_first = ParallelTypeBitmapAttr(along)
        run.clear()

    for op in body_of(block):
        own = only[op] - outer
        for inner in blocks_of(op) if is_control_flow(op) else ():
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
            OpBuilder.before(next(iter(run))).move(op)
        else:
            close()
    close()
