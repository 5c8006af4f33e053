"""Finds the groups that are a matmul with an epilogue, whose loops can then become tiles."""

from typing import NamedTuple

from ...analysis.matmuls import is_worth_tiles
from ...dialect.errors import name_of
from ..convert.indices import counters_in
from ..convert.purity import only_computes
from .groups import Group, Schedule, innermost_axes
from .statements import Statement

_SUMS, _PRODUCTS = ("arith.addf", "arith.addi"), ("arith.mulf", "arith.muli")


class Contraction(NamedTuple):
    """The statement's axes by their roles. A convolution has several in each."""

    statement: Statement
    batch: list[int]
    rows: list[int]
    columns: list[int]


def contraction_of(group: Group) -> Contraction | None:
    members = list(group.sharing.members)
    reductions = [each for each in members if group.inner_axes(each)]
    if group.schedule is not Schedule.POINTS or len(reductions) != 1:
        return None
    (statement,) = reductions
    if group.inner_axes(statement) != statement.reduced or not _sums_products(statement):
        return None
    inlined = (source for member in members for source, _ in member.copies)
    if not all(map(_is_straight, (*members, *inlined))):
        return None
    one, other = (counters_in(operand.indices) for operand in statement.nest.inputs)
    batch = [axis for axis in statement.parallel if axis in one and axis in other]
    rows, columns = ([a for a in statement.parallel if a not in each] for each in (other, one))
    if set(rows) & set(columns):
        return None
    written = statement.writes[0].access.indices
    dense = [axis for axis in written[-1:] if isinstance(axis, int)] or innermost_axes(statement)
    if dense[0] in rows:
        rows, columns = columns, rows
    sizes = map(statement.elements, (batch, rows, columns, statement.reduced))
    return Contraction(statement, batch, rows, columns) if is_worth_tiles(*sizes) else None


def _sums_products(statement: Statement) -> bool:
    nest = statement.nest
    if len(nest.inputs) != 2 or len(nest.ends) != 1 or len(nest.totals) != 1:
        return False
    total = next((op for op in nest.body if nest.ends[0] in op.results), None)
    if total is None or name_of(total) not in _SUMS or nest.totals[0] not in total.operands:
        return False
    return any(op.results[0] in total.operands for op in nest.body if name_of(op) in _PRODUCTS)


def _is_straight(statement: Statement) -> bool:
    """Whether its body has no loop, call or assertion."""
    return all(
        name_of(op) in ("scf.if", "memref.load") or (only_computes(op) and not op.regions)
        for op in statement.ops
    )
