"""CUDA for random numbers."""

from ..dialect.numerics.dtypes import F32, F64, UI64, lane_dtype
from ..dialect.ops.scalar.random import RandomOp
from .emitter import Emitter, lowers
from .expr import Expr, atom, c_cast, infix
from .rules_scalar import widened


@lowers(RandomOp)
def random_number(op: RandomOp, out: Emitter) -> Expr:
    dtype = lane_dtype(op.result.type)
    suffix = {F64: "", F32: "f"}.get(dtype, f"_{dtype.cast_to}")
    element, components = (
        c_cast(UI64.cuda, out.named(op.element)),
        atom("2" if dtype is F64 else "4"),
    )
    counter = infix(element, "/", components), out.value(op.offset).plain
    words = out.call("philox", [out.value(op.seed).plain, *counter])
    parameters = [widened(out, out.value(value), dtype) for value in op.parameters]
    arguments = [words, infix(element, "%", components), *parameters]
    return out.call(op.name.removeprefix("nv.") + suffix, arguments)
