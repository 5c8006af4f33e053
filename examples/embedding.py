"""A larger compiler with its own type and op, which compiles and runs through xdsl-nv.

`!dsp.q15` is a fixed-point sample, and `dsp.mul` is the rounding, saturating product of two.
The compiler builds one kernel itself, and a program on tensors, whose kernels xdsl-nv makes.
"""

from pathlib import Path

import numpy as np
from xdsl.builder import ImplicitBuilder
from xdsl.dialects import func, linalg
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    AffineMapAttr,
    MemRefType,
    ModuleOp,
    TensorType,
    i16,
)
from xdsl.ir import Attribute, Block, ParametrizedAttribute, Region, SSAValue, TypeAttribute
from xdsl.ir.affine import AffineMap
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
from xdsl_nv.runtime import compile_cubin, load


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


def products(a: SSAValue, b: SSAValue) -> SSAValue:
    """Of two tensors, element by element."""
    with ImplicitBuilder(body := Block(arg_types=[Q15] * 3)) as (x, y, _):
        linalg.ops.YieldOp(MulOp(operands=[x, y], result_types=[Q15]))
    maps = [AffineMapAttr(AffineMap.identity(1))] * 3
    iterators = [linalg.attrs.IteratorTypeAttr.parallel()]
    return linalg.ops.GenericOp([a, b], [a], Region(body), maps, iterators, [a.type]).results[0]


def build_program() -> ModuleOp:
    signal = TensorType(Q15, [DYNAMIC_INDEX])
    function = func.FuncOp("power", ([signal, signal], [signal]))
    with ImplicitBuilder(function.body) as (samples, window):
        windowed = products(samples, window)
        func.ReturnOp(products(windowed, windowed))
    return ModuleOp([function])


if __name__ == "__main__":
    cubin = compile_cubin(build())
    print(cubin.source)
    print(f"// {cubin.registers} registers")
    power = load(build_program())["power"]
    half, window = np.full(3, 1 << 14, np.int16), np.array([0, 1 << 14, -(1 << 15)], np.int16)
    print(f"// the power of 0.5 under the window 0, 0.5, -1 is {power(half, window) / (1 << 15)}")
