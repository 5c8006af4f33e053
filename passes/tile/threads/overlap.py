"""Which wgmmas go on while their loop starts its next iteration.

In a matmul, the accumulator is used by nothing else, so the loop waits only for the iteration
before. In attention, the second product is first needed after the next iteration's first product,
whose wait serves both.
"""

from collections import defaultdict

from xdsl.dialects.builtin import IntAttr
from xdsl.ir import Operation, SSAValue

from .... import dialect as nv
from ....dialect.builder.op_builder import OpBuilder
from ....dialect.ops.control.structured import yielded
from ....dialect.traversal import is_inside
from ..staging import ReadOp, only_renames_axes
from .reads import layout_of
from .values import Registers, TileValues

LEAST_STAGES = 3
"""One is being read by the wgmma in flight, one by the next, and one is being filled."""


class Overlap:
    def __init__(self, values: TileValues) -> None:
        self._values = values
        self._in_flight: dict[nv.ForOp, list[nv.DotOp]] = defaultdict(list)

    def leaves_in_flight(self, op: nv.DotOp, sums: Registers) -> bool:
        loop, use, reads = op.parent_op(), op.result.get_unique_use(), self._values.reads
        if not (isinstance(loop, nv.ForOp) and loop.stages and use):
            return False
        if use.operation is not loop.body.block.last_op or op.result not in yielded(loop.body):
            return False
        carried = loop.body.block.args[1 + use.index]
        operands = (value for value in (op.a, op.b) if layout_of(value).is_shared)
        if self._values.held[carried] != sums or not all(self._lasts(v, loop) for v in operands):
            return False
        if (wait := _first_wait(loop)) is None:
            is_free = op.c is carried and carried.has_one_use() and layout_of(op.a).is_shared
        else:
            is_free = all(_follows(read.op, wait, loop) for read in reads.of[carried])
        if is_free:
            self._in_flight[loop].append(op)
        return is_free

    def _lasts(self, tile: SSAValue, loop: nv.ForOp) -> bool:
        """Whether the next iteration leaves its buffer alone."""
        op = tile.owner
        if isinstance(op, Operation) and only_renames_axes(op):
            return self._lasts(op.operands[0], loop)
        is_staged = isinstance(op, ReadOp) and self._values.staging.can_prefetch(op)
        return is_staged or not is_inside(tile, loop)

    def finish(self, loop: nv.ForOp) -> None:
        """Adds the waits, once the loop's stages are settled."""
        if not (dots := self._in_flight.get(loop)):
            return
        end = OpBuilder.before(loop.body.block.last_op or loop)
        if (loop.stages or IntAttr(1)).data < LEAST_STAGES:
            end.insert(nv.WgmmaWaitOp(0))
            return
        if _first_wait(loop) is None:
            end.insert(nv.WgmmaWaitOp(len(dots)))
        # NVVM would carry loaded floats as integers, and ptxas would wait for each conversion.
        positions = (yielded(loop.body).index(op.result) for op in dots)
        if not all(self._values.staging.is_formula(loop.initial[n]) for n in positions):
            OpBuilder.before(loop).insert(nv.WgmmaFenceOp())
        OpBuilder.after(loop).insert(nv.WgmmaWaitOp(0))


def _first_wait(loop: nv.ForOp) -> Operation | None:
    """Of those that the body is sure to execute."""
    return next((op for op in loop.body.ops if isinstance(op, nv.WgmmaWaitOp)), None)


def _follows(op: Operation, earlier: Operation, loop: nv.ForOp) -> bool:
    """The op's code, which stands just before it, starts after the other op."""
    outer = loop.body.block.find_ancestor_op_in_block(op)
    later = earlier.next_op
    while later is not None and not isinstance(later, nv.DotOp):
        later = later.next_op
    # The first dot after the wait is the one whose code has it.
    while later is not None and later.next_op is not outer:
        later = later.next_op
    return later is not None
