"""CUDA for constants, scalar ops and conversions."""

import re
from collections.abc import Sequence

from xdsl.ir import SSAValue

from ..dialect import (
    BitcastOp,
    Call,
    CastOp,
    CeilDivOp,
    ComplexOp,
    Constant,
    ConstantOp,
    DType,
    Kind,
    MaxOp,
    MinOp,
    Operator,
    OpError,
    ScalarOp,
    WhereOp,
    dtype_of,
)
from ..dialect.numerics.cast_rules import apply_steps, cast_steps
from ..dialect.numerics.dtypes import F32, I32, INDEX, UI32, UI64, lane_count, lane_dtype
from .emitter import LANE, Emitter, lowers
from .expr import ATOM, UNARY, Expr, atom, c_cast, call, conditional, infix, prefix
from .helpers import library
from .literals import literal
from .narrow import as_index, as_int
from .rules_aggregates import made_of
from .vectors import lanes_of

_NAME_THAT_SAYS_NOTHING = re.compile(r"c(st)?(_?-?[0-9].*)?|true|false")
_COMPARISONS = ("==", "!=", "<", "<=", ">", ">=", "&&", "||", "!")
_SAME_AT_ANY_WIDTH = ("+", "-", "*", "&", "|", "^", "~")


@lowers(ConstantOp)
def constant(op: ConstantOp, out: Emitter) -> Expr | None:
    value = op.value.data
    op.check_index_width(out.options.index_bits)
    lanes = lane_count(value.type)
    if dtype_of(value.type) is None and not (lanes and value.is_splat):
        out.constant(op.result, _literal(value, out))
        return None
    expr = _literal(value[0] if lanes else value, out)._replace(per_lane=lanes is not None)
    is_nameless = _NAME_THAT_SAYS_NOTHING.fullmatch(op.result.name_hint or "c")
    if lanes is not None or is_nameless or out.usage.is_used_once(op.result):
        out.bind(op.result, expr)
        return None
    return expr


def _literal(value: Constant, out: Emitter) -> Expr:
    dtype = dtype_of(value.type)
    if dtype is None:
        return made_of(value.type, [_literal(part, out).plain for part in value.elements], out)
    if dtype.part is None:
        return literal(value.codes[0], dtype)
    return call(dtype.cuda, (literal(code, dtype.part) for code in value.codes))


@lowers(ScalarOp)
def scalar(op: ScalarOp, out: Emitter) -> Expr | None:
    values = tuple(op.operands)
    dtype = lane_dtype(values[0].type)
    if lane_count(values[0].type) is not None:
        if paired := paired_arithmetic(op):
            return _compute_in_pairs(op, paired, out)
        if dtype.kind is Kind.HALF:
            raise OpError(op, f"CUDA has no arithmetic on {values[0].type}; run nv-legalize first")
        return _compute(op, [out.lane(v) for v in values], dtype, out)._replace(per_lane=True)
    operands = [out.value(value) for value in values]
    if all(map(out.narrow.has, values)) and (narrow := _in_32_bits(op, operands, out)):
        return narrow
    if dtype.kind is not Kind.HALF:
        return _compute(op, operands, dtype, out)
    result = _compute(op, [widened(out, operand, dtype) for operand in operands], F32, out)
    is_narrow = lane_dtype(op.result.type) is dtype
    return spell_cast(out, result, F32, cast_steps(F32, dtype)) if is_narrow else result


def _in_32_bits(op: ScalarOp, operands: Sequence[Expr], out: Emitter) -> Expr | None:
    """For indices that fit; None unless the op gives the same on `int`."""
    spelling, ints = op.spelling(INDEX), [*map(as_int, operands)]
    symbol = spelling.symbol if isinstance(spelling, Operator) else None
    if symbol in _COMPARISONS:
        return _apply(symbol, ints)
    if not out.narrow.has(op.result):
        return None
    first, last = (out.module.ranges.of(op.operands[n]) for n in (0, -1))
    is_shift = symbol in ("<<", ">>") and first.low >= 0 and last.is_within(0, 30)
    if symbol and (is_shift or symbol in _SAME_AT_ANY_WIDTH):
        return as_index(_apply(symbol, ints))
    if isinstance(op, CeilDivOp) and first.low >= 0 and 0 < last.low == last.high:
        total = infix(c_cast("uint32_t", ints[0]), "+", atom(str(last.low - 1)))
        return as_index(c_cast("int", infix(total, "/", atom(str(last.low)))))
    is_safe = isinstance(op, MinOp | MaxOp) or (isinstance(op, CeilDivOp) and last.low > 0)
    return as_index(_compute(op, ints, I32, out)) if is_safe else None


def paired_arithmetic(op: ScalarOp) -> str | None:
    """The helper that computes two lanes of this vector op at once, if there is one."""
    type = op.result.type
    name = f"__{op.name.removeprefix('nv.')}_{lane_dtype(type).cast_to}x2"
    return name if (lane_count(type) or 1) % 2 == 0 and name in library().pieces else None


def _compute_in_pairs(op: ScalarOp, function: str, out: Emitter) -> None:
    type = op.result.type
    operands = [f"&{out.named(value).text}[{LANE}]" for value in op.operands]
    target = out.variable(op.result)
    statement = f"{call(function, [*operands, f'&{target}[{LANE}]'])};"
    out.for_lanes(lane_count(type) or 0, statement, step=2)


def widened(out: Emitter, operand: Expr, dtype: DType) -> Expr:
    """A narrow float as f32; any other scalar as it is."""
    if dtype.is_native:
        return operand
    return operand.widened or spell_cast(out, operand, dtype, cast_steps(dtype, F32))


def _compute(op: ScalarOp, operands: Sequence[Expr], dtype: DType, out: Emitter) -> Expr:
    spelling = op.spelling(dtype)
    assert spelling is not None
    # A CPU traps, so it divides with a guard even where only undefined IR could need one.
    if spelling.guarded and (
        out.probes.is_cpu or (isinstance(spelling, Operator) and _may_be_undefined(op, out))
    ):
        return out.call(spelling.guarded, operands, dtype)
    if isinstance(spelling, Call):
        name = spelling.name_for(dtype, out.options.fast_math)
        if isinstance(op, ComplexOp):
            name = out.type(op.result.type)
        return out.call(name, operands, dtype)
    if spelling.symbol in ("<<", ">>"):
        return _shift(op, spelling, operands, dtype, out)
    return _operator(spelling, operands, dtype, out)


def _may_be_undefined(division: ScalarOp, out: Emitter) -> bool:
    """The compiler takes a plain division as proof that it is neither by 0 nor MIN / -1."""
    dividend, divisor = map(out.module.ranges.of, division.operands)
    smallest = lane_dtype(division.result.type).integer_range(out.options.index_bits)[0]
    return divisor.has(0) or (divisor.has(-1) and dividend.has(smallest))


def _shift(
    op: ScalarOp, operator: Operator, operands: Sequence[Expr], dtype: DType, out: Emitter
) -> Expr:
    """C++ defines no shift by the width or more, and none of a negative number to the left."""
    (value, distance), ranges = operands, out.module.ranges
    width = dtype.width(out.options.index_bits)
    if not ranges.of(op.operands[1]).is_within(0, width - 1):
        distance = infix(distance, "&", atom(str(width - 1)))
    if operator.wraps and dtype is INDEX and ranges.of(op.operands[0]).low < 0:
        return c_cast(INDEX.cuda, infix(c_cast(f"uint{width}_t", value), "<<", distance))
    return _operator(operator, (value, distance), dtype, out)


def _operator(operator: Operator, operands: Sequence[Expr], dtype: DType, out: Emitter) -> Expr:
    symbol = operator.symbol
    if operator.fast and out.options.fast_math and dtype is F32:
        return out.call(operator.fast, operands, dtype)
    if dtype.part and symbol in _COMPLEX_OPERATORS:
        out.request(_COMPLEX_OPERATORS[symbol], dtype)
    is_integer = dtype.format is None and dtype.part is None
    if operator.wraps and is_integer and dtype not in (INDEX, UI32, UI64):
        word = (UI32 if dtype.width() <= 32 else UI64).cuda
        widened = [operand.unsigned or c_cast(word, operand) for operand in operands]
        raw = _apply(symbol, (widened[0], operands[1]) if symbol == "<<" else widened)
        return Expr(c_cast(dtype.cuda, raw).text, UNARY, unsigned=raw)
    expr = _apply(symbol, operands)
    was_promoted = is_integer and dtype.width() < 32 and symbol not in _COMPARISONS
    return c_cast(dtype.cuda, expr) if was_promoted else expr


# Operators have no name for the helper library to find in the source.
_COMPLEX_OPERATORS = {
    "+": "std::complexAdd",
    "-": "std::complexSubtract",
    "*": "std::complexMultiply",
    "/": "std::complexDivide",
    "==": "std::complexEqual",
    "!=": "std::complexEqual",
}


def _apply(symbol: str, operands: Sequence[Expr]) -> Expr:
    if len(operands) == 1:
        return prefix(symbol, operands[0])
    return infix(operands[0], symbol, operands[1])


def spell_cast(out: Emitter, operand: Expr, source: DType, steps: tuple[str, ...]) -> Expr:
    if not steps:
        return operand
    # A narrow type reaches the outer steps as i32 or f32.
    for step in steps:
        if step[0] != "(":
            out.request(step, source if source.is_native else I32 if source.format is None else F32)
    return Expr(apply_steps(steps, operand.text), UNARY if steps[0][0] == "(" else ATOM)


@lowers(CastOp)
def cast(op: CastOp, out: Emitter) -> Expr | None:
    source, target = lane_dtype(op.input.type), lane_dtype(op.result.type)
    steps = cast_steps(source, target, op.mode and op.mode.data)
    if out.probes.is_cpu and (source.part or source).kind in Kind.WIDE and not op.mode:
        steps = _with_clamping(steps, source, target, out)
    lanes = lane_count(op.input.type)
    if lanes is None:
        operand = out.value(op.input)
        if out.narrow.has(op.input) and len(steps) == 1 and steps[0][0] == "(":
            operand = as_int(operand)
        if out.narrow.has(op.result) and source in (I32, UI32) and not op.mode:
            return as_index(operand if source is I32 else c_cast("int", operand))
        return spell_cast(out, operand, source, steps)
    if lanes > 1 and not op.mode and (paired := pair_helper(source, target)):
        return _cast_in_pairs(op, out, lanes, paired, steps)
    return spell_cast(out, out.lane(op.input), source, steps)._replace(per_lane=True)


def _with_clamping(
    steps: tuple[str, ...], source: DType, target: DType, out: Emitter
) -> tuple[str, ...]:
    """C++ leaves a float outside an integer's range undefined; CUDA clamps, to 32 bits at least."""
    if target.kind not in Kind.INTEGER | Kind.SMALL:
        return steps
    word = target
    if target.width(out.options.index_bits) < 32:
        word = UI32 if target.kind in Kind.UNSIGNED else I32
    return *cast_steps(word, target), *cast_steps(source, word, "saturate")


def pair_helper(source: DType, target: DType) -> str | None:
    """The helper that converts two lanes at once, if there is one."""
    name = f"__{source.cast_from}2{target.cast_to}x2"
    return name if name in library().pieces else None


def _cast_in_pairs(
    op: CastOp, out: Emitter, lanes: int, function: str, steps: tuple[str, ...]
) -> None:
    source, before, after = (
        out.named(op.input).text,
        lanes_of(op.input.type),
        lanes_of(op.result.type),
    )
    # A pair is read and written as one word, but a vector of odd length is aligned to one lane.
    if lanes % 2 and before.pair_alignment > 1:
        copy = out.names.fresh("paired")
        out.line(
            f"alignas({before.pair_alignment}) const {out.type(op.input.type)} {copy} = {source};"
        )
        source = copy
    aligned = f"alignas({after.pair_alignment}) " if lanes % 2 and after.pair_alignment > 1 else ""
    target = out.bind(op.result, atom(out.name_of(op.result))).text
    out.line(f"{aligned}{out.type(op.result.type)} {target}{after.empty};")
    pairs = before.pair(source, LANE, False), after.pair(target, LANE, True)
    out.for_lanes(lanes - lanes % 2, f"{call(function, pairs)};", step=2)
    if lanes % 2:
        last = spell_cast(out, atom(f"{source}[{lanes - 1}]"), lane_dtype(op.input.type), steps)
        out.line(after.assignment(target, str(lanes - 1), last.text))


def bit_cast(out: Emitter, type: str, operand: Expr | str) -> Expr:
    return out.call(f"std::bit_cast<{type}>", [operand])


@lowers(BitcastOp)
def bitcast(op: BitcastOp, out: Emitter) -> Expr:
    return bit_cast(out, out.type(op.result.type), out.value(op.input))


@lowers(WhereOp)
def where(op: WhereOp, out: Emitter) -> Expr:
    operands: Sequence[SSAValue] = op.operands
    if out.narrow.has(op.result):
        condition, *sides = map(out.value, operands)
        return as_index(conditional(condition, *map(as_int, sides)))
    if lane_count(op.result.type) is None:
        return conditional(*map(out.value, operands))
    return conditional(*map(out.lane, operands))._replace(per_lane=True)
