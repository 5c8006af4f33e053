"""A loop's reduction on tiles: what stands for no element, and how partial results are joined."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

from xdsl.dialects.builtin import i1
from xdsl.ir import SSAValue

from .... import dialect as nv
from ....dialect.numerics.dtypes import lane_dtype
from ....dialect.ops.control.reductions import IDENTITIES
from ....dialect.ops.control.structured import yielded
from ....dialect.traversal import body_of
from .masked import MaskedRaiser, shape_of
from .nests import Step

Partial: TypeAlias = Sequence[SSAValue]
"""A value for each of the reduction's. `nv.combine` names no identity, so there one more may
follow, which says whether the others hold anything."""


class Reducer:
    def __init__(self, step: Step, raiser: MaskedRaiser, initial: Sequence[SSAValue]) -> None:
        self.step, self._raiser, self._initial = step, raiser, initial
        self.has_identity = not isinstance(step.op, nv.CombineOp)

    def _identity(self) -> SSAValue:
        if (number := IDENTITIES[type(self.step.op)]) is None:
            return self._initial[0]
        type_ = self.step.shares[0].type
        # Only -0 leaves every float as it is.
        return self._raiser.here.constant(
            number or (-0.0 if lane_dtype(type_).format else 0), type_
        )

    def of(self, values: Partial, counts: SSAValue | None) -> Partial:
        """These values, or nothing where `counts` is false."""
        if counts is None:
            return values
        if self.has_identity:
            return [self._raiser.where(counts, values[0], self._identity())]
        *own, flag = self.flagged(values)
        return [*own, self._raiser.apply(nv.LogicalAndOp, flag, counts)]

    def is_flagged(self, values: Partial) -> bool:
        return len(values) > len(self.step.slots)

    def flagged(self, values: Partial) -> Partial:
        """In the form that an accumulator has."""
        is_complete = self.has_identity or self.is_flagged(values)
        return values if is_complete else [*values, self._raiser.here.constant(True, i1)]

    def nothing(self) -> Partial:
        here = self._raiser.here
        if self.has_identity:
            return [self._identity()]
        return [*(here.undefined(v.type) for v in self.step.shares), here.constant(False, i1)]

    def join(self, left: Partial, right: Partial) -> Partial:
        raiser, op = self._raiser, self.step.op
        if self.has_identity:
            return [raiser.like(op, [*left, *right])]
        if self.is_flagged(left) or self.is_flagged(right):
            (*a, has_a), (*b, has_b) = self.flagged(left), self.flagged(right)
            both = (raiser.where(has_b, *pair) for pair in zip(self.join(a, b), a, strict=True))
            either = [raiser.where(has_a, *pair) for pair in zip(both, b, strict=True)]
            return [*either, raiser.apply(nv.LogicalOrOp, has_a, has_b)]
        block = op.regions[0].block
        values: dict[SSAValue, SSAValue] = dict(zip(block.args, [*left, *right], strict=True))
        for each in body_of(block):
            values[each.results[0]] = raiser.like(each, [values.get(v, v) for v in each.operands])
        return [values.get(value, value) for value in yielded(op.regions[0])]

    def spread(self, values: Partial, shape: tuple[int, ...]) -> Partial:
        return [self._raiser.spread(value, shape) for value in values]

    def reduce(self, values: Partial, axis: int) -> Partial:
        raiser, here = self._raiser, self._raiser.here
        op = here.insert(nv.ReduceOp(self.spread(values, shape_of(*values)), axis))
        raiser.here, arguments = here.inside(op.body.block), op.body.block.args
        for n, argument in enumerate(arguments):
            argument.name_hint = "a" if n < len(values) else "b"
        raiser.here.yield_(self.join(arguments[: len(values)], arguments[len(values) :]))
        raiser.here = here
        for result, old in zip(op.results, self.step.results, strict=False):
            result.name_hint = old.name_hint
        return op.results

    def finish(self, total: Partial) -> Partial:
        """The loop's results."""
        return self.join(self._initial, total)[: len(self._initial)]


def accumulate(
    raiser: MaskedRaiser,
    reducers: Sequence[Reducer],
    bounds: tuple[SSAValue, SSAValue, SSAValue],
    shape: tuple[int, ...],
    tile: Callable[[SSAValue], list[Partial]],
) -> list[Partial]:
    """A loop in which each thread accumulates its own elements, so that threads meet only after it.

    `tile` takes where one starts, and gives each reduction's shares.
    """
    here, made = raiser.here, dict(raiser.made)
    empty = [reducer.spread(reducer.nothing(), shape) for reducer in reducers]
    loop = here.insert(nv.ForOp(*bounds, [value for each in empty for value in each]))
    loop.unroll_count, loop.counter.name_hint = 1, "start"
    raiser.here = here.inside(loop.body.block)
    carried, joined = iter(loop.body.block.args[1:]), list[SSAValue]()
    for reducer, each, shares in zip(reducers, empty, tile(loop.counter), strict=True):
        joined += reducer.spread(reducer.join([next(carried) for _ in each], shares), shape)
    raiser.here.yield_(joined)
    raiser.here, raiser.made, results = here, made, iter(loop.results)
    return [[next(results) for _ in each] for each in empty]
