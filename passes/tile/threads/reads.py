"""Which tiles get registers of their own, and which are computed where they are read."""

from collections import defaultdict
from typing import NamedTuple

from xdsl.ir import Block, Operation, SSAValue

from .... import dialect as nv
from ....analysis.layouts.conversions import Shuffles, by_shuffles
from ....analysis.layouts.views import ViewOp, tile_of
from ....analysis.tiles import is_tile, touches_tiles
from ....dialect import LinearLayout
from ....dialect.ops.control.structured import is_control_flow
from ....dialect.ops.tiles import is_elementwise
from ....dialect.traversal import block_of, is_terminator, ops_within
from ..staging import ReadOp, Staging, tile_operands

_LONGEST_CHAIN = 24


def layout_of(tile: SSAValue) -> LinearLayout:
    layout = tile_of(tile).layout
    assert layout is not None
    return layout


def is_view(op: Operation) -> bool:
    """Whether its result is its operands' registers under other names."""
    if not isinstance(op, ViewOp) or layout_of(op.results[0]).is_shared:
        return False
    source, target = layout_of(op.operands[0]), layout_of(op.results[0])
    if not isinstance(op, nv.ConvertLayoutOp):
        return not isinstance(op, nv.SliceOp) or source.thread.count(0) == target.thread.count(0)
    return not source.is_shared and by_shuffles(source, target) == Shuffles((), False)


class Read(NamedTuple):
    op: Operation
    """The op in whose code the registers are read."""
    is_in_order: bool
    """Whether each is read only for the result's register of the same number."""
    repeats: bool
    depth: int


class Reads:
    def __init__(self, kernel: nv.KernelOp, staging: Staging) -> None:
        self.of: dict[SSAValue, list[Read]] = defaultdict(list)
        self.inlined: set[SSAValue] = set()
        self.dead: set[Operation] = set()
        self._staging = staging
        ops = [op for op in ops_within(kernel) if touches_tiles(op)]
        self._positions = {op: n for n, op in enumerate(ops_within(kernel))}
        for op in reversed(ops):
            self._visit(op)

    def _visit(self, op: Operation) -> None:
        has_effect = isinstance(op, nv.TileAtomicOp | nv.ItemOp) or is_control_flow(op)
        if op.results and not has_effect:
            if self._staging.is_formula(op.results[0]):
                self.inlined.add(op.results[0])
                return
            if not any(self.of[value] for value in op.results):
                self.dead.add(op)
                return
        if isinstance(op, ReadOp) and layout_of(op.result).is_shared:
            return  # It computes its indices again.
        reads = [Read(op, not isinstance(op, ViewOp), isinstance(op, nv.BroadcastOp), 0)]
        if op.results and self._is_inlined(op):
            self.inlined.add(op.results[0])
            own = reads[0]
            reads = [
                Read(each.op, each.is_in_order and own[1], each.repeats or own[2], each.depth + 1)
                for each in self.of[op.results[0]]
            ]
        for value in dict.fromkeys(tile_operands(op)):
            is_factor = isinstance(op, nv.DotOp) and value in (op.a, op.b)
            self.of[value] += [r._replace(is_in_order=False) for r in reads] if is_factor else reads

    def _is_inlined(self, op: Operation) -> bool:
        if not is_tile(op.results[0].type) or not (is_view(op) or is_elementwise(op)):
            return False
        reads = self.of[op.results[0]]
        # What is yielded must be computed before any carried tile is overwritten.
        if any(is_terminator(read.op) or read.depth > _LONGEST_CHAIN for read in reads):
            return False
        if is_view(op):
            return len(reads) < _LONGEST_CHAIN
        return len(reads) == 1 and not reads[0].repeats and reads[0].op.parent is op.parent

    def is_before(self, one: Operation, other: Operation) -> bool:
        return self._positions[one] < self._positions[other]

    def may_overwrite(self, value: SSAValue, op: Operation) -> bool:
        """Whether the op can put its result in the value's registers, as it reads them."""
        block = value.owner if isinstance(value.owner, Block) else block_of(value.owner)
        return op.parent is block and all(
            read.is_in_order if read.op is op else self.is_before(read.op, op)
            for read in self.of[value]
        )
