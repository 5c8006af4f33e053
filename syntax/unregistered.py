"""MLIR's ops and attributes, as they are held without xDSL's classes for them."""

from collections.abc import Sequence
from functools import cache, lru_cache

from xdsl.dialects.builtin import DenseArrayBase, IntegerType, UnregisteredAttr, UnregisteredOp, i64
from xdsl.ir import Attribute, Operation

op_class = cache(UnregisteredOp.with_name)
attribute_class = cache(UnregisteredAttr.with_name_and_type)


@lru_cache(1024)
def enum(name: str, case: str) -> Attribute:
    """`#vector.kind<add>`, or for a name with a space in it, `#gpu<dim x>`."""
    full, is_opaque = name.replace(" ", "."), " " in name
    return attribute_class(full, False)(full, False, is_opaque, " " * is_opaque + case)


@lru_cache(1024)
def _array(numbers: tuple[int, ...], width: int) -> Attribute:
    return DenseArrayBase.from_list(IntegerType(width), numbers)


def array(numbers: Sequence[int], type: IntegerType = i64) -> Attribute:
    return _array(tuple(numbers), type.width.data)


def find(op: Operation, name: str) -> Attribute | None:
    found = op.properties.get(name)
    return op.attributes.get(name) if found is None else found
