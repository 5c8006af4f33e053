"""Reads a concatenation as pieces, so that their producers can be computed in its place.

Bufferization writes `concat(a, b)` as an op whose body is `i >= 64 ? b[i - 64] : a[i]`. What a body
loads must be in memory, whereas a piece is an input like any other.
"""

from collections.abc import Sequence
from typing import NamedTuple

from xdsl.ir import Operation, SSAValue

from ...dialect.builder import Term
from ...dialect.builder.control import is_same, known
from ...dialect.errors import name_of
from ...dialect.numerics.dtypes import INDEX
from ...dialect.traversal import blocks_of
from ..convert.indices import Index, shifted
from ..convert.properties import integer
from ..convert.rules_arith import INTEGER_PREDICATES
from ..convert.structured import Operand, Structured
from ..convert.views import View
from .statements import Read, Statement

_MOST_PIECES = 8


class _Piece(NamedTuple):
    span: range
    source: Operand


class Concatenation(Statement):
    """It has an input for each span of one axis."""

    def __init__(self, nest: Structured, axis: int, pieces: Sequence[_Piece]) -> None:
        super().__init__(nest, for_host=True)
        self.axis, self.spans = axis, [piece.span for piece in pieces]
        self.gathers = []
        self.inputs = [
            source.value if isinstance(source.value, Term) else Read(self._access(source))
            for _, source in pieces
        ]


def as_concatenation(statement: Statement) -> Statement:
    """Or the statement itself, if it is none."""
    nest = statement.nest
    if statement.is_root or nest.inputs or len(nest.ends) != 1 or any(statement.initial):
        return statement
    test = _test_of(nest.ends[0], nest)
    if test is None or test[0] not in statement.parallel:
        return statement
    size = known(nest.sizes[test[0]])
    pieces = _pieces(nest.ends[0], nest, test[0], range(size)) if size else None
    return (
        Concatenation(nest, test[0], pieces)
        if pieces and len(pieces) <= _MOST_PIECES
        else statement
    )


def _made_by(value: SSAValue, name: str) -> Operation | None:
    op = value.owner
    return op if isinstance(op, Operation) and name_of(op) == name else None


def _number(value: SSAValue, nest: Structured) -> int | None:
    if value.type != INDEX.type:
        return None
    if isinstance(given := nest.captured.get(value), Term):
        return known(given)
    return integer(op, "value") if (op := _made_by(value, "arith.constant")) else None


def _axis(value: SSAValue, nest: Structured) -> int | None:
    op = None if value in nest.captured else _made_by(value, "linalg.index")
    return axis if op and (axis := integer(op, "dim")) in range(len(nest.sizes)) else None


def _test_of(value: SSAValue, nest: Structured) -> tuple[int, int] | None:
    """The axis and the number, if the value comes from a branch on `axis >= number`."""
    branch = None if value in nest.captured else _made_by(value, "scf.if")
    test = branch and len(branch.results) == 1 and _made_by(branch.operands[0], "arith.cmpi")
    if not test or integer(test, "predicate") != INTEGER_PREDICATES.index("sge"):
        return None
    axis, number = _axis(test.operands[0], nest), _number(test.operands[1], nest)
    return None if axis is None or number is None else (axis, number)


def _pieces(value: SSAValue, nest: Structured, axis: int, span: range) -> list[_Piece] | None:
    if isinstance(given := nest.captured.get(value), Term):
        return [_Piece(span, Operand(given, ()))]
    if (test := _test_of(value, nest)) is None:
        load = None if value in nest.captured else _made_by(value, "memref.load")
        source = load and _operand(load, nest)
        return [_Piece(span, source)] if source else None
    assert isinstance(value.owner, Operation)
    ends = [end.operands for block in blocks_of(value.owner) if (end := block.last_op)]
    if test[0] != axis or test[1] not in span[1:] or [*map(len, ends)] != [1, 1]:
        return None
    earlier = _pieces(ends[1][0], nest, axis, range(span.start, test[1]))
    later = _pieces(ends[0][0], nest, axis, range(test[1], span.stop))
    return earlier and later and earlier + later


def _operand(load: Operation, nest: Structured) -> Operand | None:
    view, indices = nest.captured.get(load.operands[0]), list[Index]()
    if not isinstance(view, View) or len(view.sizes) != len(load.operands) - 1:
        return None
    for value, size in zip(load.operands[1:], view.sizes, strict=True):
        difference = _made_by(value, "arith.subi")
        axis = _axis(difference.operands[0] if difference else value, nest)
        start = _number(difference.operands[1], nest) if difference else 0
        if axis is None or start is None:
            return None
        is_whole = start == 0 and is_same(size, nest.sizes[axis])
        indices.append(axis if is_whole else shifted(axis, -start))
    return Operand(view, tuple(indices)) if view.storage.element == load.results[0].type else None
