"""Recognises the nests of bound loops that may be raised to tiles, and describes their accesses.

    nv.for BIDx %r {                       the outer loops, which are nested perfectly
      %top = nv.for TIDx %c { max ... }    the inner loops, which all have one length
      nv.for TIDx %c { nv.store ... }
    }

A tile executes many iterations op by op. That is right because they are independent: a parallel
loop promises it, and for a serial inner loop it is proved here.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeAlias

from xdsl.ir import BlockArgument, Operation, SSAValue

from .... import dialect as nv
from ....analysis.aliasing import overlaps_itself
from ....analysis.indices.formulas import Formulas
from ....analysis.indices.index_analysis import IndexAnalysis
from ....dialect import ParallelType
from ....dialect.numerics.dtypes import lane_dtype
from ....dialect.ops.constant import constant_integer
from ....dialect.ops.control.reductions import leaves_of, reductions_of, steps_of
from ....dialect.ops.control.structured import loops_in, yielded
from ....dialect.ops.effects import is_pure
from ....dialect.ops.scalar.random import RandomOp
from ....dialect.ops.tiles import is_elementwise
from ....dialect.traversal import (
    ancestors,
    blocks_of,
    body_of,
    is_inside,
    is_terminator,
    ops_within,
)
from ....dialect.types.attributes import THREAD_AXES
from ....dialect.types.layout import given_strides, memory_of
from .normal_form import Access, divisor_of

Guard: TypeAlias = tuple[SSAValue, bool]
"""The condition of a branch, and on which side of it an op is."""

_LONGEST_KERNEL = 600
"""Each op is repeated for all of a thread's elements, so a longer one compiles too slowly."""
_LONGEST_CHAIN = 200
"""Of ops that each use the one before. They are raised by recursion, and hide memory anyway."""
_SERIAL = (
    *(ParallelType.Serial, ParallelType.Unroll, ParallelType.Unswitch),
    *(ParallelType.Vectorize, ParallelType.MisalignedVectorize),
)


class Step(NamedTuple):
    """One reduction of an inner loop."""

    loop: nv.ForOp
    op: Operation
    """That combines."""
    slots: Sequence[int]
    shares: Sequence[SSAValue]
    """What an iteration adds."""

    @property
    def initial(self) -> list[SSAValue]:
        return [self.loop.initial[slot] for slot in self.slots]

    @property
    def results(self) -> list[SSAValue]:
        return [self.loop.results[slot] for slot in self.slots]


@dataclass(frozen=True, eq=False)
class Nest:
    outer: list[nv.ForOp]
    inner: list[nv.ForOp]
    steps: dict[nv.ForOp, list[Step]]

    @cached_property
    def ops(self) -> list[Operation]:
        """In the order of the program, without terminators and the regions of combiners."""
        return [op for op in _in_order(self.outer[0]) if _is_own(op) and op not in self.outer]

    @cached_property
    def accesses(self) -> list[Access]:
        return [op for op in self.ops if isinstance(op, Access)]

    @cached_property
    def written(self) -> set[SSAValue]:
        return {op.buffer for op in self.accesses if isinstance(op, nv.StoreOp)}

    @cached_property
    def indices(self) -> IndexAnalysis:
        return IndexAnalysis()

    @property
    def axes(self) -> list[nv.ForOp]:
        """The outer loops, and one that stands for all the inner ones."""
        return [*self.outer, *self.inner[:1]]

    def inner_loop_of(self, op: Operation) -> nv.ForOp | None:
        return next((each for each in self.inner if each.is_ancestor(op)), None)

    @cached_property
    def uses(self) -> dict[SSAValue, frozenset[SSAValue]]:
        """The counters, and the inner loops' results, that each value is computed from."""
        uses = {loop.counter: frozenset([loop.counter]) for loop in (*self.outer, *self.inner)}
        rows = frozenset(loop.counter for loop in self.outer)

        def visit(op: Operation) -> None:
            for each in (e for region in op.regions for b in region.blocks for e in b.ops):
                visit(each)
            inputs = [*op.operands, *(v for region in op.regions for v in yielded(region))]
            if isinstance(op, nv.LoadOp) and op.subscripts:
                inputs += (condition for condition, _ in guards_of(op))
            found = frozenset(each for value in inputs for each in uses.get(value, ()))
            for result in op.results:
                uses[result] = rows | {result} if op in self.inner else found

        visit(self.outer[0])
        return uses

    def axes_of(self, op: Access) -> set[nv.ForOp]:
        """Those along which it moves."""
        used = {each for index in op.subscripts for each in self.uses.get(index, ())}
        found = {loop for loop in self.outer if loop.counter in used}
        return found | {self.inner[0] for loop in self.inner if loop.counter in used}

    def dense_axis(self, op: Access) -> nv.ForOp | None:
        """The one along which it goes through neighbouring elements."""
        if not op.subscripts or (given_strides(op.memref) or [1])[-1] not in (1, None):
            return None
        for loop in reversed((*self.outer, *self.inner)):
            if self.stride_along(op.subscripts[-1], loop) == 1 and not any(
                loop.counter in self.uses.get(index, ()) for index in op.subscripts[:-1]
            ):
                return loop if loop in self.outer else self.inner[0]
        return self.inner[0] if self.run_length(op) else None

    def run_length(self, op: Access) -> SSAValue | int | None:
        """If an inner loop counts several axes as one, the length of the last, which is dense."""
        loop, last = self.inner_loop_of(op), self.indices.of(op.subscripts[-1])
        atoms = [self.indices.atoms[atom] for atom in last.atoms]
        moving = [atom for atom in atoms if loop and loop.counter in self.uses.get(atom, ())]
        rest = moving[0].owner if len(moving) == 1 else None
        if loop is None or not isinstance(rest, nv.ModOp | nv.BitwiseAndOp):
            return None
        is_dense = self.indices.is_invariant(last - self.indices.of(rest.result), loop)
        return divisor_of(rest, loop.counter) if is_dense else None

    def stride_along(self, index: SSAValue, loop: nv.ForOp) -> int | None:
        parts = self.indices.of(index).split(self.indices.counter_atom(loop))
        others = (self.indices.atoms[atom] for atom in parts[1].atoms) if parts else ()
        is_linear = not any(loop.counter in self.uses.get(value, ()) for value in others)
        return parts[0].constant if parts and is_linear else None

    @cached_property
    def large_accesses(self) -> list[Access]:
        """Those that move along the most axes. The others are broadcast."""
        most = max(len(self.axes_of(op)) for op in self.accesses)
        return [op for op in self.accesses if len(self.axes_of(op)) == most]

    @cached_property
    def dense_axes(self) -> list[nv.ForOp]:
        """Of the large accesses, the commonest first. Stores win a tie."""
        accesses = sorted(self.large_accesses, key=lambda op: isinstance(op, nv.LoadOp))
        votes = Counter(map(self.dense_axis, accesses))
        return [axis for axis, _ in votes.most_common() if axis is not None]


def guards_of(op: Operation) -> list[Guard]:
    branches = (each for each in ancestors(op) if isinstance(each, nv.IfOp))
    return [(each.condition, each.regions[0].is_ancestor(op)) for each in branches]


class NotRaised(Exception):
    def __init__(self, op: Operation, reason: str) -> None:
        self.op, self.reason = op, reason


def nests_in(kernel: nv.KernelOp) -> list[Nest]:
    """Of a kernel in normal form. All of it must be fit to raise, since its block is then fixed."""
    ops, top = list(ops_within(kernel)), body_of(kernel.body.block)
    if len(ops) > _LONGEST_KERNEL or _has_long_chain(kernel):
        raise NotRaised(kernel, "it has too many ops")
    for op in (op for op in ops if not _can_raise(op)):
        raise NotRaised(op, "this op has no form on tiles")
    formulas = Formulas((), only_indices=True)
    for loop in loops_in(kernel):
        is_top = loop.upper.owner in (kernel.body.block, *top)
        if not (is_top and formulas.formula(loop.upper)) or loop.stages:
            raise NotRaised(loop, "this loop's trip count does not follow from the arguments")
    for op in (op for op in top if not isinstance(op, nv.ForOp) and loops_in(op)):
        raise NotRaised(op, "this branch holds a loop")
    return [_match(op) for op in top if isinstance(op, nv.ForOp)]


def _has_long_chain(kernel: nv.KernelOp) -> bool:
    depths: dict[SSAValue, int] = {}
    for op in _in_order(kernel):
        inputs = (*op.operands, *(value for region in op.regions for value in yielded(region)))
        depth = 1 + max((depths.get(value, 0) for value in inputs), default=0)
        depths |= dict.fromkeys(op.results, depth)
    return max(depths.values(), default=0) > _LONGEST_CHAIN


def _in_order(op: Operation) -> Iterator[Operation]:
    """A branch comes after its ops, since its results may be loaded from what those store."""
    inside = [each for block in blocks_of(op) for inner in block.ops for each in _in_order(inner)]
    yield from (*inside, op) if isinstance(op, nv.IfOp) else (op, *inside)


def _is_own(op: Operation) -> bool:
    return not is_terminator(op) and not isinstance(op.parent_op(), nv.CombineOp)


def _can_raise(op: Operation) -> bool:
    if isinstance(op, nv.ForOp):
        counts_up = [*map(constant_integer, (op.lower, op.step))] == [0, 1]
        return counts_up and op.binding in (*THREAD_AXES, *_SERIAL)
    if isinstance(op, Access):
        is_plain = not (op.lanes or op.hint) and memory_of(op.memref) is nv.Memory.GLOBAL
        is_known = isinstance(op.buffer, BlockArgument) or isinstance(op.buffer.owner, nv.TableOp)
        return is_plain and is_known and nv.dtype_of(op.memref.element_type) is not None
    if isinstance(op, nv.DimOp | nv.TableOp | nv.SegmenterSetOp | nv.AssertOp | nv.YieldOp):
        return not isinstance(op, nv.SegmenterSetOp) or isinstance(op.parent_op(), nv.KernelOp)
    are_scalars = all(nv.dtype_of(type) for type in (*op.operand_types, *op.result_types))
    if isinstance(op, nv.CombineOp):
        return are_scalars and all(map(is_elementwise, body_of(op.body.block)))
    return are_scalars and (isinstance(op, nv.IfOp) or (is_elementwise(op) and is_pure(type(op))))


def _match(top: nv.ForOp) -> Nest:
    outer = [top]
    while (following := _only_loop_in(outer[-1])) is not None:
        outer.append(following)
    inner = loops_in(outer[-1])
    if top.binding not in THREAD_AXES:
        raise NotRaised(top, "this outermost loop is not bound to blocks or threads")
    for loop in (loop for loop in inner if loop.parent_op() is not outer[-1]):
        raise NotRaised(loop, "this loop is in a branch, or in a nest that is not perfect")
    if len({constant_integer(loop.upper) for loop in inner} - {None}) > 1:
        raise NotRaised(outer[-1], "the loops in this one differ in length")
    nest = Nest(outer, inner, {loop: list(_steps(loop)) for loop in inner})
    for loop in inner:
        if sum(len(step.slots) for step in nest.steps[loop]) != len(loop.results):
            raise NotRaised(loop, "what this loop carries is no reduction that may be reordered")
    combiners = {step.op for steps in nest.steps.values() for step in steps}
    for op in nest.ops:
        if any(not top.is_ancestor(use.operation) for v in op.results for use in v.uses):
            raise NotRaised(op, "a later launch uses this op's result")
        if isinstance(op, nv.CombineOp) and op not in combiners:
            raise NotRaised(op, "no loop carries this op's results")
        if isinstance(op, RandomOp) and any(map(nest.uses.get, op.operands[:2])):
            raise NotRaised(op, "this op's seed or offset differs between iterations")
        if isinstance(op, Access) and not _is_ordered(op, nest):
            raise NotRaised(op, "two iterations may reach one element of this store")
    if not (nest.written and nest.dense_axes):
        raise NotRaised(top, "this nest stores nothing, or has no large access that is contiguous")
    return nest


def _only_loop_in(loop: nv.ForOp) -> nv.ForOp | None:
    """If it is parallel, and all else in the body could as well be repeated inside it."""
    loops = [op for op in loop.body.ops if isinstance(op, nv.ForOp)]
    if len(loops) != 1 or loops[0].results or loops[0].binding not in THREAD_AXES:
        return None
    others = [op for op in ops_within(loop) if not loops[0].is_ancestor(op)]
    written = {op.buffer for op in ops_within(loop) if isinstance(op, nv.StoreOp)}
    is_free = not any(
        isinstance(op, nv.ForOp) or (isinstance(op, Access) and op.buffer in written)
        for op in others
    )
    is_last = all(not isinstance(op, nv.AssertOp) for op in _after(loops[0]))
    return loops[0] if is_free and is_last else None


def _after(op: Operation) -> Iterator[Operation]:
    while op.next_op is not None:
        yield from (op := op.next_op).walk()


def _steps(loop: nv.ForOp) -> Iterator[Step]:
    for reduction in reductions_of(loop, all_must_be=False):
        leaves = leaves_of(reduction.paths[0])
        op, position = leaves[0]
        count = len(op.results)
        shares = op.operands[count:] if position < count else op.operands[:count]
        rounds = isinstance(op, nv.CombineOp) or (
            isinstance(op, nv.AddOp | nv.MulOp) and lane_dtype(shares[0].type).format is not None
        )
        is_free = loop.binding.is_parallel or loop.any_order is not None or not rounds
        captured = (v for each in ops_within(op) for v in each.operands if not is_inside(v, op))
        top = [loop, *(each for each in ancestors(loop) if isinstance(each, nv.ForOp))][-1]
        is_closed = not any(is_inside(value, top) for value in captured)
        has_loop = any(isinstance(each.op, nv.ForOp) for each in steps_of(reduction.paths[0]))
        is_real = all(lane_dtype(share.type).part is None for share in shares)
        if len(leaves) == 1 and is_free and is_closed and is_real and not has_loop:
            yield Step(loop, op, reduction.slots, shares)


def _is_ordered(op: Access, nest: Nest) -> bool:
    """Whether no other iteration of a tile may depend on this store."""
    if isinstance(op, nv.LoadOp):
        return True
    loop = nest.inner_loop_of(op)
    around = [*nest.outer, *nest.inner[: loop is not None]]
    if any(axis not in nest.axes_of(op) and constant_integer(axis.upper) != 1 for axis in around):
        return False
    if loop is None or loop.binding.is_parallel:
        return True
    same = (each for each in nest.accesses if each.buffer is op.buffer and loop.is_ancestor(each))
    return _never_returns(op, loop, nest) and all(
        [*map(nest.indices.of, each.subscripts)] == [*map(nest.indices.of, op.subscripts)]
        for each in same
    )


def _never_returns(op: Access, loop: nv.ForOp, nest: Nest) -> bool:
    """Whether each iteration has its own element, which a stride of 0 would not give it."""
    moved = [n for n, index in enumerate(op.subscripts) if loop.counter in nest.uses.get(index, ())]
    if not any(nest.stride_along(op.subscripts[n], loop) for n in moved):
        return False
    strides = given_strides(op.memref) or ()
    return overlaps_itself(op.memref) is False or (len(moved) == 1 and bool(strides[moved[0]]))
