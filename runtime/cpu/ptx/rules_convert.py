"""Conversions between numbers."""

from .operands import Op, cpp_type, flag, translates, width_of
from .rules_float import Float, packed, take_limit
from .rules_integer import is_integer

# The bits that each takes in a register.
_SMALL = {"e4m3": 8, "e5m2": 8, "e2m3": 8, "e3m2": 8, "e2m1": 4, "ue8m0": 8}


@translates("cvt")
def convert(op: Op) -> None:
    if op.take("pack"):
        return _pack(op)
    target, source = op.types
    # It applies only to f32.
    flushes = bool(op.take("ftz"))
    if is_integer(source) and is_integer(target):
        value = op.read(1, source)
        if op.take("sat"):
            value = f"clamped({value}, {width_of(target)}, {flag(target[0] == 's')})"
        return op.write(0, f"({cpp_type(target)}){value}")
    integral = op.take("rni", "rzi", "rmi", "rpi")
    rounding = integral[:2] if integral else op.take("rn", "rna", "rz", "rm", "rp") or "rn"
    if is_integer(source):
        numbers = [_from_integer(op.read(1, source), source, target, rounding)]
    else:
        # Of two operands, the first goes to the high lane.
        numbers = [x for text in op.operands[:0:-1] for x in _numbers(op, text, source, flushes)]
    if is_integer(target):
        op.take("sat")
        return op.write(
            0, f"toInteger<{target}>({numbers[0]}, {rounding}, {flag(source == 'f64')})"
        )
    if integral:
        numbers = [f"roundToIntegral({number}, {rounding})" for number in numbers]
    name, limit, saturates = target.removesuffix("x2"), take_limit(op), bool(op.take("satfinite"))
    codes = [_encode(op, limit.format(x), name, rounding, saturates, flushes) for x in numbers]
    op.write(0, packed(codes, _SMALL.get(name) or width_of(name)))


def _from_integer(value: str, source: str, target: str, rounding: str) -> str:
    if width_of(source) < 64 or (target == "f64" and rounding == "rn"):
        return f"(double){value}"
    if target == "f64":
        return f"directed({rounding}, toDouble<{source}>, {value})"
    return f"integerToOdd({value})"


def _numbers(op: Op, operand: str, type: str, flushes: bool) -> list[str]:
    name = type.removesuffix("x2")
    if name not in _SMALL:
        return Float.of(op, type, flushes and name == "f32").numbers(op, operand)
    decode = "decodeScale" if name == "ue8m0" else f"decode<formats::{name}>"
    return [f"{decode}({op.read(operand, type)} >> {shift})" for shift in (0, _SMALL[name])]


def _encode(op: Op, number: str, name: str, rounding: str, saturates: bool, flushes: bool) -> str:
    if name == "ue8m0":
        return f"encodeScale({number}, {rounding}, {flag(saturates)})"
    code = f"encode<formats::{name}, {rounding}, {flag(saturates)}>({number})"
    if name in _SMALL or name == "tf32":
        return code + " << 13" * (name == "tf32")
    type = Float.of(op, name, flushes and name == "f32")
    is_native = name == "f64" or (name == "f32" and rounding == "rn")
    return type.bits(number) if is_native else type.flushed(code)


def _pack(op: Op) -> None:
    type, width = op.types[0], width_of(op.types[0])
    op.take("sat")
    high, low, *rest = op.reads("s32")
    clamp = f"(u32)clamped({{}}, {width}, {flag(type[0] == 's')}) % (1 << {width})"
    above = f" | {rest[0]} << {2 * width}" if rest else ""
    op.write(0, packed([clamp.format(low), clamp.format(high)], width) + above)
