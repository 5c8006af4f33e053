"""Copies a matmul's kernel, and has the host launch the copy after it or in its place."""

from collections.abc import Iterator, Sequence

from xdsl.dialects.builtin import DYNAMIC_INDEX, MemRefType, StringAttr, SymbolRefAttr, UnitAttr
from xdsl.ir import Attribute, Operation, SSAValue

from .... import dialect as nv
from ....analysis.indices.index_analysis import IndexAnalysis
from ....dialect import marks
from ....dialect.builder.op_builder import OpBuilder
from ....dialect.ops.host.arithmetic import is_host_arithmetic
from ....dialect.traversal import backward_slice, block_of, ops_within
from ...rewriting import add_argument


def add_second_launch(
    kernel: nv.KernelOp, sizes: Sequence[SSAValue | int], element: Attribute
) -> nv.KernelOp:
    """Both kernels get a new buffer as their last argument."""
    indices = IndexAnalysis()
    shape = [size if isinstance(size, int) else indices.of(size).constant for size in sizes]
    dynamic = [s for s, n in zip(sizes, shape, strict=True) if n is None and not isinstance(s, int)]
    if (sizing := _for_host(kernel, dynamic)) is None:
        kernel.fail("cannot split K, since its arguments do not give the size of its result")
    type = MemRefType(element, [DYNAMIC_INDEX if n is None else max(n, 0) for n in shape])
    add_argument(kernel.body.block, type, "partials")
    kernel.mark(kernel.args[-1], marks.RESTRICT, UnitAttr())
    second = _copy(kernel, "join")
    for launch, values in _launches(kernel, sizing):
        here = OpBuilder.before(launch)
        partials = here.value(nv.HostAllocOp(type, [values[size] for size in dynamic]), "partials")
        for each in (kernel, second):
            here.insert(nv.LaunchOp(each.sym_name.data, [*launch.operands, partials]))
        block_of(launch).erase_op(launch)
    return second


def add_alternative(kernel: nv.KernelOp, size: SSAValue, most: int) -> nv.KernelOp | None:
    """For the calls in which the size is at most so much, if the host can tell."""
    if (sizing := _for_host(kernel, [size])) is None:
        return None
    other = _copy(kernel, "thin")
    for launch, values in _launches(kernel, sizing):
        here = OpBuilder.before(launch)
        branch = here.insert(nv.IfOp(here.apply(nv.LeOp, values[size], most, "is_thin"), [], []))
        then, otherwise = (here.inside(region.block) for region in branch.regions)
        then.clone(launch).label = SymbolRefAttr(other.sym_name)
        otherwise.move(launch)
    return other


def _for_host(kernel: nv.KernelOp, values: Sequence[SSAValue]) -> list[Operation] | None:
    """The ops that compute them from the arguments, if a host can run those."""
    ops = backward_slice(values, list(ops_within(kernel)))
    can_run = all(isinstance(op, nv.ConstantOp | nv.DimOp) or is_host_arithmetic(op) for op in ops)
    return ops if can_run else None


def _copy(kernel: nv.KernelOp, suffix: str) -> nv.KernelOp:
    taken = {op.properties.get("sym_name") for op in block_of(kernel).ops}
    name = f"{kernel.sym_name.data}_{suffix}"
    while StringAttr(name) in taken:
        name += "x"
    copy = OpBuilder.after(kernel).clone(kernel)
    copy.sym_name = StringAttr(name)
    return copy


def _launches(
    kernel: nv.KernelOp, sizing: Sequence[Operation]
) -> Iterator[tuple[nv.LaunchOp, dict[SSAValue, SSAValue]]]:
    """Each with the host's values for the kernel's, once those ops are copied before it."""
    hosts = (op for op in block_of(kernel).ops if isinstance(op, nv.HostFuncOp))
    for op in [op for host in hosts for op in ops_within(host)]:
        if isinstance(op, nv.LaunchOp) and op.text == kernel.sym_name.data:
            values = dict[SSAValue, SSAValue](zip(kernel.args, op.operands, strict=False))
            OpBuilder.before(op).copy(sizing, values)
            yield op, values
