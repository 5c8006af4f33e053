"""Which register buffers each wgmma fence and wait is there for.

Neither names a register, so a C++ compiler is free to move arithmetic across them: a product of an
accumulator could rise above the wait for it. Each buffer is therefore tied to the last fence before
a wgmma that uses it, and to the last wait before any other op that reads it.

    loop { fence; wgmma %acc; commit; wait 1 }; wait 0; load %acc

ties %acc to the fence and to `wait 0`. It is a liveness analysis, from the end to the start.
"""

from typing import NamedTuple

from xdsl.ir import Block, Operation, SSAValue

from .. import dialect as nv
from ..dialect.ops.control.structured import is_control_flow
from ..dialect.traversal import ancestors, blocks_of, ops_within
from .aliasing import root_of
from .effects import effects_within


class _Demand(NamedTuple):
    """What later code does before it comes to a fence, and to a wait."""

    multiplied: frozenset[SSAValue] = frozenset()
    read: frozenset[SSAValue] = frozenset()
    fenced: frozenset[SSAValue] = frozenset()
    """What is tied to the next fence."""

    def join(self, other: "_Demand") -> "_Demand":
        return _Demand(*(a | b for a, b in zip(self, other, strict=True)))


class WgmmaRegisters:
    def __init__(self, kernel: nv.KernelOp) -> None:
        ops = list(ops_within(kernel))
        self._allocs = [op for op in ops if isinstance(op, nv.AllocOp)]
        roots = (root_of(op.accumulator) for op in ops if isinstance(op, nv.WgmmaOp))
        self._accumulators = frozenset(filter(None, roots))
        self._tied: dict[Operation, frozenset[SSAValue]] = {}
        self._block(kernel.body.block, _Demand())

    def tied_to(self, op: nv.WgmmaFenceOp | nv.WgmmaWaitOp) -> list[nv.AllocOp]:
        way = {each.parent: each for each in (op, *ancestors(op))}
        return [
            alloc
            for alloc in self._allocs
            if alloc.result in self._tied[op]
            and alloc.parent in way
            and alloc.is_before_in_block(way[alloc.parent])
        ]

    def _block(self, block: Block, after: _Demand) -> _Demand:
        for op in reversed(block.ops):
            after = self._control_flow(op, after) if is_control_flow(op) else self._plain(op, after)
        return after

    def _control_flow(self, op: Operation, after: _Demand) -> _Demand:
        """Any of its regions may run next, or none; in a loop, again and again."""
        while True:
            before = after
            for block in blocks_of(op):
                before = before.join(self._block(block, after))
            if before == after or isinstance(op, nv.IfOp):
                return before
            after = before

    def _plain(self, op: Operation, after: _Demand) -> _Demand:
        multiplied, read, fenced = after
        if isinstance(op, nv.WgmmaFenceOp):
            # One more fence, before a loop, fixes the type in which NVVM carries its accumulators.
            self._tied[op] = fenced = multiplied or fenced & self._accumulators
            multiplied = frozenset[SSAValue]()
        elif isinstance(op, nv.WgmmaWaitOp):
            self._tied[op], read = read, frozenset[SSAValue]()
        elif isinstance(op, nv.WgmmaOp):
            held = (root_of(matrix.buffer) for matrix in op.matrices if not matrix.is_shared)
            multiplied |= frozenset(filter(None, held))
            read |= self._accumulators & {root_of(op.a)}
        elif isinstance(op, nv.AllocOp):
            multiplied, read = multiplied - {op.result}, read - {op.result}
        else:
            roots = {effect.root for _, effect in effects_within(op) if effect.reads}
            read |= self._accumulators if None in roots else self._accumulators & roots
        return _Demand(multiplied, read, fenced)
