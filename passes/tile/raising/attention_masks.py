"""Finds the keys that a mask hides from a whole tile of queries, by their positions alone.

    where(j <= i + offset, score, -inf)      no key past top + height - 1 + offset
    where(i - j < 512, score, -inf)          no key before top - 511

A mask that is added does not count: it leaves a NaN score as it is.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from math import inf
from typing import NamedTuple, TypeAlias

from xdsl.ir import SSAValue

from .... import dialect as nv
from ....dialect.numerics.dtypes import I1, INDEX, lane_dtype
from ....dialect.ops.constant import constant_integer, constant_of

LARGEST_TERM = 1 << 26
"""While the lengths and each term stay below this, no sum in a condition wraps in 32 bits."""
_MOST_VISITS = 16
_COMPARISONS: dict[type, tuple[int, int]] = {
    nv.LtOp: (-1, 1),
    nv.LeOp: (-1, 0),
    nv.GtOp: (1, 1),
    nv.GeOp: (1, 0),
}
"""The sign of the left side in the margin, and how much is taken off it."""

_Uses: TypeAlias = Mapping[SSAValue, frozenset[SSAValue]]


class KeyBound(NamedTuple):
    """A key j is hidden unless `j <= limit`, or for a lower bound `j >= limit`."""

    is_upper: bool
    follows_query: bool
    """Whether the query's position is added to the limit."""
    terms: dict[SSAValue, int]
    """Integers that are the same for all of a block, with their factors."""
    constant: int


def key_bounds(score: SSAValue, query: SSAValue, key: SSAValue, uses: _Uses) -> Iterator[KeyBound]:
    for test, wanted in _needed_for_a_number(score):
        op = test.owner
        if not isinstance(op, nv.BinaryOp) or type(op) not in _COMPARISONS:
            continue
        sign, least = _COMPARISONS[type(op)]
        sign, least = (sign, least) if wanted else (-sign, 1 - least)
        if (margin := _linear([(op.lhs, sign), (op.rhs, -sign)], uses)) is None:
            continue
        terms, constant = margin
        of_key, of_query = terms.pop(key, 0), terms.pop(query, 0)
        if abs(of_key) == 1 and of_query in (0, -of_key) and not any(map(uses.get, terms)):
            limit = {value: -of_key * factor for value, factor in terms.items()}
            yield KeyBound(of_key < 0, bool(of_query), limit, -of_key * (constant - least))


def _number(value: SSAValue) -> float | None:
    while isinstance(op := value.owner, nv.CastOp) and _keeps_infinity(op):
        value = op.input
    constant = constant_of(value)
    return constant.value if constant and isinstance(constant.value, int | float) else None


def _keeps_infinity(op: nv.CastOp) -> bool:
    dtypes = (lane_dtype(value.type) for value in (op.input, op.results[0]))
    return not op.properties and all(d.format and d.kind is not nv.Kind.STORAGE for d in dtypes)


def _needed_for_a_number(score: SSAValue) -> Iterator[tuple[SSAValue, bool]]:
    """Conditions, with the value that each must have unless the score is -inf."""
    while True:
        op = score.owner
        if isinstance(op, nv.CastOp) and _keeps_infinity(op):
            score = op.input
        elif isinstance(op, nv.MulOp | nv.DivOp) and 2**-12 <= (_number(op.rhs) or 0) <= 2**12:
            score = op.lhs
        elif isinstance(op, nv.WhereOp) and -inf in map(_number, op.operands[1:]):
            wanted = _number(op.operands[2]) == -inf
            yield from _conjuncts(op.operands[0], wanted)
            score = op.operands[1 if wanted else 2]
        else:
            return


def _conjuncts(condition: SSAValue, wanted: bool) -> Iterator[tuple[SSAValue, bool]]:
    parts = {(condition, wanted): None}
    pending = list(parts)
    for value, wanted in pending:
        op, found = value.owner, list[tuple[SSAValue, bool]]()
        both = (nv.LogicalAndOp, nv.BitwiseAndOp) if wanted else (nv.LogicalOrOp, nv.BitwiseOrOp)
        if isinstance(op, both):
            found = [(each, wanted) for each in op.operands]
        elif isinstance(op, nv.LogicalNotOp | nv.BitwiseNotOp):
            found = [(op.operands[0], not wanted)]
        elif isinstance(op, nv.EqOp | nv.NeOp | nv.BitwiseXorOp) and op.lhs.type == I1.type:
            if (other := _number(op.rhs)) is not None:
                found = [(op.lhs, wanted ^ isinstance(op, nv.EqOp) ^ bool(other))]
        else:
            yield value, wanted
        pending += (each for each in found if each not in parts and each[0].type == I1.type)
        parts |= dict.fromkeys(found)


def _is_wide_integer(value: SSAValue) -> bool:
    dtype = lane_dtype(value.type)
    return dtype is INDEX or (dtype.is_signed_integer and dtype.width() >= 32)


def _linear(
    pending: list[tuple[SSAValue, int]], uses: _Uses
) -> tuple[dict[SSAValue, int], int] | None:
    """The sum of those values with those signs, as other values' factors and a constant."""
    terms, constant = Counter[SSAValue](), 0
    for value, sign in pending:
        op, number = value.owner, constant_integer(value)
        if len(pending) > _MOST_VISITS or not _is_wide_integer(value):
            return None
        if number is not None and abs(number) < LARGEST_TERM:
            constant += sign * number
        elif uses.get(value) and isinstance(op, nv.AddOp | nv.SubOp):
            pending += (op.lhs, sign), (op.rhs, sign if isinstance(op, nv.AddOp) else -sign)
        elif uses.get(value) and isinstance(op, nv.CastOp):
            pending.append((op.input, sign))
        else:
            terms[value] += sign
    return dict(terms), constant
