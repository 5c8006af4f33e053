"""Maps spread loops, and keeps a block's threads together wherever they must meet.

Control that may differ between threads is flattened around a meeting: all threads go through it,
and those that would not have skip all but the meeting.
"""

from typing import cast

from xdsl.dialects.builtin import i1
from xdsl.ir import Block, Operation, SSAValue

from ... import dialect as nv
from ...analysis.axes import Axes
from ...analysis.effects import BARRIERS, CONTROL, is_speculatable
from ...analysis.uniformity import Variation
from ...dialect.ops.control.structured import yielded
from ...dialect.ops.mma import MatrixAccessOp
from ...dialect.ops.sync.threads import WarpOp
from .building import (
    Build,
    add_argument,
    add_result,
    blocks_of,
    body_of,
    dissolve,
    guard,
    is_inside,
    loops_in,
    replace,
    unbind,
)
from .mapping import stride_over_axis


def map_loops(kernel: nv.KernelOp, axes: Axes, index_bits: int) -> None:
    _Mapper(kernel, axes, index_bits).block(kernel.body.block, None)


class _Mapper:
    def __init__(self, kernel: nv.KernelOp, axes: Axes, index_bits: int) -> None:
        self._axes, self._index_bits = axes, index_bits
        self._meetings: set[Operation] = set()
        self._variation = Variation(kernel, axes) if self._find_meetings(kernel) else None
        self._flattened: Operation | None = None
        """The outermost op that only some threads would run. Its values are void in the others."""

    def _find_meetings(self, op: Operation) -> bool:
        is_whole_warp = isinstance(op, WarpOp) and getattr(op, "mask", None) is None
        # A thread with no iteration would have no address to give.
        is_whole_warp &= not isinstance(op, MatrixAccessOp)
        meets = isinstance(op, BARRIERS) or (is_whole_warp and not self._axes.by_hand.has_tid())
        for block in blocks_of(op):
            meets |= any([self._find_meetings(inner) for inner in block.ops])  # noqa: C419
        if meets:
            self._meetings.add(op)
        return meets

    def _is_uniform(self, *values: SSAValue) -> bool:
        outer = self._flattened
        assert self._variation is not None
        return not any(
            self._variation.of(value).has_tid() or (outer is not None and is_inside(value, outer))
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
                    if isinstance(loop, nv.ForOp) and loop.binding.spreads:
                        stride_over_axis(loop, self._index_bits)
            run.clear()

        for op in ops[ops.index(first) :] if first else ops:
            if op in self._meetings:
                close()
                if isinstance(op, CONTROL):
                    self._control(op, active)
            elif not (is_speculatable(op) or isinstance(op, nv.AllocOp)) or any(
                operand.owner in run for operand in op.operands
            ):
                run[op] = None
            elif run and active is not None:
                Build.before(next(iter(run))).move(op)
        close()

    def _control(self, op: nv.ForOp | nv.IfOp | nv.WhileOp, active: SSAValue | None) -> None:
        deciders = op.operands[:3] if isinstance(op, nv.ForOp) else op.operands
        if isinstance(op, nv.WhileOp):
            deciders = _condition_of(op).operands[:1]
        is_uniform = self._is_uniform(*deciders)
        if is_uniform and not self._axes.of(op).has_tid():
            for block in blocks_of(op):
                self.block(block, active)
            if isinstance(op, nv.ForOp) and op.binding.spreads:
                stride_over_axis(op, self._index_bits)
            return
        outer, self._flattened = self._flattened, self._flattened or op
        if isinstance(op, nv.IfOp):
            self._flatten(op, active)
        elif isinstance(op, nv.WhileOp):
            self._repeat_while_any(op, active)
        elif is_uniform:
            self._step_together(op, active)
        else:
            if op.binding.spreads:
                stride_over_axis(op, self._index_bits)
            self._repeat_while_any(self._as_while(op), active)
        self._flattened = outer

    def _flatten(self, op: nv.IfOp, active: SSAValue | None) -> None:
        build = Build.before(op)
        conditions = op.condition, build.value(nv.LogicalNotOp(op.condition))
        for block, condition in zip(blocks_of(op), conditions, strict=False):
            self.block(block, _both(build, active, condition))
        chosen, others = (dissolve(region, op) for region in op.regions)
        replace(op, build.choose(op.condition, chosen, others))

    def _step_together(self, loop: nv.ForOp, active: SSAValue | None) -> None:
        """All threads make as many trips as the first."""
        block, build, axis = loop.body.block, Build.before(loop), loop.binding
        first, uses = block.first_op, list(loop.counter.uses)
        inner = build.at(block, first)
        offset = inner.apply(nv.MulOp, inner.value(nv.IdOp(axis)), loop.step)
        counter = inner.apply(nv.AddOp, loop.counter, offset, loop.counter.name_hint)
        loop.counter.name_hint = "base"
        for use in uses:
            use.operation.operands[use.index] = counter
        is_mine = _both(inner, active, inner.apply(nv.LtOp, counter, loop.upper))
        loop.operands[2] = build.apply(
            nv.MulOp, build.value(nv.ExtentOp(axis)), loop.step, "stride"
        )
        unbind(loop)
        self.block(block, is_mine, first)
        if loop.results and (end := block.last_op):
            end.operands = Build.before(end).choose(is_mine, end.operands, block.args[1:])

    def _as_while(self, loop: nv.ForOp) -> nv.WhileOp:
        build = Build.before(loop)
        op = build.add(nv.WhileOp([loop.lower, *loop.initial]))
        test, body = build.inside(op.before.block), build.inside(op.after.block)
        more = test.apply(nv.LtOp, op.before.block.args[0], loop.upper)
        test.add(nv.ConditionOp(more, *op.before.block.args))
        for old, new in zip(loop.body.block.args, op.after.block.args, strict=True):
            new.name_hint = old.name_hint
            old.replace_all_uses_with(new)
        for inner in body_of(loop.body.block):
            body.move(inner)
        body.end([body.apply(nv.AddOp, op.after.block.args[0], loop.step), *yielded(loop.body)])
        if self._flattened is loop:
            self._flattened = op
        replace(loop, op.results[1:])
        return op

    def _repeat_while_any(self, op: nv.WhileOp, active: SSAValue | None) -> None:
        """A thread that is done keeps its results, and idles until all are."""
        build, (before, after) = Build.before(op), blocks_of(op)
        is_running = add_argument(before, i1, "is_running")
        kept = [add_argument(before, type) for type in op.result_types]
        placeholders = [build.placeholder(type) for type in op.result_types]
        op.operands = [*op.operands, active or build.constant(True, i1), *placeholders]
        passed, goes_on = list(after.args), add_argument(after, i1, "goes_on")
        add_result(op, i1)
        self.block(before, is_running)
        self.block(after, goes_on)
        test = _condition_of(op)
        end = Build.before(test)
        more = end.apply(nv.LogicalAndOp, is_running, test.condition)
        values = end.choose(is_running, test.values, kept)
        test.operands = [end.value(nv.BarrierAnyOp(more), "any_go_on"), *values, more]
        carried = tuple(yielded(op.after))
        if isinstance(after.last_op, nv.YieldOp):
            after.erase_op(after.last_op)
        build.inside(after).end([*carried, goes_on, *passed])


def _condition_of(op: nv.WhileOp) -> nv.ConditionOp:
    return cast(nv.ConditionOp, op.before.block.last_op)


def _both(build: Build, active: SSAValue | None, condition: SSAValue) -> SSAValue:
    return build.all([condition] if active is None else [active, condition], "is_active")
