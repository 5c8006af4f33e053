"""Refuses to read, from a block's or a thread's own buffer, what another one wrote to its own."""

from collections.abc import Iterator

from xdsl.ir import Block, Operation, SSAValue

from ... import dialect as nv
from ...analysis.axes import Axes
from ...analysis.dependence import Access, Accesses, Dependences
from ...analysis.effects import CONTROL, memory_at
from ...dialect import OpError, ParallelTypeBitmap
from ...dialect.errors import describe
from ...dialect.types.axes import ALL_AXES, BIDS
from ..device_code import ops_within
from .building import ancestors, block_of, blocks_of

# The axes along which each position has a buffer of its own.
_APART = {nv.Memory.SHARED: BIDS, nv.Memory.REGISTER: ALL_AXES}


def check_own_memory(kernel: nv.KernelOp, axes: Axes) -> None:
    if any(isinstance(op, nv.AllocOp) for op in ops_within(kernel)):
        _Checker(kernel, axes).block(kernel.body.block)


class _Checker:
    def __init__(self, kernel: nv.KernelOp, axes: Axes) -> None:
        self._axes, self._dependences = axes, Dependences(kernel, axes)
        self._scattered: dict[SSAValue | None, Accesses] = {}
        """The writes of spread loops that have ended, until the buffer is filled anew."""

    def block(self, block: Block) -> Accesses:
        writes = Accesses()
        for op in block.ops:
            own = Accesses(() if isinstance(op, CONTROL) else self._visit(op))
            for inner in blocks_of(op) if isinstance(op, CONTROL) else ():
                own.update(self.block(inner))
            for write in own if self._axes.of(op) else ():
                is_inside = write.root is not None and op.is_ancestor(write.root.owner)
                if self._axes.of(op) & _APART[memory_at(write.root)] and not is_inside:
                    self._scattered.setdefault(write.root, Accesses()).update([write])
            writes.update(own)
        return writes

    def _visit(self, op: Operation) -> Iterator[Access]:
        for access in self._dependences.of[op]:
            if memory_at(access.root) not in _APART:
                continue
            if isinstance(op, nv.StoreOp | nv.AssignOp):
                self._scattered.pop(access.root, None)
            elif any(result.first_use for result in op.results):
                for write in self._scattered.get(access.root, ()):
                    self._check(write, access)
            if access.writes:
                yield access

    def _check(self, write: Access, read: Access) -> None:
        memory = memory_at(write.root)
        along = ParallelTypeBitmap.of(*(axis for axis, _ in write.owners)) & _APART[memory]
        common = next(
            block_of(op)
            for op in (read.op, *ancestors(read.op))
            if block_of(op).is_ancestor(write.op)
        )
        if self._dependences.stays_within(write, read, along, common, None) is None:
            assert read.root is not None
            who, where = ("block", "global") if memory is nv.Memory.SHARED else ("thread", "shared")
            raise OpError(
                read.op,
                f"each {who} has its own copy of {describe(read.root)}, and this may read what an "
                f"earlier loop gave to another; read it in that loop, or use {where} memory",
            )
