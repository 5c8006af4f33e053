"""Telling tiles from scalars and vectors, for ops that work element by element on all three.

`lane_type` and `lane_count` see only vectors, so their users never mistake a tile for one.
"""

from typing import TypeGuard

from xdsl.ir import Attribute

from ..numerics.dtypes import lane_type, shaped_like
from .tile import TileType


def is_tile(type: Attribute) -> TypeGuard[TileType]:
    return type.__class__ is TileType


def without_tile(type: Attribute) -> Attribute:
    """A tile's element type; any other type is its own."""
    return type.element if is_tile(type) else type


def scalar_type(type: Attribute) -> Attribute:
    """A tile's or a vector's element type; any other type is its own."""
    return type.element if is_tile(type) else lane_type(type)


def with_elements(type: Attribute, element: Attribute) -> Attribute:
    """`element`, or a tile or vector of it if `type` is one. A tile keeps its layout."""
    if is_tile(type):
        return TileType.new((type.sides, element, type.placement))
    return shaped_like(type, element)
