"""A small language for the custom syntax of MLIR's ops.

    form("memref", "load", "%T [ %index* ] attrs : T", "element(T)", inherent="nontemporal")

reads `memref.load %x[%i, %j] : memref<4x4xf32>`. The words of a format are:

    T  T*  T()    a type; a list of types; one type, or a list in parentheses. Any capital will do.
    %T  %T*       an operand of that type; a list of operands. A type is a capital, a name in
                  `_FIXED_TYPES`, or a function in `TYPE_FUNCTIONS` of a capital.
    $name:kind    a property, which `KINDS[kind]` reads
    $name         an optional keyword, which sets the unit property of that name
    attrs         an optional dictionary of attributes
    region  ^     a region, and a successor
    (? ... )?     an optional group, which is read if its first word is there

Any other word stands for itself. Operands come in the order in which they are written, and an op
with more than one group of varying length gets `operandSegmentSizes`.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import TypeAlias, TypeVar, cast

from xdsl.dialects.builtin import (
    ComplexType,
    IndexType,
    IntegerAttr,
    IntegerType,
    ShapedType,
    StringAttr,
    SymbolRefAttr,
    TensorType,
    UnitAttr,
    VectorType,
    i1,
    i32,
    i64,
)
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.parser import Parser, UnresolvedOperand
from xdsl.utils.mlir_lexer import MLIRTokenKind

from ..dialect.errors import counted, either, name_of
from .scanner import Scanner
from .unregistered import array, enum, op_class

DYNAMIC = -(2**63)
INDEX = IndexType()

Types: TypeAlias = Attribute | list[Attribute]
"""One type for all operands of a group, or one for each."""
Step: TypeAlias = Callable[["OpReader"], object]
_Item = TypeVar("_Item")


@dataclass(frozen=True)
class Form:
    read: Step
    inherent: frozenset[str]
    """The attributes that MLIR holds as properties."""
    defaults: Mapping[str, tuple[str, str] | Attribute]
    """Properties that an op has even if they are not written. A pair is for `enum`."""


FORMS: dict[str, Form] = {}


def form(
    dialect: str,
    names: str,
    format: str | Step,
    results: str = "",
    inherent: str = "",
    **defaults: tuple[str, str] | Attribute,
) -> None:
    """`format` may be a function that reads the op, and `results` has a type for each result."""

    def read(r: OpReader) -> None:
        r.read(format) if isinstance(format, str) else format(r)
        for result in results.split():
            types = r.types_of(result)
            r.results += types if isinstance(types, list) else [types]

    words = format.split() if isinstance(format, str) else ()
    written = (word[1:].partition(":")[0] for word in words if word[0] == "$")
    row = Form(read, frozenset([*inherent.split(), *written, *defaults]), defaults)
    FORMS.update({f"{dialect}.{name}": row for name in names.split()})


def reads(
    dialect: str, names: str, inherent: str = "", **defaults: tuple[str, str] | Attribute
) -> Callable[[Step], Step]:
    def register(read: Step) -> Step:
        form(dialect, names, read, "", inherent, **defaults)
        return read

    return register


def create(
    name: str,
    operands: Sequence[SSAValue] = (),
    results: Sequence[Attribute] = (),
    attributes: Mapping[str, Attribute] = {},
    properties: Mapping[str, Attribute] = {},
    regions: Sequence[Region] = (),
    successors: Sequence[Block] = (),
) -> Operation:
    """The op as MLIR's generic form has it, where inherent attributes are properties."""
    row, own = FORMS[name], dict(properties)
    for key, value in row.defaults.items():
        if key not in own:
            own[key] = enum(*value) if isinstance(value, tuple) else value
    others: dict[str, Attribute] = {}
    for key, value in attributes.items():
        (own if key in row.inherent else others)[key] = value
    return op_class(name).create(
        operands=operands,
        result_types=results,
        properties=own,
        attributes=others,
        regions=regions,
        successors=successors,
    )


class OpReader:
    """The parts of one op, as they are read."""

    def __init__(self, parser: Scanner, name: str) -> None:
        self.parser, self.name = parser, name
        self.groups: list[tuple[Sequence[UnresolvedOperand], str | Types]] = []
        self.varying = 0
        """How many of the groups of operands can vary in length."""
        self.types: dict[str, Types] = {}
        self.results: list[Attribute] = []
        self.properties: dict[str, Attribute] = {}
        self.attributes: dict[str, Attribute] = {}
        self.regions: list[Region] = []
        self.successors: list[Block] = []

    def read(self, format: str) -> None:
        for step in _compiled(format):
            step(self)

    def add(self, operands: Sequence[UnresolvedOperand], types: str | Types) -> None:
        """A group of varying length."""
        self.groups.append((operands, types))
        self.varying += 1

    def type(self, variable: str) -> Attribute:
        return cast(Attribute, self.types[variable])

    def type_list(self, variable: str) -> list[Attribute]:
        return cast(list[Attribute], self.types.get(variable, []))

    def types_of(self, expression: str) -> Types:
        if len(expression) == 1:
            return self.types.get(expression, [])
        if expression in _FIXED_TYPES:
            return _FIXED_TYPES[expression]
        function, _, variable = expression[:-1].partition("(")
        return TYPE_FUNCTIONS[function](self.type(variable))

    def list_in(self, brackets: str, item: Callable[[], _Item]) -> list[_Item]:
        self.parser.require(brackets[0])
        if self.parser.accept(brackets[1]):
            return []
        items = self.parser.separated(item)
        self.parser.require(brackets[1])
        return items

    def mixed(self, brackets: str) -> Attribute:
        """A list of numbers and index operands, with a mark in place of each operand."""
        operands: list[UnresolvedOperand] = []

        def item() -> int:
            if not self.parser.is_at_operand():
                return self.parser.parse_integer(allow_boolean=False)
            operands.append(self.parser.operand())
            return DYNAMIC

        self.add(operands, INDEX)
        return array(self.list_in(brackets, item))

    def argument(self, type: Attribute | None = None) -> Parser.Argument:
        """A block argument. Without a type, it is written with its own."""
        parse = self.parser.parse_argument
        argument = parse() if type is None else parse(expect_type=False).resolve(type)
        self.parser.parse_optional_location()
        return argument

    def assignments(self) -> tuple[list[Parser.UnresolvedArgument], list[UnresolvedOperand]]:
        """`(%a = %x, %b = %y)`."""

        def item() -> tuple[Parser.UnresolvedArgument, UnresolvedOperand]:
            argument = self.parser.parse_argument(expect_type=False)
            self.parser.require("=")
            return argument, self.parser.operand()

        pairs = self.list_in("()", item)
        return [pair[0] for pair in pairs], [pair[1] for pair in pairs]

    def typed(
        self, arguments: Sequence[Parser.UnresolvedArgument], types: Sequence[Attribute]
    ) -> list[Parser.Argument]:
        if len(arguments) != len(types):
            self.parser.raise_error(f"needs {counted(len(arguments), 'type')}, not {len(types)}")
        return [argument.resolve(type) for argument, type in zip(arguments, types, strict=True)]

    def region(self, arguments: Sequence[Parser.Argument] = (), end: str | None = None) -> Region:
        """`end` is the terminator that need not be written."""
        region = self.parser.parse_region(arguments or None)
        if end:
            if not region.blocks:
                region.add_block(Block())
            last = region.blocks[-1].last_op
            if last is None or name_of(last) != end:
                inner = [Region(Block())] if end == "scf.forall.in_parallel" else []
                region.blocks[-1].add_op(self.implied(create(end, regions=inner)))
        self.regions.append(region)
        return region

    def implied(self, op: Operation) -> Operation:
        """An op that is not written has the position of the one that implies it."""
        op.location = self.parser.op_location()
        return op

    def operands(self) -> list[SSAValue]:
        found: list[SSAValue] = []
        for operands, given in self.groups:
            if not operands:
                continue
            types = self.types_of(given) if isinstance(given, str) else given
            if not isinstance(types, list):
                types = [types] * len(operands)
            elif len(types) != len(operands):
                message = (
                    f"has {counted(len(operands), 'operand')} for {counted(len(types), 'type')}"
                )
                self.parser.raise_error(message, operands[0].span)
            found += map(self.parser.resolve_operand, operands, types)
        return found

    def finish(self) -> Operation:
        if self.varying > 1:
            sizes = [len(operands) for operands, _ in self.groups]
            self.properties["operandSegmentSizes"] = array(sizes, i32)
            self.attributes.pop("operandSegmentSizes", None)
        parts = self.results, self.attributes, self.properties, self.regions, self.successors
        return create(self.name, self.operands(), *parts)


def element_of(type: Attribute) -> Attribute:
    if (element := getattr(type, "element_type", None)) is None:
        raise ValueError(f"needs a type that has elements, not {type}")
    return element


def shape_of(type: Attribute) -> tuple[int, ...]:
    if not isinstance(type, ShapedType):
        raise ValueError(f"needs a ranked type, not {type}")
    return type.get_shape()


def _booleans_like(type: Attribute) -> Attribute:
    if isinstance(type, VectorType):
        vector = cast(VectorType, type)
        return VectorType(i1, vector.shape, vector.scalable_dims)
    if isinstance(type, TensorType):
        tensor = cast(TensorType, type)
        return TensorType(i1, tensor.shape, tensor.encoding)
    return i1


def _part_of(type: Attribute) -> Attribute:
    if not isinstance(type, ComplexType):
        raise ValueError(f"needs a complex type, not {type}")
    return element_of(cast(Attribute, type))


_FIXED_TYPES: dict[str, Attribute] = {"index": INDEX, "i1": i1, "i32": i32}
TYPE_FUNCTIONS: dict[str, Callable[[Attribute], Types]] = {
    "element": element_of,
    "part": _part_of,
    "bool": _booleans_like,
}


def _string(r: OpReader) -> Attribute:
    if r.parser.token.kind not in (MLIRTokenKind.STRING_LIT, MLIRTokenKind.BYTES_LIT):
        r.parser.raise_error("expected a string")
    return r.parser.parse_optional_bytes_attribute() or StringAttr(r.parser.parse_str_literal())


KINDS: dict[str, Callable[[OpReader], Attribute]] = {
    "attribute": lambda r: r.parser.parse_attribute(),
    "list": lambda r: r.parser.list_attribute(),
    "unit": lambda r: UnitAttr(),
    "string": _string,
    "name": lambda r: r.parser.parse_symbol_name(),
    "symbol": lambda r: SymbolRefAttr(r.parser.parse_symbol_name()),
    "i32": lambda r: IntegerAttr(r.parser.parse_integer(), i32),
    "i64": lambda r: IntegerAttr(r.parser.parse_integer(), i64),
    "index": lambda r: IntegerAttr(r.parser.parse_integer(), INDEX),
    "array": lambda r: array(r.list_in("[]", r.parser.parse_integer)),
    "array32": lambda r: array(r.list_in("[]", r.parser.parse_integer), i32),
    "mixed": lambda r: r.mixed("[]"),
    "mixed()": lambda r: r.mixed("()"),
}
_CASES: dict[str, list[str]] = {}


def case_of(r: OpReader, kind: str) -> str:
    if (word := r.parser.token.text.strip('"')) not in _CASES[kind]:
        r.parser.raise_error(f"expected {either(_CASES[kind])}")
    r.parser.consume()
    return word


def numbered_enum(kind: str, cases: str, type: IntegerType = i64) -> None:
    """A kind of property that is written as a keyword, and held as its position in `cases`."""
    _CASES[kind] = cases.split()
    KINDS[kind] = lambda r: IntegerAttr(_CASES[kind].index(case_of(r, kind)), type)


def named_enum(kind: str, name: str, cases: str) -> None:
    """A kind of property that is written as a keyword, and held as the attribute `name`."""
    _CASES[kind] = cases.split()
    KINDS[kind] = lambda r: enum(name, case_of(r, kind))


@cache
def _compiled(format: str) -> list[Step]:
    return [step for _, step in _steps(iter(format.split()))]


def _steps(words: Iterator[str]) -> Iterator[tuple[list[str], Step]]:
    """Each step, with the words that it was made from."""
    for word in words:
        if word == ")?":
            return
        if word == "(?":
            inner = list(_steps(words))
            own = [word for words, _ in inner for word in words]
            yield own, _optional(own, [step for _, step in inner])
        else:
            yield [word], _step(word)


def _optional(words: Sequence[str], steps: Sequence[Step]) -> Step:
    first, groups = words[0], sum(word[0] == "%" for word in words)
    starts = _CASES.get(first.partition(":")[2], [first])

    def read(r: OpReader) -> None:
        varying = r.varying + groups
        if r.parser.is_at_operand() if first[0] == "%" else r.parser.token.text in starts:
            for step in steps:
                step(r)
        else:
            r.groups += [((), INDEX)] * groups
        r.varying = varying

    return read


def _step(word: str) -> Step:
    head, rest = word[0], word[1:]
    if head == "%" and rest.endswith("*"):
        return lambda r: r.add(r.parser.operand_list(), rest[:-1])
    if head == "%":
        return lambda r: r.groups.append(([r.parser.operand()], rest))
    if head == "$" and ":" in rest:
        name, _, kind = rest.partition(":")
        return lambda r: r.properties.__setitem__(name, KINDS[kind](r))
    if head == "$":
        return lambda r: r.parser.accept(rest) and r.properties.__setitem__(rest, UnitAttr())
    if head.isupper():
        read = {"": Scanner.parse_type, "*": Scanner.type_list, "()": Scanner.result_types}[rest]
        return lambda r: r.types.__setitem__(head, read(r.parser))
    return _SPECIAL_WORDS.get(word) or (lambda r: r.parser.require(word))


_SPECIAL_WORDS: dict[str, Step] = {
    "attrs": lambda r: r.attributes.update(r.parser.dictionary()),
    "region": OpReader.region,
    "^": lambda r: r.successors.append(r.parser.parse_successor()),
}
