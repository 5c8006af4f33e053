"""For a matmul whose K is split: a buffer for the partial sums, and a kernel to add them."""

from collections.abc import Sequence

from xdsl.dialects.builtin import DYNAMIC_INDEX, MemRefType, StringAttr, UnitAttr
from xdsl.ir import Attribute, SSAValue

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
    """Gives a copy of the kernel, which is launched after it. Both get the buffer last."""
    indices, siblings = IndexAnalysis(), list(block_of(kernel).ops)
    shape = [size if isinstance(size, int) else indices.of(size).constant for size in sizes]
    dynamic = [s for s, n in zip(sizes, shape, strict=True) if n is None and not isinstance(s, int)]
    sizing = backward_slice(dynamic, list(ops_within(kernel)))
    if not all(isinstance(op, nv.ConstantOp | nv.DimOp) or is_host_arithmetic(op) for op in sizing):
        kernel.fail("cannot split K, since its arguments do not give the size of its result")
    type = MemRefType(element, [DYNAMIC_INDEX if n is None else max(n, 0) for n in shape])
    add_argument(kernel.body.block, type, "partials")
    kernel.mark(kernel.args[-1], marks.RESTRICT, UnitAttr())

    name, taken = f"{kernel.sym_name.data}_join", {op.properties.get("sym_name") for op in siblings}
    while StringAttr(name) in taken:
        name += "x"
    second = OpBuilder.after(kernel).clone(kernel)
    second.sym_name = StringAttr(name)
    ops = [op for host in siblings if isinstance(host, nv.HostFuncOp) for op in ops_within(host)]
    for launch in (op for op in ops if isinstance(op, nv.LaunchOp)):
        if launch.text == kernel.sym_name.data:
            here = OpBuilder.before(launch)
            values = dict[SSAValue, SSAValue](zip(kernel.args, launch.operands, strict=False))
            here.copy(sizing, values)
            partials = here.value(nv.HostAllocOp(type, [values[size] for size in dynamic]))
            partials.name_hint = "partials"
            for each in (launch.text, name):
                here.insert(nv.LaunchOp(each, [*launch.operands, partials]))
            block_of(launch).erase_op(launch)
    return second
