"""Moves the device code of a host function into kernels.

Device ops are gathered until a host op needs their effects, or an `nv.segmenter_set` follows a
parallel loop. They then become one kernel:

    %s = nv.load %x[%c0]                 %slot = nv.host.alloc
    nv.for BIDx ... { uses %s, %y }      nv.launch @f_kernel(%x, %y, %slot)
    nv.segmenter_set                 =>
    nv.for BIDx ... { uses %s, %z }      nv.launch @f_kernel1(%slot, %z)

A value that outlives its kernel, as %s does, goes through a buffer of one element. Pure ops on the
host's values are computed again in each kernel that uses them, where the index analysis sees them.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import count

from xdsl.dialects.builtin import MemRefType, UnitAttr
from xdsl.ir import Block, Operation, SSAValue
from xdsl.traits import MemoryEffectKind

from ... import dialect as nv
from ...analysis.effects import declared
from ...dialect import OpError, marks
from ...dialect.builder.op_builder import OpBuilder
from ...dialect.errors import describe
from ...dialect.ops.effects import OperandEffect, is_pure
from ...dialect.ops.host.arithmetic import is_host_arithmetic
from ...dialect.traversal import block_of, blocks_of, is_terminator, ops_within
from ...dialect.types.layout import is_memref, memory_of
from ..fusion.planner import has_parallel_loop
from ..rewriting import add_argument
from .ownership import Ownership

_MOST_RECOMPUTED = 24
_CONTROL = (nv.ForOp, nv.IfOp, nv.WhileOp)
_NEEDS_NO_WAIT = (nv.HostAllocOp, nv.AssertEqualOp, nv.OptionOp, nv.WorkspaceOp)


def outline_kernels(function: nv.HostFuncOp, taken: set[str]) -> list[nv.KernelOp]:
    """Gives the new kernels, which are in no module yet. `taken` gains their names."""
    outliner = _Outliner(function, taken)
    outliner.block(function.body.block)
    for op in reversed(list(ops_within(function))):
        is_optional = is_pure(type(op)) or isinstance(op, nv.HostAllocOp | nv.AllocOp)
        if is_optional and not any(result.first_use for result in op.results):
            block_of(op).erase_op(op)
    return outliner.kernels


def _kernel_names(function: str, taken: set[str]) -> Iterator[str]:
    stem = re.sub(r"[^A-Za-z0-9]+", "_", function).lstrip("0123456789_").rstrip("_")
    for number in count():
        if (name := f"{stem or 'host'}_kernel{number}") not in taken:
            taken.add(name)
            yield name


def _host_control(function: Operation) -> set[Operation]:
    """The loops and branches that hold a launch, or anything else that only the host can do."""
    found: set[Operation] = set()
    for op in ops_within(function):
        carries_buffer = is_terminator(op) and any(map(is_memref, op.operand_types))
        if carries_buffer or isinstance(op, nv.HostOp | nv.SegmenterSetOp):
            outer = op.parent_op()
            while isinstance(outer, _CONTROL) and outer not in found:
                if isinstance(outer, nv.ForOp) and outer.binding.is_parallel:
                    raise OpError(op, "is for the host, so it cannot stand in a parallel loop")
                found.add(outer)
                outer = outer.parent_op()
    return found


def _can_store_alone(ops: Iterable[Operation]) -> bool:
    """Whether they store, and use nothing that would not outlive a kernel of their own."""
    inner = [each for op in ops for each in op.walk()]
    types = (type for op in inner for type in (*op.operand_types, *op.result_types))
    return any(isinstance(op, nv.StoreOp) for op in inner) and all(
        memory_of(type) is nv.Memory.GLOBAL if is_memref(type) else nv.dtype_of(type)
        for type in types
    )


def _is_for_tiles(op: Operation) -> bool:
    """As fusion writes a matmul or attention: parallel loops, and then sums in any order."""
    loops = [each for each in op.walk() if isinstance(each, nv.ForOp)]
    sums = [each for each in loops if each.results]
    are_serial = all(each.any_order is not None and not each.binding.is_parallel for each in sums)
    return bool(sums) and are_serial


class _Outliner:
    def __init__(self, function: nv.HostFuncOp, taken: set[str]) -> None:
        self.kernels: list[nv.KernelOp] = []
        self._function, self._names = function, _kernel_names(function.sym_name.data, taken)
        self._control, self._ownership = _host_control(function), Ownership(function)
        self._on_host: set[SSAValue] = set()
        self._costs: dict[SSAValue, int] = {}
        """Of the values that a kernel computes again, in ops."""
        self._slots: dict[SSAValue, SSAValue] = {}
        """Where the values of earlier kernels are."""
        self._pending: dict[Operation, None] = {}
        self._has_work = False
        self._schedule: nv.ScheduleAttr | None = None
        self._accesses: dict[SSAValue, bool] = {}
        """The buffers that the pending ops access, and whether they write each."""
        self._private_buffers: set[SSAValue] = set()

    def block(self, block: Block) -> None:
        self._on_host.update(block.args)
        for op in list(block.ops):
            if isinstance(op, nv.SegmenterSetOp) and op.keeps_kernel and self._has_work:
                op.keeps_kernel, self._pending[op] = None, None
            elif isinstance(op, nv.SegmenterSetOp):
                if self._has_work:
                    self._launch(OpBuilder.before(op))
                self._schedule = op.schedule
                block.erase_op(op)
            elif self._is_hosts(op):
                self._keep_on_host(op)
            elif not self._keep_if_cheap(op):
                self._add_pending(op)
        self._launch(OpBuilder(block, None, block.parent_op()))

    def _add_pending(self, op: Operation) -> None:
        """A kernel orders its blocks' accesses to one argument, but not to two that alias."""
        is_work, accesses = has_parallel_loop(op), self._accesses_in(op) if self._control else {}
        is_nested = op.parent_op() is not self._function
        may_alias = (is_work or self._has_work) and any(
            (writes or wrote)
            and own is not other
            and self._ownership.may_alias(own, other, is_nested)
            for own, writes in accesses.items()
            for other, wrote in self._accesses.items()
        )
        # A kernel becomes tiles only if the nest is all that it does.
        is_first_work = is_work and not self._has_work
        if may_alias and self._has_work:
            self._launch(OpBuilder.before(op))
        elif may_alias or (is_first_work and _can_store_alone(self._pending) and _is_for_tiles(op)):
            # The schedule is for the parallel work.
            schedule, self._schedule = self._schedule, None
            self._launch(OpBuilder.before(op))
            self._schedule = schedule
        self._pending[op] = None
        self._has_work |= is_work
        for buffer, writes in accesses.items():
            self._accesses[buffer] = writes or self._accesses.get(buffer, False)

    def _accesses_in(self, op: Operation) -> dict[SSAValue, bool]:
        found: dict[SSAValue, bool] = {}
        for each in op.walk():
            for trait in declared(each, OperandEffect):
                if (buffer := trait.value_in(each)) in self._on_host and buffer is not None:
                    found[buffer] = trait.KIND is MemoryEffectKind.WRITE or found.get(buffer, False)
        return found

    def _is_host_user(self, op: Operation) -> bool:
        return (
            isinstance(op, nv.HostOp)
            or op in self._control
            or (is_terminator(op) and op.parent_op() in self._control)
        )

    def _is_hosts(self, op: Operation) -> bool:
        if isinstance(op, nv.AssertOp):
            return op.condition in self._on_host
        if isinstance(op, nv.LoadOp):
            # A kernel would only copy the element to where the host then reads it.
            users = (use.operation for use in op.results[0].uses)
            is_element = op.results[0].type == op.memref.element_type
            is_known = self._on_host.issuperset(op.operands)
            return is_element and is_known and all(map(self._is_host_user, users))
        return self._is_host_user(op)

    def _keep_if_cheap(self, op: Operation) -> bool:
        if op.regions or not (is_pure(type(op)) or isinstance(op, nv.AllocOp)):
            return False
        if not all(value in self._on_host or value in self._costs for value in op.operands):
            return False
        is_known = isinstance(op, nv.ConstantOp | nv.DimOp) or is_host_arithmetic(op)
        if is_known := is_known and self._on_host.issuperset(op.operands):
            self._on_host.update(op.results)
        cost = 1 + sum(self._costs.get(value, 0) for value in op.operands)
        if cost <= _MOST_RECOMPUTED:
            self._costs |= dict.fromkeys(op.results, cost)
        return is_known or cost <= _MOST_RECOMPUTED

    def _keep_on_host(self, op: Operation) -> None:
        builder = OpBuilder.before(op)
        missing = [n for n, value in enumerate(op.operands) if value not in self._on_host]
        for n in missing:
            if is_memref(op.operands[n].type):
                raise OpError(
                    op, f"cannot take {describe(op.operands[n])}, which only a kernel has"
                )
            if (value := op.operands[n]) in self._costs:
                assert isinstance(value.owner, Operation)
                self._pending[copy := builder.clone(value.owner)] = None
                op.operands[n] = copy.results[value.owner.results.index(value)]
        is_passive = is_pure(type(op)) or isinstance(op, (*_NEEDS_NO_WAIT, nv.AssertOp))
        if missing or not is_passive:
            self._launch(builder)
        for n in missing:
            value = op.operands[n]
            op.operands[n] = builder.value(nv.LoadOp(self._slots[value], []), value.name_hint)
        for block in blocks_of(op):
            self.block(block)
        self._on_host.update(op.results)

    def _launch(self, host: OpBuilder) -> None:
        """Makes a kernel of the pending ops, if there are any."""
        ops, self._pending, self._has_work = list(self._pending), {}, False
        self._accesses = {}
        if not ops:
            return
        kernel = nv.KernelOp(next(self._names), [])
        kernel.location, kernel.runs_once, kernel.private = ops[-1].location, UnitAttr(), UnitAttr()
        kernel.schedule, self._schedule = self._schedule, None
        host, body = OpBuilder(host.block, host.anchor, ops[-1]), kernel.body.block
        for op in ops:
            body.add_op(block_of(op).detach_op(op))
        inside = set(body.walk())
        for value in (result for op in ops for result in op.results):
            if any(use.operation not in inside for use in value.uses):
                slot = nv.HostAllocOp(MemRefType(value.type, []))
                self._slots[value] = host.value(slot, value.name_hint)
                self._on_host.add(slot.result)
                OpBuilder(body, None, ops[-1]).insert(nv.StoreOp(value, slot, []))
        arguments = self._capture(kernel)
        for argument in self._ownership.unaliased(arguments):
            kernel.mark(kernel.args[arguments.index(argument)], marks.RESTRICT, UnitAttr())
        host.insert(nv.LaunchOp(kernel.sym_name.data, arguments))
        self.kernels.append(kernel)

    def _capture(self, kernel: nv.KernelOp) -> Sequence[SSAValue]:
        """Gives the kernel what its ops use from outside. The result is for the launch."""
        body = kernel.body.block
        ops, arguments = list(body.walk()), list[SSAValue]()
        inner: dict[SSAValue, SSAValue] = {result: result for op in ops for result in op.results}
        inner |= {value: value for op in ops for block in blocks_of(op) for value in block.args}
        accessed = {value for op in ops for value in op.operands}
        start = OpBuilder(body, body.first_op, kernel)

        def capture(value: SSAValue) -> SSAValue:
            if value in inner:
                return inner[value]
            op = value.owner
            if value in self._slots:
                inner[value] = start.value(nv.LoadOp(capture(self._slots[value]), []))
                inner[value].name_hint = value.name_hint
            elif isinstance(op, Operation) and self._is_recomputed(op, accessed):
                start.clone(op, mapping := {each: capture(each) for each in op.operands})
                inner.update(mapping)
            else:
                inner[value] = add_argument(body, value.type, value.name_hint)
                arguments.append(value)
            return inner[value]

        for op in ops:
            if not all(inner.get(value) is value for value in op.operands):
                op.operands = [*map(capture, op.operands)]
        return arguments

    def _is_recomputed(self, op: Operation, accessed: set[SSAValue]) -> bool:
        if isinstance(op, nv.AllocOp):
            if op.result in self._private_buffers:
                raise OpError(op, "is used by two launches, which only global memory outlives")
            self._private_buffers.add(op.result)
        is_size_only = isinstance(op, nv.DimOp) and op.buffer not in accessed
        return op.results[0] in self._costs and not (
            is_size_only and op.results[0] in self._on_host
        )
