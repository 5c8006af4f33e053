"""Proves that an output of a reduction, as of an argmax, depends on one best element alone.

Let `step(s, a)` be the body's result for the totals `s` and the element `a`. Suppose that under
some total order on elements, for all `s` and for all `a` before `b`,

    step(step(s, a), b) == step(s, best(a, b))

Then the last two steps of the loop can be replaced by one, again and again, which leaves
`step(initial, best of all)`. Finding the best is associative and commutative, since an element's
position breaks every tie. For `larger = x > top`, which selects both `top` and an index, the best
element has the largest x, NaN is the worst, and the first wins a tie.

A body that only compares and selects sees nothing of its values but their order. So the equation
holds always if it holds for each way in which three values can be ordered or be NaN.
"""

import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import product
from math import isnan, nan
from typing import NamedTuple, TypeAlias, cast

from xdsl.dialects.builtin import i1
from xdsl.ir import Operation, SSAValue

from ... import dialect as nv
from ...dialect.errors import name_of
from ...dialect.numerics.dtypes import lane_dtype
from ..convert.properties import integer, need, numbers_of
from ..convert.rules_arith import INTEGER_PREDICATES, given_constant
from ..convert.structured import Structured


class Ties(NamedTuple):
    """Which of two elements with equal keys is better."""

    prefers_last: bool = False
    second_key: int | None = None
    """An output whose elements are compared before their positions are."""
    prefers_larger: bool = False
    is_unsigned: bool = False


class Order(NamedTuple):
    key: int
    """The output whose elements are compared."""
    prefers_larger: bool
    is_unsigned: bool
    prefers_nan: bool
    ties: Ties
    nan_ties: Ties


class Selection(NamedTuple):
    order: Order
    elements: Mapping[int, SSAValue]
    """For each output that it depends on, the value that an iteration offers to that."""
    ops: Sequence[Operation]
    """What computes the output from those values and the totals."""
    needs_numbers: bool
    """Whether it was proved only for elements that are not NaN. The order then prefers a NaN."""


class _Value(NamedTuple):
    rank: float
    origin: str | None
    """None where an op has made either of two equal floats, or a NaN."""


_Row: TypeAlias = Mapping[int, _Value]
"""The totals or an element, by output."""

_LOGIC: dict[str, Callable[..., object]] = {
    "arith.andi": bool.__and__,
    "arith.ori": bool.__or__,
    "arith.xori": bool.__xor__,
}
_EXTREMES = {
    f"arith.{end}{kind}" for end in ("max", "min") for kind in ("imumf", "numf", "si", "ui")
}
_RELATIONS = ("eq", "gt", "ge", "lt", "le", "ne")
_KEYS = nv.Kind.REAL
_PAYLOADS = nv.Kind.REAL | nv.Kind.BOOL


class _Case(NamedTuple):
    a: _Row
    b: _Row
    both: _Value
    """The output after a and b."""
    each: tuple[_Value, _Value]
    """After a alone, and after b alone."""


class _Unproved(Exception):
    pass


def selection_of(
    nest: Structured, output: int, carried: set[SSAValue], preferred: Iterable[Order]
) -> Selection | None:
    """`carried` has the values that depend on a total."""
    try:
        body = _Body(nest, output, carried)
    except _Unproved:
        return None
    orders = list(body.orders())
    orders = [*(order for order in preferred if order in orders), *orders]
    for needs_numbers in (False, True):
        cases = list(body.cases(needs_numbers))
        for order in (each for each in orders if each.prefers_nan or not needs_numbers):
            if all(body.is_same(c.both, c.each[_is_later_better(order, c.a, c.b)]) for c in cases):
                return Selection(order, body.elements, body.own_ops, needs_numbers)
    return None


def _is_later_better(order: Order, a: _Row, b: _Row) -> bool:
    x, y = a[order.key].rank, b[order.key].rank
    if isnan(x) != isnan(y):
        return isnan(y) == order.prefers_nan
    if not isnan(x) and x != y:
        return (y > x) == order.prefers_larger
    ties = order.nan_ties if isnan(x) else order.ties
    if (n := ties.second_key) is not None and a[n].rank != b[n].rank:
        return (b[n].rank > a[n].rank) == ties.prefers_larger
    return ties.prefers_last


class _Body:
    """The ops that one output depends on, in this iteration or in earlier ones."""

    def __init__(self, nest: Structured, output: int, carried: set[SSAValue]) -> None:
        self._nest, self._output, self._carried = nest, output, carried
        outputs = [output]
        for n in outputs:
            inputs = {
                v for op in self._slice([nest.ends[n]], carried.__contains__) for v in op.operands
            }
            outputs += [m for m, t in enumerate(nest.totals) if t in inputs and m not in outputs]
        self.elements = {n: self._element(n) for n in sorted(outputs)}
        self._owners = {value: n for n, value in self.elements.items()}
        """The output among whose totals and elements a value selects. Conditions have none."""
        if len(self._owners) < len(outputs):
            raise _Unproved
        self._owners |= {nest.totals[n]: n for n in outputs}
        given = set(self._owners)
        self._ops = self._slice([nest.ends[n] for n in outputs], lambda v: v not in given)
        own = self._slice([nest.ends[output]], lambda v: v not in given)
        self.own_ops = [op for op in own if op.parent_op() is nest.op]
        self._signs: dict[int, str] = {}
        """Of each key: `s` or `u` once an op has read it so."""
        self._conditions: set[SSAValue] = set()
        self._rules = [self._rule(op) for op in self._ops]
        if len(self._signs) > 2:
            raise _Unproved

    def _slice(
        self, ends: Sequence[SSAValue], follows: Callable[[SSAValue], bool]
    ) -> list[Operation]:
        """In order, with those from outside the body first."""
        values = list(ends)
        for value in values:
            if follows(value) and isinstance(op := value.owner, Operation):
                if op.regions or (op.operands and op.parent_op() is not self._nest.op):
                    raise _Unproved
                values += [each for each in op.operands if each not in values]
        found = dict.fromkeys(
            v.owner for v in values if follows(v) and isinstance(v.owner, Operation)
        )
        outside = [op for op in found if op.parent_op() is not self._nest.op]
        return [*outside, *(op for op in self._nest.body if op in found)]

    def _element(self, output: int) -> SSAValue:
        """The one value besides its total that an output can take."""
        values, leaves = [self._nest.ends[output]], set[SSAValue]()
        for value in values:
            op = value.owner
            if value not in self._carried or not isinstance(op, Operation):
                leaves.add(value)
            elif name_of(op) == "arith.select" or name_of(op) in _EXTREMES:
                values += [each for each in op.operands[-2:] if each not in values]
            else:
                raise _Unproved
        total = self._nest.totals[output]
        dtype, others = nv.dtype_of(total.type), leaves - {total}
        if dtype is None or dtype.kind not in _PAYLOADS or len(leaves) != 2 or len(others) != 1:
            raise _Unproved
        element = others.pop()
        if element in self._carried or element in self._nest.captured:
            raise _Unproved
        return element

    def _is_float(self, output: int) -> bool:
        return lane_dtype(self._nest.totals[output].type).kind in nv.Kind.FLOAT

    def _key(self, operands: Sequence[SSAValue], sign: str) -> int:
        """The output whose values these are. `sign` is `f`, `s`, `u`, or empty for an equality."""
        n, *others = {self._owners.get(value) for value in operands}
        if n is None or others or lane_dtype(operands[0].type).kind not in _KEYS:
            raise _Unproved
        known = self._signs.get(n) or sign
        if (sign and known != sign) or self._is_float(n) != (sign == "f"):
            raise _Unproved
        self._signs[n] = known
        return n

    def _rule(self, op: Operation) -> Callable[..., object]:
        """What the op does to `_Value`s and booleans."""
        name, operands = name_of(op), op.operands
        if len(op.results) != 1 or not (operands or name == "arith.constant"):
            raise _Unproved
        if name in _EXTREMES:
            self._owners[op.results[0]] = self._key(operands, "f" if name[-1] == "f" else name[-2])
            return partial(_extreme, name)
        if (
            name == "arith.select"
            and operands[0] in self._conditions
            and operands[1] in self._owners
        ):
            if self._owners.get(operands[2]) != (n := self._owners[operands[1]]):
                raise _Unproved
            self._owners[op.results[0]] = n
            return _selected
        rule = self._test(op)
        self._conditions.add(op.results[0])
        return rule

    def _test(self, op: Operation) -> Callable[..., object]:
        name, operands = name_of(op), op.operands
        if name == "arith.constant" and op.results[0].type == i1:
            is_true = any(given_constant(numbers_of(need(op, "value"))[0], i1).codes)
            return lambda: is_true
        if self._conditions.issuperset(operands) and name in (*_LOGIC, "arith.select"):
            return _LOGIC.get(name, _selected)
        if name == "math.isnan":
            self._key(operands, "f")
            return _is_nan
        if name == "arith.cmpf" and (predicate := integer(op, "predicate")) in range(16):
            self._key(operands, "f")
            return partial(_compare_floats, predicate)
        if name == "arith.cmpi" and (predicate := integer(op, "predicate")) in range(10):
            word = INTEGER_PREDICATES[predicate]
            self._key(operands, word[:-2])
            return partial(_compare, word[-2:])
        raise _Unproved

    def _step(self, totals: _Row, element: _Row) -> _Row:
        values: dict[SSAValue, object] = {self._nest.totals[n]: v for n, v in totals.items()}
        values |= {self.elements[n]: value for n, value in element.items()}
        for op, rule in zip(self._ops, self._rules, strict=True):
            values[op.results[0]] = rule(*(values[each] for each in op.operands))
        return {n: cast(_Value, values[self._nest.ends[n]]) for n in totals}

    def cases(self, only_numbers: bool) -> Iterator[_Case]:
        def ranks(output: int) -> Iterator[tuple[float, ...]]:
            if output not in self._signs:
                yield 0, 0, 0
                return
            for each in product((0, 1, 2, *[nan] * self._is_float(output)), repeat=3):
                numbers = {rank for rank in each if not isnan(rank)}
                is_wanted = not (only_numbers and any(map(isnan, each[1:])))
                if is_wanted and numbers == set(range(len(numbers))):
                    yield each

        for case in product(*map(ranks, self.elements)):
            s, a, b = (
                {n: _Value(own[i], origin) for n, own in zip(self.elements, case, strict=True)}
                for i, origin in enumerate("sab")
            )
            after_a, n = self._step(s, a), self._output
            yield _Case(a, b, self._step(after_a, b)[n], (after_a[n], self._step(s, b)[n]))

    def is_same(self, a: _Value, b: _Value) -> bool:
        """Floats that compare equal may differ in the sign of a zero."""
        if self._output in self._signs and not self._is_float(self._output):
            return a.rank == b.rank
        return a.origin is not None and a.origin == b.origin

    def orders(self) -> Iterator[Order]:
        """The cheapest first."""
        flags = False, True
        for key in self._signs:
            seconds = [n for n in self._signs if n != key]
            if any(map(self._is_float, seconds)):
                continue
            ties = [*map(Ties, flags)]
            for last, n, larger in product(flags, seconds, flags):
                ties.append(Ties(last, n, larger, self._signs[n] == "u"))
            pairs = product(ties, ties) if self._is_float(key) else zip(ties, ties, strict=True)
            for pair in sorted(pairs, key=lambda pair: pair[0] != pair[1]):
                for larger, has_nan in product(flags, flags[: 1 + self._is_float(key)]):
                    yield Order(key, larger, self._signs[key] == "u", has_nan, *pair)


def _selected(condition: object, a: object, b: object) -> object:
    return a if condition else b


def _is_nan(a: _Value) -> bool:
    return isnan(a.rank)


def _compare(relation: str, a: _Value, b: _Value) -> bool:
    return getattr(operator, relation)(a.rank, b.rank)


def _compare_floats(predicate: int, a: _Value, b: _Value) -> bool:
    """By arith's numbers: 0 is false, 7 is `ord`, and from 8 they are true for a NaN."""
    if isnan(a.rank) or isnan(b.rank):
        return predicate >= 8
    if predicate in (0, 7, 14, 15):
        return predicate in (7, 15)
    return _compare(_RELATIONS[predicate % 7 - 1], a, b)


def _extreme(name: str, a: _Value, b: _Value) -> _Value:
    numbers = [each for each in (a, b) if not isnan(each.rank)]
    if len(numbers) < (1 if name.endswith("numf") else 2):
        return _Value(nan, None)
    if a.rank == b.rank:
        return _Value(a.rank, None)
    return (max if "max" in name else min)(numbers, key=lambda each: each.rank)
