"""Gives each thread, block, stream and process its iterations."""

from xdsl.ir import Attribute, Operation, SSAValue

from ... import dialect as nv
from ...analysis.axes import Axes
from ...dialect import ParallelType, ParallelTypeBitmapAttr, marks
from ...dialect.numerics.dtypes import INDEX
from ...dialect.ops.sync.threads import AxisOp
from ..device_code import ops_within
from .building import Build, add_computed, replace, unbind

_DEVICE = nv.StructType({"x": INDEX.type})
_FROM_THE_LAUNCHER: dict[tuple[ParallelType, type], tuple[str, Attribute, str]] = {
    (ParallelType.DIDx, nv.IdOp): ("deviceIdx", _DEVICE, "rank()"),
    (ParallelType.DIDx, nv.ExtentOp): ("deviceDim", _DEVICE, "ranks()"),
    (ParallelType.Stream, nv.IdOp): ("stream", INDEX.type, "stream()"),
    (ParallelType.Stream, nv.ExtentOp): ("streams", INDEX.type, "streams()"),
}


def stride_over_axis(loop: nv.ForOp, index_bits: int) -> None:
    """Makes a spread loop a serial one over the trips of this position along its axis."""
    build = Build.before(loop)
    position, extent = (build.value(op(loop.binding)) for op in (nv.IdOp, nv.ExtentOp))
    lower, upper, step, *initial = loop.operands
    unbind(loop)
    if index_bits == 64:
        first = build.apply(nv.AddOp, lower, build.apply(nv.MulOp, position, step))
        loop.operands = [first, upper, build.apply(nv.MulOp, extent, step, "stride"), *initial]
        return
    # A stride of many blocks' steps could overflow, where a count of trips does not.
    trips = build.apply(nv.CeilDivOp, build.apply(nv.SubOp, upper, lower), step, "trips")
    loop.operands = [position, trips, extent, *initial]
    uses, inner = list(loop.counter.uses), build.at(loop.body.block, loop.body.block.first_op)
    counter = inner.apply(nv.AddOp, lower, inner.apply(nv.MulOp, loop.counter, step))
    counter.name_hint = loop.counter.name_hint
    for use in uses:
        use.operation.operands[use.index] = counter


def pass_launch_ids(kernel: nv.KernelOp) -> None:
    """The hardware knows nothing of processes and streams, so they become arguments."""
    arguments: dict[str, SSAValue] = {}
    for op in list(ops_within(kernel)):
        if isinstance(op, AxisOp) and (found := _FROM_THE_LAUNCHER.get((op.axis.data, type(op)))):
            name, held_as, formula = found
            value = arguments[name] = arguments.get(name) or add_computed(
                kernel, held_as, name, formula
            )
            is_struct = held_as is _DEVICE
            replace(op, [Build.before(op).value(nv.ExtractOp(value, "x")) if is_struct else value])


def forget_axes(kernel: Operation, axes: Axes) -> None:
    """Drops the marks that only the passes before this one read."""
    for op in (kernel, *ops_within(kernel)):
        for mark in (marks.BOUND, marks.BY_HAND, marks.STREAM, marks.EACH, marks.ONLY_FIRST):
            op.attributes.pop(mark, None)
    if axes.stream:
        kernel.attributes[marks.IDLE] = ParallelTypeBitmapAttr(axes.idle | axes.stream)
