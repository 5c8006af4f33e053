"""Warp specialisation: one more warpgroup starts the TMA copies, and the others only compute.

The producer runs the *slice* of the kernel that its copies need: the loops and branches around
them, and the scalar code that gives their indices. It waits only for empty stages, so it loads the
next output tile's operands while the consumers store this one.
"""

from collections.abc import Sequence
from typing import cast

from xdsl.dialects.builtin import ArrayAttr, IntAttr
from xdsl.ir import Block, BlockArgument, Operation, OpResult, Region, SSAValue

from .... import dialect as nv
from ....analysis.aliasing import memory_at
from ....analysis.effects import convergence, declared, is_opaque
from ....dialect import Arch
from ....dialect.arch import THREADS_PER_BLOCK_LIMIT, THREADS_PER_MULTIPROCESSOR_LIMIT, WARP_SIZE
from ....dialect.builder import Term
from ....dialect.builder.control import (
    Terms,
    branch,
    current,
    loop,
    region,
)
from ....dialect.builder.op_builder import OpBuilder
from ....dialect.builder.terms import placed
from ....dialect.errors import describe
from ....dialect.ops.control.structured import yielded
from ....dialect.ops.effects import MayAbort, Scope
from ....dialect.ops.row_copy import only_finds_indices
from ....dialect.ops.sync.threads import AxisOp
from ....dialect.ops.sync.warpgroups import WARPGROUP_SIZE, register_share
from ....dialect.traversal import ancestors, block_of, body_of, ops_within
from .mbarriers import SavedCursor, new_cursor
from .pipelines import TmaPipeline
from .plan import CopyPlan
from .staged_loop import StagedLoop
from .thread_ids import LinearThreadId, in_one_lane
from .transfers import Copy

_HOPPER = Arch.named("sm_90a")
_PRODUCER_REGISTERS, _MOST_REGISTERS = (40, 32, 24), 232


class _Unfit(Exception):
    """Why a producer cannot serve a kernel or a loop."""


class _Slice:
    """The values that some copies depend on, and the ops that give them or lie around them."""

    def __init__(self, loops: Sequence[StagedLoop], plan: CopyPlan) -> None:
        self.values, self.ops = set[SSAValue](), set[Operation]()
        self._plan, self._pending = plan, list[SSAValue]()
        for copy in (copy for each in loops for copy in each.copies):
            self._pending += (*copy.source_indices, *copy.target_indices)
            self._add_control_around(copy)
        while self._pending:
            if (value := self._pending.pop()) not in self.values:
                self.values.add(value)
                self._add(value)

    def _add_control_around(self, op: Operation) -> None:
        for outer in ancestors(op):
            if isinstance(outer, nv.KernelOp) or outer in self.ops:
                return
            if not isinstance(outer, nv.ForOp | nv.IfOp):
                raise _Unfit(f"its copies depend on an {outer.name}")
            self.ops.add(outer)
            self._pending += outer.operands[:3]

    def _add(self, value: SSAValue) -> None:
        op = value.block.parent_op() if isinstance(value, BlockArgument) else value.owner
        if isinstance(op, nv.KernelOp):
            return
        op, position = cast(Operation, op), cast(BlockArgument | OpResult, value).index
        self._add_control_around(op)
        self.ops.add(op)
        if isinstance(op, nv.ForOp):
            self._pending += op.operands[:3]
            if (position := position - isinstance(value, BlockArgument)) >= 0:
                carried = op.initial, op.body.block.args[1:], yielded(op.body)
                self._pending += (values[position] for values in carried)
        elif isinstance(op, nv.IfOp):
            self._pending += (op.condition, *(yielded(each)[position] for each in op.regions))
        elif not only_finds_indices(op) or (isinstance(op, AxisOp) and op.axis.data.is_thread):
            raise _Unfit(f"its copies depend on an {op.name} that only the other warps can run")
        elif isinstance(op, nv.LoadOp) and self._plan.may_write([op.buffer]):
            raise _Unfit(_may_be_written(op.buffer))
        else:
            self._pending += op.operands


def _may_be_written(array: SSAValue) -> str:
    return f"the kernel may write {describe(array)}, as far as nv.restrict tells"


class Producer:
    """Decides which loops it serves when it is made, which is before any is rewritten."""

    def __init__(self, plan: CopyPlan) -> None:
        self._plan, self._kernel = plan, plan.kernel
        self._consumers = plan.kernel.thread_limit or 0
        self._blocks = plan.kernel.min_blocks.data if plan.kernel.min_blocks else 1
        self.loops: list[StagedLoop] = []
        for each in plan.loops if plan.kernel.choices.producer else ():
            try:
                self._check_kernel()
                self._check_loop(each)
                self.loops.append(each)
            except _Unfit as why:
                each.add_remark(f"No producer warpgroup: {why}.")

    def _check_kernel(self) -> None:
        kernel, threads = self._kernel, self._consumers + WARPGROUP_SIZE
        if self._plan.arch != _HOPPER:
            raise _Unfit(f"it needs {_HOPPER.name}")
        if kernel.required_block != (self._consumers, 1, 1) or self._consumers % WARPGROUP_SIZE:
            raise _Unfit("the block is not made of whole warpgroups")
        if (
            threads > THREADS_PER_BLOCK_LIMIT
            or threads * self._blocks > THREADS_PER_MULTIPROCESSOR_LIMIT
        ):
            raise _Unfit(f"there is no room for {WARPGROUP_SIZE} more threads")
        for op in ops_within(kernel):
            is_block_wide = (convergence(op) or Scope.THREAD) >= Scope.BLOCK
            if declared(op, MayAbort):
                raise _Unfit(f"an {op.name} may end the launch before a copy is due")
            if (
                (is_block_wide and not isinstance(op, nv.BarrierOp | Copy))
                or isinstance(op, nv.NamedBarrierOp | nv.SetMaxRegistersOp)
                or (isinstance(op, nv.ExtentOp) and op.axis.data is nv.ParallelType.TIDx)
                or (is_opaque(op) and not op.regions)
            ):
                raise _Unfit(f"an {op.name} may depend on the size of the block")

    def _check_loop(self, staged: StagedLoop) -> None:
        if staged.copies[0] not in self._plan.by_tma:
            raise _Unfit("it only starts TMA copies")
        for copy in staged.copies:
            if self._plan.may_write([copy.source]):
                raise _Unfit(_may_be_written(copy.source))
        _Slice([staged], self._plan)

    def code(self, pipelines: Sequence[TmaPipeline]) -> Region:
        """What its one thread runs."""
        kernel = self._kernel
        with OpBuilder(kernel.body.block, None, kernel).active():
            writer = _SliceWriter(_Slice(self.loops, self._plan), pipelines)
            return region((), lambda _: writer.write(kernel.body.block))

    def join(self, code: Region, start: Operation, thread: LinearThreadId) -> None:
        """Leaves the ops after `start` to the consumers, and runs `code` beside them."""
        kernel, consumers = self._kernel, self._consumers
        for op in list(ops_within(kernel)):
            if isinstance(op, nv.AllocOp) and memory_at(op.result) is nv.Memory.SHARED:
                OpBuilder(kernel.body.block, kernel.body.block.first_op, op).move(op)
        ops = body_of(kernel.body.block)
        ops, registers = ops[ops.index(start) + 1 :], self._registers()

        def move(ops: Sequence[Operation]) -> None:
            for op in ops:
                current().move(op)

        def produce() -> None:
            if registers:
                placed(nv.SetMaxRegistersOp(registers[0], increase=False))
            is_first_warp = thread.warp == consumers // WARP_SIZE
            branch(is_first_warp, lambda: in_one_lane(lambda: move(body_of(code.block))))

        def consume() -> None:
            if registers:
                placed(nv.SetMaxRegistersOp(registers[1], increase=True))
            move(ops)

        for op in [op for outer in ops for op in outer.walk() if isinstance(op, nv.BarrierOp)]:
            named = OpBuilder.before(op).insert(nv.NamedBarrierOp(1, consumers))
            ops = [named if each is op else each for each in ops]
            block_of(op).erase_op(op)
        with OpBuilder(kernel.body.block, None, kernel).active():
            is_producer = (thread.warp >= consumers // WARP_SIZE).named("is_producer")
            remark = "One thread of the last warpgroup starts the copies. The other warps compute."
            branch(is_producer, produce, consume, remark=remark)
        kernel.block_size = ArrayAttr([IntAttr(threads := consumers + WARPGROUP_SIZE)])
        if kernel.max_threads:
            kernel.max_threads = IntAttr(threads)

    def _registers(self) -> tuple[int, int] | None:
        """For a producer's thread and for a consumer's, if equal shares may be too small."""
        groups = self._consumers // WARPGROUP_SIZE
        share = register_share(self._consumers + WARPGROUP_SIZE, self._blocks)
        held = {
            value.owner
            for each in self.loops
            for op in ops_within(each.op)
            for value in op.operands
            if isinstance(value.owner, nv.AllocOp) and memory_at(value) is nv.Memory.REGISTER
        }
        if sum(op.layout(self._plan.index_bits).size // 4 for op in held) < share // 2:
            return None
        splits = [
            (own, min((share + (share - own) // groups) // 8 * 8, _MOST_REGISTERS))
            for own in _PRODUCER_REGISTERS
        ]
        best = max(splits, key=lambda split: split[1])
        return best if best[1] > share else None


class _SliceWriter:
    def __init__(self, slice: _Slice, pipelines: Sequence[TmaPipeline]) -> None:
        self._slice, self._values = slice, dict[SSAValue, SSAValue]()
        self._fills = {each.staged.copies[-1]: each for each in pipelines}
        self._cursors: dict[TmaPipeline, SavedCursor] = {}

    def write(self, block: Block) -> None:
        self._cursors = {each: new_cursor() for each in self._fills.values()}
        self._block(block)

    def _terms(self, values: Sequence[SSAValue]) -> list[Term]:
        return [Term(self._values.get(value, value)) for value in values]

    def _bind(self, values: Sequence[SSAValue], terms: Terms) -> None:
        for value, term in zip(values, terms, strict=True):
            self._values[value], term.value.name_hint = term.value, value.name_hint

    def _block(self, block: Block | None, kept: Sequence[int] = ()) -> Terms:
        """Gives those of its yielded values that are kept."""
        for op in body_of(block) if block else ():
            if pipeline := self._fills.get(cast(Copy, op)):
                pipeline.produce(self._values, self._cursors[pipeline])
            elif op not in self._slice.ops:
                continue
            elif isinstance(op, nv.ForOp):
                self._loop(op)
            elif isinstance(op, nv.IfOp):
                self._branch(op)
            else:
                current().clone(op, self._values)
        end = block and block.last_op
        return self._terms([end.operands[n] for n in kept] if end else ())

    def _loop(self, op: nv.ForOp) -> None:
        counter, *carried = op.body.block.args
        kept = [n for n, value in enumerate(carried) if value in self._slice.values]

        def body(arguments: Terms) -> Terms:
            self._bind([counter, *(carried[n] for n in kept)], arguments)
            return self._block(op.body.block, kept)

        bounds, initial = self._terms(op.operands[:3]), self._terms([op.initial[n] for n in kept])
        self._bind([op.results[n] for n in kept], loop(bounds, initial, body, unroll=1))

    def _branch(self, op: nv.IfOp) -> None:
        kept = [result.index for result in op.results if result in self._slice.values]
        results = branch(
            self._terms([op.condition])[0],
            lambda: self._block(op.then_region.first_block, kept),
            lambda: self._block(op.else_region.first_block, kept),
        )
        self._bind([op.results[n] for n in kept], results)
