"""The bases of scalar ops, which work on scalars and, element by element, on vectors and tiles."""

from collections.abc import Mapping
from functools import cache
from typing import ClassVar, Literal, NamedTuple, Self, TypeAlias

from xdsl.dialects.builtin import i1
from xdsl.ir import Attribute, Block, Operation
from xdsl.irdl import operand_def, result_def, traits_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import Pure

from ...errors import counted, either
from ...numerics.codes import convert
from ...numerics.dtypes import (
    DTYPES,
    DType,
    Kind,
    dtype_of,
    lane_count,
    lane_dtype,
    lane_type,
)
from ...numerics.exact import Functions
from ...numerics.spelling import Spelling
from ...types.constants import Constant, evaluate
from ...types.elements import scalar_type, with_elements, without_tile
from ..base import NvOp, Simpler, Value, parse_attributes_and_type, parse_operands, value_of
from ..constant import element_constant_of
from ..folding import Simplifies

Spellings: TypeAlias = Mapping[Kind, Spelling]

_LAWFUL = Kind.INTEGER | Kind.BOOL
_ADVICE = {
    Kind.STORAGE: "; it only stores values, so nv.cast it to f32 first",
    Kind.SMALL: "; it only stores values, so nv.cast it to i32 first",
    Kind.BOOL: "; nv.cast it to an integer, or use a logical or bitwise op",
    Kind.ADDRESS: "; nv.cast it to ui32 first",
}


class Laws(NamedTuple):
    """What holds of an op on integers or booleans. -1 stands for all ones."""

    neutral: int | None = None
    """A right operand that leaves the left one as it is."""
    absorbing: tuple[int, int] | None = None
    """A right operand, and the result that it always gives."""
    commutes: bool = False
    with_itself: int | Literal["itself"] | None = None
    """The result when both operands are one value."""
    undoes_itself: bool = False


class ScalarOp(NvOp):
    """An op whose operands all have one type: `%r = nv.add %a, %b : f32`.

    `CUDA` maps each kind of dtype that the op accepts to its spelling. The verifier, the emitter,
    the reference and the test sweep all read it. `EXACT` maps each kind for which the result is
    exactly defined to the function that folds it.
    """

    TAKES_TILES: ClassVar[bool] = True
    CUDA: ClassVar[Spellings]
    EXACT: ClassVar[Functions] = {}
    LAWS: ClassVar[Laws | None] = None

    result = result_def()

    traits = traits_def(Pure(), Simplifies())

    def __init__(self, *operands: Value) -> None:
        values = [value_of(operand) for operand in operands]
        # No operand is optional or variadic, so IRDL's slow sorting of them can be skipped.
        Operation.__init__(self, operands=values, result_types=[self.result_type(values[0].type)])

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
        dtype = dtype_of(scalar_type(first.type))
        if dtype is None or self.spelling(dtype) is None:
            advice = _ADVICE.get(dtype.kind, "") if dtype else ""
            legal = either(_spellings_by_dtype(type(self)))
            self.fail(f"does not take {first.type}{advice}. It takes {legal}")
        for position, other in enumerate(others, 2):
            self.require_type(other, first.type, f"operand {position}")
        self.require_result(self.result_type(first.type))

    @classmethod
    def evaluate(cls, *operands: Constant) -> Constant:
        """The result for constants of one type; raises ValueError unless it is exactly defined."""
        if len(operands) != cls.arity() or any(o.type != operands[0].type for o in operands):
            raise ValueError(f"{cls.name} takes {counted(cls.arity(), 'constant')} of one type")
        dtype = dtype_of(lane_type(operands[0].type))
        if dtype is None or cls.spelling(dtype) is None:
            raise ValueError(f"{cls.name} does not take {operands[0].type}")
        return evaluate(cls.EXACT, operands, cls.result_type(operands[0].type))

    def simplified(self) -> Simpler:
        operands = tuple(self.operands)
        known = [constant for constant in map(element_constant_of, operands) if constant]
        if len(known) == len(operands):
            return evaluate(self.EXACT, known, without_tile(self.result.type))
        laws = self.LAWS
        if laws is None or lane_dtype(without_tile(operands[0].type)).kind not in _LAWFUL:
            return None
        if len(operands) == 1:
            inner = operands[0].owner
            return (
                tuple(inner.operands)
                if laws.undoes_itself and isinstance(inner, type(self))
                else None
            )
        a, b = operands
        if a is b and laws.with_itself is not None:
            return (a,) if laws.with_itself == "itself" else self._filled(laws.with_itself)
        for left, right in ((a, b), (b, a)) if laws.commutes else ((a, b),):
            if constant := element_constant_of(right):
                if laws.neutral is not None and constant == self._filled(laws.neutral):
                    return (left,)
                if laws.absorbing and constant == self._filled(laws.absorbing[0]):
                    return None if self._may_reduce() else self._filled(laws.absorbing[1])
        return None

    def _may_reduce(self) -> bool:
        """As a constant, a step of a reduction would no longer be one."""
        owners = [value.owner for value in self.operands]
        if not any(isinstance(o, Block | type(self)) or o.regions for o in owners):
            return False
        outer = self.parent_op()
        while outer is not None and not (outer.results and getattr(outer, "parallel", None)):
            outer = outer.parent_op()
        return outer is not None

    def _filled(self, number: int) -> Constant:
        type = without_tile(self.result.type)
        return Constant(type, (convert(number, lane_dtype(type)) or 0,) * (lane_count(type) or 1))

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
        return with_elements(operand, i1)


class ComparisonOp(BinaryOp):
    @classmethod
    def result_type(cls, operand: Attribute) -> Attribute:
        return with_elements(operand, i1)


class PartOp(UnaryOp):
    """An op that takes a complex number to the type of its parts."""

    @classmethod
    def result_type(cls, operand: Attribute) -> Attribute:
        dtype = dtype_of(without_tile(operand))
        return with_elements(operand, dtype.part.type) if dtype and dtype.part else operand
