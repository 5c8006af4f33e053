"""Finding the `!nv.generic` types in a function, and putting dtypes in their place."""

from collections.abc import Iterable, Mapping
from typing import TypeVar, cast

from xdsl.dialects.builtin import ArrayAttr
from xdsl.ir import Attribute, Operation, ParametrizedAttribute
from xdsl.rewriter import Rewriter

from .constant_syntax import ConstantAttr
from .dtypes import GenericType
from .errors import OpError
from .layout import is_memref
from .types import generics_in

_Op = TypeVar("_Op", bound=Operation)


def generics_of(types: Iterable[Attribute]) -> dict[GenericType, None]:
    elements = (t.element_type if is_memref(t) else t for t in types)
    return dict.fromkeys(generic for element in elements for generic in generics_in(element))


def _substituted(attribute: Attribute, dtypes: Mapping[GenericType, Attribute]) -> Attribute:
    if isinstance(attribute, GenericType):
        return dtypes.get(attribute, attribute)
    if isinstance(attribute, ConstantAttr):
        known, type = attribute.data, _substituted(attribute.data.type, dtypes)
        return attribute if type == known.type else ConstantAttr(known.cast(type))
    if isinstance(attribute, ArrayAttr):
        return ArrayAttr(
            _substituted(item, dtypes) for item in cast(ArrayAttr[Attribute], attribute)
        )
    if not isinstance(attribute, ParametrizedAttribute):
        return attribute
    parameters = tuple(_substituted(parameter, dtypes) for parameter in attribute.parameters)
    return attribute if parameters == attribute.parameters else attribute.new(parameters)


def instantiate(function: _Op, dtypes: Mapping[GenericType, Attribute]) -> _Op:
    """A copy, in no module, whose nv ops are verified for these dtypes."""
    copy = function.clone()
    if not dtypes:
        return copy
    for op in copy.walk():
        op.properties = {name: _substituted(p, dtypes) for name, p in op.properties.items()}
        arguments = [a for region in op.regions for block in region.blocks for a in block.args]
        for value in (*op.results, *arguments):
            if (type := _substituted(value.type, dtypes)) != value.type:
                Rewriter.replace_value_with_new_type(value, type)
    try:
        for op in copy.regions[0].walk():
            if op.dialect_name() == "nv":
                op.verify_()
    except OpError as error:
        given = ", ".join(f"{generic.variable.data} = {dtype}" for generic, dtype in dtypes.items())
        raise OpError(error.op, f"with {given}: {str(error).partition(': ')[2]}") from None
    return copy
