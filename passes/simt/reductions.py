"""Lets each thread reduce its own iterations, and then joins the threads' and blocks' shares."""

from collections.abc import Sequence

from xdsl.dialects.builtin import UnitAttr, i1
from xdsl.ir import SSAValue

from ... import dialect as nv
from ...analysis.axes import Axes
from ...analysis.reductions import ParallelReduction, ReductionLoop, reduction_loops
from ...dialect import ParallelType
from ...dialect.builder.op_builder import OpBuilder
from ...dialect.ops.control.reductions import Leaf, Path, leaves_of
from ...dialect.ops.control.structured import loops_in
from ...dialect.traversal import block_of, blocks_of
from ...dialect.types.axes import TIDS
from ..base import DevicePass
from ..preconditions import AXES, REDUCTIONS, SPLIT, require
from ..rewriting import add_argument, add_result
from .block_reduction import BlockReductions
from .grid_reduction import GridReductions
from .monoid import Monoid


class PrivatizeReductionsPass(DevicePass):
    """Gives each thread its own share of a reduction, and joins the shares after the loop."""

    name = "nv-privatize-reductions"

    def run_on_kernel(self, kernel: nv.KernelOp) -> None:
        if not REDUCTIONS.is_pending(kernel):
            return
        require(kernel, self.name, AXES, SPLIT)
        axes, in_block = Axes.stated_on(kernel), BlockReductions(kernel)
        in_grid, roots = GridReductions(kernel, axes, in_block), reduction_loops(kernel, axes)
        for loop in loops_in(kernel):
            if loop.binding.is_parallel and loop.results:
                loop.privatized = UnitAttr()
        for root in roots:
            _expand(root, axes, in_block, in_grid)


def _expand(
    root: ReductionLoop, axes: Axes, in_block: BlockReductions, in_grid: GridReductions
) -> None:
    loop, later = root.loop, root.left_to_last_block()
    results, uses = root.results, [list(result.uses) for result in root.results]
    names = [result.name_hint for result in results]
    monoids: list[Monoid] = []
    own: list[SSAValue] = []
    for each in root.reductions:
        monoid, values = _make_private(loop, each, axes.types(root.axes))
        monoids.append(monoid)
        own += values
    builder = OpBuilder.after(loop)
    total = in_block.reduce_each(builder, root.axes & TIDS, own, monoids)
    if root.grid_axes:
        builder, total = in_grid.reduce(builder, root, monoids, total, later)
    finished: list[SSAValue] = []
    for monoid, each in zip(monoids, root.reductions, strict=True):
        is_sharded = ParallelType.DIDx in each.types
        counts = builder.is_first_along([ParallelType.DIDx]) if is_sharded else None
        finished += monoid.finish(builder, total[: len(monoid.identity)], counts)
        total = total[len(monoid.identity) :]
    for result, value, name, its_uses in zip(results, finished, names, uses, strict=True):
        result.name_hint = root.loop.body.block.args[result.index + 1].name_hint
        value.name_hint = name
        for use in its_uses:
            use.operation.operands[use.index] = value
    for monoid, each in zip(monoids, root.reductions, strict=True):
        for leaf in leaves_of(each.reduction.paths[0]) if monoid.is_flagged else ():
            block_of(leaf.op).erase_op(leaf.op)


def _make_private(
    loop: nv.ForOp, each: ParallelReduction, types: Sequence[ParallelType]
) -> tuple[Monoid, list[SSAValue]]:
    slots, path = each.reduction.slots, each.reduction.paths[0]
    initial = [loop.initial[slot] for slot in slots]
    monoid = Monoid(leaves_of(path)[0].op, initial, OpBuilder.before(loop))
    for slot, value in zip(slots, monoid.identity, strict=False):
        loop.operands[3 + slot] = value
    values: list[SSAValue] = [loop.results[slot] for slot in slots]
    if monoid.counts_repeats:
        free = [*types, *each.types & {ParallelType.DIDx}]
        flag = _through(loop, [path], monoid, monoid.identity[-1], free)
        values += [flag] if monoid.is_flagged else []
    return monoid, values


def _through(
    op: nv.ForOp | nv.IfOp,
    paths: Sequence[Path],
    monoid: Monoid,
    flag: SSAValue,
    free: Sequence[ParallelType],
) -> SSAValue:
    """Makes each step count once along the `free` axes, and carries the flag if there is one."""
    if isinstance(op, nv.ForOp):
        free = [axis for axis in free if axis is not op.binding]
        if monoid.is_flagged:
            op.operands = [*op.operands, flag]
            flag = add_argument(op.body.block, i1, "has_any")
    for block, path in zip(blocks_of(op), paths, strict=True):
        current = flag
        for step in path:
            if isinstance(step, Leaf):
                current = _at_leaf(step, monoid, current, free)
            else:
                current = _through(step.op, step.paths, monoid, current, free)
        if monoid.is_flagged and block.last_op:
            block.last_op.operands = [*block.last_op.operands, current]
    if not monoid.is_flagged:
        return flag
    result = add_result(op, i1)
    result.name_hint = "has_any"
    return result


def _at_leaf(leaf: Leaf, monoid: Monoid, flag: SSAValue, free: Sequence[ParallelType]) -> SSAValue:
    op, builder, count = leaf.op, OpBuilder.before(leaf.op), len(leaf.op.results)
    sides = op.operands[:count], op.operands[count:]
    carried, other = sides if leaf.position < count else sides[::-1]
    share = monoid.share(builder, other, builder.is_first_along(free) if free else None)
    if not monoid.is_flagged:
        op.operands[1 - leaf.position] = share[0]
        return flag
    *joined, flag = monoid.join(builder, [*carried, flag], share)
    for result, value in zip(op.results, joined, strict=True):
        value.name_hint = result.name_hint
        result.replace_all_uses_with(value)
    return flag
