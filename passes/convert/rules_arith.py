"""arith. Its integers have no sign, so each op says how it reads them."""

from collections.abc import Callable
from functools import partial
from typing import TypeAlias, cast

from xdsl.dialects.builtin import IntegerType, Signedness
from xdsl.ir import Attribute, Operation

from ... import dialect as nv
from ...dialect import Kind
from ...dialect.builder import Term, constant, where
from ...dialect.builder.control import make, values_of
from ...dialect.builder.terms import as_type, checked
from ...dialect.errors import name_of
from ...dialect.numerics.dtypes import (
    E8M0,
    F32,
    F64,
    I8,
    INDEX,
    dtype_of,
    lane_dtype,
    lane_type,
    shaped_like,
)
from ...dialect.numerics.float_format import PowerOfTwoFormat
from ...dialect.types.constants import Plain
from .converter import Converter, converts
from .properties import Unsupported, find, integer, need, numbers_of
from .vectors import result_type
from .wrapping import MAY_OVERFLOW

INTEGERS, FLOATS = Kind.INTEGER | Kind.BOOL | Kind.SMALL, Kind.FLOAT | Kind.STORAGE
Compute: TypeAlias = Callable[..., Term]
_WRAPPING = ("addi", "subi", "muli", "shli")


def operands_of(op: Operation, c: Converter, kinds: Kind) -> list[Term]:
    terms = c.terms(op.operands)
    for term in terms:
        require(term.type, kinds)
        if term.type != terms[0].type:
            raise Unsupported(f"takes operands of one type, not {terms[0].type} and {term.type}")
    return terms


def require(type: Attribute, kinds: Kind) -> None:
    dtype = dtype_of(lane_type(type))
    if dtype is None or dtype.kind not in kinds:
        raise Unsupported(f"cannot be converted for {type}")


def width_of(type: Attribute, c: Converter) -> int:
    return 1 if lane_dtype(type).kind is Kind.BOOL else lane_dtype(type).width(c.index_bits)


def unsigned_type(bits: int) -> IntegerType:
    return IntegerType(bits, Signedness.UNSIGNED)


def signed(term: Term, c: Converter) -> Term:
    """As a type that has arithmetic. A true i1 is -1."""
    dtype = lane_dtype(term.type)
    if dtype.kind is Kind.BOOL:
        return -term.to(I8.type)
    if not dtype.is_signed_integer:
        term = term.to(IntegerType(dtype.width()))
    return term.to(I8.type) if dtype.is_sub_byte else term


def unsigned(term: Term, c: Converter) -> Term:
    bits = width_of(term.type, c)
    return (term.to(unsigned_type(4)) if bits == 4 else term).to(unsigned_type(max(bits, 8)))


def either_way(term: Term, c: Converter) -> Term:
    return term if lane_dtype(term.type).kind in Kind.INTEGER else signed(term, c)


def wrapped(term: Term, type: Attribute) -> Term:
    """Its low bits."""
    is_bit = lane_dtype(type).kind is Kind.BOOL and term.type != type
    return (term & 1) != 0 if is_bit else term.to(type)


def wrapping(result: Term, c: Converter) -> Term:
    """Records that the op which made it must wrap, even if its type is `index`."""
    if isinstance(op := result.value.owner, MAY_OVERFLOW) and lane_dtype(result.type) is INDEX:
        c.must_wrap.add(op)
    return result


def _integer_op(name: str, read: Callable[[Term, Converter], Term], compute: Compute) -> None:
    @converts("arith", name)
    def rule(op: Operation, c: Converter) -> Term:  # pyright: ignore[reportUnusedFunction]
        a, b = operands_of(op, c, INTEGERS)
        result = compute(read(a, c), read(b, c))
        can_wrap = name in _WRAPPING and "nsw" not in str(find(op, "overflowFlags"))
        return wrapped(wrapping(result, c) if can_wrap else result, a.type)


def doing(op: type[nv.ScalarOp]) -> Compute:
    return partial(make, op)


def _as_is(term: Term, c: Converter) -> Term:
    return signed(term, c) if lane_dtype(term.type).kind is Kind.SMALL else term


for _name, _read, _op in (
    ("addi", either_way, nv.AddOp),
    ("subi", either_way, nv.SubOp),
    ("muli", either_way, nv.MulOp),
    ("shli", either_way, nv.LShiftOp),
    ("andi", _as_is, nv.BitwiseAndOp),
    ("ori", _as_is, nv.BitwiseOrOp),
    ("xori", _as_is, nv.BitwiseXorOp),
):
    _integer_op(_name, _read, doing(_op))
for _letter, _read in (("s", signed), ("u", unsigned)):
    for _name, _op in (
        ("div", nv.DivOp),
        ("ceildiv", nv.CeilDivOp),
        ("rem", nv.ModOp),
        ("min", nv.MinOp),
        ("max", nv.MaxOp),
        ("shr", nv.RShiftOp),
    ):
        _integer_op(f"{_name}{_letter}i", _read, doing(_op))
_integer_op("floordivsi", signed, Term.__floordiv__)


@converts("arith", "addui_extended")
def add_with_carry(op: Operation, c: Converter) -> list[Term]:
    a, b = operands_of(op, c, INTEGERS)
    total = wrapped(unsigned(a, c) + unsigned(b, c), a.type)
    return [total, unsigned(total, c) < unsigned(a, c)]


@converts("arith", "mului_extended mulsi_extended")
def whole_product(op: Operation, c: Converter) -> list[Term]:
    a, b = operands_of(op, c, INTEGERS)
    bits, is_signed = width_of(a.type, c), "mulsi" in name_of(op)
    if bits < 64:
        wide = IntegerType(64) if is_signed else unsigned_type(64)
        x, y = ((signed if is_signed else unsigned)(term, c).to(wide) for term in (a, b))
        return [wrapped(x * y, a.type), wrapped((x * y) >> bits, a.type)]
    x, y, low = unsigned(a, c), unsigned(b, c), 2**32 - 1
    middle = (x >> 32) * (y & low) + ((x & low) * (y & low) >> 32)
    other = (x & low) * (y >> 32) + (middle & low)
    high = (x >> 32) * (y >> 32) + (middle >> 32) + (other >> 32)
    if is_signed:
        high = high - where(signed(a, c) < 0, y, 0) - where(signed(b, c) < 0, x, 0)
    return [(x * y).to(a.type), high.to(a.type)]


_ORDERS = {"eq": nv.EqOp, "ne": nv.NeOp, "lt": nv.LtOp, "le": nv.LeOp, "gt": nv.GtOp, "ge": nv.GeOp}
INTEGER_PREDICATES = ("eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge")
_FLOAT_ORDERS = ("eq", "gt", "ge", "lt", "le", "ne")


def _predicate(op: Operation, count: int) -> int:
    if (number := integer(op, "predicate")) not in range(count):
        raise Unsupported(f"has no predicate {number}")
    return number


@converts("arith", "cmpi")
def compare_integers(op: Operation, c: Converter) -> Term:
    return compared(INTEGER_PREDICATES[_predicate(op, 10)], op, c)


def compared(name: str, op: Operation, c: Converter) -> Term:
    read = {"s": signed, "u": unsigned}.get(name[0], either_way)
    return make(_ORDERS[name[-2:]], *(read(term, c) for term in operands_of(op, c, INTEGERS)))


@converts("arith", "cmpf")
def compare_floats(op: Operation, c: Converter) -> Term:
    """Predicates 1 to 7 are false for a NaN, and 8 to 14 are the same ones, but true for it."""
    a, b = map(computable, operands_of(op, c, FLOATS))
    number = _predicate(op, 16)
    if number in (0, 15):
        return as_type(number == 15, result_type(op))
    if number in (7, 14):
        has_nan = make(nv.IsNanOp, a) | make(nv.IsNanOp, b)
        return ~has_nan if number == 7 else has_nan
    if number in (6, 8):
        differ = (a < b) | (a > b)
        return differ if number == 6 else ~differ
    if number < 7 or number == 13:
        return make(_ORDERS[_FLOAT_ORDERS[number % 7 - 1]], a, b)
    return ~make({9: nv.LeOp, 10: nv.LtOp, 11: nv.GeOp, 12: nv.GtOp}[number], a, b)


def computable(term: Term) -> Term:
    return term.to(F32.type) if lane_dtype(term.type).kind is Kind.STORAGE else term


def rounded(term: Term, type: Attribute) -> Term:
    """To nearest, and to infinity or NaN if it is too large, where nv's own cast saturates."""
    target = lane_dtype(type)
    if target.kind is not Kind.STORAGE or lane_dtype(term.type) is target:
        return term.to(type)
    return term.to(type, "nearest" if isinstance(target.format, PowerOfTwoFormat) else "ieee")


def float_op(dialect: str, name: str, compute: Compute) -> None:
    @converts(dialect, name)
    def rule(op: Operation, c: Converter) -> Term:  # pyright: ignore[reportUnusedFunction]
        terms = operands_of(op, c, FLOATS)
        result = compute(*map(computable, terms))
        is_test = lane_dtype(result.type).kind is Kind.BOOL
        return result if is_test else rounded(result, terms[0].type)


for _name, _op in (
    ("negf", nv.NegOp),
    ("addf", nv.AddOp),
    ("subf", nv.SubOp),
    ("mulf", nv.MulOp),
    ("divf", nv.DivOp),
    ("remf", nv.FmodOp),
    ("maximumf", nv.MaxOp),
    ("minimumf", nv.MinOp),
    ("maxnumf", nv.FmaxOp),
    ("minnumf", nv.FminOp),
):
    float_op("arith", _name, doing(_op))


@converts("arith", "constant")
@converts("complex", "constant")
def literal(op: Operation, c: Converter) -> Term:
    numbers, type = numbers_of(need(op, "value")), result_type(op)
    if nv.dtype_of(type) and len(numbers) == 2:  # The parts of a complex number.
        numbers = [n.value if isinstance(n, nv.Constant) else n for n in numbers]
        return constant(given_constant(cast(Plain, tuple(numbers)), type))
    return constant(given_constant(numbers[0] if len(numbers) == 1 else numbers, type))


def given_constant(value: Plain, type: Attribute) -> nv.Constant:
    """For a value that the program states, and that may not fit the type."""
    try:
        return nv.Constant.of(value, type)
    except ValueError as error:
        raise Unsupported(str(error)) from None


@converts("ub", "poison")
def poison(op: Operation, c: Converter) -> Term:
    return constant(given_constant(nv.Bits(0), result_type(op)))


@converts("arith", "select")
def select(op: Operation, c: Converter) -> Term:
    return checked(nv.WhereOp(*values_of(c.terms(op.operands))))


@converts("arith", "bitcast")
@converts("complex", "bitcast")
@converts("vector", "bitcast")
def bitcast(op: Operation, c: Converter) -> Term:
    (term,), type = c.terms(op.operands), result_type(op)
    return term if term.type == type else term.bitcast(type)


def _conversion(op: Operation, c: Converter, source: Kind, target: Kind) -> tuple[Term, Attribute]:
    (term,), type = operands_of(op, c, source), result_type(op)
    require(type, target)
    before, after, name = width_of(term.type, c), width_of(type, c), name_of(op)
    if ("ext" in name and before >= after) or ("trunc" in name and before <= after):
        raise Unsupported(f"cannot take {term.type} to {type}; the widths are the wrong way round")
    return term, type


@converts("arith", "extsi index_cast trunci")
def resize_signed(op: Operation, c: Converter) -> Term:
    term, type = _conversion(op, c, INTEGERS, INTEGERS)
    return wrapped(signed(term, c), type)


@converts("arith", "extui index_castui")
def resize_unsigned(op: Operation, c: Converter) -> Term:
    term, type = _conversion(op, c, INTEGERS, INTEGERS)
    return wrapped(unsigned(term, c), type)


@converts("arith", "sitofp uitofp")
def to_float(op: Operation, c: Converter) -> Term:
    term, type = _conversion(op, c, INTEGERS, FLOATS)
    number = (signed if "sitofp" in name_of(op) else unsigned)(term, c)
    return rounded(number.to(F64.type) if lane_dtype(type).kind is Kind.STORAGE else number, type)


@converts("arith", "fptosi fptoui")
def to_integer(op: Operation, c: Converter) -> Term:
    term, type = _conversion(op, c, FLOATS, INTEGERS)
    bits = max(width_of(type, c), 8)
    held = IntegerType(bits) if "fptosi" in name_of(op) else unsigned_type(bits)
    return wrapped(term.to(held), type)


@converts("arith", "extf truncf")
def resize_float(op: Operation, c: Converter) -> Term:
    term, type = _conversion(op, c, FLOATS, FLOATS)
    nearest, mode = rounded(term, type), integer(op, "roundingmode", 0)
    return _redirected(term, nearest, mode) if mode else nearest


def _redirected(exact: Term, nearest: Term, mode: int) -> Term:
    """Modes 1 to 4 round downward, upward, toward zero, and to nearest with ties away from zero."""
    dtype = lane_dtype(nearest.type)
    if mode not in range(1, 5) or dtype.kind not in Kind.FLOAT:
        raise Unsupported(f"cannot round to {nearest.type} in mode {mode}")
    bits = nearest.bitcast(shaped_like(nearest.type, unsigned_type(dtype.width())))
    size, found = abs(exact).to(F64.type), abs(nearest).to(F64.type)
    inner = where(found > size, bits - 1, bits)
    outer = where(found < size, bits + 1, bits)
    if mode == 4:
        far = abs(outer.bitcast(nearest.type)).to(F64.type)
        chosen = where(far - size == size - found, outer, bits)
    else:
        chosen = inner if mode == 3 else where(exact < 0 if mode == 1 else exact > 0, outer, inner)
    return chosen.bitcast(nearest.type)


@converts("arith", "scaling_extf scaling_truncf")
def resize_scaled(op: Operation, c: Converter) -> Term:
    """Only the scale's exponent counts."""
    (value, scale), type = c.terms(op.operands), result_type(op)
    for each in (value.type, scale.type, type):
        require(each, FLOATS)
    power = scale.to(E8M0.type, None if lane_dtype(scale.type) is E8M0 else "down")
    if "extf" in name_of(op):
        return rounded(computable(value.to(type)) * computable(power.to(type)), type)
    return rounded(computable(value) / computable(power.to(value.type)), type)
