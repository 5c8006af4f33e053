"""Finds where one block needs another's work, and so where a kernel becomes two launches."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NoReturn

from xdsl.dialects.builtin import ArrayAttr, IntegerAttr, i64
from xdsl.ir import Block, BlockArgument, Operation

from ... import dialect as nv
from ...analysis.axes import Axes
from ...analysis.dependence import Access, Accesses, Dependences
from ...analysis.effects import CONTROL, memory_at
from ...analysis.executors import Executors
from ...dialect import OpError, ParallelTypeBitmap, marks
from ...dialect.errors import describe
from ...dialect.ops.memory.buffers import TransferOp
from ...dialect.types.axes import BIDS, NO_AXES
from .building import block_of, blocks_of, loops_in
from .reduction_roots import find_roots

_ADVICE = (
    "blocks can wait for each other only between a kernel's outermost ops, where it is split "
    "into two launches; move the two there, or launch it once for each step"
)


def refuse_result_across_blocks(op: Operation) -> NoReturn:
    raise OpError(op, f"runs in one block, but others need its result; {_ADVICE}")


class Cuts:
    def __init__(self, kernel: nv.KernelOp) -> None:
        self._kernel, self._top = kernel, kernel.body.block
        axes = self._axes = Axes.found_in(kernel)
        self._before: set[Operation] = set()
        self._apart: dict[BlockArgument, set[int]] = defaultdict(set)
        last: dict[Operation, ParallelTypeBitmap] = {}
        for root in find_roots(kernel, axes):
            for op in root.left_to_last_block():
                last[op] = last.get(op, NO_AXES) | root.grid_axes
                self._check_after_reduction(op, root.loop, root.grid_axes)
        executors = Executors(kernel, axes, last)
        for op, along in executors.wanted_elsewhere.items():
            if along.has_bid():
                if op.parent is not self._top or op.next_op is None:
                    refuse_result_across_blocks(op)
                self._before.add(op.next_op)
        self._dependences = Dependences(kernel, axes, executors.only, last)

    def _check_after_reduction(
        self, op: Operation, loop: nv.ForOp, axes: ParallelTypeBitmap
    ) -> None:
        for inner in (op, *loops_in(op)):
            if self._axes.of(inner) & axes:
                if op.parent is not self._top:
                    raise OpError(
                        inner,
                        f"needs every block, but only the last to arrive has the result of the "
                        f"reduction before it; {_ADVICE}",
                    )
                self._before.add(op)

    def first(self) -> Operation | None:
        """The first op that must begin a new launch. With none, the kernel gets its marks."""
        earlier = Accesses()
        for op in self._top.ops:
            if op in self._before:
                return op
            own = self._within(op)
            if self._conflicts(earlier.beside(own), self._top, None):
                return op
            earlier.update(own)
        for argument, others in self._apart.items():
            positions = ArrayAttr(IntegerAttr(n, i64) for n in sorted(others))
            self._kernel.mark(argument, marks.APART, positions)
        return None

    def _within(self, op: Operation) -> Accesses:
        if not isinstance(op, CONTROL):
            accesses = self._dependences.of[op]
            return Accesses(a for a in accesses if memory_at(a.root) is nv.Memory.GLOBAL)
        found = Accesses()
        for block in blocks_of(op):
            earlier = Accesses()
            for inner in block.ops:
                own = self._within(inner)
                self._conflicts(earlier.beside(own), block, None)
                earlier.update(own)
            found.update(earlier)
        if isinstance(op, nv.WhileOp) or (isinstance(op, nv.ForOp) and not op.binding.spreads):
            self._conflicts(found.beside(found), block_of(op), op)
        return found

    def _conflicts(
        self, pairs: Iterable[tuple[Access, Access]], block: Block, loop: Operation | None
    ) -> bool:
        along, can_cut = self._axes.managed & BIDS, block is self._top and loop is None
        for a, b in pairs:
            if self._dependences.stays_within(a, b, along, block, loop) is not None:
                continue
            if _is_volatile(a) and _is_volatile(b):
                continue  # Blocks that meet this way order themselves.
            if a.root is b.root or None in (a.root, b.root):
                if can_cut:
                    return True
                place = describe(a.root) if a.root else "memory"
                raise OpError(b.op, f"may meet another block's {a.op.name} in {place}; {_ADVICE}")
            if can_cut and _is_spread(a) and _is_spread(b):
                return True
            # A launch more, only in case two arguments overlap, would cost every caller.
            if isinstance(a.root, BlockArgument) and isinstance(b.root, BlockArgument):
                self._apart[a.root].add(b.root.index)
        return False


def _is_volatile(access: Access) -> bool:
    return isinstance(access.op, TransferOp) and access.op.is_volatile


def _is_spread(access: Access) -> bool:
    return any(axis in BIDS and owner != "first" for axis, owner in access.owners)
