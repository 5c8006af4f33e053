"""Inserts the block barriers that accesses need, each as late and as far out as it can."""

from collections.abc import Iterable
from typing import NamedTuple

from xdsl.dialects.builtin import UnitAttr
from xdsl.ir import Block, Operation

from ... import dialect as nv
from ...analysis.axes import Axes
from ...analysis.dependence import Access, Accesses, Dependences
from ...analysis.effects import BARRIERS, memory_at
from ...analysis.indices.polynomials import Polynomials
from ...dialect import marks
from ...dialect.types.axes import TIDS
from .building import Build, block_of, blocks_of, is_terminator


class _Summary(NamedTuple):
    entry: Accesses
    """Those that it can reach before any barrier."""
    exit: Accesses
    """Those that no barrier need follow before its end."""
    always_waits: bool


def insert_barriers(kernel: nv.KernelOp, axes: Axes) -> None:
    if (axes.live & TIDS).any():
        _Inserter(kernel, axes).block(kernel.body.block)


def _is_scratch(access: Access) -> bool:
    return isinstance(access.op, nv.BlockReduceOp)


class _Inserter:
    def __init__(self, kernel: nv.KernelOp, axes: Axes) -> None:
        self._axes = axes
        self._dependences = Dependences(kernel, axes)
        self._polynomials = Polynomials()

    def block(self, block: Block) -> _Summary:
        entry, pending, has_waited = Accesses(), Accesses(), False
        for op in list(block.ops):
            summary = self._op(op)
            if self._needs_barrier(pending.beside(summary.entry), block, None):
                Build.before(op).add(nv.BarrierOp())
                pending, has_waited = Accesses(), True
            if not has_waited:
                entry.update(summary.entry)
            if summary.always_waits:
                pending, has_waited = Accesses(), True
            pending.update(summary.exit)
        return _Summary(entry, pending, has_waited)

    def _op(self, op: Operation) -> _Summary:
        if isinstance(op, nv.IfOp):
            return self._branch(op)
        if isinstance(op, nv.ForOp | nv.WhileOp):
            return self._loop(op)
        if isinstance(op, nv.TileCopyOp):
            return _Summary(Accesses(), Accesses(), True)
        accesses = [
            a for a in self._dependences.of[op] if memory_at(a.root) is not nv.Memory.REGISTER
        ]
        if isinstance(op, BARRIERS):
            written = [access._replace(owners=()) for access in accesses]
            read = (access._replace(writes=False) for access in written)
            return _Summary(Accesses(written), Accesses(read), True)
        # A kernel that indexes threads by hand keeps its own synchronisation.
        own = Accesses(() if self._axes.by_hand.has_tid() else accesses)
        return _Summary(own, own, False)

    def _branch(self, op: nv.IfOp) -> _Summary:
        first, *others = map(self.block, blocks_of(op))
        for second in others:
            # Where threads disagree, the block goes through both branches.
            if any(_is_scratch(a) for a, _ in first.exit.beside(second.entry)):
                first = _waiting_at_end(op.then_region.block, op, first)
            first.entry.update(second.entry)
            first.exit.update(second.exit)
        return first._replace(
            always_waits=first.always_waits and any(s.always_waits for s in others)
        )

    def _loop(self, op: nv.ForOp | nv.WhileOp) -> _Summary:
        blocks = blocks_of(op)
        trip = first = self.block(blocks[0])
        for body in blocks[1:]:
            second = self.block(body)
            if self._needs_barrier(first.exit.beside(second.entry), block_of(op), None):
                Build(body, body.first_op, op).add(nv.BarrierOp())
                second = _Summary(Accesses(), second.exit, True)
            trip = _Summary(
                Accesses((*first.entry, *(() if first.always_waits else second.entry))),
                Accesses((*(() if second.always_waits else first.exit), *second.exit)),
                first.always_waits,
            )
        trips = self._polynomials.trips(op) if isinstance(op, nv.ForOp) else None
        pairs = (pair for pair in trip.exit.beside(trip.entry) if self._is_reused(pair[0], op))
        if trips not in (0, 1) and self._needs_barrier(pairs, block_of(op), op):
            trip = _waiting_at_end(blocks[-1], op, trip)
        if isinstance(op, nv.WhileOp):
            return _Summary(trip.entry, Accesses((*first.exit, *trip.exit)), first.always_waits)
        # Some blocks may get no iteration.
        always_runs = bool(trips) and (not op.binding.spreads or self._axes.of(op).has_tid())
        return trip._replace(always_waits=trip.always_waits and always_runs)

    def _is_reused(self, access: Access, loop: nv.ForOp | nv.WhileOp) -> bool:
        """Spread iterations are independent, but a block's own memory serves one after another."""
        if isinstance(loop, nv.WhileOp) or not loop.binding.spreads or _is_scratch(access):
            return True
        return memory_at(access.root) is nv.Memory.SHARED and not self._axes.of(loop).has_tid()

    def _needs_barrier(
        self, pairs: Iterable[tuple[Access, Access]], block: Block, loop: Operation | None
    ) -> bool:
        tied: list[nv.ForOp] = []
        for a, b in pairs:
            relied_on = self._dependences.stays_within(a, b, self._axes.live & TIDS, block, loop)
            if relied_on is None:
                return True
            tied += (each for pair in relied_on for each in pair)
        for each in tied:
            each.attributes[marks.TIED] = UnitAttr()
        return False


def _waiting_at_end(block: Block, origin: Operation, summary: _Summary) -> _Summary:
    last = block.last_op
    Build(block, last if last and is_terminator(last) else None, origin).add(nv.BarrierOp())
    return _Summary(summary.entry, Accesses(), True)
