"""Cuts a nest into launches, so that many blocks can share its inner loops.

A loop that needs another's total must wait for all blocks, and so for the next launch. The sum of a
softmax need not: each block takes it against its own maximum `m`, and it is rescaled afterwards,

    sum(exp(x - top)) = sum over blocks of exp(m - top) * sum(exp(x - m))

which is the online softmax of Milakov and Gimelshein (arXiv 1805.02867).
"""

from dataclasses import dataclass, field

from xdsl.ir import Operation, SSAValue

from .... import dialect as nv
from ....dialect.numerics.dtypes import F32, F64
from ....dialect.ops.constant import constant_of
from ....dialect.traversal import is_inside, ops_within
from .nests import Nest, Step, guards_of

_MOST_COMPARED = 200


@dataclass
class Phases:
    loops: list[list[nv.ForOp]] = field(default_factory=list[list[nv.ForOp]])
    """Of each launch. A last one with no loops makes the stores outside them."""
    rescaled: dict[Operation, Step] = field(default_factory=dict[Operation, Step])
    """For the addition of each online sum, the maximum that it is taken against."""


def phases_of(nest: Nest, is_resident: bool) -> Phases | None:
    """Only a block that holds all its elements at once has their maximum before their sum."""
    if not _can_defer_stores(nest):
        return None
    phases = Phases([[]])
    for loop in nest.inner:
        current = phases.loops[-1]
        ready = {result for each in current for result in each.results}
        online = {
            step.op: top
            for step in nest.steps[loop]
            for each in current
            for top in nest.steps[each]
            if is_resident and _is_shifted_sum(step, top, nest)
        }
        excused = {_difference(s) for s in nest.steps[loop] if s.op in online}
        inputs = (
            value
            for op in (loop, *ops_within(loop))
            for value in (op.operands[:1] if op in excused else op.operands)
            if not is_inside(value, loop)
        )
        waits = any(not ready.isdisjoint(nest.uses.get(value, ())) for value in inputs)
        if waits or any(_share_memory(loop, each, nest) for each in current):
            phases.loops.append([loop])
        else:
            current.append(loop)
            phases.rescaled |= online
    if any(isinstance(op, nv.StoreOp) and not nest.inner_loop_of(op) for op in nest.ops):
        phases.loops.append([])
    return phases


def _can_defer_stores(nest: Nest) -> bool:
    """Every launch repeats the code outside the inner loops, except for its stores."""
    results = {result for loop in nest.inner for result in loop.results}
    stored = set[SSAValue]()
    in_loops = {op.buffer for op in nest.accesses if nest.inner_loop_of(op)}
    for op in (op for op in nest.ops if not nest.inner_loop_of(op)):
        if isinstance(op, nv.AssertOp):
            conditions = (op.condition, *(condition for condition, _ in guards_of(op)))
            if any(not results.isdisjoint(nest.uses.get(each, ())) for each in conditions):
                return False
        elif isinstance(op, nv.LoadOp | nv.StoreOp) and op.buffer in nest.written:
            if op.buffer in in_loops or (isinstance(op, nv.LoadOp) and op.buffer in stored):
                return False
            if isinstance(op, nv.StoreOp):
                stored.add(op.buffer)
    return True


def _share_memory(one: nv.ForOp, other: nv.ForOp, nest: Nest) -> bool:
    first, second = (
        {op.buffer for op in nest.accesses if loop.is_ancestor(op)} for loop in (one, other)
    )
    return bool(first & second & nest.written)


def _difference(step: Step) -> Operation | None:
    """The `x - top` of a sum of `exp(x - top)`, if nothing else uses it."""
    power = step.shares[0].owner
    if not (isinstance(step.op, nv.AddOp) and isinstance(power, nv.ExpOp | nv.Exp2Op)):
        return None
    difference = power.operands[0].owner
    is_private = step.shares[0].has_one_use() and power.operands[0].has_one_use()
    return difference if is_private and isinstance(difference, nv.SubOp) else None


def _is_shifted_sum(step: Step, top: Step, nest: Nest) -> bool:
    difference = _difference(step)
    return (
        difference is not None
        and step.loop.any_order is not None
        and isinstance(top.op, nv.MaxOp | nv.FmaxOp)
        and difference.operands[1] is top.results[0]
        and nv.dtype_of(top.results[0].type) in (F32, F64)
        and not (guards_of(step.op) or guards_of(top.op))
        and _is_same(difference.operands[0], top.shares[0], step.loop, top.loop, nest)
    )


def _is_same(a: SSAValue, b: SSAValue, of_a: nv.ForOp, of_b: nv.ForOp, nest: Nest) -> bool:
    """Whether two loops compute the same value in the same iteration."""
    pending, seen = [(a, b)], {(of_a.counter, of_b.counter)}
    for a, b in pending:
        one, other = a.owner, b.owner
        if a is b or (a, b) in seen or (constant_of(a) and constant_of(a) == constant_of(b)):
            continue
        if not isinstance(one, Operation) or type(one) is not type(other) or one.regions:
            return False
        assert isinstance(other, Operation)
        if (one.properties, a.type) != (other.properties, b.type) or len(seen) > _MOST_COMPARED:
            return False
        if isinstance(one, nv.LoadOp) and one.buffer in nest.written:
            return False
        seen.add((a, b))
        pending += zip(one.operands, other.operands, strict=False)
    return True
