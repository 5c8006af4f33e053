"""The ways of joining two values that upstream's enums name."""

import math

from xdsl.ir import Attribute, Operation

from ... import dialect as nv
from ...dialect.builder import Term, constant
from ...dialect.builder.control import combine, make
from ...dialect.errors import name_of
from ...dialect.numerics.dtypes import lane_dtype, lane_type
from .converter import Converter
from .properties import Unsupported
from .rules_arith import (
    FLOATS,
    INTEGERS,
    computable,
    either_way,
    require,
    rounded,
    signed,
    unsigned,
    width_of,
    wrapped,
    wrapping,
)

# In the order of arith's AtomicRMWKind, but by the names of vector's and gpu's enums.
_ATOMIC_KINDS = (
    *("add", "add", "assign", "maximumf", "maxsi", "maxui", "minimumf", "minsi", "minui"),
    *("mul", "mul", "or", "and", "maxnumf", "minnumf", "xor"),
)
_OPS: dict[str, type[nv.ScalarOp]] = {
    **{"add": nv.AddOp, "mul": nv.MulOp, "maxnumf": nv.FmaxOp, "minnumf": nv.FminOp},
    **{"and": nv.BitwiseAndOp, "or": nv.BitwiseOrOp, "xor": nv.BitwiseXorOp},
    **dict.fromkeys(("maximumf", "maxsi", "maxui", "max"), nv.MaxOp),
    **dict.fromkeys(("minimumf", "minsi", "minui", "min"), nv.MinOp),
}
_BY_OP = {
    **{f"arith.{kind}": kind for kind in _OPS if kind[:3] in ("max", "min")},
    **{f"arith.{kind}i": kind for kind in ("add", "mul", "and", "or", "xor")},
    **{"arith.addf": "add", "arith.mulf": "mul", "complex.add": "add", "complex.mul": "mul"},
}


def atomic_kind(number: int) -> str:
    if number not in range(len(_ATOMIC_KINDS)):
        raise Unsupported(f"has no kind {number}")
    return _ATOMIC_KINDS[number]


def _require_numbers(a: Attribute, b: Attribute) -> None:
    require(a, INTEGERS | FLOATS | nv.Kind.COMPLEX)
    if a != b:
        raise Unsupported(f"combines values of one type, not {a} and {b}")


def kind_of(op: Operation) -> str | None:
    """For an op that is associative and commutative."""
    dtype = nv.dtype_of(lane_type(op.results[0].type)) if op.results else None
    is_of_floats = name_of(op).endswith("f") or name_of(op).startswith("complex")
    fits = dtype is not None and is_of_floats == bool(dtype.format or dtype.part)
    return _BY_OP.get(name_of(op)) if fits and len(op.operands) == 2 else None


def accumulated(kind: str, total: Term, share: Term, c: Converter) -> Term:
    """In a form that a parallel loop can carry."""
    _require_numbers(total.type, share.type)
    dtype = lane_dtype(total.type)
    is_read_as_it_is = dtype.is_signed_integer or kind[-2:] != "si"
    if dtype.kind in nv.Kind.NUMBER and kind[-2:] != "ui" and is_read_as_it_is:
        return joined(kind, total, share, c)
    return combine([total], [share], lambda sides: [joined(kind, sides[0], sides[1], c)])[0]


def joined(kind: str, a: Term, b: Term, c: Converter) -> Term:
    if kind not in _OPS:
        raise Unsupported(f"has no kind {kind}")
    _require_numbers(a.type, b.type)
    if lane_dtype(a.type).format or lane_dtype(a.type).part:
        return rounded(make(_OPS[kind], computable(a), computable(b)), a.type)
    read = {"si": signed, "ui": unsigned}.get(kind[-2:], either_way)
    return wrapped(wrapping(make(_OPS[kind], read(a, c), read(b, c)), c), a.type)


def identity_of(kind: str, type: Attribute, c: Converter) -> Term:
    require(type, INTEGERS | FLOATS)
    if lane_dtype(type).format:
        ends = {"add": 0.0, "mul": 1.0, "maximumf": -math.inf, "minimumf": math.inf}
        return constant(ends.get(kind, math.nan), type)
    top = 1 << width_of(type, c) - 1
    numbers = {"mul": 1, "and": -1, "minui": -1, "maxsi": -top, "minsi": top - 1}
    return wrapped(constant(numbers.get(kind, 0)), type)
