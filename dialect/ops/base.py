"""What all nv ops share: checks, the default syntax, and the lowest-architecture trait."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, NoReturn, Self, TypeAlias, cast

from xdsl.dialects.builtin import StringAttr
from xdsl.ir import Attribute, Block, IRNode, Operation, SSAValue
from xdsl.irdl import IRDLOperation, opt_prop_def
from xdsl.parser import Parser, UnresolvedOperand
from xdsl.printer import Printer
from xdsl.traits import OpTrait

from ..arch import Arch
from ..errors import OpError, either
from ..numerics.dtypes import dtype_of, lane_count, lane_type
from ..positions import locating
from ..types.axes import NO_AXES, ParallelTypeBitmap, ParallelTypeBitmapAttr
from ..types.constants import Constant
from ..types.elements import is_tile, scalar_type
from ..types.layout import type_problem
from .functions import verify_device_function

Value: TypeAlias = SSAValue | Operation
"""A value, or an op that has one result."""


class Inlined(NamedTuple):
    """A block of the op runs once in its place, and its terminator gives the results."""

    block: Block
    arguments: Sequence[SSAValue] = ()
    skipped: int = 0
    """How many of the terminator's first operands are no results."""


Simpler: TypeAlias = Constant | Operation | Inlined | Sequence[SSAValue] | None
"""A constant, a new op, a block, or existing values; None if nothing is simpler."""


@dataclass(frozen=True)
class NeedsArch(OpTrait):
    """The lowest architecture that has this op."""

    arch: str

    def needed_by(self, op: Operation) -> Arch:
        return Arch.named(self.arch)


class NvOp(IRDLOperation):
    """An op of device code.

    The default syntax is `operands attributes : operand types -> result types`. A property whose
    name starts with `nv.` is written among the attributes.
    """

    TAKES_TILES: ClassVar[bool] = False
    """Whether an operand or a result may be a tile."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if isinstance(parse := cls.__dict__.get("parse"), classmethod):
            cls.parse = classmethod(locating(parse.__func__))  # pyright: ignore

    def __init__(self, *, operands: Sequence[object] | None = None, **others: Any) -> None:
        super().__init__(operands=[*map(_values_of, operands or ())], **others)

    def __post_init__(self) -> None:
        if self.attributes:
            self._adopt_properties()
        super().__post_init__()

    def _adopt_properties(self) -> None:
        for name in self.get_irdl_definition().properties:
            if name.startswith("nv.") and name in self.attributes:
                self.properties[name] = self.attributes.pop(name)

    def check(self) -> None:
        """Verifies this op's own rules, once its types are known to be supported."""

    def check_constant_indices(self) -> None:
        """Fails on one that is out of bounds. Called only where the op is sure to be executed."""

    def simplified(self) -> Simpler:
        """What gives the same bits more cheaply, for an op with the trait `Simplifies`."""

    def before_replacement(self) -> None:
        """Called once it is settled that what `simplified` gave takes the op's place."""

    def limits_constant(self, position: int) -> bool:
        """Whether `check` refuses some constants as this operand, even in code that never runs."""
        return False

    def verify_(self) -> None:
        for value in (*self.operands, *self.results):
            if is_tile(value.type):
                if not self.TAKES_TILES:
                    self.fail(
                        f"works on one thread's values, not on a tile ({value.type}); "
                        "pass the elements through a shared buffer, or use nv.item"
                    )
            elif problem := type_problem(value.type):
                self.fail(problem)
        self.check()
        # A func.func is not ours to extend, so its last nv op checks the whole of it.
        function = self.parent_op()
        if function is not None and function.name == "func.func":
            later = self.next_op
            while later is not None and not isinstance(later, NvOp):
                later = later.next_op
            if later is None:
                verify_device_function(function)

    def fail(self, message: str) -> NoReturn:
        raise OpError(self, message)

    def require_type(self, value: SSAValue, type: Attribute, role: str) -> None:
        if value.type != type:
            self.fail(f"{role} must be {type}, not {value.type}{_cast_advice(value.type, type)}")

    def require_result(self, type: Attribute) -> None:
        if self.results[0].type != type:
            self.fail(f"the result must be {type}, not {self.results[0].type}")

    def require_word(self, word: StringAttr | None, legal: Collection[str], role: str) -> None:
        if word is not None and word.data not in legal:
            self.fail(f"{role} must be {either(legal)}, not '{word.data}'")

    def is_structurally_equivalent(
        self, other: IRNode, context: dict[IRNode | SSAValue, IRNode | SSAValue] | None = None
    ) -> bool:
        # xDSL ignores result types, so CSE would merge regions that cast through different types.
        return (
            isinstance(other, Operation)
            and self.result_types == other.result_types
            and super().is_structurally_equivalent(other, context)
        )

    @classmethod
    def resolve(cls, parser: Parser, operand: UnresolvedOperand, type: Attribute) -> SSAValue:
        """The operand, which must have the type that the op's syntax states."""
        value = cls.resolve_any(parser, operand, type)
        if value.type != type:
            parser.raise_error(
                f"{cls.name}: {operand.span.text} is {value.type}, but is used as {type}"
                f"{_cast_advice(value.type, type)}",
                operand.span,
            )
        return value

    @staticmethod
    def resolve_any(parser: Parser, operand: UnresolvedOperand, usual: Attribute) -> SSAValue:
        """The operand with the type that it was defined with, which the verifier will judge."""
        values = parser.ssa_values.get(operand.operand_name, ())
        if operand.index < len(values):
            return values[operand.index]
        return parser.resolve_operand(operand, usual)

    @classmethod
    def resolve_all(
        cls, parser: Parser, operands: Sequence[UnresolvedOperand], types: Sequence[Attribute]
    ) -> list[SSAValue]:
        if len(operands) != len(types):
            parser.raise_error(
                f"{cls.name}: expected a type for each of the {len(operands)} operands, "
                f"not {len(types)}",
                operands[0].span if operands else None,
            )
        return [cls.resolve(parser, *pair) for pair in zip(operands, types, strict=True)]

    @classmethod
    def parse_typed_operands(cls, parser: Parser) -> tuple[list[SSAValue], dict[str, Attribute]]:
        """Parses `operands attributes : types`."""
        operands = parse_operands(parser)
        attributes = parser.parse_optional_attr_dict()
        if not operands:
            return [], attributes
        parser.parse_punctuation(":", " and the operands' types")
        return cls.resolve_all(parser, operands, parse_types(parser)), attributes

    def print_typed_operands(self, printer: Printer, operands: Sequence[SSAValue]) -> None:
        self.print_syntax(printer, operands, [operand.type for operand in operands])

    def print_syntax(
        self, printer: Printer, operands: Sequence[SSAValue], types: Sequence[Attribute]
    ) -> None:
        """Prints `operands attributes : types`."""
        if operands:
            printer.print_string(" ")
            printer.print_list(operands, printer.print_ssa_value)
        self.print_attributes(printer)
        if types:
            printer.print_string(" : ")
            printer.print_list(types, printer.print_attribute)

    @classmethod
    @locating
    def parse(cls, parser: Parser) -> Self:  # pyright: ignore[reportIncompatibleMethodOverride]
        operands, attributes = cls.parse_typed_operands(parser)
        results = parse_types(parser) if parser.parse_optional_punctuation("->") else []
        return cls.create(operands=operands, result_types=results, attributes=attributes)

    def print(self, printer: Printer) -> None:
        self.print_typed_operands(printer, self.operands)
        if self.results:
            printer.print_string(" -> ")
            printer.print_list(self.result_types, printer.print_attribute)

    def with_attributes(self, attributes: Mapping[str, Attribute]) -> Self:
        self.attributes.update(attributes)
        self._adopt_properties()
        return self

    def print_attributes(self, printer: Printer, with_keyword: bool = False) -> None:
        own = sorted(item for item in self.properties.items() if item[0].startswith("nv."))
        printer.print_op_attributes(self.attributes | dict(own), print_keyword=with_keyword)


class ReplicableOp(NvOp):
    """An op that a grid reduction needs in every block, though it stands outside their loops."""

    each = opt_prop_def(ParallelTypeBitmapAttr, prop_name="nv.each")
    """The axes along which every block that reaches it executes it."""


def axes_in(property: ParallelTypeBitmapAttr | None) -> ParallelTypeBitmap:
    return NO_AXES if property is None else property.data


def replicated_along(op: Operation) -> ParallelTypeBitmap:
    return axes_in(op.each) if isinstance(op, ReplicableOp) else NO_AXES


def _cast_advice(found: Attribute, wanted: Attribute) -> str:
    if is_tile(wanted):
        if not is_tile(found):
            return "; nv.splat makes a tile of a scalar" if dtype_of(found) else ""
        if found.shape != wanted.shape:
            return "; nothing broadcasts silently, so write an nv.broadcast"
        if found.element == wanted.element:
            return "; nv.convert_layout changes a layout"
        found, wanted = scalar_type(found), scalar_type(wanted)
    if not (dtype_of(lane_type(found)) and dtype_of(lane_type(wanted))):
        return ""
    if lane_count(found) == lane_count(wanted):
        return "; nothing converts silently, so write an nv.cast"
    return "; nv.splat makes a vector of a scalar" if lane_count(found) is None else ""


def value_of(operand: Any) -> SSAValue:
    """It takes the builder's terms too."""
    if isinstance(operand, SSAValue):
        return cast(SSAValue, operand)
    if isinstance(operand, Operation):
        return SSAValue.get(operand)
    if not isinstance(value := getattr(operand, "value", None), SSAValue):
        advice = "; `constant` makes one of a number" * isinstance(operand, int | float)
        raise TypeError(f"an operand must be a value or a term, not {operand!r}{advice}")
    return cast(SSAValue, value)


def _values_of(operand: Any) -> SSAValue | list[SSAValue] | None:
    if (
        isinstance(operand, SSAValue)
        or hasattr(operand, "value")
        or not isinstance(operand, Iterable)
    ):
        return None if operand is None else value_of(operand)
    return [*map(value_of, cast(Iterable[object], operand))]


def type_of(value: Value) -> Attribute:
    return value_of(value).type


def word_property(word: str | None) -> StringAttr | None:
    return None if word is None else StringAttr(word)


def parse_operands(parser: Parser) -> list[UnresolvedOperand]:
    """Parses operands separated by commas, if there are any.

    A name followed by `=`, or by more names and `=`, is the next op's result and is left alone.
    """
    if _at_result_list(parser):
        return []
    return (
        parser.parse_optional_undelimited_comma_separated_list(
            parser.parse_optional_unresolved_operand, parser.parse_unresolved_operand
        )
        or []
    )


def _at_result_list(parser: Parser) -> bool:
    return _RESULT_LIST.match(parser.lexer.input.content, parser.pos) is not None


_RESULT = r"%[\w$.-]+(?:\s*:\s*\d+)?\s*"
_RESULT_LIST = re.compile(rf"{_RESULT}(?:,\s*{_RESULT})*=")


def parse_types(parser: Parser) -> list[Attribute]:
    return parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_type)


def parse_attributes_and_type(parser: Parser) -> tuple[dict[str, Attribute], Attribute]:
    """Parses `attributes : type`."""
    attributes = parser.parse_optional_attr_dict()
    parser.parse_punctuation(":", " and a type")
    return attributes, parser.parse_type()


def print_word(printer: Printer, word: StringAttr | None) -> None:
    if word is not None:
        printer.print_string(f" {word.data}")


def parse_word(parser: Parser, op_name: str, legal: Collection[str]) -> StringAttr:
    """Parses a word that an op requires. The verifier judges which word it is."""
    word = parser.parse_optional_identifier()
    if word is None or "." in word:
        parser.raise_error(f"{op_name}: expected {either(legal)}")
    return StringAttr(word)
