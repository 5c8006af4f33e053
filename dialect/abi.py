"""How to launch a lowered kernel. These field names are stored in users' files."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, TypeVar, cast

from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, IntegerAttr, StringAttr, i1, i64
from xdsl.ir import Attribute, TypeAttribute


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

    def to_attribute(self) -> DictionaryAttr:
        return _to_dictionary(self)

    @staticmethod
    def from_attribute(attribute: Attribute) -> "KernelAbi":
        """Raises ValueError if the attribute does not describe a kernel."""
        return _from_dictionary(KernelAbi, attribute)


_Record = TypeVar("_Record", ArgumentAbi, KernelAbi)


def _to_dictionary(record: ArgumentAbi | KernelAbi) -> DictionaryAttr:
    entries: dict[str, Attribute] = {}
    for field in fields(record):
        value: bool | int | str | Attribute | tuple[ArgumentAbi, ...] = getattr(record, field.name)
        if isinstance(value, Attribute):
            entries[field.name] = value
        elif value == field.default:
            continue
        elif isinstance(value, int):
            entries[field.name] = IntegerAttr(int(value), i1 if isinstance(value, bool) else i64)
        elif isinstance(value, str):
            entries[field.name] = StringAttr(value)
        else:
            entries[field.name] = ArrayAttr(map(_to_dictionary, value))
    return DictionaryAttr(entries)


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
        else:
            raise ValueError(f"unexpected entry {name} = {entry}")
    try:
        return record(**values)
    except TypeError:
        raise ValueError(f"entries are missing from {attribute}") from None
