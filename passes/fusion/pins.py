"""The schedules that are pinned on linalg ops, for the kernels that are made from them."""

from collections.abc import Collection, Iterable
from dataclasses import replace

from xdsl.ir import Attribute, Operation

from ...dialect import OpError, Schedule, ScheduleAttr, marks
from ..convert.converter import on_behalf_of
from ..convert.properties import Unsupported
from .statements import Statement


def pinned_ops(members: Collection[Statement]) -> list[Operation]:
    """Among those, and the statements that are computed again inside them."""
    statements = (*members, *(source for member in members for source, _ in member.copies))
    return [each.nest.op for each in statements if marks.SCHEDULE in each.nest.op.attributes]


def joined_pins(ops: Iterable[Operation]) -> ScheduleAttr | None:
    """Each op may give some of the fields, but no two may differ in one."""
    joined = Schedule()
    for op in ops:
        with on_behalf_of(op):
            joined = _joined(joined, op.attributes[marks.SCHEDULE])
    return ScheduleAttr(joined) if joined.given else None


def pins_clash(statement: Statement, others: Collection[Statement]) -> bool:
    if own := pinned_ops([statement]):
        try:
            joined_pins([*pinned_ops(others), *own])
        except OpError:
            return True
    return False


def _joined(earlier: Schedule, pin: Attribute) -> Schedule:
    if not isinstance(pin, ScheduleAttr):
        raise Unsupported(f"needs a #nv.schedule for {marks.SCHEDULE}, not {pin}")
    for name, value in pin.data.given.items():
        if (other := earlier.given.get(name, value)) != value:
            own, others = (Schedule(**{name: each}) for each in (value, other))
            raise Unsupported(f"pins {own}, but shares a kernel with an op that pins {others}")
    return replace(earlier, **pin.data.given)
