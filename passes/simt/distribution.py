"""Distributes parallel loops over their axes, and keeps threads together for convergent ops.

Control flow that may be divergent is flattened around a convergent op: all threads go through it,
and those that would not have skip all but that op.
"""

from typing import cast

from xdsl.dialects.builtin import i1
from xdsl.ir import Block, Operation, SSAValue

from ... import dialect as nv
from ...analysis.axes import Axes
from ...analysis.effects import convergence, is_masked, is_speculatable, memory_effects
from ...analysis.indices.ranges import Ranges
from ...analysis.uniformity import Uniformity
from ...dialect import ParallelTypeBitmapAttr, marks
from ...dialect.abi.records import WHOLE_WARPS
from ...dialect.arch import WARP_SIZE
from ...dialect.builder.op_builder import OpBuilder
from ...dialect.ops.base import ReplicableOp
from ...dialect.ops.constant import constant_integer
from ...dialect.ops.control.structured import is_control_flow, loops_in, yielded
from ...dialect.ops.effects import Scope
from ...dialect.traversal import blocks_of, body_of, is_inside, ops_within
from ..base import DevicePass
from ..preconditions import AXES, BARRIERS, DISTRIBUTION, PREDICATES, require
from ..rewriting import add_argument, add_result, dissolve, guard, normalize_loop, replace, unbind

_LARGEST_PLAIN_STEP = 1 << 20


class DistributeLoopsPass(DevicePass):
    """Turns each parallel loop into a serial one over the iterations of one thread or block."""

    name = "nv-distribute-loops"

    def run_on_kernel(self, kernel: nv.KernelOp) -> None:
        require(kernel, self.name, AXES, PREDICATES, BARRIERS)
        if not DISTRIBUTION.is_pending(kernel):
            return
        axes, ranges = Axes.stated_on(kernel), Ranges(self.index_bits)
        for loop in (loop for loop in loops_in(kernel) if loop.binding.is_parallel):
            # A stride of many steps could overflow, where a count of iterations does not.
            is_plain = self.index_bits == 64 and ranges.of(loop.step).high <= _LARGEST_PLAIN_STEP
            if not is_plain:
                normalize_loop(loop)
        _Distributor(kernel, axes).block(kernel.body.block, None)
        for op in ops_within(kernel):
            if isinstance(op, ReplicableOp):
                op.each = None
            if isinstance(op, nv.IfOp):
                op.only_first = None
        kernel.bound_axes = kernel.stream_axis = None
        kernel.idle_axes = ParallelTypeBitmapAttr(axes.idle | axes.stream)


def _stride_over_axis(loop: nv.ForOp) -> None:
    builder = OpBuilder.before(loop)
    position, extent = (builder.value(op(loop.binding)) for op in (nv.IdOp, nv.ExtentOp))
    lower, upper, step, *initial = loop.operands
    # A thread or a block mostly gets one iteration, so unrolling a nest only costs registers.
    if not loop.unroll and (not loop.binding.is_thread or loops_in(loop)):
        loop.unroll_count = 1
    unbind(loop)
    first = builder.apply(nv.AddOp, lower, builder.apply(nv.MulOp, position, step))
    loop.operands = [first, upper, builder.apply(nv.MulOp, extent, step, "stride"), *initial]


class _Distributor:
    def __init__(self, kernel: nv.KernelOp, axes: Axes) -> None:
        self._axes = axes
        self._has_whole_warps = WHOLE_WARPS[0] in marks.texts_in(kernel.equal_formulas)
        self._convergent: set[Operation] = set()
        """The ops that all threads must reach, and those around them."""
        self._uniformity = Uniformity(kernel, axes) if self._find_convergent(kernel) else None
        self._flattened: Operation | None = None
        """The outermost op that only some threads would run. Its values are void in the others."""

    def _find_convergent(self, op: Operation) -> bool:
        found = self._needs_all_threads(op)
        for block in blocks_of(op):
            found |= any([self._find_convergent(inner) for inner in block.ops])  # noqa: C419
        if found:
            self._convergent.add(op)
        return found

    def _needs_all_threads(self, op: Operation) -> bool:
        if (scope := convergence(op)) is None or scope >= Scope.BLOCK:
            return scope is not None
        # A thread with no iteration would have no address to give.
        return not (is_masked(op) or memory_effects(op) or self._axes.explicit.has_tid())

    def _is_uniform(self, *values: SSAValue) -> bool:
        outer = self._flattened
        assert self._uniformity is not None
        return not any(
            self._uniformity.of(value).has_tid() or (outer is not None and is_inside(value, outer))
            for value in values
        )

    def block(self, block: Block, active: SSAValue | None, first: Operation | None = None) -> None:
        """`active` says whether this thread is to run the block's ops, from `first` on."""
        ops = body_of(block)
        run: dict[Operation, None] = {}

        def close() -> None:
            if active is not None and run:
                guard(list(run), active, nv.Predicate.Inline)
            for op in run:
                for loop in (op, *loops_in(op)):
                    if isinstance(loop, nv.ForOp) and loop.binding.is_parallel:
                        _stride_over_axis(loop)
            run.clear()

        for op in ops[ops.index(first) :] if first else ops:
            if op in self._convergent:
                close()
                if active is not None and isinstance(op, nv.TileAccessOp):
                    op.fail("moves a tile, but threads may differ in whether they get here")
                if is_control_flow(op):
                    self._control(op, active)
            elif not (is_speculatable(op) or isinstance(op, nv.AllocOp)) or any(
                operand.owner in run for operand in op.operands
            ):
                run[op] = None
            elif run and active is not None:
                OpBuilder.before(next(iter(run))).move(op)
        close()

    def _control(self, op: nv.ForOp | nv.IfOp | nv.WhileOp, active: SSAValue | None) -> None:
        deciders = op.operands[:3] if isinstance(op, nv.ForOp) else op.operands
        if isinstance(op, nv.WhileOp):
            deciders = _condition_of(op).operands[:1]
        is_uniform = self._is_uniform(*deciders)
        if active is None and isinstance(op, nv.ForOp) and self._keeps_warps_whole(op):
            _stride_over_axis(op)
            return
        if is_uniform and not self._axes.of(op).has_tid():
            for block in blocks_of(op):
                self.block(block, active)
            if isinstance(op, nv.ForOp) and op.binding.is_parallel:
                _stride_over_axis(op)
            return
        outer, self._flattened = self._flattened, self._flattened or op
        if isinstance(op, nv.IfOp):
            self._flatten(op, active)
        elif isinstance(op, nv.WhileOp):
            self._repeat_while_any(op, active)
        elif is_uniform:
            self._step_together(op, active)
        else:
            if op.binding.is_parallel:
                _stride_over_axis(op)
            self._repeat_while_any(self._as_while(op), active)
        self._flattened = outer

    def _keeps_warps_whole(self, loop: nv.ForOp) -> bool:
        """Whether a warp's lanes make the same iterations, and need no other warp in them."""
        lower, upper, step = map(constant_integer, loop.operands[:3])
        if not self._has_whole_warps or loop.binding is not nv.ParallelType.TIDx:
            return False
        if lower is None or upper is None or step != 1 or (upper - lower) % WARP_SIZE:
            return False
        return not any(inner.binding.is_parallel for inner in loops_in(loop)) and all(
            self._is_uniform(*op.operands[:3])
            if isinstance(op, nv.ForOp)
            else isinstance(op, nv.MmaOp)
            for op in ops_within(loop)
            if op in self._convergent
        )

    def _flatten(self, op: nv.IfOp, active: SSAValue | None) -> None:
        builder = OpBuilder.before(op)
        conditions = op.condition, builder.value(nv.LogicalNotOp(op.condition))
        for block, condition in zip(blocks_of(op), conditions, strict=False):
            self.block(block, _both(builder, active, condition))
        chosen, others = (dissolve(region, op) for region in op.regions)
        replace(op, builder.select(op.condition, chosen, others))

    def _step_together(self, loop: nv.ForOp, active: SSAValue | None) -> None:
        """All threads make as many iterations as the first."""
        block, builder, axis = loop.body.block, OpBuilder.before(loop), loop.binding
        first, uses = block.first_op, list(loop.counter.uses)
        inner = builder.at(block, first)
        offset = inner.apply(nv.MulOp, inner.value(nv.IdOp(axis)), loop.step)
        counter = inner.apply(nv.AddOp, loop.counter, offset, loop.counter.name_hint)
        loop.counter.name_hint = "base"
        for use in uses:
            use.operation.operands[use.index] = counter
        is_mine = _both(inner, active, inner.apply(nv.LtOp, counter, loop.upper))
        loop.operands[2] = builder.apply(
            nv.MulOp, builder.value(nv.ExtentOp(axis)), loop.step, "stride"
        )
        unbind(loop)
        self.block(block, is_mine, first)
        if loop.results and (end := block.last_op):
            end.operands = OpBuilder.before(end).select(is_mine, end.operands, block.args[1:])

    def _as_while(self, loop: nv.ForOp) -> nv.WhileOp:
        builder = OpBuilder.before(loop)
        op = builder.insert(nv.WhileOp([loop.lower, *loop.initial]))
        test, body = builder.inside(op.before.block), builder.inside(op.after.block)
        more = test.apply(nv.LtOp, op.before.block.args[0], loop.upper)
        test.insert(nv.ConditionOp(more, *op.before.block.args))
        for old, new in zip(loop.body.block.args, op.after.block.args, strict=True):
            new.name_hint = old.name_hint
            old.replace_all_uses_with(new)
        for inner in body_of(loop.body.block):
            body.move(inner)
        body.yield_([body.apply(nv.AddOp, op.after.block.args[0], loop.step), *yielded(loop.body)])
        if self._flattened is loop:
            self._flattened = op
        replace(loop, op.results[1:])
        return op

    def _repeat_while_any(self, op: nv.WhileOp, active: SSAValue | None) -> None:
        """A thread that is done keeps its results, and idles until all are."""
        builder, (before, after) = OpBuilder.before(op), blocks_of(op)
        is_running = add_argument(before, i1, "is_running")
        kept = [add_argument(before, type) for type in op.result_types]
        placeholders = [builder.undefined(type) for type in op.result_types]
        op.operands = [*op.operands, active or builder.constant(True, i1), *placeholders]
        passed, goes_on = list(after.args), add_argument(after, i1, "goes_on")
        add_result(op, i1)
        self.block(before, is_running)
        self.block(after, goes_on)
        test = _condition_of(op)
        end = OpBuilder.before(test)
        more = end.apply(nv.LogicalAndOp, is_running, test.condition)
        values = end.select(is_running, test.values, kept)
        test.operands = [end.value(nv.BarrierAnyOp(more), "any_go_on"), *values, more]
        carried = tuple(yielded(op.after))
        if isinstance(after.last_op, nv.YieldOp):
            after.erase_op(after.last_op)
        builder.inside(after).yield_([*carried, goes_on, *passed])


def _condition_of(op: nv.WhileOp) -> nv.ConditionOp:
    return cast(nv.ConditionOp, op.before.block.last_op)


def _both(builder: OpBuilder, active: SSAValue | None, condition: SSAValue) -> SSAValue:
    return builder.all([condition] if active is None else [active, condition], "is_active")
