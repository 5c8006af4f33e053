"""Places a host function's temporaries in one allocation, by their lifetimes.

A temporary lives from its first use to its last, and through all of any loop that uses it and does
not allocate it. Two that do not live at once may share bytes:

    %a: launches 0 to 1     bytes 0 to 1023
    %b: launches 1 to 2     bytes 1024 to 2047
    %c: launches 2 to 3     bytes 0 to 1023

Those of dynamic size follow, in slots that are each as large as the largest of their users.
"""

import heapq
from bisect import bisect
from dataclasses import dataclass
from functools import partial, reduce
from itertools import dropwhile, takewhile
from math import prod

from xdsl.dialects.builtin import DYNAMIC_INDEX, MemRefType, i8
from xdsl.ir import Operation, SSAValue

from ... import dialect as nv
from ...dialect.builder.op_builder import OpBuilder
from ...dialect.ops.effects import is_pure
from ...dialect.traversal import ancestors, is_terminator, ops_within
from ...dialect.types.layout import element_bits, is_memref, round_up, sizes_of
from ..rewriting import replace
from .ownership import base_of

_ALIGNMENT = 256
_DEEPEST_SIZE = 32


@dataclass
class _Temporary:
    op: nv.HostAllocOp
    first: int
    last: int


def plan_buffers(function: nv.HostFuncOp, index_bits: int) -> None:
    unguarded = _unguarded(function)
    temporaries = [
        each
        for each in _temporaries(function)
        if not each.op.sizes or _is_sized_by_arguments(each.op, function, each.op in unguarded)
    ]
    if len(temporaries) < 2:
        return
    body, earliest = function.body.block, {each.op for each in temporaries}
    anchor = next(op for op in body.ops if not earliest.isdisjoint(op.walk()))
    builder = OpBuilder.before(anchor)
    numbers, size = _place([each for each in temporaries if not each.op.sizes], index_bits)
    offsets = {op: builder.constant(offset) for op, offset in numbers.items()}
    slots, sizes = (
        _slots([each for each in temporaries if each.op.sizes]),
        _Sizes(builder, index_bits),
    )
    ends = [builder.constant(size)] if slots else []
    for slot in slots:
        offsets |= dict.fromkeys(slot, ends[-1])
        largest = reduce(partial(builder.apply, nv.MaxOp), dict.fromkeys(map(sizes.of, slot)))
        ends.append(builder.apply(nv.AddOp, ends[-1], largest))
    type = MemRefType(i8, [DYNAMIC_INDEX if slots else size])
    arena = builder.value(nv.HostAllocOp(type, ends[-1:]), "temporaries")
    for op, offset in offsets.items():
        view = OpBuilder.before(op).value(nv.HostViewOp(op.memref, arena, offset, op.sizes))
        replace(op, [view])


def _temporaries(function: nv.HostFuncOp) -> list[_Temporary]:
    """In the order of their first uses. A buffer that is returned or carried is none."""
    ops = list(ops_within(function))
    starts, ends = {op: n for n, op in enumerate(ops)}, dict[Operation, int]()
    for op in reversed(ops):
        ends.setdefault(op, starts[op])
        ends.setdefault(op.parent_op() or op, ends[op])
    found: dict[Operation, _Temporary] = {}
    escaping: set[Operation] = set()
    for op in (op for op in ops if not isinstance(op, nv.HostViewOp)):
        for alloc in (base_of(value).owner for value in op.operands):
            if not isinstance(alloc, nv.HostAllocOp):
                continue
            if op.regions or is_terminator(op):
                escaping.add(alloc)
            loops = (each for each in ancestors(op) if isinstance(each, nv.ForOp | nv.WhileOp))
            *_, user = op, *(loop for loop in loops if not loop.is_ancestor(alloc))
            own = found.setdefault(alloc, _Temporary(alloc, starts[user], ends[user]))
            own.first, own.last = min(own.first, starts[user]), max(own.last, ends[user])
    kept = (each for op, each in found.items() if op not in escaping)
    return sorted(kept, key=lambda each: each.first)


def _place(temporaries: list[_Temporary], index_bits: int) -> tuple[dict[nv.HostAllocOp, int], int]:
    """Each takes the smallest gap that holds it. Gives their offsets, and the size of it all."""
    offsets: dict[nv.HostAllocOp, int] = {}
    gaps: list[tuple[int, int]] = []
    alive: list[tuple[int, int, int]] = []
    top = most = 0
    for each in temporaries:
        while alive and alive[0][0] < each.first:
            _, start, stop = heapq.heappop(alive)
            low = high = bisect(gaps, (start, stop))
            if high < len(gaps) and gaps[high][0] == stop:
                stop, high = gaps[high][1], high + 1
            if low and gaps[low - 1][1] == start:
                start, low = gaps[low - 1][0], low - 1
            gaps[low:high], top = ([], start) if stop == top else ([(start, stop)], top)
        type = each.op.memref
        bits = prod(type.get_shape()) * element_bits(type.element_type, index_bits)
        size = round_up(max(bits, 1), 8 * _ALIGNMENT) // 8
        fitting = [
            (stop - start, n) for n, (start, stop) in enumerate(gaps) if stop - start >= size
        ]
        if fitting:
            start, stop = gaps[n := min(fitting)[1]]
            gaps[n : n + 1] = [(start + size, stop)] if start + size < stop else []
        else:
            start, top = top, top + size
        offsets[each.op], most = start, max(most, top)
        heapq.heappush(alive, (each.last, start, start + size))
    return offsets, most


def _slots(temporaries: list[_Temporary]) -> list[list[nv.HostAllocOp]]:
    """A free slot that has held the same type is taken first, since it need not grow."""
    slots: list[list[nv.HostAllocOp]] = []
    free: dict[MemRefType, list[int]] = {}
    alive: list[tuple[int, int]] = []
    for each in temporaries:
        while alive and alive[0][0] < each.first:
            _, number = heapq.heappop(alive)
            free.setdefault(slots[number][0].memref, []).append(number)
        if numbers := free.get(each.op.memref) or next(filter(None, free.values()), None):
            slots[number := numbers.pop()].append(each.op)
        else:
            number = len(slots)
            slots.append([each.op])
        heapq.heappush(alive, (each.last, number))
    return slots


def _unguarded(function: nv.HostFuncOp) -> set[Operation]:
    """The ops that are sure to be reached once the first allocation is."""
    ops = dropwhile(
        lambda op: not any(isinstance(each, nv.HostAllocOp) for each in op.walk()),
        function.body.block.ops,
    )
    return set(takewhile(lambda op: not isinstance(op, nv.AssertOp), ops))


def _is_sized_by_arguments(op: nv.HostAllocOp, function: nv.HostFuncOp, is_unguarded: bool) -> bool:
    """In a branch, a size may make no sense unless the branch is taken.

    Nor need one from a scalar argument, in a loop with no iteration or after a failed assertion.
    """
    pending, budget = list(op.sizes), _DEEPEST_SIZE
    while pending and (budget := budget - 1):
        if isinstance(owner := (value := pending.pop()).owner, Operation) and is_pure(type(owner)):
            pending += owner.operands
        elif owner is not function.body.block or not (is_unguarded or is_memref(value.type)):
            return False
    return bool(budget) and not any(isinstance(each, nv.IfOp) for each in ancestors(op))


class _Sizes:
    """Computes the bytes of temporaries where the one allocation is made."""

    def __init__(self, builder: OpBuilder, index_bits: int) -> None:
        self._builder, self._index_bits = builder, index_bits
        self._copies: dict[SSAValue, SSAValue] = {}
        self._known: dict[tuple[object, ...], SSAValue] = {}

    def of(self, op: nv.HostAllocOp) -> SSAValue:
        bits = prod(n for n in sizes_of(op.memref) if n is not None)
        bits *= element_bits(op.memref.element_type, self._index_bits)
        if (key := (bits, *op.sizes)) not in self._known:
            apply, total = self._builder.apply, self._builder.constant(bits)
            for size in op.sizes:
                total = apply(nv.MulOp, total, apply(nv.MaxOp, self._copy(size), 0))
            units = apply(nv.CeilDivOp, total, 8 * _ALIGNMENT)
            self._known[key] = apply(nv.MulOp, units, _ALIGNMENT, "bytes")
        return self._known[key]

    def _copy(self, value: SSAValue) -> SSAValue:
        if isinstance(op := value.owner, Operation) and value not in self._copies:
            for operand in op.operands:
                self._copy(operand)
            self._builder.clone(op, self._copies)
        return self._copies.get(value, value)
