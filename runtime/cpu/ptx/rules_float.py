"""Arithmetic on floats, and comparisons."""

from collections.abc import Sequence
from dataclasses import dataclass

from . import rules_integer
from .operands import Op, flag, translates, width_of
from .rules_integer import combination, comparison, is_integer

_EXPONENTS = {"f16": 0x7C00, "bf16": 0x7F80, "f32": 0x7F800000, "f64": 0x7FF << 52}
# The C++ operator, the function that `directed` takes, and the operands of an equal fma.
_ARITHMETIC = {
    "add": ("{} + {}", "sum", "{}, 1, {}"),
    "sub": ("{} - {}", "difference", "{}, 1, -{}"),
    "mul": ("{} * {}", "product", "{}, {}, -0.0"),
    "fma": ("fused({}, {}, {})", "fused", "{}, {}, {}"),
    "mad": ("fused({}, {}, {})", "fused", "{}, {}, {}"),
    "div": ("{} / {}", "quotient", ""),
    "rcp": ("1 / {}", "reciprocal", ""),
    "sqrt": ("root({})", "root", ""),
}
# The hardware's approximations are not documented bit for bit, so these are rounded from double.
_APPROXIMATE = {
    "ex2": "__builtin_exp2({})",
    "lg2": "__builtin_log2({})",
    "sin": "__builtin_sin({})",
    "cos": "__builtin_cos({})",
    "tanh": "__builtin_tanh({})",
    "rsqrt": "1 / __builtin_sqrt({})",
}


@dataclass(frozen=True)
class Float:
    """A float type of one or two lanes. Its numbers are float in C++ for f32, else double."""

    name: str
    lanes: int
    flushes: bool

    @staticmethod
    def of(op: Op, type: str, flushes: bool) -> "Float":
        name = type.removesuffix("x2")
        return Float(name, 1 + (name != type), flushes) if name in _EXPONENTS else op.refuse()

    @property
    def width(self) -> int:
        return width_of(self.name)

    @property
    def cpp(self) -> str:
        return "float" if self.name == "f32" else "double"

    @property
    def sign(self) -> str:
        return f"{1 << (self.width - 1):#x}ULL"

    def flushed(self, bits: str) -> str:
        exponent = f"{_EXPONENTS[self.name]:#x}"
        return f"flush<u{self.width}>({bits}, {exponent})" if self.flushes else bits

    def number(self, bits: str) -> str:
        decode = f"decode<formats::{self.name}>" if self.width == 16 else f"as{self.cpp.title()}"
        return f"{decode}({self.flushed(bits)})"

    def bits(self, number: str) -> str:
        encode = f"encode<formats::{self.name}>" if self.width == 16 else "bitsOf"
        return self.flushed(f"{encode}(({self.cpp})({number}))")

    def lanes_of(self, op: Op, operand: int | str) -> list[str]:
        """Their bits."""
        if self.lanes == 1:
            return [op.read(operand, self.name)]
        word = op.read(operand, f"b{2 * self.width}")
        return [f"(u{self.width}){word}", f"(u{self.width})({word} >> {self.width})"]

    def numbers(self, op: Op, operand: int | str) -> list[str]:
        return [*map(self.number, self.lanes_of(op, operand))]


def packed(lanes: Sequence[str], width: int) -> str:
    """The first is the lowest."""
    return f"({lanes[0]}) | (u64)({lanes[1]}) << {width}" if len(lanes) == 2 else lanes[0]


def take_limit(op: Op) -> str:
    """A form with a {} for the number."""
    return {"sat": "saturate({})", "relu": "rectify({})"}.get(op.take("sat", "relu") or "", "{}")


def _type(op: Op) -> Float:
    return Float.of(op, op.type, bool(op.take("ftz")))


def _rows(op: Op, type: Float) -> list[tuple[str, ...]]:
    """For each lane, the operands' numbers."""
    return [*zip(*(type.numbers(op, operand) for operand in op.operands[1:]), strict=True)]


@translates(*_ARITHMETIC)
def arithmetic(op: Op) -> None:
    if is_integer(op.types[0]):
        return rules_integer.arithmetic(op)
    type = Float.of(op, op.types[0], bool(op.take("ftz")))
    form, function, as_fma = _ARITHMETIC[op.name]
    rounding, limit = op.take("rn", "rz", "rm", "rp", "approx", "full"), take_limit(op)
    if len(op.types) == 1:
        rows = _rows(op, type)
    else:
        # Mixed precision: all but the last operand are of the second type.
        narrow = Float.of(op, op.types[1], False)
        first = (f"(float){narrow.numbers(op, operand)[0]}" for operand in op.operands[1:-1])
        rows = [(*first, *type.numbers(op, -1))]
    if type.width == 16:
        form = f"fusedToOdd({as_fma})"
    elif rounding in ("rz", "rm", "rp"):
        types = ", ".join([type.cpp] * (1 + len(rows[0])))
        form = f"directed<{types}>({rounding}, {function}{', {}' * len(rows[0])})"
    elif rounding == "approx" and op.name == "div":
        form = "approximateQuotient({}, {})"
    _write(op, type, [limit.format(form.format(*row)) for row in rows], rounding == "approx")


def _write(op: Op, type: Float, numbers: Sequence[str], is_approximate: bool = False) -> None:
    # The approximations in f64 that flush give only the high word.
    is_coarse = is_approximate and type.width == 64 and type.flushes
    op.write(0, packed([*map(type.bits, numbers)], type.width) + " >> 32 << 32" * is_coarse)


@translates(*_APPROXIMATE)
def approximate(op: Op) -> None:
    type = _type(op)
    op.take("approx")
    _write(op, type, [_APPROXIMATE[op.name].format(*row) for row in _rows(op, type)], True)


@translates("neg", "abs")
def change_sign(op: Op) -> None:
    if is_integer(op.type):
        return rules_integer.arithmetic(op)
    type = _type(op)
    change = f"^ {type.sign}" if op.name == "neg" else f"& ~{type.sign}"
    op.write(0, packed([f"{type.flushed(x)} {change}" for x in type.lanes_of(op, 1)], type.width))


@translates("copysign")
def copy_sign(op: Op) -> None:
    (a, b), sign = op.reads(op.type), _type(op).sign
    op.write(0, f"({a} & {sign}) | ({b} & ~{sign})")


@translates("min", "max")
def extremum(op: Op) -> None:
    if is_integer(op.type):
        return rules_integer.arithmetic(op)
    type, numbers = _type(op), list[str]()
    function = f"extremum<{flag(op.name == 'max')}, {flag(op.take('NaN'))}, {type.cpp}>"
    size, joins_signs = "__builtin_fabs({})" if op.take("abs") else "{}", op.take("xorsign")
    for first, *others in _rows(op, type):
        number = size.format(first)
        for other in others:
            number = f"{function}({number}, {size.format(other)})"
        if joins_signs:
            signs = " * ".join(f"__builtin_copysign(1, {x})" for x in (first, *others))
            number = f"__builtin_copysign({number}, {signs})"
        numbers.append(number)
    _write(op, type, numbers)


@translates("testp")
def classify(op: Op) -> None:
    tests = {
        "finite": "__builtin_isfinite({})",
        "infinite": "__builtin_isinf({})",
        "number": "!__builtin_isnan({})",
        "notanumber": "__builtin_isnan({})",
        "normal": "__builtin_isnormal({0}) || {0} == 0",
        "subnormal": "__builtin_isfinite({0}) && !__builtin_isnormal({0}) && {0} != 0",
    }
    op.write(0, tests[op.take(*tests) or op.refuse()].format(*_type(op).numbers(op, 1)))


def _compare(op: Op, type: str) -> list[str]:
    """The names of the results, one for each lane."""
    if is_integer(type):
        rows = [(op.read(1, type), op.read(2, type))]
    else:
        floats = Float.of(op, type, bool(op.take("ftz")))
        rows = [*zip(floats.numbers(op, 1), floats.numbers(op, 2), strict=True)]
    test = comparison(op, "a{0}", "b{0}")
    for n, (a, b) in enumerate(rows):
        op.line(f"const auto a{n} = {a}, b{n} = {b}", f"const bool is{n} = {test.format(n)}")
    return [f"is{n}" for n in range(len(rows))]


@translates("setp")
def set_predicate(op: Op) -> None:
    first, *second = _compare(op, op.type)
    targets, rest = op.parts(0), combination(op)
    if len(targets) == 2:
        op.line(f"const bool second = {second[0] if second else f'!{first}'}{rest}")
    for target, value in zip(targets, (first + rest, "second"), strict=False):
        op.write(target, value)


@translates("set")
def set_number(op: Op) -> None:
    result, source = op.types
    tests, rest = _compare(op, source), combination(op)
    width = width_of(result) // len(tests)
    true = f"{(1 << width) - 1}U" if is_integer(result) else Float.of(op, result, False).bits("1")
    op.write(0, packed([f"({test}{rest}) ? {true} : 0" for test in tests], width))


@translates("slct")
def select_by_sign(op: Op) -> None:
    type, of_test = op.types
    test = op.read(3, "s32")
    if of_test == "f32":
        (test,) = Float.of(op, of_test, bool(op.take("ftz"))).numbers(op, 3)
    op.write(0, f"{test} >= 0 ? {op.read(1, type)} : {op.read(2, type)}")
