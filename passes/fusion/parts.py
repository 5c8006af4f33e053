"""Finds, for each output of a reduction, a way in which threads can share it."""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from xdsl.ir import Operation, SSAValue

from ...dialect.errors import name_of
from ..convert.kinds import kind_of
from ..convert.purity import only_computes
from ..convert.structured import Structured
from .orders import Order, Selection, selection_of


class Accumulation(NamedTuple):
    kind: str
    factors: list[SSAValue]
    """Their product is what it adds to the total."""


Part: TypeAlias = Accumulation | Selection


def carried_ops(nest: Structured) -> list[Operation]:
    """Those that depend on a total."""
    values, found = set(nest.totals), list[Operation]()
    for op in nest.body:
        if any(value in values for inner in op.walk() for value in inner.operands):
            found.append(op)
            values.update(op.results)
    return found


def parts_of(nest: Structured) -> Sequence[Part] | None:
    ops = carried_ops(nest)
    if not nest.totals or not all(map(only_computes, ops)):
        return None
    carried = {*nest.totals, *(value for op in ops for value in op.results)}
    parts, orders = list[Part](), list[Order]()
    # An index follows its key, and has fewer orders that suit it.
    for n in reversed(range(len(nest.totals))):
        part = _accumulation(nest.totals[n], nest.ends[n], carried)
        if (part := part or selection_of(nest, n, carried, orders)) is None:
            return None
        orders += [part.order] if isinstance(part, Selection) else []
        parts.insert(0, part)
    return parts


def _accumulation(total: SSAValue, end: SSAValue, carried: set[SSAValue]) -> Accumulation | None:
    if not isinstance(op := end.owner, Operation):
        return None
    if [value for value in op.operands if value in carried] != [total]:
        return None
    is_fused = name_of(op) == "math.fma" and op.operands[2] is total
    kind = "add" if is_fused else kind_of(op)
    return Accumulation(kind, [v for v in op.operands if v is not total]) if kind else None
