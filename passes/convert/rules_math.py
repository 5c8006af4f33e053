"""math and complex."""

from xdsl.dialects.builtin import IntegerType
from xdsl.ir import Operation

from ... import dialect as nv
from ...dialect import Kind
from ...dialect.builder import Term, where
from ...dialect.builder.control import known, make
from ...dialect.builder.terms import as_type
from ...dialect.errors import name_of
from ...dialect.numerics.dtypes import F64, lane_dtype, shaped_like
from .converter import Converter, converts
from .rules_arith import (
    FLOATS,
    INTEGERS,
    Compute,
    computable,
    doing,
    float_op,
    operands_of,
    require,
    rounded,
    signed,
    unsigned,
    unsigned_type,
    width_of,
    wrapped,
)

_MOST_FACTORS = 16

_BY_NAME = {op.name: op for op in nv.NV.operations if issubclass(op, nv.ScalarOp)}
_SAME = (
    "acos acosh asin asinh atan atan2 atanh cbrt ceil cos cosh erf erfc exp exp2 expm1 floor "
    "isfinite isinf isnan log log10 log1p log2 rsqrt sin sinh sqrt tan tanh trunc"
)


def _copysign(size: Term, sign: Term) -> Term:
    bits = lane_dtype(size.type).width()
    a, b = (term.bitcast(shaped_like(size.type, unsigned_type(bits))) for term in (size, sign))
    return ((a & (1 << bits - 1) - 1) | (b & 1 << bits - 1)).bitcast(size.type)


def _round_away(x: Term) -> Term:
    whole = make(nv.TruncOp, x)
    return where(abs(x - whole) >= 0.5, whole + where(x < 0, as_type(-1, x.type), 1), whole)


def _fma(*terms: Term) -> Term:
    # In f32, a sum with a product of two halves would be rounded twice.
    is_half = lane_dtype(terms[0].type).kind is Kind.HALF
    return make(nv.FmaOp, *(term.to(F64.type) if is_half else term for term in terms))


for _name in _SAME.split():
    float_op("math", _name, doing(_BY_NAME[f"nv.{_name}"]))
float_op("math", "absf", doing(nv.AbsOp))
float_op("math", "powf", doing(nv.PowOp))
float_op("math", "roundeven", doing(nv.RoundOp))
float_op("math", "round", _round_away)
float_op("math", "copysign", _copysign)
float_op("math", "fma", _fma)


@converts("math", "isnormal")
def is_normal(op: Operation, c: Converter) -> Term:
    (x,) = operands_of(op, c, FLOATS)
    format = lane_dtype(x.type).format
    assert format is not None
    least = format.decode(1 << format.mantissa_bits)
    return make(nv.IsFiniteOp, computable(x)) & (abs(computable(x)) >= least)


@converts("math", "fpowi")
def float_power(op: Operation, c: Converter) -> Term:
    base, exponent = c.terms(op.operands)
    require(base.type, FLOATS)
    require(exponent.type, INTEGERS)
    if (count := known(exponent)) is not None and 1 <= count <= _MOST_FACTORS:
        return rounded(_power_by_squaring(computable(base), count), base.type)
    # A large exponent loses its last bit as a float, and with it the result's sign.
    exponent = signed(exponent, c)
    size = make(nv.PowOp, abs(base.to(F64.type)), exponent.to(F64.type))
    is_negative = make(nv.SignbitOp, computable(base)) & ((exponent & 1) != 0)
    return rounded(where(is_negative, -size, size), base.type)


def _power_by_squaring(base: Term, count: int) -> Term:
    """As LLVM expands it. A call of pow in f64 would cost hundreds of instructions."""
    if count == 1:
        return base
    rest = _power_by_squaring(make(nv.MulOp, base, base), count // 2)
    return make(nv.MulOp, base, rest) if count % 2 else rest


@converts("math", "absi ipowi")
def signed_function(op: Operation, c: Converter) -> Term:
    terms = operands_of(op, c, INTEGERS)
    function = nv.AbsOp if name_of(op) == "math.absi" else nv.PowOp
    # Either can overflow, which an `index` must not.
    integer = IntegerType(max(width_of(terms[0].type, c), 8))
    return wrapped(make(function, *(signed(term, c).to(integer) for term in terms)), terms[0].type)


@converts("math", "ctlz cttz ctpop")
def count_bits(op: Operation, c: Converter) -> Term:
    (term,) = operands_of(op, c, INTEGERS)
    x, bits = unsigned(term, c), width_of(term.type, c)
    if name_of(op) == "math.ctlz":
        return wrapped(make(nv.ClzOp, x) - max(8 - bits, 0), term.type)
    ones = x if name_of(op) == "math.ctpop" else (x - 1) & ~x & (1 << bits) - 1
    return wrapped(make(nv.PopcountOp, ones), term.type)


def _parts(z: Term) -> tuple[Term, Term]:
    return make(nv.RealOp, z), make(nv.ImagOp, z)


def _from_parts(real: Term, imaginary: Term) -> Term:
    return make(nv.ComplexOp, real, imaginary)


def _expm1(z: Term) -> Term:
    x, y = _parts(z)
    half = make(nv.SinOp, y / 2)
    real = make(nv.Expm1Op, x) * make(nv.CosOp, y) - 2 * half * half
    return _from_parts(real, make(nv.ExpOp, x) * make(nv.SinOp, y))


def _log1p(z: Term) -> Term:
    x, y = _parts(z)
    near, far = make(nv.Log1pOp, x * (2 + x) + y * y) / 2, make(nv.LogOp, abs(z + 1))
    return _from_parts(where(abs(z) < 0.5, near, far), make(nv.Atan2Op, y, x + 1))


def _tan(z: Term) -> Term:
    x, y = _parts(z)
    real, imaginary = _parts(make(nv.TanhOp, _from_parts(-y, x)))
    return _from_parts(imaginary, -real)


def _atan2(y: Term, x: Term) -> Term:
    return -1j * make(nv.LogOp, (x + 1j * y) / make(nv.SqrtOp, x * x + y * y))


def _sign(z: Term) -> Term:
    (x, y), size = _parts(z), abs(z)
    return where(size == 0, z, _from_parts(x / size, y / size))


def _conjugate(z: Term) -> Term:
    x, y = _parts(z)
    return _from_parts(x, -y)


def _angle(z: Term) -> Term:
    return make(nv.Atan2Op, *reversed(_parts(z)))


def _rsqrt(z: Term) -> Term:
    return make(nv.ReciprocalOp, make(nv.SqrtOp, z))


_COMPLEX: dict[str, Compute] = {
    **{
        n: doing(_BY_NAME[f"nv.{n}"])
        for n in ("abs", "add", "sub", "mul", "div", "neg", "eq", "pow")
    },
    **{n: doing(_BY_NAME[f"nv.{n}"]) for n in ("cos", "sin", "exp", "log", "sqrt", "tanh")},
    **{"re": doing(nv.RealOp), "im": doing(nv.ImagOp), "neq": doing(nv.NeOp)},
    **{"expm1": _expm1, "log1p": _log1p, "tan": _tan, "atan2": _atan2, "sign": _sign},
    **{"conj": _conjugate, "angle": _angle, "rsqrt": _rsqrt},
}


@converts("complex", " ".join(_COMPLEX))
def complex_function(op: Operation, c: Converter) -> Term:
    return _COMPLEX[name_of(op).removeprefix("complex.")](*operands_of(op, c, Kind.COMPLEX))


@converts("complex", "create")
def create(op: Operation, c: Converter) -> Term:
    return _from_parts(*operands_of(op, c, Kind.WIDE))
