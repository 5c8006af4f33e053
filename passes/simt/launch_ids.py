"""The hardware knows nothing of processes and streams, so their ids become arguments."""

from xdsl.ir import Attribute, SSAValue

from ... import dialect as nv
from ...dialect import ParallelType
from ...dialect.builder.op_builder import OpBuilder
from ...dialect.numerics.dtypes import INDEX
from ...dialect.ops.sync.threads import AxisOp
from ...dialect.traversal import ops_within
from ..base import DevicePass
from ..preconditions import AXES, DISTRIBUTION, require
from ..rewriting import add_computed, replace

_DEVICE = nv.StructType({"x": INDEX.type})
_FROM_THE_LAUNCHER: dict[tuple[ParallelType, type], tuple[str, Attribute, str]] = {
    (ParallelType.DIDx, nv.IdOp): ("deviceIdx", _DEVICE, "rank()"),
    (ParallelType.DIDx, nv.ExtentOp): ("deviceDim", _DEVICE, "ranks()"),
    (ParallelType.Stream, nv.IdOp): ("stream", INDEX.type, "stream()"),
    (ParallelType.Stream, nv.ExtentOp): ("streams", INDEX.type, "streams()"),
}


class PassLaunchIdsPass(DevicePass):
    """Replaces the ids and extents of DIDx and Stream with arguments that the launcher passes."""

    name = "nv-pass-launch-ids"

    def run_on_kernel(self, kernel: nv.KernelOp) -> None:
        require(kernel, self.name, AXES, DISTRIBUTION)
        arguments: dict[str, SSAValue] = {}
        for op in list(ops_within(kernel)):
            if isinstance(op, AxisOp) and (
                found := _FROM_THE_LAUNCHER.get((op.axis.data, type(op)))
            ):
                name, held_as, formula = found
                value = arguments[name] = arguments.get(name) or add_computed(
                    kernel, held_as, name, formula
                )
                is_struct = held_as is _DEVICE
                replace(
                    op,
                    [OpBuilder.before(op).value(nv.ExtractOp(value, "x")) if is_struct else value],
                )
