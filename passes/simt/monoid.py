"""A reduction's way of joining partial results, with the value that stands for none."""

from collections.abc import Sequence
from typing import TypeAlias

from xdsl.dialects.builtin import UnitAttr, i1
from xdsl.ir import Operation, SSAValue

from ... import dialect as nv
from ...dialect.builder.op_builder import OpBuilder
from ...dialect.numerics.dtypes import lane_dtype
from ...dialect.ops.control.reductions import IDENTITIES

Values: TypeAlias = Sequence[SSAValue]


class Monoid:
    """A combiner region names no identity, so its values get a flag that says they hold any."""

    def __init__(self, sample: Operation, initial: Values, builder: OpBuilder) -> None:
        self._sample, self._initial = sample, initial
        self.is_flagged = isinstance(sample, nv.CombineOp)
        number = IDENTITIES.get(type(sample))
        self.counts_repeats = self.is_flagged or number is not None
        self.identity = list(initial)
        if self.is_flagged:
            self.identity.append(builder.constant(False, i1))
        elif number is not None:
            dtype = lane_dtype(initial[0].type)
            # Only -0 leaves every float as it is.
            zero = complex(-0.0, -0.0) if dtype.part else -0.0 if dtype.format else 0
            self.identity = [builder.constant(number or zero, initial[0].type)]

    def share(self, builder: OpBuilder, values: Values, counts: SSAValue | None) -> Values:
        """What a thread adds: these values, or nothing where `counts` is false."""
        if self.is_flagged:
            return [*values, counts or builder.constant(True, i1)]
        return values if counts is None else builder.select(counts, values, self.identity)

    def join(self, builder: OpBuilder, left: Values, right: Values) -> Values:
        if not self.is_flagged:
            op = self._sample.create(operands=[*left, *right], result_types=[left[0].type])
            return builder.insert(op).results
        combine = builder.insert(nv.CombineOp(left, right))
        combine.flagged = UnitAttr()
        inner, arguments = builder.inside(combine.body.block), combine.body.block.args
        (*a, has_a), (*b, has_b) = arguments[: len(left)], arguments[len(left) :]
        for new, old in zip((*a, *b), self._sample.regions[0].block.args, strict=True):
            new.name_hint = old.name_hint
        joined = inner.select(has_b, inner.inline(self._sample.regions[0], [*a, *b]), a)
        inner.yield_([*inner.select(has_a, joined, b), inner.apply(nv.LogicalOrOp, has_a, has_b)])
        return combine.results

    def finish(self, builder: OpBuilder, total: Values, counts_initial: SSAValue | None) -> Values:
        if not self.counts_repeats:
            return total
        joined = self.join(builder, self.share(builder, self._initial, counts_initial), total)
        return joined[: len(self._initial)]


def join_each(monoids: Sequence[Monoid], builder: OpBuilder, left: Values, right: Values) -> Values:
    joined: list[SSAValue] = []
    for monoid in monoids:
        own = slice(len(joined), len(joined) + len(monoid.identity))
        joined += monoid.join(builder, left[own], right[own])
    return joined
