"""Starts the loads of several iterations before the first of them is used.

A warp stalls at the first use of a loaded value, so a plain loop has only one iteration's loads in
flight. With `nv.batch = 4`, a thread's loop `for i: use(x[i])` becomes

    while 4 iterations are left:
        for b in 3, 2, 1, 0: ahead[b] = x[i + b * step]
        for b in 0, 1, 2, 3: use(ahead[b])
    for the other i: use(x[i])

Each thread keeps its iterations and their order, so a float sum keeps its bits.
"""

from collections.abc import Sequence

from xdsl.dialects.builtin import MemRefType
from xdsl.ir import Operation, SSAValue

from ... import dialect as nv
from ...analysis.indices.ranges import Ranges
from ...dialect.builder.op_builder import OpBuilder
from ...dialect.numerics.dtypes import INDEX
from ...dialect.ops.control.structured import loops_in, yielded
from ...dialect.traversal import backward_slice, body_of
from ..base import DevicePass
from ..preconditions import AXES, DISTRIBUTION, require
from .batch_plan import early_loads
from .monoid import Values

_LARGEST_COUNT = 2**62
"""No count of elements comes near it."""


class BatchLoadsPass(DevicePass):
    """Starts the loads of several iterations together, in the loops that have `nv.batch`."""

    name = "nv-batch-loads"

    def run_on_kernel(self, kernel: nv.KernelOp) -> None:
        require(kernel, self.name, AXES, DISTRIBUTION)
        ranges, limits = Ranges(self.index_bits), INDEX.integer_range(self.index_bits)
        for loop in loops_in(kernel):
            if loop.batch is None:
                continue
            size, loop.batch = loop.batch.value.data, None
            if ranges.of(loop.step).high * size in limits and (loads := early_loads(loop)):
                _Batcher(loop, loads, size).run(ranges, limits)


class _Batcher:
    def __init__(self, loop: nv.ForOp, loads: Sequence[nv.LoadOp], size: int) -> None:
        self._loop, self._loads, self._size = loop, loads, size

    def run(self, ranges: Ranges, limits: range) -> None:
        loop, size, builder = self._loop, self._size, OpBuilder.before(self._loop)
        ends, longest = ranges.of(loop.upper), ranges.of(loop.step).high * size
        reach, upper = builder.apply(nv.MulOp, loop.step, size - 1, "reach"), loop.upper
        if ends.low - longest not in limits:
            upper = builder.apply(nv.MaxOp, upper, builder.apply(nv.AddOp, reach, limits[0]))
        limit = builder.apply(nv.SubOp, upper, reach, "batch_limit")
        step = builder.apply(nv.MulOp, loop.step, size, "batch_stride")
        batches = builder.insert(nv.ForOp(loop.lower, limit, step, [*loop.initial, loop.lower]))
        batches.unroll_count = loop.unroll_count = 1
        loop.lower.name_hint = loop.lower.name_hint or "start"
        batches.remark, loop.remark = loop.remark, None
        body, (first, *carried, rest) = builder.inside(batches.body.block), batches.body.block.args
        first.name_hint, rest.name_hint = "first", "rest"
        results = self._use(body, first, carried, self._load(body, first))
        if min(ends.high, max(ends.low, _LARGEST_COUNT)) + longest not in limits:
            step = body.apply(nv.MinOp, step, body.apply(nv.SubOp, loop.upper, first))
        body.yield_([*results, body.apply(nv.AddOp, first, step)])
        loop.operands = [batches.results[-1], loop.upper, loop.step, *batches.results[:-1]]

    def _over_batch(self, builder: OpBuilder, initial: Values) -> tuple[nv.ForOp, OpBuilder]:
        """An unrolled loop, and the builder of its body."""
        zero, size, one = map(builder.constant, (0, self._size, 1))
        each = builder.insert(nv.ForOp(zero, size, one, initial))
        each.unroll_count, each.counter.name_hint = self._size, "b"
        return each, builder.inside(each.body.block)

    def _counter(self, builder: OpBuilder, first: SSAValue, slot: SSAValue) -> SSAValue:
        offset = builder.apply(nv.MulOp, slot, self._loop.step)
        return builder.apply(nv.AddOp, first, offset, self._loop.counter.name_hint)

    def _load(self, builder: OpBuilder, first: SSAValue) -> dict[Operation, SSAValue]:
        """Gives the register buffer that each load fills."""
        space = nv.MemoryAttr(nv.Memory.REGISTER)
        buffers: dict[Operation, SSAValue] = {}
        for op in self._loads:
            type = MemRefType(op.result.type, [self._size], memory_space=space)
            buffers[op] = builder.value(nv.AllocOp(type), f"{op.result.name_hint or 'load'}_ahead")
        loaded, ops = [op.result for op in self._loads], body_of(self._loop.body.block)
        each, inner = self._over_batch(builder, ())
        # Short of registers, ptxas puts uses between the loads, unless the first needs the last.
        slot = inner.apply(nv.SubOp, inner.constant(self._size - 1), each.counter, "slot")
        mapping = {self._loop.counter: self._counter(inner, first, slot)}
        inner.copy(backward_slice(loaded, ops), mapping)
        for op, buffer in buffers.items():
            inner.insert(nv.StoreOp(mapping[op.results[0]], buffer, [slot]))
        return buffers

    def _use(
        self,
        builder: OpBuilder,
        first: SSAValue,
        carried: Values,
        buffers: dict[Operation, SSAValue],
    ) -> Values:
        loop = self._loop
        each, inner = self._over_batch(builder, carried)
        mapping = {loop.counter: self._counter(inner, first, each.counter)}
        arguments = zip(loop.body.block.args[1:], carried, each.body.block.args[1:], strict=True)
        for old, outer, new in arguments:
            mapping[old] = new
            outer.name_hint = new.name_hint = old.name_hint
        for op in body_of(loop.body.block):
            if op in buffers:
                (old,) = op.results
                mapping[old] = inner.value(nv.LoadOp(buffers[op], [each.counter]), old.name_hint)
            else:
                inner.clone(op, mapping)
        inner.yield_([mapping.get(value, value) for value in yielded(loop.body)])
        return each.results
