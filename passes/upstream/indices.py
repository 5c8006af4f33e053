"""Where an access goes, in terms of the counters or indices that it is given."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeAlias

from ... import dialect as nv
from ...dialect.builder import Term, apply, constant
from ...dialect.dtypes import INDEX
from ...dialect.values import constant_integer
from .properties import Unsupported

Terms: TypeAlias = Sequence[Term]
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

    def __post_init__(self) -> None:
        if self.steps > _MOST_STEPS:
            raise Unsupported(
                f"has an index that takes more than {_MOST_STEPS} steps through views"
            )

    @cached_property
    def steps(self) -> int:
        return 1 + steps_in(self.operands)


def steps_in(indices: Indices) -> int:
    return sum(each.steps for each in indices if isinstance(each, Computed))


def substituted(indices: Indices, values: Sequence[Index]) -> Indices:
    def one(each: Index) -> Index:
        if isinstance(each, Computed):
            return replace(each, operands=substituted(each.operands, values))
        return None if each is None else values[each]

    return tuple(map(one, indices))


def worked_out(indices: Indices, counters: Terms) -> list[Term]:
    def one(each: Index) -> Term:
        if isinstance(each, Computed):
            return each.function(worked_out(each.operands, counters))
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


def index(number: int) -> Term:
    return constant(number, INDEX.type)


def known(term: Term) -> int | None:
    return constant_integer(term.value)


def is_same(a: Term, b: Term) -> bool:
    return a.value is b.value or (known(a) is not None and known(a) == known(b))


def moved(start: Term, count: Term, step: Term) -> Term:
    distance = count if known(step) == 1 else count * step
    return distance if known(start) == 0 else start + distance


def flattened(indices: Terms, sizes: Terms) -> Term:
    """The position in row-major order."""
    position = indices[0] if indices else index(0)
    for each, size in zip(indices[1:], sizes[1:], strict=True):
        position = position * size + each
    return position


def unflattened(position: Term, sizes: Terms) -> list[Term]:
    indices: list[Term] = []
    for size in reversed(sizes[1:]):
        indices.insert(0, apply(nv.ModOp, position, size))
        position = apply(nv.DivOp, position, size)
    return [position, *indices][: len(sizes)]
