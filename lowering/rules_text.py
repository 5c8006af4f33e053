"""CUDA for the ops that carry a user's text: printing, assertions and inline PTX."""

import re

from xdsl.ir import Attribute, SSAValue

from ..dialect import (
    AssertOp,
    DType,
    InlinePtxOp,
    Kind,
    PointerType,
    PrintfOp,
    PrintOp,
    dtype_of,
    layout_of,
)
from ..dialect.numerics.cast_rules import cast_steps
from ..dialect.numerics.dtypes import F32, F64, I32, lane_dtype
from ..dialect.ops.inline_ptx import PERCENT
from ..dialect.ops.printing import CONVERSION
from ..dialect.positions import location_of
from .emitter import Emitter, lowers
from .expr import Expr, atom, c_cast, conditional, prefix
from .literals import string_literal
from .rules_scalar import bit_cast, spell_cast, widened

_CONSTRAINTS = {16: "h", 32: "r", 64: "l"}


@lowers(PrintOp)
def print_values(op: PrintOp, out: Emitter) -> Expr:
    first, *pieces = (piece.replace("%", "%%") for piece in op.pieces)
    format, arguments = [first], list[Expr]()
    for value, piece in zip(op.values, pieces, strict=True):
        conversion, passed = _printf_form(value, out)
        format += conversion, piece
        arguments += passed
    return out.call("printf", [string_literal("".join(format) + "\n"), *arguments])


@lowers(PrintfOp)
def print_formatted(op: PrintfOp, out: Emitter) -> Expr:
    values, arguments = iter(op.values), list[Expr]()

    def with_length(match: re.Match[str]) -> str:
        if match[0] == "%%":
            return match[0]
        value = next(values)
        expr, dtype = out.value(value), lane_dtype(value.type)
        if dtype.format:
            arguments.append(widened(out, expr, dtype))
            return match[0]
        bits = dtype.width(out.options.index_bits)
        length = "ll" if bits == 64 and match[2] != "c" else ""
        is_signed = match[2] in "dic"
        if not is_signed and dtype.is_signed_integer and bits < 32:
            expr = c_cast("unsigned char" if bits == 8 else "unsigned short", expr)
        type = ("" if is_signed else "unsigned ") + ("long long" if length else "int")
        arguments.append(c_cast(type, expr))
        return f"%{match[1]}{length}{match[2]}"

    format = re.sub(f"%%|{CONVERSION.pattern}", with_length, op.format.data)
    return out.call("printf", [string_literal(format), *arguments])


def _float_conversion(dtype: DType, flags: str = "") -> str:
    return f"%{flags}.{17 if dtype is F64 else 9}g"


def _printf_form(value: SSAValue, out: Emitter) -> tuple[str, list[Expr]]:
    dtype = dtype_of(value.type)
    if dtype is None:
        return "%p", [c_cast("void*", out.value(value))]
    if dtype.part:
        parts = [out.call(part, [out.named(value)]) for part in ("std::real", "std::imag")]
        return f"({_float_conversion(dtype.part)}{_float_conversion(dtype.part, '+')}j)", parts
    expr = out.value(value)
    if dtype.format:
        return _float_conversion(dtype), [widened(out, expr, dtype)]
    if dtype.kind is Kind.BOOL:
        return "%s", [conditional(expr, atom('"true"'), atom('"false"'))]
    if dtype.kind is Kind.SMALL:
        expr = spell_cast(out, expr, dtype, cast_steps(dtype, I32))
    if dtype.is_signed_integer:
        return "%lld", [c_cast("long long", expr)]
    return "%llu", [c_cast("unsigned long long", expr)]


@lowers(AssertOp)
def assertion(op: AssertOp, out: Emitter) -> None:
    message = string_literal(op.message.data)
    with out.scope(f"if ({prefix('!', out.value(op.condition)).text}) {{"):
        if out.probes.is_cpu:
            return out.line(*out.probes.statements("assertFail", op, message))
        location = location_of(op)
        file, line = (location.filename.data, location.line.data) if location else ("<unknown>", 0)
        place = (string_literal(file), str(line if 0 < line < 1 << 31 else 0), "__func__")
        out.line(f"{out.call('assertFail', [message, *place]).text};")


def _register(type: Attribute, out: Emitter) -> tuple[str, str | None]:
    """A value's constraint, and the integer type to pass it as if `asm` cannot take it as it is."""
    dtype, bits = dtype_of(type), layout_of(type, out.options.index_bits).bits
    if dtype in (F32, F64):
        return "f" if dtype is F32 else "d", None
    is_plain = isinstance(type, PointerType) or (
        dtype and dtype.kind in Kind.INTEGER | Kind.ADDRESS
    )
    return _CONSTRAINTS[bits], None if is_plain else f"uint{bits}_t"


@lowers(InlinePtxOp)
def inline_ptx(op: InlinePtxOp, out: Emitter) -> None:
    if out.probes.is_cpu:
        out.line(*out.probes.statements("inlinePtx", op))
        for result in op.outputs:
            out.variable(result)
        return
    inputs: list[str] = []
    for value in op.inputs:
        constraint, word = _register(value.type, out)
        expr = out.value(value) if word is None else bit_cast(out, word, out.value(value))
        inputs.append(f'"{constraint}"({expr.text})')
    outputs: list[str] = []
    words: dict[SSAValue, str] = {}
    for result in op.outputs:
        constraint, word = _register(result.type, out)
        unused = "" if out.usage.is_used(result) else "[[maybe_unused]] "
        if word is None:
            name = out.variable(result, qualifiers=unused)
        else:
            name = words[result] = out.names.fresh(f"{out.name_of(result)}_bits")
            out.line(f"{unused}{word} {name};")
        outputs.append(f'"={constraint}"({name})')
    text = PERCENT.sub(lambda match: match[0] if match[1] else "%%", op.text.data)
    # Without operands or clobbers the statement would be basic asm, which leaves %% as it is.
    clobbers = "" if op.pure and op.outputs else ' : "memory"'
    operands = "".join(f" : {', '.join(part)}".rstrip() for part in (outputs, inputs))
    parts = f"{string_literal(text)}{operands}{clobbers}"
    out.line(f"asm{'' if op.pure else ' volatile'}({parts.rstrip(' :')});")
    for result, name in words.items():
        if out.usage.is_used(result):
            out.constant(result, bit_cast(out, out.type(result.type), name))
