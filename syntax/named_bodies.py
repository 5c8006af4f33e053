"""The bodies that MLIR gives to its named linalg ops, with its casts and its rules for `i1`."""

import re
from collections.abc import Callable, Sequence
from typing import cast

from xdsl.dialects.builtin import (
    AnyFloat,
    ComplexType,
    IndexType,
    IntegerAttr,
    IntegerType,
    LocationAttr,
    f64,
    i1,
    i32,
    i64,
)
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue

from ..dialect import Constant, ConstantAttr
from ..dialect.errors import counted, either, listed, name_of
from . import ops_scalar as ops_scalar  # Registers the ops that bodies are made of.
from .formats import INDEX, create, element_of
from .named_ops import NAMED_OPS
from .unregistered import find

_IN_MATH = "exp log ceil floor round sqrt rsqrt tanh erf"
_UNARY = {
    **{name: f"math.{name}" for name in _IN_MATH.split()},
    "abs": "math.absf",
    "negf": "arith.negf",
    "reciprocal": "",
    "square": "",
}
_BINARY = {
    # For floats, integers, i1 and complex numbers.
    "add": ("arith.addf", "arith.addi", "arith.ori", "complex.add"),
    "sub": ("arith.subf", "arith.subi", "arith.subi", "complex.sub"),
    "mul": ("arith.mulf", "arith.muli", "arith.andi", "complex.mul"),
    "div": ("arith.divf", "arith.divsi", "", "complex.div"),
    "div_unsigned": ("", "arith.divui", "", ""),
    "max_signed": ("arith.maximumf", "arith.maxsi", "arith.maxsi", ""),
    "min_signed": ("arith.minimumf", "arith.minsi", "arith.minsi", ""),
    "max_unsigned": ("arith.maximumf", "arith.maxui", "arith.maxui", ""),
    "min_unsigned": ("arith.minimumf", "arith.minui", "arith.minui", ""),
    "powf": ("math.powf", "", "", ""),
}
_IGNORES_CAST = "linalg.batch_reduce_matmul"
"""In MLIR 21. A body that is written out may come from a version that does not, and is kept."""
_FULL_NAMES = {"max": "max_signed", "min": "min_signed", "sum": "add"}


def _width(type: Attribute) -> int:
    return cast(IntegerType, type).bitwidth


def _lane(type: Attribute) -> Attribute:
    """xDSL's named ops also take vectors as elements."""
    return element_of(type) if type.name == "vector" else type


class _Body:
    def __init__(self, types: Sequence[Attribute], location: LocationAttr) -> None:
        self.block, self._location = Block(arg_types=types), location
        self.is_unsigned = False

    def add(self, op: Operation) -> Operation:
        op.location = self._location
        self.block.add_op(op)
        return op

    def value(self, name: str, type: Attribute, *operands: SSAValue) -> SSAValue:
        return self.add(create(name, operands, [type])).results[0]

    def constant(self, number: float, type: Attribute) -> SSAValue:
        value = ConstantAttr(Constant.of(number, type))
        return self.add(create("arith.constant", (), [type], {"value": value})).results[0]

    def cast(self, value: SSAValue, type: Attribute) -> SSAValue:
        source, sign = value.type, "u" if self.is_unsigned else "s"
        if source == type:
            return value
        if isinstance(type, ComplexType):
            return self._to_complex(value, cast(Attribute, type))
        is_float, to_float = isinstance(source, AnyFloat), isinstance(type, AnyFloat)
        is_integer, to_integer = isinstance(source, IntegerType), isinstance(type, IntegerType)
        name = None
        if to_integer and isinstance(source, IndexType):
            name = "index_cast"
        elif is_float and to_integer:
            name = f"fpto{sign}i"
        elif is_integer and to_float:
            name = f"{sign}itofp"
        elif (is_float and to_float) or (is_integer and to_integer):
            narrower, wider = ("truncf", "extf") if is_float else ("trunci", f"ext{sign}i")
            growth = _width(type) - _width(source)
            name = wider if growth > 0 else narrower if growth < 0 else None
        if name is None:
            raise ValueError(f"has no cast from {source} to {type}")
        return self.value(f"arith.{name}", type, value)

    def _to_complex(self, value: SSAValue, type: Attribute) -> SSAValue:
        part = element_of(type)
        if value.type.name == "complex":
            parts = [
                self.value(f"complex.{n}", element_of(value.type), value) for n in ("re", "im")
            ]
            parts = [self.cast(each, part) for each in parts]
        else:
            parts = [self.cast(value, part), self.constant(0, part)]
        return self.value("complex.create", type, *parts)

    def unary(self, function: str, x: SSAValue) -> SSAValue:
        if not isinstance(_lane(x.type), AnyFloat):
            raise ValueError(f"has no {function} of {x.type}")
        if function == "reciprocal":
            return self.binary("div", self.constant(1, x.type), x)
        if function == "square":
            return self.binary("mul", x, x)
        return self.value(_UNARY[function], x.type, x)

    def binary(self, function: str, x: SSAValue, y: SSAValue) -> SSAValue:
        floats, integers, booleans, complexes = _BINARY[function]
        type, lane = x.type, _lane(x.type)
        name = booleans if lane == i1 else complexes if lane.name == "complex" else floats
        name = integers if lane != i1 and isinstance(lane, IntegerType | IndexType) else name
        if type != y.type or not name:
            raise ValueError(f"has no {function} of {listed([type, y.type])}")
        return self.value(name, type, x, y)


def _contraction(b: _Body, x: SSAValue, y: SSAValue, total: SSAValue) -> SSAValue:
    return b.binary("add", total, b.binary("mul", b.cast(x, total.type), b.cast(y, total.type)))


def _quantized(
    b: _Body, x: SSAValue, y: SSAValue, x_zero: SSAValue, y_zero: SSAValue, total: SSAValue
) -> SSAValue:
    x, y = (
        b.binary("sub", b.cast(value, total.type), b.cast(zero, total.type))
        for value, zero in ((x, x_zero), (y, y_zero))
    )
    return _contraction(b, x, y, total)


def _random(b: _Body, low: SSAValue, high: SSAValue, seed: SSAValue, old: SSAValue) -> SSAValue:
    """One step of a linear congruential generator for each index, scaled to the range."""

    def number(value: float, type: Attribute) -> SSAValue:
        return b.cast(b.constant(value, i64 if isinstance(value, int) else f64), type)

    def index(axis: int) -> SSAValue:
        op = create("linalg.index", (), [INDEX], {"dim": IntegerAttr(axis, i64)})
        return b.cast(b.add(op).results[0], i32)

    def step(position: SSAValue, state: SSAValue) -> SSAValue:
        product = b.binary("mul", b.binary("add", position, state), number(1103515245, i32))
        return b.binary("add", product, number(12345, i32))

    offset, column = number(2**31 - 1, f64), index(1)
    shifted = b.binary("add", offset, b.cast(step(column, step(index(0), seed)), f64))
    scale = b.binary("mul", b.binary("sub", high, low), number(2.3283064e-10, f64))
    return b.cast(b.binary("add", b.binary("mul", shifted, scale), low), old.type)


_BODIES: dict[str, tuple[int, Callable[..., SSAValue]]] = {
    "contraction": (3, _contraction),
    "quantized": (5, _quantized),
    "random": (4, _random),
}


def _result(b: _Body, body: str) -> SSAValue:
    arguments, is_pooling = b.block.args, body.startswith("pool_")
    function = body.removeprefix("pool_")
    function = _FULL_NAMES.get(function, function)
    inputs = 3 if function == "select" else 2 if function in _BINARY else 1
    count, build = _BODIES.get(body, (inputs + 1, None))
    if len(arguments) != count:
        raise ValueError(f"needs {counted(count, 'operand')}, not {len(arguments)}")
    first, *others, old = arguments
    if build:
        return build(b, *arguments)
    if is_pooling:
        b.is_unsigned = function.endswith("unsigned")
        return b.binary(function, old, b.cast(first, old.type))
    if function in _BINARY:
        return b.binary(function, first, *others)
    if function in _UNARY:
        return b.unary(function, first)
    if function == "select":
        return b.value("arith.select", others[0].type, first, *others)
    return b.cast(first, old.type) if function == "cast" else first


def _case(op: Operation, name: str, cases: Sequence[str]) -> str:
    case = ["", *re.findall(r"\w+", str(find(op, name)))][-1]
    if case not in cases:
        raise ValueError(f"needs {either(cases)} for {name}")
    return case


def body_of(op: Operation) -> Region:
    """For a named op. Raises ValueError if its operands' types do not fit."""
    row = NAMED_OPS[name_of(op)]
    shaped = ("tensor", "memref")
    b = _Body([element_of(t) if t.name in shaped else t for t in op.operand_types], op.location)
    if "cast" in row.inherent and name_of(op) != _IGNORES_CAST and find(op, "cast") is not None:
        b.is_unsigned = _case(op, "cast", ("cast_signed", "cast_unsigned")) == "cast_unsigned"
    body = _case(op, "kind", [*_UNARY, *_BINARY, "select"]) if row.body == "kind" else row.body
    result = _result(b, body)
    if result.type != (element := b.block.args[-1].type):
        raise ValueError(f"gives {result.type} for an output of {element}")
    b.add(create("linalg.yield", [result]))
    return Region(b.block)


def _outline(region: Region) -> list[object]:
    """Equal for two bodies that compute the same, whichever classes their ops have."""
    numbers: dict[SSAValue, int] = {}
    found: list[object] = []
    for block in region.blocks:
        numbers.update({argument: n for n, argument in enumerate(block.args)})
        found.append(block.arg_types)
        for op in block.ops:
            found.append((name_of(op), [*map(numbers.get, op.operands)], tuple(op.result_types)))
            numbers.update({result: len(numbers) for result in op.results})
    return found


def give_body(op: Operation) -> None:
    """Leaves a named op with MLIR's body. xDSL's classes, and so its generic form, have others."""
    if not op.regions:
        op.add_region(body_of(op))
        return
    try:
        new, old = body_of(op), op.regions[0]
    except ValueError:
        return  # MLIR gives no meaning to these operands, so the body that it has stands.
    if _outline(new) == _outline(old) or name_of(op) == _IGNORES_CAST:
        return
    for block in list(old.blocks):
        old.erase_block(block, safe_erase=False)
    new.move_blocks(old)
