"""How to launch a lowered kernel. These field names are stored in users' files."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, NamedTuple, TypeAlias, TypeVar, cast

from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, IntegerAttr, StringAttr, i1, i64
from xdsl.ir import Attribute, TypeAttribute

from ..marks import numbers_in, texts_in
from ..types.layout import is_memref
from ..types.tensor_maps import TensorMap
from .alignment import can_transpose
from .formula import check_formula
from .size_ranges import SizeRange as SizeRange
from .size_ranges import SizeRangeAttr, ranges_in

WHOLE_WARPS = "32 * ceildiv(threads(0), 32)", "threads(0)"


@dataclass(frozen=True)
class ArgumentAbi:
    """One argument. A memref is a pointer to its first element, followed by one `index` for each
    dynamic size and then one for each dynamic stride, counted in elements.
    """

    name: str
    type: Attribute
    offset: int
    """Where it starts among the kernel's parameters, in bytes."""
    alignment: int
    """The bytes that a buffer's address, or any other argument's offset, is a multiple of."""
    restrict: bool = False
    written: bool = False
    """Whether the kernel may write the buffer; always so for a pointer."""
    computed: str = ""
    """A formula, if the launcher passes this and not the caller: for a number, or for the length of
    a workspace. That is zeroed once, is kept between launches, and is shared by name with the
    kernels that follow this one."""
    apart: tuple[int, ...] = ()
    """The positions of the arguments that it must not overlap."""
    fixed: tuple[int, ...] = ()
    """In a variant, the one value that it is compiled for."""
    decides: str = ""
    """In a variant, the generic type that this buffer's dtype determines."""
    tensor_map: tuple[int, ...] = ()
    """If the launcher passes a CUtensorMap here: the position of its memref, the bytes of its
    swizzle, whether it fills with NaN, whether it stores, and then its box, outermost dimension
    first."""
    aligned: bool = False
    """Whether the array must keep the promise of `{nv.aligned}`."""
    transposed: tuple[int, ...] = ()
    """If a fast variant takes a transposed view of the caller's array: the order, as in NumPy's
    `transpose`. Its type, conditions, formulas and tensor maps are those of the view."""


class Conditions(NamedTuple):
    """When a fast variant may be launched. The first two hold positions of arguments."""

    aligned: tuple[int, ...] = ()
    restrict: tuple[int, ...] = ()
    """Each overlaps no other argument."""
    sizes: tuple[SizeRange, ...] = ()


@dataclass(frozen=True)
class KernelAbi:
    name: str
    lowest_arch: str
    """The oldest architecture that has every instruction in the kernel's source."""
    parameter_bytes: int
    arguments: tuple[ArgumentAbi, ...] = ()
    max_threads: int = 0
    """With `min_blocks`, the launch bounds; 0 where none is given."""
    min_blocks: int = 0
    static_shared_bytes: int = 0
    dynamic_shared_bytes: int = 0
    """What a launch must give at least."""
    takes_more_shared: bool = False
    """Whether a buffer takes the dynamic shared memory beyond that."""
    ignores_grid: bool = False
    """Whether it never asks which block it is, so that one block is a fit default."""
    ignores_block: bool = False
    """The same for threads."""
    grid: tuple[str, ...] = ()
    """With `block`, three formulas for a shape that suits the kernel's loops, if they imply one."""
    block: tuple[str, ...] = ()
    idle: tuple[str, ...] = ()
    """The axes along which only position 0 has work."""
    streams: str = ""
    """A formula for how many launches, each on its own stream, should share a Stream loop."""
    then: tuple[str, ...] = ()
    """The kernels that must follow this one, in order, with the same arguments from the caller."""
    family: str = ""
    """The specialised kernel of which it is a variant."""
    equal: tuple[str, ...] = ()
    """Formulas for sizes, in pairs. A launch is refused unless the two of each pair are equal."""
    private: bool = False
    """Whether it is a part of a host function, and not for callers."""
    variants: tuple[str, ...] = ()
    """Its fast variants, in order of preference. A launcher takes the first whose `conditions`
    hold, and else this kernel."""
    stands_for: str = ""
    """The general kernel of which it is a fast variant."""
    sizes: tuple[SizeRange, ...] = ()
    """A launch is refused unless each formula is within its range."""
    own_shape: bool = False
    """Whether it is a variant that relies on the grid and block of its formulas. A call that
    gives a grid, a block or shared memory does not take it."""

    @property
    def conditions(self) -> Conditions:
        """What it asks of its arguments, beyond their types."""
        return Conditions(
            tuple(n for n, argument in enumerate(self.arguments) if argument.aligned),
            tuple(n for n, argument in enumerate(self.arguments) if argument.restrict),
            self.sizes,
        )

    @property
    def equal_sizes(self) -> list[tuple[str, str]]:
        return list(zip(self.equal[::2], self.equal[1::2], strict=False))

    @property
    def formulas(self) -> list[str]:
        optional = (*self.grid, *self.block, self.streams, *(a.computed for a in self.arguments))
        return [*filter(None, optional), *self.equal, *(each.formula for each in self.sizes)]

    def unequal(self, one: str, other: str) -> str:
        """The message for a pair of `equal_sizes` that differ."""
        if {one, other} == {*WHOLE_WARPS}:
            return "tensor cores need whole warps, so block.x must be the next multiple of 32"
        one, other = sorted((one, other), key=str.isdigit)
        return f"{self.in_words(one)} must equal {self.in_words(other)}"

    def in_words(self, formula: str) -> str:
        """For a message: with the arguments' names for their positions."""

        def named(call: re.Match[str]) -> str:
            name = f"%{self.arguments[int(call[1])].name}"
            return name if call[2] is None else f"dimension {call[2]} of {name}"

        formula = re.sub(r"(?:size|argument)\((\d+)(?:, *(\d+))?\)", named, formula)
        return re.sub(r"threads\(([012])\)", lambda call: f"block.{'xyz'[int(call[1])]}", formula)

    @property
    def given(self) -> tuple[ArgumentAbi, ...]:
        """The arguments that the caller passes."""
        return tuple(
            argument
            for argument in self.arguments
            if not (argument.computed or argument.tensor_map)
        )

    def to_attribute(self) -> DictionaryAttr:
        return _to_dictionary(self)

    @staticmethod
    def from_attribute(attribute: Attribute) -> "KernelAbi":
        """Raises ValueError if the attribute does not describe a kernel."""
        abi = _from_dictionary(KernelAbi, attribute)
        for formula in abi.formulas:
            check_formula(formula, [argument.type for argument in abi.given])
        for each in abi.sizes:
            each.check([argument.type for argument in abi.given])
        for numbers in filter(None, (argument.tensor_map for argument in abi.arguments)):
            types = dict(enumerate(argument.type for argument in abi.given))
            memref = types.get((map := TensorMap.from_numbers(numbers)).argument)
            if memref is None or not is_memref(memref) or map.problem(memref):
                raise ValueError(f"{list(numbers)} is no tensor map of an argument")
        for argument in (a for a in abi.arguments if a.aligned and not is_memref(a.type)):
            raise ValueError(f"%{argument.name} is no memref, so it cannot be aligned")
        for argument in (a for a in abi.arguments if not can_transpose(a.type, a.transposed)):
            raise ValueError(f"%{argument.name} has no transpose {list(argument.transposed)}")
        return abi


_Record = TypeVar("_Record", ArgumentAbi, KernelAbi)
_Field: TypeAlias = "int | str | Attribute | ArgumentAbi | SizeRange | tuple[_Field, ...]"


def _to_dictionary(record: ArgumentAbi | KernelAbi) -> DictionaryAttr:
    entries: dict[str, Attribute] = {}
    for field in fields(record):
        value: _Field = getattr(record, field.name)
        if isinstance(value, Attribute) or value != field.default:
            entries[field.name] = _to_attribute(value)
    return DictionaryAttr(entries)


def _to_attribute(value: _Field) -> Attribute:
    if isinstance(value, int):
        return IntegerAttr(int(value), i1 if isinstance(value, bool) else i64)
    if isinstance(value, str):
        return StringAttr(value)
    if isinstance(value, SizeRange):
        return SizeRangeAttr(value)
    if isinstance(value, tuple):
        return ArrayAttr(map(_to_attribute, value))
    return value if isinstance(value, Attribute) else _to_dictionary(value)


def _from_dictionary(record: type[_Record], attribute: Attribute) -> _Record:
    entries: Mapping[str, Attribute] = (
        attribute.data if isinstance(attribute, DictionaryAttr) else {}
    )
    wanted = {field.name: field.type for field in fields(record)}
    values: dict[str, Any] = {}
    for name, entry in entries.items():
        kind = wanted.get(name)
        if kind in (int, bool) and isinstance(entry, IntegerAttr):
            number = cast(IntegerAttr, entry).value.data
            values[name] = number if kind is int else bool(number)
        elif kind is str and isinstance(entry, StringAttr):
            values[name] = entry.data
        elif kind is Attribute and isinstance(entry, TypeAttribute):
            values[name] = entry
        elif kind == tuple[ArgumentAbi, ...] and isinstance(entry, ArrayAttr):
            items = cast(ArrayAttr[Attribute], entry)
            values[name] = tuple(_from_dictionary(ArgumentAbi, item) for item in items)
        elif kind == tuple[SizeRange, ...] and (ranges := ranges_in(entry)) is not None:
            values[name] = ranges
        elif kind in (tuple[str, ...], tuple[int, ...]):
            values[name] = (texts_in if kind == tuple[str, ...] else numbers_in)(entry)
        else:
            raise ValueError(f"unexpected entry {name} = {entry}")
    try:
        return record(**values)
    except TypeError:
        raise ValueError(f"entries are missing from {attribute}") from None
