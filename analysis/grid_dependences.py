"""Cross-block dependences: where one block needs another's work, so that a launch must end."""

from bisect import bisect_left
from collections.abc import Iterable
from typing import NoReturn

from xdsl.ir import Block, BlockArgument, Operation

from .. import dialect as nv
from ..dialect import OpError, ParallelTypeBitmap
from ..dialect.arch import THREADS_PER_BLOCK_LIMIT
from ..dialect.errors import describe
from ..dialect.ops.control.structured import is_control_flow, loops_in
from ..dialect.traversal import block_of, blocks_of
from ..dialect.types.axes import BIDS, NO_AXES
from .accesses import Access, AccessSet, KernelAccesses
from .axes import Axes
from .executors import Executors
from .reductions import reduction_loops

_ADVICE = (
    "blocks can wait for each other only between a kernel's outermost ops, where it is split "
    "into two launches; move the two there, or launch it once for each step"
)


def refuse_result_across_blocks(op: Operation) -> NoReturn:
    raise OpError(op, f"runs in one block, but others need its result; {_ADVICE}")


class GridDependences:
    def __init__(self, kernel: nv.KernelOp) -> None:
        self._top = kernel.body.block
        axes = self._axes = Axes.of_launch(kernel)
        self._before: set[Operation] = set()
        self.must_not_overlap: set[tuple[BlockArgument, BlockArgument]] = set()
        """What `first_split` assumed of the arguments. An array may be paired with itself."""
        self.most_threads: int | None = None
        """What it assumed of the extent of each thread axis that is indexed by hand."""
        last: dict[Operation, ParallelTypeBitmap] = {}
        for root in reduction_loops(kernel, axes):
            for op in root.left_to_last_block():
                last[op] = last.get(op, NO_AXES) | root.grid_axes
                self._check_after_reduction(op)
        executors = Executors(kernel, axes, last)
        for op, along in executors.needs_broadcast.items():
            if along.has_bid():
                if op.parent is not self._top or op.next_op is None:
                    refuse_result_across_blocks(op)
                self._before.add(op.next_op)
        self._accesses = KernelAccesses(kernel, axes, executors.only_first, last)

    def _check_after_reduction(self, op: Operation) -> None:
        for inner in (op, *loops_in(op)):
            if self._axes.of(inner).has_bid():
                if op.parent is not self._top:
                    raise OpError(
                        inner,
                        f"needs every block, but only the last to arrive has the result of the "
                        f"reduction before it; {_ADVICE}",
                    )
                self._before.add(op)

    def first_split(self) -> Operation | None:
        """The first op that must begin a new launch."""
        earlier = AccessSet()
        for op in self._top.ops:
            if op in self._before:
                return op
            own = self._within(op)
            if self._conflicts(earlier.conflicts_with(own), self._top, None):
                return op
            earlier.update(own)
        self.must_not_overlap |= {(each, each) for each in self._accesses.assumed_injective}
        return None

    def _within(self, op: Operation) -> AccessSet:
        if not is_control_flow(op):
            accesses = self._accesses.of[op]
            return AccessSet(a for a in accesses if a.effect.memory is nv.Memory.GLOBAL)
        found = AccessSet()
        for block in blocks_of(op):
            earlier = AccessSet()
            for inner in block.ops:
                own = self._within(inner)
                self._conflicts(earlier.conflicts_with(own), block, None)
                earlier.update(own)
            found.update(earlier)
        if isinstance(op, nv.WhileOp) or (isinstance(op, nv.ForOp) and not op.binding.is_parallel):
            self._conflicts(found.conflicts_with(found), block_of(op), op)
        return found

    def _conflicts(
        self, pairs: Iterable[tuple[Access, Access]], block: Block, loop: Operation | None
    ) -> bool:
        along, can_cut = self._axes.managed & BIDS, block is self._top and loop is None
        for a, b in pairs:
            if self._accesses.stays_within(a, b, along, block, loop) is not None:
                continue
            if a.is_volatile and b.is_volatile:
                continue  # Blocks that communicate this way order themselves.
            if a.root is b.root or None in (a.root, b.root):
                if can_cut:
                    return True
                if most := self._most_threads_within_block(a, b, block, loop):
                    self.most_threads = min(most, self.most_threads or most)
                    continue
                place = describe(a.root) if a.root else "memory"
                raise OpError(
                    b.op, f"may depend on another block's {a.op.name} in {place}; {_ADVICE}"
                )
            if can_cut and _is_in_block_loop(a) and _is_in_block_loop(b):
                return True
            # A launch more, only in case two arguments overlap, would cost every caller.
            if isinstance(a.root, BlockArgument) and isinstance(b.root, BlockArgument):
                self.must_not_overlap.add((a.root, b.root))
        return False

    def _most_threads_within_block(
        self, a: Access, b: Access, block: Block, loop: Operation | None
    ) -> int | None:
        """As 128 for x[128 * block + id], where more threads would reach the next block's part."""

        def crosses(threads: int) -> bool:
            along = self._axes.managed & BIDS
            return self._accesses.stays_within(a, b, along, block, loop, threads) is None

        most = bisect_left(range(1, THREADS_PER_BLOCK_LIMIT), True, key=crosses)
        return most if most > 1 else None


def _is_in_block_loop(access: Access) -> bool:
    return any(axis in BIDS and owner != "first" for axis, owner in access.owners)
