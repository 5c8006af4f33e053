"""What each scalar op gives, by Python's integers, NumPy and PyTorch."""

import ctypes
import math
import operator
from fractions import Fraction

import numpy as np
import torch

from .numbers import NARROW, exact, rounded


def _power(base, exponent):
    if exponent >= 0:
        return pow(base, exponent, 2**64)
    return base ** (exponent % 2) if abs(base) == 1 else 0


def _truncated(a, b):
    return math.trunc(Fraction(a, b))


# fmt: off
COMPARISONS = {name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}
INTEGER_TESTS = COMPARISONS | {
    "signbit": lambda a: a < 0, "isfinite": lambda a: True, "isreal": lambda a: True,
    **dict.fromkeys(["isinf", "isnan", "isneginf", "isposinf"], lambda a: False),
}
INTEGER = INTEGER_TESTS | {
    "neg": operator.neg, "add": operator.add, "sub": operator.sub, "mul": operator.mul,
    "div": _truncated, "ceildiv": lambda a, b: math.ceil(Fraction(a, b)),
    **dict.fromkeys(["mod", "fmod"], lambda a, b: a - b * _truncated(a, b)),
    "remainder": operator.mod, "gcd": math.gcd, "pow": _power, "abs": abs, "max": max, "min": min,
    "relu": lambda a: max(a, 0), "clamp": lambda x, low, high: min(max(x, low), high),
    "threshold": lambda x, limit, value: value if x <= limit else x,
    "lshift": operator.lshift, "rshift": operator.rshift, "bitwise_not": operator.invert,
    "bitwise_and": operator.and_, "bitwise_or": operator.or_, "bitwise_xor": operator.xor,
    "logical_not": operator.invert, "logical_and": operator.and_, "logical_or": operator.or_,
}
# fmt: on
BIT_COUNTS = {"popcount": lambda bits: bits.count("1"), "clz": lambda bits: (bits + "1").find("1")}
DIVISIONS = ("div", "ceildiv", "mod", "fmod", "remainder")


def _integers(name, operands):
    dtype = operands[0].dtype
    width = 1 if dtype.kind == "b" else 8 * dtype.itemsize
    rows = list(zip(*(operand.tolist() for operand in operands), strict=True))

    def is_specified(a, b=1, c=None):
        if name in DIVISIONS:
            return b != 0 and (a, b) != (-(2 ** (width - 1)), -1)
        return "shift" not in name or 0 <= b < width

    specified = np.array([is_specified(*row) for row in rows])
    function = INTEGER.get(name) or (lambda a: BIT_COUNTS[name](f"{a % 2**width:0{width}b}"))
    values = [function(*map(int, row)) if is_specified(*row) else 0 for row in rows]
    wrapped = np.array([value % 2**width for value in values], np.uint64)
    return wrapped.astype(bool if name in INTEGER_TESTS else dtype), specified


def _torch(function):
    return lambda *operands: function(*map(torch.from_numpy, operands)).numpy()


def _ordering_zeros(choose, pick_zero):
    return lambda a, b: np.where((a == 0) & (b == 0), pick_zero(a, b), choose(a, b))


def _fused(*operands):
    """By the C library."""
    number = np.ctypeslib.as_ctypes_type(operands[0].dtype)
    function = ctypes.CFUNCTYPE(*[number] * 4)(
        ("fmaf" if number is ctypes.c_float else "fma", ctypes.CDLL("libm.so.6"))
    )
    return np.array([*map(function, *(x.tolist() for x in operands))], operands[0].dtype)


def _larger_zero(a, b):
    return a + b


def _smaller_zero(a, b):
    return -(-a - b)


# fmt: off
EXACT = COMPARISONS | {
    "neg": np.negative, "add": np.add, "sub": np.subtract, "mul": np.multiply, "div": np.divide,
    "ceildiv": lambda a, b: np.ceil(a / b), "round": np.rint, "frac": _torch(torch.frac),
    "max": _ordering_zeros(np.maximum, _larger_zero),
    "fmax": _ordering_zeros(np.fmax, _larger_zero),
    "min": _ordering_zeros(np.minimum, _smaller_zero),
    "fmin": _ordering_zeros(np.fmin, _smaller_zero),
    "relu": _torch(torch.relu), "clamp": _torch(torch.clamp),
    "threshold": lambda x, limit, value: np.where(x <= limit, value, x),
    "complex": _torch(torch.complex), "fma": _fused,
    "isneginf": lambda x: x == -np.inf, "isposinf": lambda x: x == np.inf,
} | {
    name: getattr(np, name) for name in (
        "fmod", "remainder", "abs", "reciprocal", "sqrt", "ceil", "floor", "trunc", "nextafter",
        "signbit", "isfinite", "isinf", "isnan", "isreal", "real", "imag",
    )
}
APPROXIMATE = {
    "rsqrt": lambda x: 1 / np.sqrt(x),
    # PyTorch's own gelu overflows before it halves.
    "gelu": _torch(lambda x: x / 2 * (1 + torch.erf(x / math.sqrt(2)))),
    "silu": _torch(torch.nn.functional.silu),
    "erfcinv": _torch(lambda y: -torch.special.ndtri(y / 2) / math.sqrt(2)),
} | {
    name: _torch(getattr(torch, name))
    for name in ("erf", "erfc", "erfinv", "lgamma", "sigmoid", "lerp")
} | {
    name: getattr(np, name) for name in (
        "acos", "acosh", "asin", "asinh", "atan", "atanh", "cos", "cosh", "sin", "sinh", "tan",
        "tanh", "exp", "exp2", "expm1", "log", "log10", "log1p", "log2", "atan2", "pow",
        "cbrt",
    )
}
# fmt: on


def is_exact(name, dtype):
    if dtype.kind == "c" and name in ("mul", "div", "abs", "reciprocal", "sqrt"):
        return False
    return dtype.kind in "biu" or name in EXACT


@np.errstate(all="ignore")
def compute(name, *operands):
    """The result, and where it is specified."""
    dtype = operands[0].dtype
    if dtype.kind in "biu":
        return _integers(name, operands)
    working = np.float32 if dtype in NARROW else dtype
    result = (EXACT | APPROXIMATE)[name](*(operand.astype(working) for operand in operands))
    if dtype in NARROW and result.dtype != bool:
        result = rounded(exact(result), dtype, saturate=False)
    return np.ascontiguousarray(result), np.ones(len(result), bool)
