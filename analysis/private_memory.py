"""Reaching definitions for shared and register buffers, of which blocks and threads have copies.

In the program's serial meaning there is one buffer. A write in a parallel loop reaches only the
copy of whoever executes that iteration: it is *scattered*. A later read is right only if each
scattered write that can reach it was made in the reader's own copy. A write stops reaching a read
only where other writes between the two provably cover all that is read.

Threads that are indexed by hand fill a shared buffer for each other, by subscripts that depend on
the size of the block. There, the user promises that code which writes the buffer anew writes all
that it then reads.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from xdsl.ir import Block, Operation, SSAValue

from .. import dialect as nv
from ..dialect import ParallelTypeBitmap
from ..dialect.ops.control.structured import is_control_flow
from ..dialect.ops.effects import Fills
from ..dialect.ops.memory.atomics import AtomicAccessOp
from ..dialect.traversal import block_of, blocks_of
from ..dialect.types.axes import ALL_AXES, BIDS
from .accesses import Access, AccessSet, KernelAccesses
from .aliasing import Root, escaping_buffers, memory_at, root_of
from .axes import Axes
from .coverage import Box, Coverage, box_of

# The axes along which each position has a copy of its own.
_COPIED_ALONG = {nv.Memory.SHARED: BIDS, nv.Memory.REGISTER: ALL_AXES}
_ATOMICS = (AtomicAccessOp, nv.TileAtomicOp)
_MOST_EPOCHS, _MOST_READS = 8, 64


class LostWrite(NamedTuple):
    write: Access
    read: Access


@dataclass
class _Summary:
    """What a piece of code does to one buffer."""

    exposed: list[tuple[Access, Box]] = field(default_factory=list[tuple[Access, Box]])
    """The reads that may see what was written before it."""
    overwritten: list[Box] = field(default_factory=list[Box])
    writes: AccessSet = field(default_factory=AccessSet)
    scattered: AccessSet = field(default_factory=AccessSet)


@dataclass
class _Sequence:
    """A block's summary so far."""

    total: _Summary = field(default_factory=_Summary)
    epochs: list[tuple[AccessSet, list[Box]]] = field(
        default_factory=list[tuple[AccessSet, list[Box]]]
    )
    """Scattered writes, each with what has been overwritten since."""


class PrivateMemory:
    def __init__(self, kernel: nv.KernelOp, axes: Axes) -> None:
        self.lost: list[LostWrite] = []
        """Where a read may miss what another thread or block wrote to its own copy."""
        self._axes, self._accesses = axes, KernelAccesses(kernel, axes)
        self._coverage = Coverage(self._accesses.indices)
        self._escaping = [b for b in escaping_buffers(kernel) if memory_at(b) in _COPIED_ALONG]
        self._top, self._passed_on = kernel.body.block, set[SSAValue]()
        self._whole = self._block(self._top, keeps_own=True)

    def exposed_read(self, buffer: SSAValue) -> Operation | None:
        """One that may see what the buffer held when the kernel began."""
        return next((read.op for read, _ in self._whole.get(buffer, _Summary()).exposed), None)

    def is_refilled(self, buffer: SSAValue) -> bool:
        """Whether each top-level op reads only what it has itself written to that copy."""
        is_lost = any(read.root is buffer for _, read in self.lost)
        return not is_lost and buffer not in self._passed_on

    def _block(self, block: Block, keeps_own: bool = False) -> dict[SSAValue, _Summary]:
        sequences: dict[SSAValue, _Sequence] = {}
        for op in block.ops:
            found = self._control_flow(op) if is_control_flow(op) else self._plain(op)
            for buffer, summary in found.items():
                if block is self._top and summary.exposed:
                    self._passed_on.add(buffer)
                self._append(sequences.setdefault(buffer, _Sequence()), summary, buffer, block)
        for buffer, sequence in sequences.items():
            whole = box_of((), (), buffer)
            for writes, since in sequence.epochs:
                if not self._is_covered(whole, since, buffer):
                    sequence.total.scattered.update(writes)
        # A buffer that is allocated in a loop is a new one in each iteration.
        return {b: s.total for b, s in sequences.items() if keeps_own or _home(b) is not block}

    def _append(self, sequence: _Sequence, next: _Summary, buffer: SSAValue, block: Block) -> None:
        total, union = sequence.total, self._coverage.union
        for read, box in next.exposed:
            for writes, since in sequence.epochs:
                if not self._is_covered(box, since, buffer):
                    self._check(writes, read, block, None)
            if not self._is_covered(box, total.overwritten, buffer):
                total.exposed.append((read, box))
        if len(total.exposed) > _MOST_READS:
            vague = AccessSet(read for read, _ in total.exposed)
            total.exposed = [(read, box_of((), (), buffer)) for read in vague]
        if next.overwritten:
            total.overwritten = union(total.overwritten, next.overwritten)
            sequence.epochs = [(w, union(since, next.overwritten)) for w, since in sequence.epochs]
        total.writes.update(next.writes)
        if any(next.scattered):
            sequence.epochs.append((AccessSet(next.scattered), []))
        if len(sequence.epochs) > _MOST_EPOCHS:
            oldest, _ = sequence.epochs.pop(0)
            sequence.epochs[0][0].update(oldest)

    def _is_covered(self, box: Box, written: Iterable[Box], buffer: SSAValue) -> bool:
        return any(self._coverage.covers(each, box, buffer) for each in written)

    def _accesses_of(self, op: Operation) -> Iterator[Access]:
        """A pointer of unknown origin may lead to any buffer whose address has escaped."""
        for access in self._accesses.of[op]:
            yield access
            for buffer in self._escaping if access.root is None and access.effect.trait else ():
                effect = access.effect._replace(root=buffer, memory=memory_at(buffer))
                yield access._replace(effect=effect)

    def _plain(self, op: Operation) -> dict[SSAValue, _Summary]:
        found: dict[SSAValue, _Summary] = {}
        for access in self._accesses_of(op):
            effect, buffer = access.effect, access.root
            if buffer is None or effect.memory not in _COPIED_ALONG or _is_for_waiting(access):
                continue
            if isinstance(buffer.owner, nv.AllocOp) and buffer.owner.refilled:
                continue
            summary = found.setdefault(buffer, _Summary())
            # What an atomic with an unused result reads matters only to those that read after it.
            is_blind = isinstance(op, _ATOMICS) and not any(r.first_use for r in op.results)
            if effect.reads and not is_blind:
                summary.exposed.append((access, box_of(*access.subscripts, buffer)))
            if effect.writes:
                summary.writes.update([access])
                summary.overwritten += self._overwritten(access)
        return found

    def _overwritten(self, write: Access) -> Iterator[Box]:
        op, trait = write.op, write.effect.trait
        address = trait and trait.value_in(op)
        if self._is_filled_by_hand(write.root) and not write.effect.reads:
            yield box_of((), (), write.root)
        elif isinstance(trait, Fills) and address and root_of(address) is write.root:
            indices = [*map(self._accesses.indices.of, getattr(op, trait.indices))]
            yield box_of(indices, write.subscripts.extents, write.root)
        elif isinstance(op, nv.TileStoreOp) and not op.mask and root_of(op.buffer) is write.root:
            indices = [*map(self._accesses.indices.of, op.indices)]
            yield box_of(indices, op.tile_type.shape, write.root)

    def _is_filled_by_hand(self, buffer: Root) -> bool:
        return self._axes.explicit.has_tid() and memory_at(buffer) is nv.Memory.SHARED

    def _control_flow(self, op: nv.ForOp | nv.IfOp | nv.WhileOp) -> dict[SSAValue, _Summary]:
        regions = [self._block(block) for block in blocks_of(op)]
        found: dict[SSAValue, _Summary] = {}
        for buffer in dict.fromkeys(buffer for region in regions for buffer in region):
            parts = [region.get(buffer, _Summary()) for region in regions]
            summary = found[buffer] = _Summary()
            for n, part in enumerate(parts):
                summary.writes.update(part.writes)
                summary.scattered.update(part.scattered)
                summary.exposed += [
                    (read, self._coverage.read_outside(box, op, n == 0))
                    for read, box in part.exposed
                ]
            if not isinstance(op, nv.IfOp):
                self._around_back_edge(op, summary)
            boxes = self._overwritten_by(op, [part.overwritten for part in parts], buffer)
            summary.overwritten = self._coverage.union((), boxes)
        return found

    def _overwritten_by(
        self, op: Operation, regions: list[list[Box]], buffer: Root
    ) -> Iterable[Box]:
        if self._is_filled_by_hand(buffer):
            return (box for boxes in regions for box in boxes)
        if isinstance(op, nv.IfOp):
            return self._coverage.written_by_branch(op, regions[0], [*regions, []][1], buffer)
        if isinstance(op, nv.ForOp):
            swept = (self._coverage.written_by_loop(op, box) for box in regions[0])
            return (box for box in swept if box is not None)
        return ()

    def _around_back_edge(self, loop: nv.ForOp | nv.WhileOp, summary: _Summary) -> None:
        axis = self._axes.of(loop)
        own = [write for write in summary.writes if axis & _COPIED_ALONG[write.effect.memory]]
        carried: Iterable[Access] = summary.scattered
        if isinstance(loop, nv.ForOp) and self._accesses.indices.trip_count(loop) in (0, 1):
            carried = ()
        elif isinstance(loop, nv.ForOp) and loop.binding.is_parallel:
            # The promise that iterations are independent does not extend to atomics.
            carried = [w for w in (*own, *summary.scattered) if isinstance(w.op, _ATOMICS)]
        # One region of a `while` may read what the other wrote in the same iteration.
        later_in = loop if isinstance(loop, nv.ForOp) else None
        for read, _ in summary.exposed:
            self._check(carried, read, block_of(loop), later_in)
        summary.scattered.update(own)

    def _check(
        self, writes: Iterable[Access], read: Access, block: Block, loop: Operation | None
    ) -> None:
        for write in writes:
            owners = ParallelTypeBitmap.of(*(axis for axis, _ in write.owners))
            along = owners & _COPIED_ALONG[write.effect.memory]
            if self._accesses.stays_within(write, read, along, block, loop) is None:
                self.lost.append(LostWrite(write, read))
                return


def _is_for_waiting(access: Access) -> bool:
    """An mbarrier or a reduction's scratch holds no data of the program's."""
    address = access.effect.trait and access.effect.trait.value_in(access.op)
    return access.effect.is_scratch or bool(
        address and isinstance(address.type, nv.SmemAddressType)
    )


def _home(buffer: SSAValue) -> Block | None:
    return buffer.owner if isinstance(buffer.owner, Block) else buffer.owner.parent
