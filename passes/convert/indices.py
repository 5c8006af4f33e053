"""Where an access goes, in terms of the counters or indices that it is given."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeAlias

from ...dialect.builder import Term
from ...dialect.builder.control import Terms, index
from .properties import Unsupported

Index: TypeAlias = "int | Computed | None"
"""A number is the position of the counter that it equals. None is 0, in a dimension of size 1."""
Indices: TypeAlias = tuple[Index, ...]

_MOST_STEPS = 200


@dataclass(frozen=True)
class Computed:
    function: Callable[[Terms], Term]
    operands: Indices = ()
    follows_last: bool = False
    """Whether it moves by one, as a rule, when its last operand does."""
    is_flattening: bool = False
    """Whether it numbers its operands' values in row-major order, and so covers a dimension."""

    def __post_init__(self) -> None:
        if self.steps > _MOST_STEPS:
            raise Unsupported(
                f"has an index that takes more than {_MOST_STEPS} steps through views"
            )

    @cached_property
    def steps(self) -> int:
        return 1 + steps_in(self.operands)


@dataclass(frozen=True)
class _Shift:
    distance: int

    def __call__(self, at: Terms) -> Term:
        return index(self.distance) + at[0] if self.distance else at[0]


def shifted(each: Index, distance: int) -> Computed:
    """Equal shifts are equal indices. Even one by 0 is no counter, as it may cover only a part."""
    inner, earlier = shift_in(each)
    return Computed(_Shift(earlier + distance), (inner,), True)


def shift_in(each: Index) -> tuple[Index, int]:
    """What it adds a constant to, and that constant."""
    if isinstance(each, Computed) and isinstance(each.function, _Shift):
        return each.operands[0], each.function.distance
    return each, 0


def steps_in(indices: Indices) -> int:
    return sum(each.steps for each in indices if isinstance(each, Computed))


def substituted(indices: Indices, values: Sequence[Index]) -> Indices:
    def one(each: Index) -> Index:
        if isinstance(each, Computed) and isinstance(each.function, _Shift):
            return shifted(one(each.operands[0]), each.function.distance)
        if isinstance(each, Computed):
            return replace(each, operands=substituted(each.operands, values))
        return None if each is None else values[each]

    return tuple(map(one, indices))


def materialize(indices: Indices, counters: Terms) -> list[Term]:
    def one(each: Index) -> Term:
        if isinstance(each, Computed):
            return each.function(materialize(each.operands, counters))
        return index(0) if each is None else counters[each]

    return [*map(one, indices)]


def counters_in(indices: Indices) -> set[int]:
    inner = (counters_in(each.operands) for each in indices if isinstance(each, Computed))
    return {each for each in indices if isinstance(each, int)}.union(*inner)


def followed(each: Index) -> int | None:
    """The counter with which it moves by one."""
    if isinstance(each, Computed):
        return followed(each.operands[-1]) if each.follows_last else None
    return each
