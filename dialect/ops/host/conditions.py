"""The tests by which a launcher chooses among a kernel's fast variants."""

from xdsl.dialects.builtin import i1
from xdsl.irdl import irdl_op_definition, result_def, traits_def, var_operand_def
from xdsl.traits import Pure

from ..base import Value
from .base import HostOp


class BufferTestOp(HostOp):
    buffers = var_operand_def()
    result = result_def()

    traits = traits_def(Pure())

    def __init__(self, *buffers: Value) -> None:
        super().__init__(operands=[buffers], result_types=[i1])

    def check(self) -> None:
        self.require_result(i1)
        if not self.buffers:
            self.fail("needs a buffer")
        for buffer in self.buffers:
            self.global_memref(buffer)


@irdl_op_definition
class IsAlignedOp(BufferTestOp):
    """Whether each of the buffers keeps the promise of `{nv.aligned}`.

    Example: %fits = nv.host.is_aligned %x, %y : memref<?xf32>, memref<?xf32> -> i1
    """

    name = "nv.host.is_aligned"


@irdl_op_definition
class IsDisjointOp(BufferTestOp):
    """Whether the first buffer overlaps none of the others, as `{nv.restrict}` promises.

    Example: %is_apart = nv.host.is_disjoint %y, %x : memref<?xf32>, memref<?xf32> -> i1
    """

    name = "nv.host.is_disjoint"
