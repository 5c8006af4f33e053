"""Finding the `!nv.generic` types in a function, and putting dtypes in their place."""

import re
from collections.abc import Iterable, Mapping
from itertools import product
from math import prod
from typing import TypeVar, cast

from xdsl.dialects.builtin import ArrayAttr, StringAttr
from xdsl.ir import Attribute, Operation, ParametrizedAttribute
from xdsl.rewriter import Rewriter

from ..errors import OpError
from ..numerics.dtypes import GenericType
from .compound import StructType, generics_in
from .constant_syntax import ConstantAttr
from .layout import is_memref

MOST_DTYPE_VARIANTS = 64
_Op = TypeVar("_Op", bound=Operation)


def generics_of(types: Iterable[Attribute]) -> dict[GenericType, None]:
    elements = (t.element_type if is_memref(t) else t for t in types)
    return dict.fromkeys(generic for element in elements for generic in generics_in(element))


def substituted(attribute: Attribute, dtypes: Mapping[GenericType, Attribute]) -> Attribute:
    if isinstance(attribute, GenericType):
        return dtypes.get(attribute, attribute)
    if isinstance(attribute, ConstantAttr):
        known, type = attribute.data, substituted(attribute.data.type, dtypes)
        return attribute if type == known.type else ConstantAttr(known.cast(type))
    if isinstance(attribute, ArrayAttr):
        return ArrayAttr(
            substituted(item, dtypes) for item in cast(ArrayAttr[Attribute], attribute)
        )
    if not isinstance(attribute, ParametrizedAttribute):
        return attribute
    parameters = tuple(substituted(parameter, dtypes) for parameter in attribute.parameters)
    if parameters == attribute.parameters:
        return attribute
    if isinstance(attribute, StructType) and (name := attribute.struct_name.data):
        suffix = "_".join(re.sub(r"\W", "", str(dtypes[each])) for each in generics_of([attribute]))
        parameters = (StringAttr(f"{name}_{suffix}"), *parameters[1:])
    return attribute.new(parameters)


def instantiate(function: _Op, dtypes: Mapping[GenericType, Attribute]) -> _Op:
    """A copy, in no module, whose nv ops are verified for these dtypes."""
    copy = function.clone()
    if not dtypes:
        return copy
    for op in copy.walk():
        op.properties = {name: substituted(p, dtypes) for name, p in op.properties.items()}
        arguments = [a for region in op.regions for block in region.blocks for a in block.args]
        for value in (*op.results, *arguments):
            if (type := substituted(value.type, dtypes)) != value.type:
                Rewriter.replace_value_with_new_type(value, type)
    try:
        for op in copy.regions[0].walk():
            if op.dialect_name() == "nv":
                op.verify_()
    except OpError as error:
        given = ", ".join(f"{generic.variable.data} = {dtype}" for generic, dtype in dtypes.items())
        raise OpError(error.op, f"with {given}: {str(error).partition(': ')[2]}") from None
    return copy


def verify_each_dtype(function: Operation) -> None:
    """Verifying a generic function as it stands covers only the first dtype of each type."""
    generics = generics_of(function.regions[0].block.arg_types)
    if prod(len(generic.options) for generic in generics) > MOST_DTYPE_VARIANTS:
        raise OpError(function, f"has more than {MOST_DTYPE_VARIANTS} combinations of dtypes")
    for dtypes in product(*(generic.options for generic in generics)) if generics else ():
        instantiate(function, dict(zip(generics, dtypes, strict=True)))
