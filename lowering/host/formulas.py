"""Launch formulas as host IR."""

from collections import ChainMap
from collections.abc import Callable, Hashable, Sequence
from typing import TypeAlias, cast

from xdsl.dialects.builtin import MemRefType, i1, i64
from xdsl.ir import Operation, SSAValue

from ... import dialect as nv
from ...dialect.abi.formula import Formula, parse_formula
from ...dialect.abi.size_ranges import HIGHEST, LOWEST, SizeRange
from ...dialect.builder.op_builder import OpBuilder
from ...dialect.ops.constant import constant_integer
from ...dialect.ops.host.arithmetic import ARITHMETIC, FORMULA_OPS
from ...dialect.types.layout import sizes_of

Number: TypeAlias = int | SSAValue
Made: TypeAlias = ChainMap[Hashable, SSAValue]
"""The values that are in scope, by what they compute."""

_CLASSES: dict[str, type[Operation]] = {op.name: op for op in nv.NV.operations}
_COMPARISONS = (nv.EqOp, nv.GeOp, nv.LeOp)


class Formulas:
    """Numbers are folded as they are made, and an op that is already in scope is used again."""

    def __init__(self, builder: OpBuilder, arguments: Sequence[SSAValue], made: Made) -> None:
        self.builder: OpBuilder = builder
        self._arguments = arguments
        self._made: Made = made

    def number(self, formula: str) -> Number:
        return self._evaluate(parse_formula(formula))

    def bounds(self, range: SizeRange) -> list[Number]:
        """The comparisons that together say whether the formula is within the range."""
        number, low, high = self.number(range.formula), range.low, range.high
        if isinstance(number, int):
            return [range.has(number)]
        if low == high:
            return [self.apply(nv.EqOp, number, low)]
        sides = (nv.GeOp, low, LOWEST), (nv.LeOp, high, HIGHEST)
        return [self.apply(op, number, bound) for op, bound, free in sides if bound != free]

    def _evaluate(self, formula: Formula) -> Number:
        if isinstance(formula, int):
            return formula
        name, operands = formula.function, [*map(self._evaluate, formula.operands)]
        if name in FORMULA_OPS:
            return self.apply(_CLASSES[FORMULA_OPS[name]], *operands)
        return self.leaf(name, cast(list[int], operands))

    def leaf(self, name: str, positions: Sequence[int]) -> Number:
        """A size or an argument."""
        value = self._arguments[positions[0]]
        return self._size(value, positions[1]) if name == "size" else self._widened(value)

    def _size(self, buffer: SSAValue, dimension: int) -> Number:
        if (size := sizes_of(cast(MemRefType, buffer.type))[dimension]) is not None:
            return size
        return self._widened(self.once((buffer, dimension), lambda: nv.DimOp(buffer, dimension)))

    def _widened(self, value: SSAValue) -> Number:
        if (number := constant_integer(value)) is not None:
            return number
        return value if value.type == i64 else self.once(value, lambda: nv.CastOp(value, i64))

    def option(self, name: str, default: Number | None) -> SSAValue:
        operand = None if default is None else self.value(default)
        return self.once((name, operand), lambda: nv.OptionOp(name, operand))

    def apply(self, op: type[Operation], *operands: Number) -> Number:
        if all(isinstance(each, int) for each in operands):
            return ARITHMETIC[op.name](*operands)
        values = [*map(self.value, operands)]
        type = i1 if op in _COMPARISONS else i64
        return self.once((op, *values), lambda: op.create(operands=values, result_types=[type]))

    def value(self, number: Number) -> SSAValue:
        if not isinstance(number, int):
            return number
        clamped = min(max(number, LOWEST), HIGHEST)
        return self.once(clamped, lambda: nv.ConstantOp(clamped, i64))

    def once(self, key: Hashable, make: Callable[[], Operation]) -> SSAValue:
        if key not in self._made:
            self._made[key] = self.builder.value(make())
        return self._made[key]
