"""Type promotion: the common type of two others."""

from functools import cache

from xdsl.ir import Attribute

from .cast_rules import is_lossless
from .dtypes import (
    DTYPES,
    INDEX,
    DType,
    GenericType,
    Kind,
    dtype_of,
    lane_count,
    lane_type,
    shaped_like,
)

_CATEGORIES = (Kind.BOOL, Kind.INTEGER | Kind.SMALL, Kind.FLOAT | Kind.STORAGE, Kind.COMPLEX)


def category(dtype: DType) -> int:
    """0 to 3 for a boolean, an integer, a float and a complex number."""
    return next(rank for rank, kinds in enumerate(_CATEGORIES) if dtype.kind in kinds)


def promote_types(a: Attribute, b: Attribute) -> Attribute:
    """As `torch.promote_types`, wherever that is defined. Raises TypeError if there is no answer.

    A float wins over any integer. Otherwise it is the smallest type that holds every value of both;
    two different fp8, fp6 or fp4 types promote to one that has arithmetic. Beside a vector, a
    scalar stands for each lane.
    """
    for one, other in ((a, b), (b, a)):
        if isinstance(generic := lane_type(one), GenericType):
            return _promote_generic(one, generic, other)
    dtypes: list[DType] = []
    for type in (a, b):
        dtype = dtype_of(lane_type(type))
        if dtype is None or dtype.kind is Kind.ADDRESS:
            raise TypeError(f"{type} is no number, and cannot be promoted")
        dtypes.append(dtype)
    lanes = {lane_count(a), lane_count(b)} - {None}
    dtype = _promote(*sorted(dtypes, key=category))
    if len(lanes) > 1 or dtype is None or (lanes and dtype.part):
        raise TypeError(f"no type holds both {a} and {b}; cast one of them")
    return shaped_like(a if lane_count(a) else b, dtype.type)


def _promote_generic(type: Attribute, generic: GenericType, other: Attribute) -> Attribute:
    """The answer must be one type for all its options, or each option itself."""
    options = [shaped_like(type, option) for option in generic.options]
    is_same = lane_type(other) == generic
    results = [
        promote_types(o, shaped_like(other, lane_type(o)) if is_same else other) for o in options
    ]
    if list(map(lane_type, results)) == list(generic.options):
        return shaped_like(results[0], generic)
    if len(set(results)) > 1:
        raise TypeError(f"what holds both {type} and {other} depends on the variant; cast one")
    return results[0]


@cache
def _promote(lower: DType, higher: DType) -> DType | None:
    if category(lower) < min(category(higher), 2):
        return higher
    others = sorted(
        (d for d in DTYPES if d.kind in Kind.NUMBER and d is not INDEX), key=DType.width
    )
    # Listing the two first lets an index stay one beside an i32.
    for dtype in (higher, lower, *others):
        holds_both = is_lossless(lower, dtype) and is_lossless(higher, dtype)
        if holds_both and category(dtype) == category(higher):
            return dtype
    return None
