"""nv's vectors have one dimension, so upstream's are flattened in row-major order."""

from math import prod
from typing import cast

from xdsl.dialects.builtin import VectorType
from xdsl.ir import Attribute, Operation

from ...dialect.numerics.dtypes import lane_count, lane_type


def shape_of(type: Attribute) -> tuple[int, ...]:
    """A scalar's is empty, as is that of a vector of no dimensions."""
    return () if lane_count(type) is None else cast(VectorType, type).get_shape()


def flat_type(type: Attribute) -> Attribute:
    """Any other type than a vector of fixed size is its own."""
    if lane_count(type) != 0 or cast(VectorType, type).get_num_scalable_dims():
        return type
    return VectorType(lane_type(type), [prod(shape_of(type))])


def result_type(op: Operation) -> Attribute:
    return flat_type(op.results[0].type)
