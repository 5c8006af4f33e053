"""Proves that an expression is attention: sums that are weighted by a softmax of a matmul.

    scores[i, j]  = f(sum over d of q[i, d] * k[j, d], i, j)
    largest[i]    = max over j of scores[i, j]
    weights[i, j] = exp(scores[i, j] - shift(largest[i]))
    total[i]      = sum over j of weights[i, j]
    output[i, c]  = sum over j of weights[i, j] / total[i] * v[j, c]

Whatever is the same along a row can leave such a sum. What is left is relative to the running
maximum, and so needs only one pass over the keys.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import Enum, auto
from math import inf, isnan
from typing import NamedTuple

from xdsl.ir import Attribute

from ...dialect.builder.control import is_same
from ...dialect.numerics.dtypes import BF16, F16, F32, I1
from ..convert.indices import Computed, Index
from ..convert.properties import integer
from .expressions import Applied, Expression, Reduced, is_float_cast
from .tracing import Untraceable, without_scales

_HALVES = (F16.type, BF16.type)
_FLOATS = (*_HALVES, F32.type)
_OEQ, _UNE, _EQ, _NE = 1, 13, 0, 1
"""Predicates of arith.cmpf and arith.cmpi."""


class Step(Enum):
    TIMES = auto()
    OVER = auto()
    ZERO_IF_MASKED = auto()
    """The weights of a row that is all -inf are zeros, in place of NaN."""
    DROPOUT = auto()
    """Each weight is multiplied by its own 0 or 1. Only this step cannot leave the sum."""


class Weights(NamedTuple):
    shift: Expression
    steps: list[tuple[Step, Expression]]
    """What is then done to `exp(scores - shift)`, with values that are the same along a row."""


def _require(condition: object) -> None:
    if not condition:
        raise Untraceable


def _unwidened(value: Expression) -> Expression:
    """Without the casts that only widen it from a float that has arithmetic."""
    while value.name == "arith.extf" and value.operands[0].type in _FLOATS:
        value = value.operands[0]
    return value


def _uncast(value: Expression) -> Expression:
    while is_float_cast(value):
        value = value.operands[0]
    return value


def _covers(index: Index, axis: int) -> bool:
    """Whether the size of the index's dimension settles how far the counter goes."""
    if isinstance(index, Computed):
        return index.is_flattening and any(_covers(each, axis) for each in index.operands)
    return index == axis


@dataclass
class Softmax:
    """Raises Untraceable unless the results are attention, with an epilogue."""

    results: list[Expression]
    statistics: list[Expression]
    """What is needed besides of each row, such as its logsumexp."""
    sums: dict[Reduced, Weights] = field(default_factory=dict[Reduced, Weights])
    """The output too. Each needs only those before it."""
    row_tests: dict[Reduced, bool] = field(default_factory=dict[Reduced, bool])
    """What each of these gives just for a row that is all -inf."""

    def __post_init__(self) -> None:
        reductions = _reductions_in([*self.results, *self.statistics])
        maxima = [each for each in reductions if each.kind in ("maximumf", "maxnumf")]
        _require(len(maxima) == 1 and len(maxima[0].share.reductions) == 1)
        self.largest, self.scores = maxima[0], _unwidened(maxima[0].share)
        (self.product,), self.keys = self.scores.reductions, self.largest.axis
        _require(self.product.axis != self.keys and self.product.kind == "add")
        _require(self.product.share.name == "arith.mulf" and self.product.type in _FLOATS)
        _require(not any(each.reductions for each in self.product.operands))
        _require(self.largest.type in _FLOATS and self.largest.initial.number is not None)
        outputs: list[tuple[Reduced, Expression, Expression]] = []
        for each in reductions:
            if each not in (self.largest, self.product):
                outputs += self._classify(each)
        _require(len(outputs) == 1)
        ((self.output, self.weights, self.values),) = outputs
        dropouts = [
            (each, factor)
            for each, weights in self.sums.items()
            for step, factor in weights.steps
            if step is Step.DROPOUT
        ]
        _require([each for each, _ in dropouts] in ([], [self.output]))
        self.dropout = dropouts[0][1] if dropouts else None
        # Slices of the scores have equal indices if they start alike, whatever their lengths.
        if not any(_covers(each, self.keys) for each in self.product.at):
            lengths = (each.length for each in (*self.sums, *self.row_tests))
            _require(all(is_same(length, self.largest.length) for length in lengths))
        # maxnumf may start from NaN, which then is the result only for a row of NaN.
        if isnan(self.largest.initial.number or 0):
            factors = (value for each in self.sums.values() for _, value in each.steps)
            starts = (each.initial for each in self.sums)
            outside = (*self.results, *self.statistics, *factors, *starts)
            _require(all(self.largest not in each.reductions for each in outside))

    def _classify(self, each: Reduced) -> list[tuple[Reduced, Expression, Expression]]:
        """If it is a matmul, gives it with its weights and its values."""
        _require(each.axis == self.keys)
        if each.kind in ("or", "and"):
            answer = each.kind == "and"
            _require(each.initial.number is not None and bool(each.initial.number) is answer)
            _require(self._tests_masked(each.share, is_of_row=False) is answer)
            self.row_tests[each] = answer
            return []
        _require(each.kind == "add" and each.type in _FLOATS)
        product = _uncast(each.share)
        sides = product.operands if product.name == "arith.mulf" else ()
        for weights, values in zip(sides, sides[::-1], strict=True):
            if self.keys in values.axes and not values.reductions:
                self.sums[each] = self._weights(weights)
                return [(each, weights, _unwidened(values))]
        self.sums[each] = self._weights(each.share)
        return []

    def _weights(self, value: Expression) -> Weights:
        _require(value.type in _FLOATS)
        if value.name == "math.exp":
            difference = _uncast(value.operands[0])
            _require(difference.name == "arith.subf" and difference.type in _FLOATS)
            scores, shift = difference.operands
            _require(_unwidened(scores) is self.scores and [*shift.reductions] == [self.largest])
            _require(self._is_of_row(shift))
            return Weights(shift, [])
        if is_float_cast(value):
            return self._weights(value.operands[0])
        if value.name == "arith.select":
            test, chosen, other = value.operands
            is_masked = self._tests_masked(test, is_of_row=True)
            zero, rest = (chosen, other) if is_masked else (other, chosen)
            _require(is_masked is not None and zero.number == 0)
            step = Step.ZERO_IF_MASKED, test
        elif value.name == "arith.mulf" and any(map(self._is_dropout, value.operands)):
            rest, factor = sorted(value.operands, key=self._is_dropout)
            step = Step.DROPOUT, factor
        else:
            _require(value.name in ("arith.mulf", "arith.divf"))
            rest, factor = value.operands
            if value.name == "arith.mulf" and self.keys in factor.axes:
                rest, factor = factor, rest
            _require(self._is_of_row(factor))
            step = Step.TIMES if value.name == "arith.mulf" else Step.OVER, factor
        shift, steps = self._weights(rest)
        return Weights(shift, [*steps, step])

    def _is_dropout(self, value: Expression) -> bool:
        value = _uncast(value)
        is_flag = value.name == "arith.uitofp" and value.operands[0].type == I1.type
        return is_flag and not value.reductions and value.axes <= self.scores.axes

    def _is_of_row(self, value: Expression) -> bool:
        """Whether it follows from constants and the row's reductions alone."""
        if isinstance(value, Reduced):
            return value.axis == self.keys and value.axes <= self.largest.axes
        seen, pending = {value}, [value]
        for each in pending:
            if isinstance(each, Applied):
                pending += (x for x in each.operands if x not in seen)
                seen.update(each.operands)
        ends = (each for each in pending if not isinstance(each, Applied))
        return all(
            self._is_of_row(each) if isinstance(each, Reduced) else each.number is not None
            for each in ends
        )

    def _tests_masked(self, test: Expression, is_of_row: bool) -> bool | None:
        """What it gives just where a score, or a whole row, is -inf. None if that is not known."""
        if isinstance(test, Reduced):
            return self.row_tests.get(test)
        if not isinstance(test, Applied) or len(test.operands) != 2:
            return None
        value, other = sorted(test.operands, key=lambda each: each.number is not None)
        if test.name == "arith.cmpf" and other.number == -inf:
            sees_nan = self.largest.kind == "maximumf" and self.largest.initial.number == -inf
            wanted = self.scores if not is_of_row else self.largest if sees_nan else None
            answers = {_OEQ: True, _UNE: False} if _unwidened(value) is wanted else {}
            return answers.get(integer(test.op, "predicate"))
        is_comparison = test.name == "arith.cmpi" and integer(test.op, "predicate") in (_EQ, _NE)
        if other.number is None or not (is_comparison or test.name == "arith.xori"):
            return None
        is_equality = is_comparison and integer(test.op, "predicate") == _EQ
        inner = self._tests_masked(value, is_of_row)
        return None if inner is None else inner ^ is_equality ^ bool(other.number)

    @property
    def factors(self) -> tuple[list[Expression], list[Expression]]:
        """Those of the first matmul, and the scales that can be applied to its sum instead.

        Without them, the keys can go from memory to the tensor cores as they are.
        """
        (a, of_a), (b, of_b) = map(without_scales, self.product.share.operands)
        return [a, b], [*of_a, *of_b]

    def weight_type(self) -> Attribute:
        """That of the values, if the program rounds its weights or its results to that anyway."""
        type = self.values.type
        rounds_results = all(each.type == type for each in self.results)
        is_rounded = _unwidened(self.weights).type == type or rounds_results
        return type if type in _HALVES and is_rounded else F32.type


def _reductions_in(values: Iterable[Expression]) -> list[Reduced]:
    """Each comes after those that it needs."""
    found: dict[Reduced, None] = {}

    def visit(values: Iterable[Expression]) -> None:
        for each in (each for value in values for each in value.reductions):
            if each not in found:
                visit(each.operands)
                found[each] = None

    visit(values)
    return list(found)
