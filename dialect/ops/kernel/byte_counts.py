"""Checks that an mbarrier expects as many bytes as are copied, where constants decide both."""

from collections import defaultdict
from collections.abc import Hashable, Iterable

from xdsl.ir import Operation, SSAValue

from ...errors import describe
from ..constant import constant_integer
from ..control.structured import ForOp
from ..copies import CopyOp
from ..memory.buffers import AllocOp
from ..memory.pointers import SmemAddressOp
from ..sync.mbarrier import MBarrierArriveExpectTxOp, MBarrierOp


def verify_byte_counts(allocs: Iterable[AllocOp]) -> None:
    for buffer in (alloc.result for alloc in allocs):
        addresses = [use.operation for use in buffer.uses]
        if all(isinstance(op, SmemAddressOp) for op in addresses):
            _verify(buffer, [(op, use.operation) for op in addresses for use in op.results[0].uses])


def _verify(buffer: SSAValue, uses: list[tuple[Operation, Operation]]) -> None:
    """Only if each place that expects bytes on one of its barriers also copies, and the reverse."""
    expected: dict[Hashable, list[tuple[MBarrierArriveExpectTxOp, int]]] = defaultdict(list)
    copied: dict[Hashable, int] = defaultdict(int)
    for address, op in uses:
        if isinstance(op, MBarrierArriveExpectTxOp | CopyOp):
            size = op.known_bytes if isinstance(op, CopyOp) else constant_integer(op.byte_count)
            if size is None:
                return
            outermost, times = _out_of_loops(op, address)
            indices = (n if (n := constant_integer(i)) is not None else i for i in address.operands)
            place = (outermost.parent, *indices)
            if isinstance(op, CopyOp):
                copied[place] += size * times
            else:
                expected[place].append((op, size * times))
        elif not isinstance(op, MBarrierOp):
            return
    for place, expectations in expected.items() if expected.keys() == copied.keys() else ():
        if (total := sum(size for _, size in expectations)) != copied[place]:
            expectations[0][0].fail(
                f"makes {describe(buffer)} expect {total} bytes, but the copies beside it bring "
                f"{copied[place]}; a tile counts whole, also where it is clipped"
            )


def _out_of_loops(op: Operation, address: Operation) -> tuple[Operation, int]:
    """The enclosing loops with constant trip counts, in which the barrier is invariant."""
    times = 1
    while isinstance(loop := op.parent_op(), ForOp) and not loop.binding.is_parallel:
        lower, upper, step = map(constant_integer, loop.operands[:3])
        is_fixed = all(
            constant_integer(index) is not None or not loop.is_ancestor(index.owner)
            for index in address.operands
        )
        if lower is None or upper is None or not step or not is_fixed:
            break
        op, times = loop, times * max(-((lower - upper) // step), 0)
    return op, times
