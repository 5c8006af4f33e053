"""Where a kernel needs block barriers, each as late and as far out as it can be.

Each op is summarised by the accesses that it can make before its first barrier, and after its last.
A barrier goes before an op whose first accesses may depend on another thread's pending ones, and at
the end of a loop whose last accesses may conflict with the next iteration's first.
"""

from collections.abc import Iterable
from typing import NamedTuple

from xdsl.ir import Block, Operation

from .. import dialect as nv
from ..dialect.ops.effects import Awaits
from ..dialect.traversal import block_of, blocks_of, is_terminator
from ..dialect.types.axes import TIDS
from .accesses import Access, AccessSet, KernelAccesses
from .axes import Axes
from .dependence import Subscripts
from .effects import declared, is_block_barrier


class Place(NamedTuple):
    block: Block
    before: Operation | None
    cause: Operation


class _Summary(NamedTuple):
    entry: Iterable[Access]
    """The accesses that it can reach before any barrier."""
    exit: Iterable[Access]
    """Those that no barrier need follow before its end."""
    always_waits: bool


_NOTHING = _Summary((), (), False)


class BarrierAnalysis:
    def __init__(self, kernel: nv.KernelOp, axes: Axes, assume_cyclic: bool = False) -> None:
        """With `assume_cyclic`, every thread-bound loop is taken to have that distribution."""
        self.places: list[Place] = []
        self.relied_on: dict[nv.ForOp, None] = {}
        """The loops whose cyclic distribution saved a barrier."""
        self.accesses = KernelAccesses(kernel, axes)
        self._axes, self._assume_cyclic = axes, assume_cyclic
        self._is_manual = not kernel.needs_barriers
        self._queued: dict[str, AccessSet] = {}
        for access in (access for own in self.accesses.of.values() for access in own):
            if queue := access.effect.queue:
                # The wait does not tell which of them it completes, nor who started that one.
                vague = access._replace(subscripts=Subscripts(), owners=())
                self._queued.setdefault(queue, AccessSet()).update([vague])
        if (axes.live & TIDS).any():
            self._block(kernel.body.block)

    def _block(self, block: Block) -> _Summary:
        entry, pending, has_waited = AccessSet(), AccessSet(), False
        for op in block.ops:
            if (summary := self._op(op)) is _NOTHING:
                continue
            if self._needs_barrier(pending.conflicts_with(summary.entry), block, None):
                self.places.append(Place(block, op, op))
                pending, has_waited = AccessSet(), True
            if not has_waited:
                entry.update(summary.entry)
            if summary.always_waits:
                pending, has_waited = AccessSet(), True
            pending.update(summary.exit)
        return _Summary(entry, pending, has_waited)

    def _op(self, op: Operation) -> _Summary:
        if isinstance(op, nv.IfOp):
            return self._branch(op)
        if isinstance(op, nv.ForOp | nv.WhileOp):
            return self._loop(op)
        own = [a for a in self.accesses.of[op] if a.effect.memory is not nv.Memory.REGISTER]
        if is_block_barrier(op):
            written = [access._replace(owners=()) for access in own if access.effect.is_scratch]
            read = [a._replace(effect=a.effect._replace(writes=False)) for a in written]
            return _Summary(written, read, True)
        # An asynchronous access may take place as late as its wait.
        late = [a for wait in declared(op, Awaits) for a in self._queued.get(wait.queue, ())]
        return (
            _NOTHING if self._is_manual or not (own or late) else _Summary(own, own + late, False)
        )

    def _branch(self, op: nv.IfOp) -> _Summary:
        first, *others = map(self._block, blocks_of(op))
        for second in others:
            # Where threads disagree, the block goes through both branches.
            pairs = AccessSet(first.exit).conflicts_with(second.entry)
            if any(a.effect.is_scratch for a, _ in pairs):
                first = self._wait_at_end(op.then_region.block, op, first)
            entry, exit = (AccessSet((*first[n], *second[n])) for n in (0, 1))  # pyright: ignore
            return _Summary(entry, exit, first.always_waits and second.always_waits)
        return first._replace(always_waits=False)

    def _loop(self, op: nv.ForOp | nv.WhileOp) -> _Summary:
        blocks = blocks_of(op)
        iteration = first = self._block(blocks[0])
        for body in blocks[1:]:
            second = self._block(body)
            pairs = AccessSet(first.exit).conflicts_with(second.entry)
            if self._needs_barrier(pairs, block_of(op), None):
                self.places.append(Place(body, body.first_op, op))
                second = _Summary((), second.exit, True)
            iteration = _Summary(
                AccessSet((*first.entry, *(() if first.always_waits else second.entry))),
                AccessSet((*(() if second.always_waits else first.exit), *second.exit)),
                first.always_waits,
            )
        count = self.accesses.indices.trip_count(op) if isinstance(op, nv.ForOp) else None
        carried = AccessSet(access for access in iteration.exit if self._is_reused(access, op))
        pairs = carried.conflicts_with(iteration.entry)
        if count not in (0, 1) and self._needs_barrier(pairs, block_of(op), op):
            iteration = self._wait_at_end(blocks[-1], op, iteration)
        if isinstance(op, nv.WhileOp):
            # Only its first region is sure to run.
            exit = AccessSet((*first.exit, *iteration.exit))
            return _Summary(iteration.entry, exit, first.always_waits)
        # Some blocks may get no iteration.
        always_runs = bool(count) and (not op.binding.is_parallel or op.binding.is_thread)
        return iteration._replace(always_waits=iteration.always_waits and always_runs)

    def _is_reused(self, access: Access, loop: nv.ForOp | nv.WhileOp) -> bool:
        """Parallel iterations are independent, but a block's shared memory serves each in turn."""
        if isinstance(loop, nv.WhileOp) or not loop.binding.is_parallel or access.effect.is_scratch:
            return True
        may_be_shared = access.effect.memory is nv.Memory.SHARED or access.root is None
        return may_be_shared and not loop.binding.is_thread

    def _needs_barrier(
        self, pairs: Iterable[tuple[Access, Access]], block: Block, loop: Operation | None
    ) -> bool:
        relied_on: dict[nv.ForOp, None] = {}
        for a, b in pairs:
            paired = self.accesses.stays_within(a, b, self._axes.live & TIDS, block, loop)
            loops = [each for pair in paired or () for each in pair]
            if paired is None or not (self._assume_cyclic or all(each.cyclic for each in loops)):
                return True
            relied_on |= dict.fromkeys(loops)
        self.relied_on |= relied_on
        return False

    def _wait_at_end(self, block: Block, cause: Operation, summary: _Summary) -> _Summary:
        last = block.last_op
        self.places.append(Place(block, last if last and is_terminator(last) else None, cause))
        return _Summary(summary.entry, (), True)
