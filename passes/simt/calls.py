"""What each function holds, callees included, and inlining those that bound loops must see into."""

from collections import defaultdict
from collections.abc import Mapping
from enum import IntFlag, auto

from xdsl.dialects.builtin import UnitAttr
from xdsl.ir import Operation

from ... import dialect as nv
from ...analysis.call_graph import callee_name
from ...analysis.effects import BARRIERS
from ...dialect import OpError, ParallelType, marks
from ...dialect.ops.copies import TileOp
from ...dialect.ops.sync.threads import AxisOp
from ...dialect.types.attributes import THREAD_AXES
from ...lowering.usage import is_pure
from ..device_code import ops_within
from .building import Build, is_terminator, replace

_MOST_INLINED_OPS = 100_000


class Holds(IntFlag):
    WORK = auto()
    """Something that these passes must take out."""
    SPREAD = auto()
    """Something that only a kernel can hold."""
    BARRIER = auto()
    EFFECT = auto()
    """Anything but computing on its arguments."""


def _held_by(op: Operation) -> Holds:
    if isinstance(op, nv.ForOp):
        if op.stages or op.binding in (ParallelType.Bulk, ParallelType.Mma):
            return _ALL_BUT_BARRIER
        if op.binding is ParallelType.Serial:
            return _NOTHING
        return _ALL_BUT_BARRIER if op.binding.spreads else Holds.WORK
    if isinstance(op, AxisOp):
        return Holds.EFFECT if op.axis.data in THREAD_AXES else _ALL_BUT_BARRIER
    if isinstance(op, nv.SegmenterSetOp | nv.CombineOp):
        return Holds.WORK
    if isinstance(op, TileOp):
        return _ALL_BUT_BARRIER
    if isinstance(op, BARRIERS):
        return Holds.BARRIER | Holds.EFFECT
    return _NOTHING if isinstance(op, nv.IfOp | nv.WhileOp) or is_terminator(op) else Holds.EFFECT


_NOTHING, _ALL_BUT_BARRIER = Holds(0), Holds.WORK | Holds.SPREAD | Holds.EFFECT


class CallGraph:
    def __init__(self, functions: Mapping[str, Operation]) -> None:
        self._functions = functions
        self.own: dict[str, Holds] = {}
        self.calls: dict[str, list[Operation]] = defaultdict(list)
        self.barriers: dict[str, list[Operation]] = defaultdict(list)
        self.inlined: set[str] = set()
        callers: dict[str, set[str]] = defaultdict(set)
        for name, function in functions.items():
            held = _ALL_BUT_BARRIER.value if marks.ONCE in function.attributes else 0
            for op in ops_within(function):
                if (callee := callee_name(op)) is not None:
                    self.calls[name].append(op)
                    callers[callee].add(name)
                elif not is_pure(type(op)) or isinstance(op, AxisOp):
                    held |= (found := _held_by(op)).value
                    if Holds.BARRIER in found:
                        self.barriers[name].append(op)
            self.own[name] = Holds(held)
        self.holds = dict(self.own)
        pending = list(functions)
        while pending:
            callee = pending.pop()
            for caller in callers[callee]:
                if self.holds[callee] & ~self.holds[caller]:
                    self.holds[caller] |= self.holds[callee]
                    pending.append(caller)

    def callee_holds(self, call: Operation) -> Holds:
        return self.holds[callee_name(call) or ""]

    def mark_pure_calls(self, function: Operation) -> None:
        for op in ops_within(function):
            if callee_name(op) and Holds.EFFECT not in self.callee_holds(op):
                op.attributes[marks.PURE] = UnitAttr()

    def inline_into(self, name: str) -> None:
        """Leaves the calls that only compute, and those that recur."""
        pending = [(call, frozenset[str]()) for call in self.calls[name]]
        count = 0
        while pending:
            call, outer = pending.pop()
            callee, held = callee_name(call) or "", self.callee_holds(call)
            if callee in outer and held & (Holds.SPREAD | Holds.BARRIER):
                raise OpError(
                    call, f"@{callee} calls itself, so it cannot hold bound loops or barriers"
                )
            if callee in outer or Holds.EFFECT not in held:
                continue
            previous, block = call.prev_op, call.parent
            values = Build.before(call).inline(self._functions[callee].regions[0], call.operands)
            op = previous.next_op if previous else block and block.first_op
            while op is not None and op is not call:
                for inner in (op, *ops_within(op)):
                    count += 1
                    pending += [(inner, outer | {callee})] if callee_name(inner) else []
                op = op.next_op
            if count > _MOST_INLINED_OPS:
                raise OpError(call, f"inlining takes the kernel past {_MOST_INLINED_OPS} ops")
            replace(call, values)
            if marks.ONCE in self._functions[callee].attributes:
                self._functions[name].attributes[marks.ONCE] = UnitAttr()
            self.inlined.add(callee)
