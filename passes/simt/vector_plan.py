"""Decides which of a loop's accesses become vectors, and what must hold at run time for that."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, cast

from xdsl.dialects.builtin import MemRefType, VectorType
from xdsl.ir import Operation, SSAValue

from ... import dialect as nv
from ...analysis.aliasing import may_alias
from ...analysis.dependence import DependenceTest
from ...analysis.effects import effects_within, may_abort, may_synchronize
from ...analysis.indices.index_analysis import IndexAnalysis
from ...analysis.indices.polynomials import Polynomial
from ...dialect.numerics.dtypes import INDEX, dtype_of
from ...dialect.ops.control.structured import loops_in
from ...dialect.ops.memory.access import AccessOp
from ...dialect.ops.memory.atomics import AtomicAccessOp
from ...dialect.ops.memory.buffers import TransferOp
from ...dialect.traversal import body_of, is_inside, ops_within
from ...dialect.types.layout import given_strides, is_memref, memory_of, sizes_of
from ...dialect.types.swizzle import CHUNK, swizzle_of

_WIDEST_ACCESS, _MOST_BITS_AT_ONCE, _MOST_PAIRS = 128, 512, 32
ASKED = (nv.ParallelType.Vectorize, nv.ParallelType.MisalignedVectorize)


class NotVectorizable(Exception):
    pass


class LoopAccess(NamedTuple):
    op: Operation
    root: SSAValue | None
    writes: bool


class Overlap(NamedTuple):
    first: LoopAccess
    second: LoopAccess
    may_coincide: bool
    """Whether being the very same elements is harmless."""


@dataclass
class VectorPlan:
    lanes: int
    offsets: dict[Operation, Polynomial]
    """The accesses that become vectors: what each one's last index adds to the counter."""
    fixed_loads: set[Operation] = field(default_factory=set[Operation])
    """They read one element in all iterations."""
    overlaps: list[Overlap] = field(default_factory=list[Overlap])
    inner_loops: set[Operation] = field(default_factory=set[Operation])
    """The serial loops in it that run once for all lanes, and carry vectors."""
    inner_offsets: dict[Operation, Polynomial] = field(default_factory=dict[Operation, Polynomial])
    """As `offsets`, for the loads in those."""

    def offset(self, op: Operation) -> Polynomial | None:
        return self.offsets[op] if op in self.offsets else self.inner_offsets.get(op)


def is_lane(value: SSAValue) -> bool:
    dtype = dtype_of(value.type)
    return dtype is not None and dtype.kind in nv.Kind.LANE and dtype is not INDEX


def has_vector_form(op: Operation) -> bool:
    is_lanewise = isinstance(op, nv.ScalarOp | nv.CastOp | nv.BitcastOp | nv.WhereOp)
    return is_lanewise and all(map(is_lane, (*op.operands, *op.results)))


def bits_of(op: Operation) -> int:
    assert isinstance(op, AccessOp)
    return nv.layout_of(op.memref.element_type).bits


def alignment_in_bits(op: Operation, plan: VectorPlan) -> int:
    assert isinstance(op, AccessOp)
    return 8 * nv.layout_of(VectorType(op.memref.element_type, [plan.lanes])).alignment


def counter_offset(value: SSAValue, loop: nv.ForOp, indices: IndexAnalysis) -> Polynomial | None:
    """What a value adds to the counter, if that is the same in every iteration."""
    rest = indices.of(value) - indices.of(loop.counter)
    return rest if indices.is_invariant(rest, loop) else None


def plan_vectors(
    loop: nv.ForOp, indices: IndexAnalysis, hoisted: Sequence[nv.LoadOp] = ()
) -> VectorPlan:
    """`hoisted` are loads that were in the loop, and now stand before it."""
    if indices.of(loop.step).constant != 1:
        raise NotVectorizable("its step is not 1")
    if may_abort(loop):
        raise NotVectorizable("an assertion in it guards its accesses")
    if any(map(may_synchronize, ops_within(loop))):
        raise NotVectorizable("an op in it may synchronise with other threads")
    if loop.binding.is_parallel and keeps_registers(loop):
        raise NotVectorizable("a register buffer counts on each thread keeping its elements")
    offsets: dict[Operation, Polynomial] = {}
    fixed_loads: set[Operation] = set(hoisted)
    for op in body_of(loop.body.block):
        if isinstance(op, TransferOp) and not op.is_volatile and not is_inside(op.accessed, loop):
            fixed = [indices.is_invariant(indices.of(i), loop) for i in op.subscripts]
            if memory_of(op.memref) is nv.Memory.REGISTER or not all(fixed[:-1]):
                continue
            if all(fixed) and isinstance(op, nv.LoadOp):
                fixed_loads.add(op)
            elif fixed and is_lane((op.results or op.operands)[0]) and _last_stride(op.memref) == 1:
                offset = counter_offset(op.subscripts[-1], loop, indices)
                offsets |= {} if offset is None else {op: offset}
    if loop.binding.is_parallel and not any(is_global(op) for op in offsets):
        offsets.clear()
    lanes = _lanes(loop, offsets, indices)
    offsets = {op: offset for op, offset in offsets.items() if _fits(op, lanes)}
    if not offsets or lanes < 2:
        raise NotVectorizable("no access directly in it moves through neighbouring elements")
    plan = VectorPlan(lanes, offsets, fixed_loads)
    plan.overlaps += _overlaps(loop, hoisted, plan, indices)
    return plan


def can_load_whole(load: nv.LoadOp, lanes: int) -> bool:
    """Whether neighbours along its last index make a vector of global memory."""
    if not (is_global(load) and is_lane(load.result) and load.subscripts):
        return False
    is_small = lanes * bits_of(load) <= _MOST_BITS_AT_ONCE
    return is_small and _last_stride(load.memref) == 1 and _fits(load, lanes)


def is_innermost(loop: nv.ForOp) -> bool:
    """Whether it is a loop to vectorise, and has no other such inside."""
    return (loop.binding in ASKED or loop.binding.is_thread) and not any(
        inner.binding.is_parallel or inner.binding in ASKED for inner in loops_in(loop)
    )


def keeps_registers(loop: nv.ForOp) -> bool:
    """Whether it uses a register buffer that outlives an iteration."""
    return any(
        effect.memory is nv.Memory.REGISTER and not (effect.root and is_inside(effect.root, loop))
        for _, effect in effects_within(loop)
    )


def is_global(op: Operation) -> bool:
    return isinstance(op, AccessOp) and memory_of(op.memref) is nv.Memory.GLOBAL


def _last_stride(memref: MemRefType) -> int | None:
    return (given_strides(memref) or [1])[-1]


def _lanes(loop: nv.ForOp, offsets: dict[Operation, Polynomial], indices: IndexAnalysis) -> int:
    """Enough for the narrowest elements to fill an access, unless the widest then take too many."""
    widths = [bits_of(op) for op in offsets] or [_WIDEST_ACCESS]
    limits = [
        1 << (_WIDEST_ACCESS // min(widths) - 1).bit_length(),
        _MOST_BITS_AT_ONCE // max(widths),
    ]
    limits += [count.constant for count in indices.trip_count_bounds(loop) if count.constant]
    return 1 << min(limits).bit_length() - 1


def _fits(op: Operation, lanes: int) -> bool:
    assert isinstance(op, AccessOp)
    sizes, strides = sizes_of(op.memref), given_strides(op.memref)
    rows = sizes[-1:] * (len(sizes) > 1) if strides is None else strides[:-1]
    # A padded tile's rows would fail the test of alignment, and take all else with them.
    is_padded = not is_global(op) and any((row or 0) % lanes for row in rows)
    if swizzle_of(op.memref) and lanes * bits_of(op) > 8 * CHUNK:
        return False
    return (sizes[-1] or lanes) >= lanes and lanes * bits_of(op) % 8 == 0 and not is_padded


def _overlaps(
    loop: nv.ForOp, hoisted: Sequence[Operation], plan: VectorPlan, indices: IndexAnalysis
) -> Iterator[Overlap]:
    """Vector loads and fixed ones go before all else in the iterations, and vector stores after."""

    def phase(access: LoopAccess) -> int:
        is_moved = access.op in plan.offsets or access.op in plan.fixed_loads
        return 1 if not is_moved else 2 if access.writes else 0

    def is_same_place(a: Operation, b: Operation) -> bool:
        one, other = ([*map(indices.of, cast(AccessOp, op).subscripts)] for op in (a, b))
        return one == other

    def is_independent(first: LoopAccess, second: LoopAccess) -> bool:
        """Whether no two iterations make these accesses to one element."""
        a, b = (test.subscripts_of(access.op, access.root) for access in (first, second))
        pairs = test.same_iterations(a, b, indices.depth(loop.parent))
        return first.root is not None and (pairs is None or (loop, loop) in pairs)

    pairs = (pair for op in (*hoisted, loop) for pair in effects_within(op))
    effects = (pair for pair in pairs if pair[1].memory is not nv.Memory.REGISTER)
    accesses = [LoopAccess(op, effect.root, effect.writes) for op, effect in effects]
    if len(accesses) > 8 * _MOST_PAIRS:
        raise NotVectorizable("it has too many accesses")
    test, count = DependenceTest(indices), 0
    for n, second in enumerate(accesses):
        for first in accesses[: n + 1]:
            if not (first.writes or second.writes) or not may_alias(first.root, second.root):
                continue
            is_one_buffer, keeps_order = first.root is second.root, phase(first) <= phase(second)
            if phase(first) == phase(second) == 1:
                # In one thread's lanes, a broken promise of independence would go unreported.
                may_race = loop.binding.is_parallel and not all(
                    map(_is_atomic, (first.op, second.op))
                )
                if may_race and is_one_buffer and not is_independent(first, second):
                    raise NotVectorizable("two iterations may write one element")
                continue
            are_vectors = first.op in plan.offsets and second.op in plan.offsets
            may_coincide = keeps_order and are_vectors and bits_of(first.op) == bits_of(second.op)
            if is_one_buffer and may_coincide and is_same_place(first.op, second.op):
                continue
            may_be_free = (
                loop.binding.is_parallel and is_one_buffer and keeps_order and not are_vectors
            )
            if may_be_free and is_independent(first, second):
                continue
            if is_one_buffer and _is_swizzled(first.root):
                # The first and last addresses of a swizzled range do not bound it.
                a, b = (test.subscripts_of(access.op, access.root) for access in (first, second))
                if test.same_iterations(a, b, indices.depth(loop.parent)) is None:
                    continue
                raise NotVectorizable("two accesses to a swizzled buffer may overlap")
            for access in (first, second):
                if phase(access) == 1 and (first.root is second.root or not _is_whole(access.root)):
                    raise NotVectorizable("an access in it may overlap another in any way")
            if (count := count + 1) > _MOST_PAIRS:
                raise NotVectorizable("too many buffers may overlap; mark them nv.restrict")
            yield Overlap(first, second, may_coincide)


def _is_atomic(op: Operation) -> bool:
    is_volatile = isinstance(op, TransferOp) and op.is_volatile
    return is_volatile or isinstance(op, AtomicAccessOp)


def _is_swizzled(root: SSAValue | None) -> bool:
    return root is not None and is_memref(root.type) and bool(swizzle_of(root.type))


def _is_whole(root: SSAValue | None) -> bool:
    """Whether its first and last addresses are easily told."""
    return root is not None and is_memref(root.type) and given_strides(root.type) is None
