"""Inlines calls, so that the passes on a kernel see all of its effects; and combiners."""

from xdsl.dialects.builtin import UnitAttr
from xdsl.ir import Operation

from ... import dialect as nv
from ...analysis.call_graph import CallGraph
from ...analysis.contents import Contents, FunctionContents
from ...analysis.tiles import has_tiles
from ...dialect import OpError, marks
from ...dialect.builder.op_builder import OpBuilder
from ...dialect.ops.copies import TileOp
from ...dialect.ops.functions import verify_device_function
from ...dialect.ops.kernel.bindings import verify_bindings
from ...dialect.traversal import callee_name, ops_within, symbol_name
from ..base import DeviceFunctions, DevicePass
from ..preconditions import REDUCTIONS, require
from ..rewriting import replace

_MOST_INLINED_OPS = 100_000


class InlinePass(DevicePass):
    """Inlines into kernels with parallel loops all calls that have an effect and do not recur."""

    name = "nv-inline"

    def run(self, device: DeviceFunctions) -> None:
        contents, inlined = FunctionContents(device.all), set[Operation]()
        parallel = [f for f in device.all if Contents.KERNEL_ONLY in contents.with_callees[f]]
        for function in parallel:
            if isinstance(function, nv.KernelOp):
                inlined |= _inline_into(function, contents)
        optional = {each for each in inlined if symbol_name(each) not in device.needed_by_host}
        for function in parallel:
            if not isinstance(function, nv.KernelOp) and function not in optional:
                copies = any(isinstance(op, TileOp) for op in ops_within(function))
                deed = "copies a tile" if copies else "spreads work over a launch"
                deed = "works on tiles" if has_tiles(function) else deed
                raise OpError(function, f"{deed}, so only a kernel can call it")
        graph = CallGraph(device.all)
        kept = set(graph.reachable_from(f for f in device.all if f not in optional))
        device.all = [function for function in device.all if function in kept]
        for function in (f for f in device.all if f not in device.finished):
            for call in graph.calls_in(function):
                call.attributes.pop(marks.PURE, None)
                if Contents.EFFECT not in contents.of_callee(call):
                    call.attributes[marks.PURE] = UnitAttr()
            if inlined:
                verify_device_function(function)
            if inlined or not isinstance(function, nv.KernelOp):
                verify_bindings(function)


def _inline_into(kernel: nv.KernelOp, contents: FunctionContents) -> set[Operation]:
    """Gives the functions that were copied in."""
    pending = [(call, frozenset[Operation]()) for call in contents.graph.calls_in(kernel)]
    inlined, count = set[Operation](), 0
    while pending:
        call, outer = pending.pop()
        callee, held = contents.graph.callee(call), contents.of_callee(call)
        if callee in outer and held & (Contents.KERNEL_ONLY | Contents.BARRIER):
            raise OpError(
                call,
                f"@{callee_name(call)} calls itself, so it cannot hold bound loops or barriers, "
                "or work on tiles",
            )
        if callee is None or callee in outer or Contents.EFFECT not in held:
            continue
        previous, block = call.prev_op, call.parent
        values = OpBuilder.before(call).inline(callee.regions[0], call.operands)
        op = previous.next_op if previous else block and block.first_op
        while op is not None and op is not call:
            for inner in (op, *ops_within(op)):
                count += 1
                pending += [(inner, outer | {callee})] if callee_name(inner) else []
            op = op.next_op
        if count > _MOST_INLINED_OPS:
            raise OpError(call, f"inlining takes the kernel past {_MOST_INLINED_OPS} ops")
        replace(call, values)
        if marks.ONCE in callee.attributes:
            kernel.runs_once = UnitAttr()
        inlined.add(callee)
    return inlined


class InlineCombinersPass(DevicePass):
    """Replaces each `nv.combine` with its region."""

    name = "nv-inline-combiners"

    def run_on_function(self, function: Operation) -> None:
        if isinstance(function, nv.KernelOp):
            require(function, self.name, REDUCTIONS)
        for op in reversed(list(ops_within(function))):
            if isinstance(op, nv.CombineOp):
                replace(op, OpBuilder.before(op).inline(op.body, op.operands))
