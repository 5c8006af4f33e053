"""What kinds of op each function has, itself and through its calls."""

from collections import defaultdict
from collections.abc import Sequence
from enum import IntFlag, auto

from xdsl.ir import Operation

from .. import dialect as nv
from ..dialect import ParallelType, marks
from ..dialect.ops.control.structured import is_control_flow
from ..dialect.ops.copies import TileOp
from ..dialect.ops.effects import Scope, is_pure
from ..dialect.ops.sync.threads import AxisOp
from ..dialect.ops.tiles.base import touches_tiles
from ..dialect.traversal import arguments_of, is_terminator, ops_within
from ..dialect.types.attributes import THREAD_AXES
from ..dialect.types.elements import is_tile
from .call_graph import CallGraph
from .effects import convergence, is_block_barrier, is_cooperative


class Contents(IntFlag):
    NONE = 0
    UNLOWERED = auto()
    """Something that the passes on bound loops must take out."""
    KERNEL_ONLY = auto()
    """Something that must be inlined into a kernel."""
    BARRIER = auto()
    EFFECT = auto()
    """Anything but computing on its arguments."""


_PARALLEL = Contents.UNLOWERED | Contents.KERNEL_ONLY | Contents.EFFECT


def _contents_of(op: Operation) -> Contents:
    if isinstance(op, nv.ForOp):
        if (
            op.binding.is_parallel
            or op.stages
            or op.binding in (ParallelType.Bulk, ParallelType.Mma)
        ):
            return _PARALLEL
        return Contents.NONE if op.binding is ParallelType.Serial else Contents.UNLOWERED
    if isinstance(op, AxisOp):
        return Contents.EFFECT if op.axis.data in THREAD_AXES else _PARALLEL
    if isinstance(op, nv.SegmenterSetOp | nv.CombineOp):
        return Contents.UNLOWERED
    # A tensor map is made from a kernel's own argument.
    if isinstance(op, TileOp) or is_cooperative(op):
        return _PARALLEL
    # Its checks need the block's size, and all that is done to its registers until the wait.
    if convergence(op) is Scope.WARPGROUP:
        return Contents.KERNEL_ONLY | Contents.EFFECT
    if is_block_barrier(op):
        return Contents.BARRIER | Contents.EFFECT
    return Contents.NONE if is_control_flow(op) or is_terminator(op) else Contents.EFFECT


class FunctionContents:
    def __init__(self, functions: Sequence[Operation]) -> None:
        self.own: dict[Operation, Contents] = {}
        self.barriers: dict[Operation, list[Operation]] = defaultdict(list)
        calls: dict[Operation, list[Operation]] = defaultdict(list)
        for function in functions:
            is_managed = function.get_attr_or_prop(marks.ONCE) is not None
            if isinstance(function, nv.KernelOp):
                is_managed |= function.needs_barriers or function.bound_axes is not None
            takes_tiles = any(is_tile(argument.type) for argument in arguments_of(function))
            found = _PARALLEL.value if is_managed or takes_tiles else 0
            for op in ops_within(function):
                if touches_tiles(op):
                    found |= _PARALLEL.value
                if op.name == "func.call":
                    calls[function].append(op)
                elif not is_pure(type(op)) or isinstance(op, AxisOp):
                    found |= (own := _contents_of(op)).value
                    if Contents.BARRIER in own:
                        self.barriers[function].append(op)
            self.own[function] = Contents(found)
        self.graph = CallGraph(functions, calls.__getitem__)
        self.with_callees = self.graph.with_callees(self.own, Contents.__or__)

    def of_callee(self, call: Operation) -> Contents:
        callee = self.graph.callee(call)
        return Contents.EFFECT if callee is None else self.with_callees[callee]
