"""A larger compiler with its own type and op, which builds a kernel and lowers it through xdsl-nv.

`!dsp.q15` is a fixed-point sample, and `dsp.mul` is the rounding, saturating product of two.
"""

from pathlib import Path

from xdsl.builder import ImplicitBuilder
from xdsl.dialects.builtin import DYNAMIC_INDEX, MemRefType, ModuleOp, i16
from xdsl.ir import Attribute, ParametrizedAttribute, SSAValue, TypeAttribute
from xdsl.irdl import (
    IRDLOperation,
    irdl_attr_definition,
    irdl_op_definition,
    operand_def,
    result_def,
    traits_def,
)
from xdsl.traits import Pure

from xdsl_nv import dialect as nv
from xdsl_nv.lowering import Emitter, Expr, lowers, register_helpers
from xdsl_nv.runtime import compile_cubin


@irdl_attr_definition
class Q15Type(ParametrizedAttribute, TypeAttribute):
    name = "dsp.q15"


Q15 = Q15Type()


@irdl_op_definition
class MulOp(IRDLOperation):
    name = "dsp.mul"

    lhs = operand_def(Q15)
    rhs = operand_def(Q15)
    result = result_def(Q15)

    traits = traits_def(Pure())

    def __init__(self, lhs: SSAValue, rhs: SSAValue) -> None:
        super().__init__(operands=[lhs, rhs], result_types=[Q15])


@nv.represents(Q15Type)
def held_as(type: Q15Type) -> Attribute:
    return i16


@lowers(MulOp)
def multiply(op: MulOp, out: Emitter) -> Expr:
    return out.call("multiplyQ15", [out.value(op.lhs), out.value(op.rhs)])


register_helpers(Path(__file__).with_suffix(".cuh"))


def build() -> ModuleOp:
    """samples[i] *= gain, with a thread for each sample."""
    kernel = nv.KernelOp("amplify", [MemRefType(Q15, [DYNAMIC_INDEX]), Q15])
    samples, gain = kernel.args
    samples.name_hint, gain.name_hint = "samples", "gain"
    with ImplicitBuilder(kernel.body):
        first = nv.MulOp(nv.IdOp("BIDx"), nv.ExtentOp("TIDx"))
        i = nv.AddOp(first, nv.IdOp("TIDx")).result
        i.name_hint = "i"
        inside = nv.IfOp(nv.LtOp(i, nv.DimOp(samples, 0)))
        with ImplicitBuilder(inside.then_region):
            nv.StoreOp(MulOp(nv.LoadOp(samples, [i]).result, gain), samples, [i])
    return ModuleOp([kernel])


if __name__ == "__main__":
    cubin = compile_cubin(build())
    print(cubin.source)
    print(f"// {cubin.registers} registers")
