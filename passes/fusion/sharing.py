"""Maps axes between statements, to find those that can share loops."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping
from typing import TypeAlias

from ...dialect.builder.control import is_same, known
from ..convert.indices import Computed, Indices, counters_in
from ..convert.views import Storage
from .statements import Footprint, Statement

AxisMap: TypeAlias = Mapping[int, int]
"""A statement's axis for each shared loop. The loops are named by the first statement's axes."""
_Places: TypeAlias = tuple[tuple[Hashable, int], ...]
"""The shared loops of an access, by their places in it."""


def _touches(statement: Statement) -> Iterator[tuple[Footprint, bool]]:
    """An element that an assertion checks counts as written, since it may guard later readers."""
    for access, _ in statement.leaves:
        yield access, statement.has_assertion and bool(access.indices)
    yield from ((write.access, True) for write in statement.writes)


def _counters(statement: Statement, indices: Indices) -> Iterator[tuple[Hashable, int]]:
    """Those that an element tells, each with its place: a dimension, or a part of a split one."""
    for dimension, each in enumerate(indices):
        if isinstance(each, int):
            yield dimension, each
        elif isinstance(each, Computed) and each.is_flattening and statement.joins_freely:
            for part, axis in enumerate(each.operands):
                if isinstance(axis, int):
                    size = statement.nest.sizes[axis]
                    yield (dimension, each.function, part, known(size) or size.value), axis


def _has_sizes_of(one: Statement, other: Statement) -> bool:
    a, b = ([each.nest.sizes[axis] for axis in each.axes] for each in (one, other))
    return len(a) == len(b) and all(map(is_same, a, b))


class Sharing:
    def __init__(self, first: Statement) -> None:
        self.members: dict[Statement, AxisMap] = {}
        self._touched: dict[Storage, dict[tuple[_Places, bool], None]]
        self._touched = defaultdict(dict)
        self.first = first
        self.add(first, {axis: axis for axis in first.axes})

    @property
    def buffer_count(self) -> int:
        return len(self._touched)

    def add(self, statement: Statement, axes: AxisMap) -> None:
        self.members[statement] = axes
        loops = {axis: loop for loop, axis in axes.items()}
        for (storage, indices), writes in _touches(statement):
            counters = _counters(statement, indices)
            places = tuple((place, loops[axis]) for place, axis in counters if axis in loops)
            self._touched[storage][places, writes] = None

    def conflicts_with(self, statement: Statement) -> bool:
        """Whether it reaches a buffer that a member does, and one of them writes."""
        return any(
            writes or wrote
            for (storage, _), writes in _touches(statement)
            for _, wrote in self._touched.get(storage, ())
        )

    def shares_elements_with(self, statement: Statement) -> bool:
        """Whether it reads a buffer that a member does, with all of its own axes."""
        return any(
            storage in self._touched and counters_in(indices) == {*statement.axes}
            for (storage, indices), _ in statement.leaves
        )

    def match(self, statement: Statement) -> AxisMap:
        """The loops in which it depends on the members only within one iteration.

        Where it does not depend on them at all, those that go through the same data, or
        else all of them if the sizes are the same.
        """
        binding, free = list[AxisMap](), list[AxisMap]()
        for (storage, indices), writes in _touches(statement):
            own = dict(_counters(statement, indices))
            for places, wrote in self._touched.get(storage, ()):
                exact = {loop: own[place] for place, loop in places if place in own}
                (binding if writes or wrote else free).append(exact)
        if not (binding or free) and _has_sizes_of(statement, self.first):
            return dict(zip(self.first.axes, statement.axes, strict=True))
        first, *others = binding or [max(free, key=len, default=dict[int, int]())]
        found = {loop: n for loop, n in first.items() if all(o.get(loop) == n for o in others)}
        return found if len(set(found.values())) == len(found) else {}
