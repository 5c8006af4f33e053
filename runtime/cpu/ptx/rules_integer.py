"""Moves, logic, and arithmetic on integers."""

import re

from .operands import Op, cpp_type, flag, translates, width_of

_OPERATORS = {"and": "&", "or": "|", "xor": "^"}
_COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_UNSIGNED = {"lo": "lt", "ls": "le", "hi": "gt", "hs": "ge"}
# For each value of the selector's low two bits, the bytes that prmt picks.
_PERMUTATIONS = {
    "f4e": 0x6543_5432_4321_3210,
    "b4e": 0x0123_7012_6701_5670,
    "rc8": 0x3333_2222_1111_0000,
    "ecl": 0x3333_3222_3211_3210,
    "ecr": 0x3210_2210_1110_0000,
    "rc16": 0x3232_1010_3232_1010,
}


def _wide(type: str) -> str:
    return f"{type[0]}{2 * width_of(type)}"


def _each_lane(op: Op, form: str) -> None:
    """`form` has a {} for each operand."""
    lane = op.type.removesuffix("x2")
    if lane == op.type:
        return op.write(0, f"({cpp_type(lane)})({form.format(*op.reads(lane))})")
    low, high = (
        form.format(*(f"({lane})({word} >> {shift})" for word in op.reads("u32")))
        for shift in (0, 16)
    )
    op.write(0, f"(u16)({low}) | (u32)({high}) << 16")


@translates("mov")
def move(op: Op) -> None:
    targets, sources, width = op.parts(0), op.parts(1), width_of(op.type)
    if len(sources) > 1:
        part = width // len(sources)
        shifted = (
            f"(u{width}){op.read(s, f'b{part}')} << {n * part}" for n, s in enumerate(sources)
        )
        op.write(0, " | ".join(shifted))
    elif len(targets) > 1:
        part = width // len(targets)
        op.line(f"const u{width} all = {op.read(1, op.type)}")
        for n, target in enumerate(targets):
            op.write(target, f"(u{part})(all >> {n * part})")
    else:
        op.write(0, op.read(1, op.type))


@translates(*_OPERATORS)
def logic(op: Op) -> None:
    op.write(0, f" {_OPERATORS[op.name]} ".join(op.reads(op.type)))


@translates("not", "cnot")
def complement(op: Op) -> None:
    is_logical = op.type == "pred" or op.name == "cnot"
    op.write(0, f"{'!' if is_logical else '~'}{op.read(1, op.type)}")


@translates("selp")
def select(op: Op) -> None:
    op.write(0, f"{op.read(3, 'pred')} ? {op.read(1, op.type)} : {op.read(2, op.type)}")


@translates("shl", "shr")
def shift(op: Op) -> None:
    function = "shiftLeft" if op.name == "shl" else "shiftRight"
    op.write(0, f"{function}({op.read(1, op.type)}, {op.read(2, 'u32')})")


@translates("shf")
def funnel_shift(op: Op) -> None:
    is_left, clamps = op.take("l", "r") == "l", op.take("clamp", "wrap") == "clamp"
    op.write(0, f"funnelShift({', '.join(op.reads('u32'))}, {flag(is_left)}, {flag(clamps)})")


@translates("lop3")
def look_up(op: Op) -> None:
    op.write(0, f"lookUp({', '.join(op.reads('u32'))})")


@translates("prmt")
def permute(op: Op) -> None:
    a, b, selectors = op.reads("u32")
    if mode := op.take(*_PERMUTATIONS):
        selectors = f"{_PERMUTATIONS[mode]:#x}ULL >> {selectors} % 4 * 16"
    op.write(0, f"permute({a}, {b}, {selectors})")


@translates("popc", "clz", "brev", "bfind")
def count_bits(op: Op) -> None:
    x, width = op.read(1, op.type), width_of(op.type)
    forms = {
        "popc": f"__builtin_popcountll({x})",
        "clz": f"leadingZeros({x}, {width})",
        "brev": f"reverseBits({x}, {width})",
        "bfind": f"findBit({x}, {flag(op.take('shiftamt'))})",
    }
    op.write(0, forms[op.name])


@translates("bfe", "bfi")
def bit_field(op: Op) -> None:
    values = [*op.reads(op.type)[:-2], *op.reads("u32", -2)]
    op.write(0, f"{'extract' if op.name == 'bfe' else 'insert'}Bits({', '.join(values)})")


@translates("szext", "bmsk")
def mask(op: Op) -> None:
    limit = "least({}, 32U)" if op.take("clamp", "wrap") == "clamp" else "{} % 32"
    start, length = map(limit.format, op.reads("u32"))
    if op.name == "bmsk":
        op.write(0, f"lowBits({length}) << {start}")
    else:
        op.write(0, f"extractBits({op.read(1, op.type)}, 0, {length})")


@translates("dp4a", "dp2a")
def dot_product(op: Op) -> None:
    (a, b, c), (of_a, of_b) = op.reads("u32"), op.types
    b += " >> 16" if op.take("lo", "hi") == "hi" else ""
    lanes = f"{of_a[0]}{8 if op.name == 'dp4a' else 16}, {of_b[0]}8"
    op.write(0, f"dotProduct<{lanes}>({a}, {b}, {c})")


@translates("sad")
def absolute_difference(op: Op) -> None:
    _each_lane(op, "greatest({0}, {1}) - least({0}, {1}) + {2}")


@translates("addc", "subc")
def add(op: Op) -> None:
    sign = "+" if op.name.startswith("add") else "-"
    if op.take("sat"):
        _each_lane(op, f"clamped((s64){{}} {sign} {{}}, 32, true)")
    elif op.name.endswith("c") or "cc" in op.modifiers:
        _with_carry(op, op.read(1, op.type), sign, op.read(2, op.type))
    else:
        _each_lane(op, f"{{}} {sign} {{}}")


def _with_carry(op: Op, a: str, sign: str, b: str) -> None:
    width = width_of(op.type)
    carry = f" {sign} carry" if op.name.endswith("c") else ""
    op.line(f"const u128 exact = (u128)(u{width})({a}) {sign} (u{width}){b}{carry}")
    if op.take("cc"):
        op.line(f"carry = exact >> {width} & 1")
    op.write(0, f"(u{width})exact")


@translates("madc", "mul24", "mad24")
def multiply(op: Op) -> None:
    type, width = op.type, width_of(op.type)
    a, b, part = op.read(1, type), op.read(2, type), op.take("lo", "hi", "wide")
    if op.name.endswith("24"):
        a, b, width = f"extractBits({a}, 0, 24)", f"extractBits({b}, 0, 24)", 16
    value = f"{a} * {b}" if part == "lo" else f"({_wide(type)}){a} * {b}"
    value = f"({type})({value} >> {width})" if part == "hi" else value
    result = _wide(type) if part == "wide" else type
    if op.name == "madc" or "cc" in op.modifiers:
        _with_carry(op, value, "+", op.read(3, type))
    elif op.take("sat"):
        op.write(0, f"clamped((s64){value} + {op.read(3, type)}, 32, true)")
    else:
        addend = f" + {op.read(3, result)}" if op.name.startswith("mad") else ""
        op.write(0, f"({result})({value}{addend})")


_FORMS = {
    "div": "divide({}, {})",
    "rem": "modulo({}, {})",
    "neg": "-{}",
    "abs": "{0} < 0 ? -{0} : {0}",
    "min": "least({}, {})",
    "max": "greatest({}, {})",
}


@translates("rem")
def arithmetic(op: Op) -> None:
    """Also for the mnemonics that floats share."""
    if op.name in ("add", "sub"):
        add(op)
    elif op.name in ("mul", "mad"):
        multiply(op)
    else:
        form = _FORMS[op.name]
        _each_lane(op, f"greatest<s32>({form}, 0)" if op.take("relu") else form)


def is_integer(type: str) -> bool:
    return re.fullmatch(r"[bsu]\d+(x2)?", type) is not None


def comparison(op: Op, a: str, b: str) -> str:
    """Of integers or floats, by the op's modifier."""
    word = op.take_matching(r"(eq|ne|lt|le|gt|ge)u?|lo|ls|hi|hs|num|nan") or op.refuse()
    word, unordered = _UNSIGNED.get(word, word), f"({a} != {a} || {b} != {b})"
    if word in ("num", "nan"):
        return unordered if word == "nan" else f"!{unordered}"
    plain = f"{a} {_COMPARISONS[word[:2]]} {b}"
    if word.endswith("u"):
        return f"({unordered} || {plain})"
    return f"({a} < {b} || {a} > {b})" if word == "ne" else f"({plain})"


def combination(op: Op) -> str:
    """What follows a comparison that is combined with a predicate."""
    word = op.take(*_OPERATORS)
    return f" {_OPERATORS[word]} {op.read(3, 'pred')}" if word else ""
