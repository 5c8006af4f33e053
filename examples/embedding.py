"""A larger compiler with its own type and op, which builds a kernel and lowers it through xdsl-nv.

`!dsp.q15` is a fixed-point sample, and `dsp.mul` is the rounding, saturating product of two.
"""

from pathlib import Path

from xdsl.dialects.builtin import DYNAMIC_INDEX, MemRefType, ModuleOp, i16
from xdsl.ir import Attribute, ParametrizedAttribute, TypeAttribute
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
from xdsl_nv.dialect.builder import KernelBuilder, Term, extent, thread_id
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


def multiply(a: Term, b: Term) -> Term:
    return Term(MulOp(operands=[a.value, b.value], result_types=[Q15]))


@nv.represents(Q15Type)
def held_as(type: Q15Type) -> Attribute:
    return i16


@lowers(MulOp)
def lower_mul(op: MulOp, out: Emitter) -> Expr:
    return out.call("multiplyQ15", [out.value(op.lhs), out.value(op.rhs)])


register_helpers(Path(__file__).with_suffix(".cuh"))


def build() -> ModuleOp:
    with KernelBuilder("amplify", samples=MemRefType(Q15, [DYNAMIC_INDEX]), gain=Q15) as k:
        samples, gain = k.args
        threads = extent("TIDx").named("threads")
        first = (thread_id("BIDx") * threads).named("first") + thread_id("TIDx")
        count, stride = samples.dim(0).named("count"), (extent("BIDx") * threads).named("stride")
        with k.loop(first, count, stride) as i:
            samples[i.named("i")] = multiply(samples[i], gain)
    return ModuleOp([k.op])


if __name__ == "__main__":
    cubin = compile_cubin(build())
    print(cubin.source)
    print(f"// {cubin.registers} registers")
