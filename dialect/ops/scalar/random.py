"""Random numbers from Philox4x32-10, as pure functions of a seed, an offset and an element."""

from collections.abc import Sequence
from typing import ClassVar, Self

from xdsl.ir import Attribute
from xdsl.irdl import irdl_op_definition, operand_def, result_def, traits_def, var_operand_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import Pure

from ...errors import either
from ...numerics.dtypes import I64, INDEX, UI64, Kind, dtype_of, dtypes_in, lane_dtype
from ...numerics.philox import uniform
from ...types.constants import Constant
from ...types.elements import is_tile, with_elements, without_tile
from ..base import NvOp, Simpler, Value, parse_attributes_and_type, parse_operands, type_of
from ..constant import constant_of
from ..folding import Simplifies


class RandomOp(NvOp):
    """With a tile of `index` as the element, it gives a tile."""

    TAKES_TILES: ClassVar[bool] = True
    PARAMETERS: ClassVar[tuple[str, ...]] = ()
    """What each of `parameters` is; they have the result's type, or its elements'."""

    seed = operand_def()
    offset = operand_def()
    element = operand_def()
    parameters = var_operand_def()
    result = result_def()

    traits = traits_def(Pure(), Simplifies())

    def __init__(self, operands: Sequence[Value], type: Attribute) -> None:
        seed, offset, element, *parameters = operands
        if is_tile(positions := type_of(element)):
            type = with_elements(positions, without_tile(type))
        super().__init__(operands=[seed, offset, element, parameters], result_types=[type])

    def check(self) -> None:
        type = self.result.type
        dtype = dtype_of(without_tile(type))
        if dtype is None or dtype.kind not in Kind.FLOAT:
            self.fail(f"gives {either(dtypes_in(Kind.FLOAT))}, not {type}")
        for value, role in ((self.seed, "the seed"), (self.offset, "the offset")):
            if dtype_of(value.type) not in (UI64, I64):
                self.fail(f"{role} must be ui64 or i64, not {value.type}")
        self.require_type(self.element, with_elements(type, INDEX.type), "the element")
        if len(self.parameters) != len(self.PARAMETERS):
            self.fail(self._usage())
        for value, role in zip(self.parameters, self.PARAMETERS, strict=True):
            self.require_type(value, type if is_tile(value.type) else without_tile(type), role)

    def folded_uniform(self) -> Simpler:
        known = [constant for constant in map(constant_of, self.operands) if constant]
        if len(known) < len(self.operands):
            return None
        seed, offset, element = (constant.codes[0] for constant in known[:3])
        ends, type = [constant.value for constant in known[3:]] or [0.0, 1.0], self.result.type
        return Constant(type, (uniform(seed, offset, element, lane_dtype(type), *ends),))

    @classmethod
    def _usage(cls) -> str:
        return "takes " + ", ".join(("the seed", "the offset", "the element", *cls.PARAMETERS))

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        position = parser.pos
        operands = parse_operands(parser)
        if len(operands) != 3 + len(cls.PARAMETERS):
            parser.raise_error(f"{cls.name}: {cls._usage()}", position)
        attributes, type = parse_attributes_and_type(parser)
        usual = (UI64.type, UI64.type, INDEX.type, type, type)
        values = [cls.resolve_any(parser, *pair) for pair in zip(operands, usual, strict=False)]
        return cls.create(operands=values, result_types=[type], attributes=attributes)

    def print(self, printer: Printer) -> None:
        self.print_syntax(printer, self.operands, [self.result.type])


class _StandardOp(RandomOp):
    def __init__(self, seed: Value, offset: Value, element: Value, type: Attribute) -> None:
        super().__init__([seed, offset, element], type)


@irdl_op_definition
class RngUniformOp(_StandardOp):
    """A uniform number from 0 up to, not including, 1. The seed and offset are `ui64` or `i64`.

    Like the ops below, it gives a tile if the element is a tile of `index`.

    Example: %r = nv.rng_uniform %seed, %offset, %i : f32
    """

    name = "nv.rng_uniform"

    def simplified(self) -> Simpler:
        return self.folded_uniform()


@irdl_op_definition
class RngNormalStandardOp(_StandardOp):
    """A normal number of mean 0 and deviation 1; always finite.

    Example: %r = nv.rng_normal_standard %seed, %offset, %i : f32
    """

    name = "nv.rng_normal_standard"


@irdl_op_definition
class RngUniformRangeOp(RandomOp):
    """A uniform number from `low` up to, not including, `high`.

    Example: %r = nv.rng_uniform_range %seed, %offset, %i, %low, %high : f32
    """

    name = "nv.rng_uniform_range"
    PARAMETERS: ClassVar[tuple[str, ...]] = ("the low end", "the high end")

    def __init__(self, seed: Value, offset: Value, element: Value, low: Value, high: Value) -> None:
        super().__init__([seed, offset, element, low, high], type_of(low))

    def simplified(self) -> Simpler:
        return self.folded_uniform()


@irdl_op_definition
class RngNormalGeneralOp(RandomOp):
    """A normal number of this mean and standard deviation.

    Example: %r = nv.rng_normal_general %seed, %offset, %i, %mean, %deviation : f32
    """

    name = "nv.rng_normal_general"
    PARAMETERS: ClassVar[tuple[str, ...]] = ("the mean", "the deviation")

    def __init__(
        self, seed: Value, offset: Value, element: Value, mean: Value, deviation: Value
    ) -> None:
        super().__init__([seed, offset, element, mean, deviation], type_of(mean))
