"""Rejects a barrier that some threads of a block provably reach and others do not."""

from xdsl.ir import Operation, SSAValue

from .. import dialect as nv
from ..analysis.contents import Contents, FunctionContents
from ..analysis.indices.ranges import Ranges
from ..analysis.uniformity import Uniformity
from ..dialect import OpError, ParallelType
from ..dialect.ops.constant import constant_integer
from ..dialect.traversal import ancestors
from ..dialect.types.axes import TIDS
from .base import DeviceFunctions, DevicePass

_MOST_OPS = 64
_LIMITS = (1024, 1024, 64)


class CheckBarriersPass(DevicePass):
    """Rejects a barrier that thread ids and constants alone keep some threads from."""

    name = "nv-check-barriers"

    def run(self, device: DeviceFunctions) -> None:
        check_barriers(FunctionContents(device.all))


def check_barriers(contents: FunctionContents) -> None:
    for function in contents.own:
        # The barriers that passes insert are reached by all once the loops are distributed.
        if isinstance(function, nv.KernelOp) and function.explicit_axes is not None:
            continue
        calls = contents.graph.calls_in(function)
        waits = (call for call in calls if Contents.BARRIER in contents.of_callee(call))
        barriers = *contents.barriers[function], *waits
        if nested := [op for op in barriers if op.parent_op() is not function]:
            _check(function, nested)


def _check(function: Operation, barriers: list[Operation]) -> None:
    uniformity, limits = Uniformity(function), _LIMITS
    if isinstance(function, nv.KernelOp):
        limits = function.required_block or [min(n, function.thread_limit or n) for n in _LIMITS]
    seen: set[Operation] = set()
    for barrier in barriers:
        for outer in ancestors(barrier) if uniformity.control(barrier).has_tid() else ():
            if outer not in seen and isinstance(outer, nv.IfOp | nv.ForOp):
                seen.add(outer)
                for axis, limit in zip(TIDS, limits, strict=True):
                    if other := _first_to_differ(outer, axis, limit):
                        raise OpError(
                            barrier,
                            f"waits for the whole block, but threads 0 and {other} along {axis} go "
                            f"different ways at the {outer.name} around it; move it out, or say "
                            "with launch_bounds that no block has that many",
                        )


def _first_to_differ(op: nv.IfOp | nv.ForOp, axis: ParallelType, limit: int) -> int | None:
    deciders = op.operands[:3]
    values = list[SSAValue](dict.fromkeys(deciders))
    for value in values:
        if isinstance(value.owner, Operation) and len(values) <= _MOST_OPS:
            values += [operand for operand in value.owner.operands if operand not in values]
    ids = {v: v.owner.axis.data for v in values if isinstance(v.owner, nv.IdOp)}
    if axis not in ids.values():
        return None

    def way(thread: int) -> int | None:
        assumed = {v: thread if a is axis else 0 for v, a in ids.items() if a.is_thread}
        numbers = [*map(Ranges(64, assumed).constant, deciders)]
        match numbers:
            case [int(lower), int(upper), int(step)] if step > 0:
                return max(-((lower - upper) // step), 0)
            case _:
                return numbers[0] if len(numbers) == 1 else None

    landmarks = [1, 32, limit - 1, *filter(None, map(constant_integer, values))]
    threads = sorted({n + step for n in landmarks for step in (-1, 0, 1)} & {*range(limit)})
    first = way(0)
    return (
        None if first is None else next((n for n in threads if way(n) not in (first, None)), None)
    )
