"""The variants that a kernel asks for, and which of them a call wants."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise, product
from math import prod
from operator import index
from typing import SupportsIndex, TypeAlias, cast

from xdsl.ir import Attribute, Data
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer

from ..errors import either
from ..numerics.dtypes import GenericType, Kind, dtype_of
from ..types.generics import generics_of
from ..types.layout import is_memref
from .records import KernelAbi

MOST_VARIANTS = 4096

Key: TypeAlias = tuple[int | Attribute | None, ...]
"""An option for each choice. In the fallback, the integers are None."""


@irdl_attr_definition
class RangeAttr(Data[tuple[int, int]]):
    """The integers from one to another, both included. Example: #nv.range<1, 4>"""

    name = "nv.range"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> tuple[int, int]:
        with parser.in_angle_brackets():
            first = parser.parse_integer(allow_boolean=False)
            parser.parse_punctuation(",", " and the last value")
            return first, parser.parse_integer(allow_boolean=False)

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"<{self.data[0]}, {self.data[1]}>")


@irdl_attr_definition
class ValuesAttr(Data[tuple[int, ...]]):
    """A list of integers. Example: #nv.values<16, 32, 64>"""

    name = "nv.values"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> tuple[int, ...]:
        return tuple(
            parser.parse_comma_separated_list(
                parser.Delimiter.ANGLE, lambda: parser.parse_integer(allow_boolean=False)
            )
        )

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"<{', '.join(map(str, self.data))}>")


@dataclass(frozen=True)
class ValueChoice:
    name: str
    position: int
    options: Sequence[int]

    @property
    def legal(self) -> str:
        first, last = self.options[0], self.options[-1]
        return f"from {first} to {last}" if self.is_run and first < last else either(self.options)

    @property
    def is_run(self) -> bool:
        return all(b == a + 1 for a, b in pairwise(self.options))


@dataclass(frozen=True)
class TypeChoice:
    name: str
    position: int
    """Of the first buffer that holds it."""
    options: Sequence[Attribute]

    @property
    def legal(self) -> str:
        return either(self.options)


@dataclass(frozen=True)
class Family:
    name: str
    arguments: Sequence[str]
    signature: Sequence[Attribute]
    types: Sequence[TypeChoice]
    values: Sequence[ValueChoice]
    has_fallback: bool

    @property
    def choices(self) -> list[TypeChoice | ValueChoice]:
        return [*self.types, *self.values]

    @property
    def size(self) -> int:
        for_each_dtype = prod(len(choice.options) for choice in self.values) + self.has_fallback
        return for_each_dtype * prod(len(choice.options) for choice in self.types)

    def all_keys(self) -> Iterator[Key]:
        for dtypes in product(*(choice.options for choice in self.types)):
            for values in product(*(choice.options for choice in self.values)):
                yield (*dtypes, *values)
            if self.has_fallback:
                yield (*dtypes, *[None] * len(self.values))

    def key_for(self, wanted: Sequence[object]) -> Key:
        """Takes something for each choice. Raises ValueError if no variant serves."""
        key: list[int | Attribute | None] = []
        for choice, option in zip(self.choices, wanted, strict=True):
            with suppress(TypeError):
                option = int(index(cast(SupportsIndex, option)))
            if isinstance(option, int | Attribute) and option in choice.options:
                key.append(option)
            elif self.has_fallback and isinstance(choice, ValueChoice) and isinstance(option, int):
                return (*key[: len(self.types)], *[None] * len(self.values))
            else:
                verb = "be" if isinstance(choice, ValueChoice) else "hold"
                argument = self.arguments[choice.position]
                raise ValueError(
                    f"@{self.name}: %{argument} must {verb} {choice.legal}, not {option}"
                )
        return tuple(key)


def told_apart(names: Sequence[str]) -> list[str]:
    """xDSL drops the number from %tile_0 and %tile_1, so names that repeat get theirs back."""
    counts, seen = Counter(names), Counter[str]()
    unique: list[str] = []
    for name in names:
        unique.append(f"{name}_{seen[name]}" if counts[name] > 1 else name)
        seen[name] += 1
    return unique


def element_of(type: Attribute) -> Attribute | None:
    return type.element_type if is_memref(type) else None


def generic_choices(types: Sequence[Attribute]) -> dict[GenericType, TypeChoice]:
    found: dict[GenericType, TypeChoice] = {}
    for position, element in enumerate(map(element_of, types)):
        if isinstance(element, GenericType):
            found.setdefault(
                element, TypeChoice(element.variable.data, position, element.options.data)
            )
    return found


def family_of(
    name: str,
    arguments: Sequence[str],
    types: Sequence[Attribute],
    marks: Sequence[Attribute | None],
    has_fallback: bool,
) -> Family | None:
    """From a kernel's arguments and their `nv.specialize` marks, or raises ValueError."""
    generics, arguments = generic_choices(types), told_apart(arguments)
    values = [
        ValueChoice(arguments[n], n, _options(mark, types[n], f"%{arguments[n]}"))
        for n, mark in enumerate(marks)
        if mark is not None
    ]
    for generic in generics_of(types):
        if generic not in generics:
            raise ValueError(f"{generic} must be the element of a memref, whose dtype decides it")
    if has_fallback and not values:
        raise ValueError("nv.fallback is for a kernel with an argument marked nv.specialize")
    family = Family(name, arguments, types, list(generics.values()), values, has_fallback)
    names = [choice.name for choice in family.choices]
    for repeated in (name for name in names if names.count(name) > 1):
        raise ValueError(f"two of the things that it is specialised on are named {repeated}")
    if family.size > MOST_VARIANTS:
        raise ValueError(f"asks for {family.size} variants, past the limit of {MOST_VARIANTS}")
    return family if names else None


def _options(mark: Attribute, type: Attribute, name: str) -> Sequence[int]:
    dtype = dtype_of(type)
    if dtype is None or dtype.kind not in Kind.INTEGER or isinstance(type, GenericType):
        raise ValueError(f"nv.specialize marks an integer, but {name} is {type}")
    if not isinstance(mark, RangeAttr | ValuesAttr):
        raise ValueError(f"nv.specialize takes #nv.range<1, 4> or #nv.values<2, 8>, not {mark}")
    if not mark.data or (isinstance(mark, RangeAttr) and mark.data[0] > mark.data[1]):
        raise ValueError(f"{name} has no value in {mark}, so there would be no variant")
    for value in mark.data:
        if (
            value.__class__ is not int
            or value not in dtype.integer_range()
            or abs(value) >= 1 << 62
        ):
            raise ValueError(f"{name} is {type}, and cannot be specialised on {value}")
    if isinstance(mark, RangeAttr):
        return range(mark.data[0], mark.data[1] + 1)
    if len(set(mark.data)) < len(mark.data):
        raise ValueError(f"{mark} has a value twice")
    return mark.data


def lowered_families(
    kernels: Sequence[KernelAbi],
) -> dict[str, tuple[Family, dict[Key, KernelAbi]]]:
    """Reads the choices back from the variants of a lowered module."""
    later_parts = {name for kernel in kernels for name in kernel.then}
    members: dict[str, list[KernelAbi]] = {}
    for kernel in kernels:
        if kernel.family and kernel.name not in later_parts and not kernel.stands_for:
            members.setdefault(kernel.family, []).append(kernel)
    return {name: _family_of(name, variants) for name, variants in members.items()}


def _family_of(name: str, variants: Sequence[KernelAbi]) -> tuple[Family, dict[Key, KernelAbi]]:
    arguments = variants[0].given
    dtypes = {
        n: [element_of(variant.arguments[n].type) or argument.type for variant in variants]
        for n, argument in enumerate(arguments)
        if argument.decides
    }
    numbers = {
        n: [next(iter(variant.arguments[n].fixed), None) for variant in variants]
        for n, argument in enumerate(arguments)
        if argument.fixed
    }
    names = told_apart([argument.name for argument in arguments])
    family = Family(
        name,
        names,
        [argument.type for argument in arguments],
        [
            TypeChoice(arguments[n].decides, n, [*dict.fromkeys(found)])
            for n, found in dtypes.items()
        ],
        [
            ValueChoice(names[n], n, [v for v in dict.fromkeys(found) if v is not None])
            for n, found in numbers.items()
        ],
        any(None in found for found in numbers.values()),
    )
    keys = zip(*dtypes.values(), *numbers.values(), strict=True)
    return family, dict(zip(keys, variants, strict=False))
