"""Lets the iterations of a Group loop share their block reductions."""

from collections.abc import Sequence
from functools import partial

from xdsl.ir import Operation, SSAValue

from ... import dialect as nv
from ...analysis.effects import may_abort, memory_effects
from ...analysis.indices.index_analysis import IndexAnalysis
from ...dialect.builder.op_builder import OpBuilder
from ...dialect.ops.control.structured import loops_in, yielded
from ...dialect.ops.memory.access import AccessOp
from ...dialect.traversal import block_of, body_of, ops_within
from ..base import DevicePass
from ..preconditions import AXES, REDUCTIONS, require
from ..rewriting import replace, unbind
from .block_reduction import ROOM_FOR_PARTIALS, BlockReductions
from .monoid import Values

_MOST_AT_ONCE, _USUAL, _MOST_OPS = 8, 4, 500


class MergeGroupsPass(DevicePass):
    """Lets several iterations of each Group loop share its block reductions."""

    name = "nv-merge-groups"

    def run_on_function(self, function: Operation) -> None:
        loops = [loop for loop in loops_in(function) if loop.binding is nv.ParallelType.Group]
        if loops and isinstance(function, nv.KernelOp):
            require(function, self.name, AXES, REDUCTIONS)
            if function.bound_axes is not None:
                return _merge_groups(function, loops)
        for loop in loops:
            unbind(loop, "Not grouped: it is in no kernel with bound loops.")


def _merge_groups(kernel: nv.KernelOp, loops: Sequence[nv.ForOp]) -> None:
    indices, in_block = IndexAnalysis(), BlockReductions(kernel)
    for loop in reversed(loops):
        count = indices.trip_count(loop)
        size = count if count and count <= _MOST_AT_ONCE else _USUAL
        problem = _problem(loop, size, in_block)
        unbind(loop, problem and f"Not grouped: {problem}.")
        if not problem:
            _merge(loop, size, size == count, in_block)
    for op in list(kernel.body.block.ops):
        if isinstance(op, nv.AllocOp) and op.result.first_use is None:
            block_of(op).erase_op(op)


def _phases(loop: nv.ForOp) -> list[list[Operation]]:
    """The body's ops. Each list but the last ends with a reduction."""
    phases: list[list[Operation]] = [[]]
    for op in body_of(loop.body.block):
        phases[-1].append(op)
        phases += [[]] if isinstance(op, nv.BlockReduceOp) else []
    return phases


def _problem(loop: nv.ForOp, size: int, in_block: BlockReductions) -> str | None:
    phases = _phases(loop)
    if len(phases) == 1:
        return "no block reduction is directly in it"
    if may_abort(loop):
        return "an assertion in it guards the later iterations"
    carried = set(loop.body.block.args[1:])
    users: dict[SSAValue | None, set[int]] = {}
    written: set[SSAValue | None] = set()
    by_counter: dict[SSAValue | None, set[int]] = {}
    count = 0
    for number, phase in enumerate(phases):
        for op in (inner for top in phase for inner in (top, *ops_within(top))):
            count += 1
            if phase is not phases[-1] and not carried.isdisjoint(op.operands):
                return "a reduction depends on the iteration before"
            if isinstance(op, nv.BlockReduceOp):
                if size * in_block.bytes_for(op.axes.data, op.value.type) > ROOM_FOR_PARTIALS:
                    return "the partial results would take too much shared memory"
                continue
            for root, _, _, writes, _ in memory_effects(op):
                users.setdefault(root, set()).add(number)
                written |= {root} if writes else set()
                subscripts = op.subscripts if isinstance(op, AccessOp) else ()
                own = {n for n, index in enumerate(subscripts) if index is loop.counter}
                by_counter[root] = by_counter.get(root, own) & own
    is_traced = None not in users or not written
    if not is_traced or any(len(users[root]) > 1 and not by_counter[root] for root in written):
        return "its iterations share a buffer across a reduction"
    return "its body is too long" if count > _MOST_OPS else None


def _merge(loop: nv.ForOp, size: int, is_whole: bool, in_block: BlockReductions) -> None:
    builder = OpBuilder.before(loop)
    if is_whole:
        replace(loop, _together(loop, size, builder, loop.lower, loop.initial, in_block))
        return
    stride = builder.apply(nv.MulOp, loop.step, size)
    iterations = builder.apply(
        nv.CeilDivOp, builder.apply(nv.SubOp, loop.upper, loop.lower), loop.step
    )
    groups = builder.apply(nv.DivOp, builder.apply(nv.MaxOp, iterations, 0), size)
    end = builder.apply(
        nv.AddOp, loop.lower, builder.apply(nv.MulOp, groups, stride), "grouped_end"
    )
    main = builder.insert(nv.ForOp(loop.lower, end, stride, loop.initial))
    inner, (counter, *carried) = builder.inside(main.body.block), main.body.block.args
    counter.name_hint = loop.counter.name_hint
    inner.yield_(_together(loop, size, inner, counter, carried, in_block))
    loop.operands = [end, loop.upper, loop.step, *main.results]


def _together(
    loop: nv.ForOp,
    size: int,
    builder: OpBuilder,
    start: SSAValue,
    carried: Values,
    in_block: BlockReductions,
) -> Values:
    """Copies each phase for every iteration before the next phase of any."""
    copies = [
        {loop.counter: builder.apply(nv.AddOp, start, builder.apply(nv.MulOp, loop.step, n))}
        for n in range(size)
    ]
    *early, last = _phases(loop)
    for *ops, reduction in early:
        assert isinstance(reduction, nv.BlockReduceOp)
        for mapping in copies:
            builder.copy(ops, mapping)
        values = [mapping.get(reduction.value, reduction.value) for mapping in copies]
        totals = in_block.reduce(
            builder, reduction.axes.data, values, partial(_join, reduction, copies)
        )
        for mapping, total in zip(copies, totals, strict=True):
            mapping[reduction.results[0]] = total
    for mapping in copies:
        mapping.update(zip(loop.body.block.args[1:], carried, strict=True))
        builder.copy(last, mapping)
        carried = [mapping.get(value, value) for value in yielded(loop.body)]
    return carried


def _join(
    reduction: nv.BlockReduceOp,
    copies: Sequence[dict[SSAValue, SSAValue]],
    builder: OpBuilder,
    left: Values,
    right: Values,
) -> Values:
    sides = zip(left, right, copies, strict=True)
    return [builder.inline(reduction.body, [a, b], mapping)[0] for a, b, mapping in sides]
