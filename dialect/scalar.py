"""The bases of scalar ops, which work on scalars and, lane by lane, on vectors."""

from collections.abc import Mapping
from functools import cache
from typing import ClassVar, Self, TypeAlias

from xdsl.dialects.builtin import i1
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import operand_def, result_def, traits_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import Pure

from .base import NvOp, Value, parse_attributes_and_type, parse_operands
from .dtypes import DTYPES, DType, Kind, dtype_of, lane_type, shaped_like
from .errors import counted, either
from .spelling import Spelling

Spellings: TypeAlias = Mapping[Kind, Spelling]

_ADVICE = {
    Kind.STORAGE: "; it only stores values, so nv.cast it to f32 first",
    Kind.BOOL: "; nv.cast it to an integer, or use a logical or bitwise op",
    Kind.ADDRESS: "; nv.cast it to ui32 first",
}


class ScalarOp(NvOp):
    """An op whose operands all have one type: `%r = nv.add %a, %b : f32`.

    `CUDA` maps each kind of dtype that the op accepts to its spelling. The verifier, the emitter,
    the reference and the test sweep all read it.
    """

    CUDA: ClassVar[Spellings]

    result = result_def()

    traits = traits_def(Pure())

    def __init__(self, *operands: Value) -> None:
        values = [SSAValue.get(operand) for operand in operands]
        super().__init__(operands=values, result_types=[self.result_type(values[0].type)])

    @classmethod
    def result_type(cls, operand: Attribute) -> Attribute:
        return operand

    @classmethod
    def arity(cls) -> int:
        return len(cls.get_irdl_definition().operands)

    @classmethod
    def spelling(cls, dtype: DType) -> Spelling | None:
        """How the op is written for this dtype; None if the dtype is not allowed."""
        return _spellings_by_dtype(cls).get(dtype)

    def check(self) -> None:
        first, *others = self.operands
        dtype = dtype_of(lane_type(first.type))
        if dtype is None or self.spelling(dtype) is None:
            advice = _ADVICE.get(dtype.kind, "") if dtype else ""
            legal = either(_spellings_by_dtype(type(self)))
            self.fail(f"does not take {first.type}{advice}. It takes {legal}")
        for position, other in enumerate(others, 2):
            self.require_type(other, first.type, f"operand {position}")
        self.require_result(self.result_type(first.type))

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        position = parser.pos
        operands = parse_operands(parser)
        if len(operands) != cls.arity():
            parser.raise_error(
                f"{cls.name}: takes {counted(cls.arity(), 'operand')}, not {len(operands)}",
                position,
            )
        attributes, type = parse_attributes_and_type(parser)
        return cls.create(
            operands=[cls.resolve(parser, operand, type) for operand in operands],
            result_types=[cls.result_type(type)],
            attributes=attributes,
        )

    def print(self, printer: Printer) -> None:
        self.print_syntax(printer, self.operands, [self.operands[0].type])


@cache
def _spellings_by_dtype(op: type[ScalarOp]) -> dict[DType, Spelling]:
    return {
        dtype: spelling
        for dtype in DTYPES
        for kinds, spelling in op.CUDA.items()
        if dtype.kind in kinds
    }


class UnaryOp(ScalarOp):
    input = operand_def()

    def __init__(self, input: Value) -> None:
        super().__init__(input)


class BinaryOp(ScalarOp):
    lhs = operand_def()
    rhs = operand_def()

    def __init__(self, lhs: Value, rhs: Value) -> None:
        super().__init__(lhs, rhs)


class TernaryOp(ScalarOp):
    first = operand_def()
    second = operand_def()
    third = operand_def()

    def __init__(self, first: Value, second: Value, third: Value) -> None:
        super().__init__(first, second, third)


class PredicateOp(UnaryOp):
    @classmethod
    def result_type(cls, operand: Attribute) -> Attribute:
        return shaped_like(operand, i1)


class ComparisonOp(BinaryOp):
    @classmethod
    def result_type(cls, operand: Attribute) -> Attribute:
        return shaped_like(operand, i1)


class PartOp(UnaryOp):
    """An op that takes a complex number to the type of its parts."""

    @classmethod
    def result_type(cls, operand: Attribute) -> Attribute:
        dtype = dtype_of(operand)
        return dtype.part.type if dtype and dtype.part else operand
