"""Reads upstream ops' attributes, whichever classes hold them."""

import re
from collections.abc import Iterable, Sequence
from typing import Any, TypeVar, cast

from xdsl.dialects.builtin import (
    AffineMapAttr,
    ArrayAttr,
    DenseArrayBase,
    DenseIntOrFPElementsAttr,
    FloatAttr,
    IntegerAttr,
)
from xdsl.ir import Attribute, Operation
from xdsl.ir.affine import AffineMap

from ... import dialect as nv
from ...dialect.types.constants import Plain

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


def integers(attribute: Attribute | None) -> list[int]:
    if isinstance(attribute, nv.ConstantAttr):
        return [int(number) for number in attribute.data.numbers]
    if isinstance(attribute, DenseArrayBase | DenseIntOrFPElementsAttr):
        return [int(number) for number in cast(Any, attribute).get_values()]
    if isinstance(attribute, IntegerAttr):
        return [cast(IntegerAttr, attribute).value.data]
    return [number for item in items(attribute) for number in integers(item)]


def word(attribute: Attribute) -> str:
    """The last word of an enum, as x in #gpu<dim x>."""
    return re.findall(r"\w+", str(attribute))[-1]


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


def segments(op: Operation, things: Sequence[_Item]) -> list[Sequence[_Item]]:
    """One thing for each operand, in the op's groups."""
    if sum(sizes := integers(need(op, "operandSegmentSizes"))) != len(things):
        raise Unsupported(f"has {len(things)} operands, but operandSegmentSizes of {sizes}")
    return groups(things, sizes)


def numbers_of(attribute: Attribute) -> list[Plain]:
    """The elements of a constant. xDSL's integers are given as bits, since they have no sign."""
    if isinstance(attribute, nv.ConstantAttr):
        constant = attribute.data
        return list(constant.elements) or [constant]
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
