"""Finds the statements that are a large matmul, whose loops can then become tiles."""

from collections.abc import Callable, Iterable
from functools import partial

from xdsl.ir import BlockArgument, Operation, SSAValue

from ...analysis.matmuls import is_worth_tiles
from ...dialect import ScheduleAttr, marks
from ...dialect.errors import name_of
from ..convert.indices import counters_in, followed, substituted
from ..convert.properties import integer
from ..convert.purity import only_computes
from .statements import Contraction, Read, Statement

_SUMS, _PRODUCTS = ("arith.addf", "arith.addi"), ("arith.mulf", "arith.muli")
_ENOUGH_ROWS = 64
"""For a tile of tensor cores. With fewer, a batch that shares one matrix counts as more rows."""


def contraction_of(statement: Statement) -> Contraction | None:
    """Once its producers are inlined, the answer allows for those that only broadcast."""
    if not (statement.for_host and statement.reduced) or statement.gathers:
        return None
    if not ((factors := _factors(statement)) and is_straight(statement)):
        return None
    found = _roles(statement, factors, lambda n: counters_in(statement.nest.inputs[n].indices))
    if found and min(map(statement.elements, (found.rows, found.columns))) >= _ENOUGH_ROWS:
        return found
    return _roles(statement, factors, partial(_axes_of_input, statement)) or found


def is_straight(statement: Statement) -> bool:
    """Whether it and what is inlined into it have no loop, call or assertion."""
    return all(
        name_of(op) in ("scf.if", "memref.load") or (only_computes(op) and not op.regions)
        for each in (statement, *(source for source, _ in statement.copies))
        for op in each.ops
    )


def _factors(statement: Statement) -> list[SSAValue] | None:
    nest = statement.nest
    if len(nest.ends) != 1 or len(nest.totals) != 1 or not nest.totals[0].has_one_use():
        return None
    step, total = nest.ends[0].owner, nest.totals[0]
    if not isinstance(step, Operation) or total not in step.operands:
        return None
    others = [value for value in step.operands if value is not total]
    if name_of(step) == "math.fma":
        return others if step.operands[2] is total else None
    product = others[0].owner if name_of(step) in _SUMS else None
    is_product = isinstance(product, Operation) and name_of(product) in _PRODUCTS
    return list(product.operands) if is_product and isinstance(product, Operation) else None


def _roles(
    statement: Statement, factors: list[SSAValue], of_input: Callable[[int], set[int]]
) -> Contraction | None:
    one, other = (_axes_of(statement, [value], of_input) for value in factors)
    batch = [axis for axis in statement.parallel if axis in one and axis in other]
    rows, columns = ([a for a in statement.parallel if a not in each] for each in (other, one))
    if set(rows) & set(columns) or not (rows and columns):
        return None
    if any(followed(each) in rows for each in statement.writes[0].access.indices[-1:]):
        rows, columns = columns, rows
    pin = statement.nest.op.attributes.get(marks.SCHEDULE)
    is_asked = isinstance(pin, ScheduleAttr) and pin.data.is_for_raising
    sizes = map(statement.elements, (batch, rows, columns, statement.reduced))
    return Contraction(batch, rows, columns) if is_asked or is_worth_tiles(*sizes) else None


def _axes_of(
    statement: Statement, values: Iterable[SSAValue], of_input: Callable[[int], set[int]]
) -> set[int]:
    """Those along which these values of its body may change."""
    nest, wanted, axes = statement.nest, set(values), set[int]()
    for op in reversed(nest.body):
        for inner in op.walk() if not wanted.isdisjoint(op.results) else ():
            wanted.update(inner.operands)
            axes |= {integer(inner, "dim")} if name_of(inner) == "linalg.index" else set()
    for value in wanted:
        if isinstance(value, BlockArgument) and value not in nest.captured:
            axes |= of_input(value.index) if value.index < len(nest.inputs) else {*statement.axes}
    return axes & {*statement.axes}


def _axes_of_input(statement: Statement, n: int) -> set[int]:
    if not isinstance(read := statement.inputs[n], Read):
        return set()
    if not (read.is_inlined and read.source and (source := read.source.statement).nest.ends):
        return counters_in(read.access.indices)
    axes = _axes_of(source, source.nest.ends, partial(_axes_of_input, source))
    return counters_in(substituted(tuple(axes), read.source_axes(statement.own)))
