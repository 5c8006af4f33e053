"""Reads upstream ops' attributes, whichever classes hold them."""

import re
from collections.abc import Collection, Iterable, Sequence, Sized
from typing import Any, TypeVar, cast

from xdsl.dialects.builtin import (
    AffineMapAttr,
    ArrayAttr,
    BytesAttr,
    DenseArrayBase,
    DenseIntOrFPElementsAttr,
    FloatAttr,
    IntegerAttr,
    StringAttr,
)
from xdsl.ir import Attribute, Block, Operation
from xdsl.ir.affine import AffineMap

from ... import dialect as nv
from ...dialect.errors import either
from ...dialect.types.constants import Plain
from ...syntax.dense import DenseAttr

DYNAMIC = -(2**63)
_Item = TypeVar("_Item")


class Unsupported(Exception):
    """Why the op being converted cannot be. The converter adds the op."""


def find(op: Operation, name: str) -> Attribute | None:
    found = op.properties.get(name)
    return op.attributes.get(name) if found is None else found


def need(op: Operation, name: str) -> Attribute:
    if (found := find(op, name)) is None:
        raise Unsupported(f"needs its property {name}")
    return found


def items(attribute: Attribute | None) -> Sequence[Attribute]:
    return cast(ArrayAttr[Attribute], attribute).data if isinstance(attribute, ArrayAttr) else ()


def _whole_numbers(numbers: Iterable[object]) -> list[int]:
    return [int(number) for number in numbers if isinstance(number, int)]


def integers(attribute: Attribute | None) -> list[int]:
    if isinstance(attribute, nv.ConstantAttr):
        return _whole_numbers(attribute.data.numbers)
    if isinstance(attribute, DenseArrayBase | DenseIntOrFPElementsAttr):
        return _whole_numbers(cast(Any, attribute).get_values())
    if isinstance(attribute, IntegerAttr):
        return [cast(IntegerAttr, attribute).value.data]
    return [number for item in items(attribute) for number in integers(item)]


def integer(op: Operation, name: str, default: int | None = None) -> int:
    """A property that holds one number. Without a default, the op must have it."""
    numbers = integers(need(op, name) if default is None else find(op, name))
    if not numbers and default is not None:
        return default
    if len(numbers) != 1:
        raise Unsupported(f"needs one integer for {name}, not {need(op, name)}")
    return numbers[0]


def text(op: Operation, name: str) -> str:
    """A property that holds a string. xDSL reads one that is not ASCII as bytes."""
    if isinstance(found := need(op, name), BytesAttr):
        return found.data.decode(errors="replace")
    if not isinstance(found, StringAttr):
        raise Unsupported(f"needs a string for {name}, not {found}")
    return found.data


def word(attribute: Attribute) -> str:
    """The last word of an enum, as x in #gpu<dim x>."""
    return ["", *re.findall(r"\w+", str(attribute))][-1]


def choice(op: Operation, name: str, legal: Collection[str]) -> str:
    """A property that holds an enum."""
    if (found := word(need(op, name))) not in legal:
        raise Unsupported(f"needs {either(legal)} for {name}, not {need(op, name)}")
    return found


def same_length(what: str, *lists: Sized) -> None:
    if len(set(lengths := [len(each) for each in lists])) > 1:
        raise Unsupported(f"needs equal numbers of {what}, not {', '.join(map(str, lengths))}")


def entry_block(op: Operation) -> Block:
    if not (op.regions and op.regions[0].blocks):
        raise Unsupported("needs a body")
    return op.regions[0].blocks[0]


def affine_map(attribute: Attribute) -> AffineMap:
    if not isinstance(attribute, AffineMapAttr):
        raise Unsupported(f"needs an affine map, not {attribute}")
    return attribute.data


def groups(things: Sequence[_Item], sizes: Iterable[int]) -> list[Sequence[_Item]]:
    parts: list[Sequence[_Item]] = []
    start = 0
    for size in sizes:
        parts.append(things[start : start + size])
        start += size
    return parts


def segments(op: Operation, things: Sequence[_Item], count: int) -> list[Sequence[_Item]]:
    """Splits a list that has one item for each operand into the op's `count` operand groups."""
    sizes = integers(need(op, "operandSegmentSizes"))
    if len(sizes) != count:
        raise Unsupported(f"needs {count} operandSegmentSizes, not {len(sizes)}")
    if sum(sizes) != len(things) or min(sizes) < 0:
        raise Unsupported(f"has {len(things)} operands, but operandSegmentSizes of {sizes}")
    return groups(things, sizes)


def numbers_of(attribute: Attribute) -> list[Plain]:
    """The elements of a constant. xDSL's integers are given as bits, since they have no sign."""
    if isinstance(attribute, nv.ConstantAttr):
        constant = attribute.data
        return list(constant.elements) or [constant]
    if isinstance(attribute, DenseAttr):
        codes = [*map(nv.Bits, attribute.data.codes())]
        is_complex = attribute.data.dtype.part
        return [*zip(codes[::2], codes[1::2], strict=True)] if is_complex else [*codes]
    if isinstance(attribute, FloatAttr):
        return [cast(FloatAttr, attribute).value.data]
    if isinstance(attribute, IntegerAttr):
        integer = cast(IntegerAttr, attribute)
        return [integer_bits(integer.value.data, integer.type)]
    if isinstance(attribute, DenseIntOrFPElementsAttr):
        dense = cast(Any, attribute)
        element = dense.get_element_type()
        return [n if isinstance(n, float) else integer_bits(n, element) for n in dense.get_values()]
    return [number for item in items(attribute) for number in numbers_of(item)]


def integer_bits(number: int, type: Attribute) -> nv.Bits:
    if (dtype := nv.dtype_of(type)) is None:
        raise Unsupported(f"CUDA has no {type}")
    return nv.Bits(number % (2 if dtype.kind is nv.Kind.BOOL else 1 << dtype.width()))
