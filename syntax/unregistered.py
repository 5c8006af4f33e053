"""MLIR's ops and attributes, as they are held without xDSL's classes for them."""

from collections.abc import Sequence
from functools import cache, lru_cache

from xdsl.dialects.builtin import DenseArrayBase, IntegerType, UnregisteredAttr, UnregisteredOp, i64
from xdsl.ir import Attribute, Operation
from xdsl.traits import OpTrait, SymbolTable

attribute_class = cache(UnregisteredAttr.with_name_and_type)


@cache
def op_class(name: str) -> type[Operation]:
    class UpstreamOp(UnregisteredOp.with_name(name)):
        @classmethod
        def has_trait(
            cls, trait: type[OpTrait] | OpTrait, *, value_if_unregistered: bool = True
        ) -> bool:
            # Else xDSL would look for the callee of a func.call in the loop around it.
            return name == "gpu.module" if trait is SymbolTable else value_if_unregistered

    return UpstreamOp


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
