"""Writes a group of statements as bound loops."""

from collections.abc import Mapping, Sequence
from copy import copy
from functools import partial
from itertools import islice
from typing import NamedTuple, TypeAlias

from ...dialect.builder import Term
from ...dialect.builder.control import Terms, branch, index
from ..convert.converter import Converter, on_behalf_of
from ..convert.indices import Indices, materialize, shift_in, shifted, substituted
from . import tiles
from .attention import Attention
from .concatenations import Concatenation
from .groups import Group, Schedule, innermost_axes
from .online_softmax import emit_attention
from .reducers import ParallelReducer, Reducer, require_short_rows
from .sharing import Sharing
from .statements import Footprint, MemoryRead, Read, Statement, Write

_Reducers: TypeAlias = Mapping[Statement, Reducer]
_MOST_SIDE_BY_SIDE = 4


class _Fold(NamedTuple):
    """One iteration takes an element from each of the equal pieces of a concatenation.

    That needs no branch, and loads once what the pieces share, as the halves of a rotation do.
    """

    counter: int
    spans: Sequence[range]


def _fold_of(group: Group) -> _Fold | None:
    members = group.sharing.members
    for member in () if any(map(group.inner_axes, members)) else members:
        for each, at in ((member, member.own), *member.copies):
            if isinstance(each, Concatenation) and len(each.spans) <= _MOST_SIDE_BY_SIDE:
                counter = substituted(at, group.position(member))[each.axis]
                if isinstance(counter, int) and len({*map(len, each.spans)}) == 1:
                    return _Fold(counter, each.spans)
    return None


def emit_group(group: Group, c: Converter) -> None:
    """A large matmul gets the plain nest that nv-raise-contractions takes."""
    if isinstance(group.leader, Attention):
        return emit_attention(group.leader, c)
    for statement in group.sharing.members:
        require_short_rows(statement, c)
    leader, contraction = group.leader, group.leader.contraction
    axes = group.row_axes(leader)
    sizes = {axis: leader.nest.sizes[axis] for axis in sorted(axes)}
    if fold := _fold_of(group):
        sizes[axes[fold.counter]] = index(len(fold.spans[0]))
    if contraction:
        rows = tiles.for_contraction(*contraction)
    elif group.schedule is Schedule.POINTS:
        loops_in_thread = any(group.inner_axes(each) for each in group.sharing.members)
        chunk = tiles.NARROW if loops_in_thread else tiles.WIDE
        innermost = [axis for axis in innermost_axes(leader) if axis in sizes]
        rows = tiles.for_points(sizes, innermost[: 1 if loops_in_thread else 2], chunk)
    else:
        length = leader.elements(leader.reduced)
        rows = tiles.for_rows(group.schedule, sizes, innermost_axes(leader), length)

    def row(counters: Mapping[int, Term], _: Terms) -> Terms:
        scope = _Scope(group, c, [counters[axis] for axis in axes], {})
        for span in fold.spans if fold else [None]:
            scope.piece = (fold.counter, span) if fold and span else None
            for loop in group.loops:
                scope.run(loop, as_one=contraction is not None)
        return ()

    with on_behalf_of(leader.nest.op):
        tiles.run_tiles(rows, sizes, (), row)


class _Scope:
    """The values at one row, or at one element of it."""

    def __init__(
        self, group: Group, c: Converter, counters: Terms, held: dict[Write, Term]
    ) -> None:
        """The row's counters come first."""
        self._group, self._c, self._counters, self._held = group, c, counters, held
        self._computed: dict[tuple[Statement, Indices], Terms] = {}
        self._loaded: dict[MemoryRead, Term] = {}
        self.piece: tuple[int, range] | None = None
        """A counter that goes through a part of its axis, and that part."""

    def _position(self, statement: Statement, inner: Sequence[int] = ()) -> Indices:
        at, piece = self._group.position(statement, inner), self.piece
        return tuple(shifted(n, piece[1].start) if piece and n == piece[0] else n for n in at)

    def run(self, loop: Sharing, as_one: bool) -> None:
        inner = self._group.inner_axes(loop.first)
        if not inner:
            self._step(loop, inner, {}, ())
            return
        reducers = {each: self._reducer(each) for each in loop.members if each.reduced}
        sizes = {axis: loop.first.nest.sizes[axis] for axis in inner}
        nest = tiles.within_a_row(self._group.schedule, sizes, innermost_axes(loop.first))
        nest = [tiles.LoopTile(inner)] if as_one else nest
        any_order = as_one or self._group.schedule is not Schedule.POINTS

        def reduced(nest: Sequence[tiles.LoopTile], reducers: _Reducers, any_order: bool) -> Terms:
            def element(counters: Mapping[int, Term], carried: Terms) -> Terms:
                own = [*self._counters, *(counters[axis] for axis in inner)]
                scope = _Scope(self._group, self._c, own, dict(self._held))
                return scope._step(loop, inner, reducers, carried)

            initial = [value for each in reducers.values() for value in each.start]
            return tiles.run_tiles(nest, sizes, initial, element, any_order)

        results = iter(reduced(nest, reducers, any_order))
        for statement, reducer in reducers.items():
            in_order = {statement: Reducer(statement, self._c, reducer.initial)}
            replay = partial(reduced, [tiles.LoopTile([axis]) for axis in inner], in_order, False)
            with on_behalf_of(statement.nest.op):
                totals = reducer.finish(list(islice(results, len(reducer.start))), replay)
            self._keep(statement, self._position(statement), totals)

    def _reducer(self, statement: Statement) -> Reducer:
        at = self._position(statement)
        initial = [self._read(read, at, statement) for read in statement.initial if read]
        with on_behalf_of(statement.nest.op):
            return (ParallelReducer if statement.parts else Reducer)(statement, self._c, initial)

    def _step(
        self, loop: Sharing, inner: Sequence[int], reducers: _Reducers, carried: Terms
    ) -> Terms:
        before, after = iter(carried), list[Term]()
        for statement, axes in loop.members.items():
            at = self._position(statement, [axes[axis] for axis in inner])
            if reducer := reducers.get(statement):
                with on_behalf_of(statement.nest.op):
                    inputs = self._inputs(statement, at, statement)
                    own = list(islice(before, len(reducer.start)))
                    after += reducer.step(materialize(at, self._counters), inputs, own)
            else:
                self._keep(statement, at, self._compute(statement, at, statement))
        return after

    def _keep(self, statement: Statement, at: Indices, values: Terms) -> None:
        for write, value in zip(statement.writes, values, strict=True):
            self._held[write] = value
            if write.is_stored:
                with on_behalf_of(statement.nest.op):
                    memory, place = self._place(write.access, at)
                    memory.store(place, value)

    def _place(self, access: Footprint, at: Indices) -> tuple[Term, tuple[Term, ...]]:
        cell = materialize(substituted(access.indices, at), self._counters)
        return access.storage.memory, access.storage.place(cell)

    def _inputs(self, statement: Statement, at: Indices, root: Statement) -> Terms:
        return [self._read(read, at, root) for read in statement.inputs]

    def _compute(self, statement: Statement, at: Indices, root: Statement) -> Terms:
        if (statement, at) not in self._computed and isinstance(statement, Concatenation):
            with on_behalf_of(statement.nest.op):
                self._computed[statement, at] = self._pick(statement, at, root)
        if (statement, at) not in self._computed:
            with on_behalf_of(statement.nest.op):
                inputs = self._inputs(statement, at, root)
                held = [read and self._read(read, at, root) for read in statement.initial]
                counters = materialize(at, self._counters)
                self._computed[statement, at] = statement.nest.results(
                    self._c, counters, inputs, held
                )
        return self._computed[statement, at]

    def _pick(self, whole: Concatenation, at: Indices, root: Statement, first: int = 0) -> Terms:
        """From its pieces after the first so many."""
        spans, (counter, start) = whole.spans, shift_in(at[whole.axis])
        if self.piece and self.piece[0] == counter:
            last = start + len(self.piece[1]) - 1
            for span, read in zip(spans, whole.inputs, strict=True):
                if start in span and last in span:
                    return [self._read(read, at, root)]
        if first == len(spans) - 1:
            return [self._read(whole.inputs[first], at, root)]
        (position,) = materialize((at[whole.axis],), self._counters)
        return branch(
            position >= spans[first].stop,
            lambda: self._nested()._pick(whole, at, root, first + 1),
            lambda: [self._nested()._read(whole.inputs[first], at, root)],
        )

    def _nested(self) -> "_Scope":
        """For one side of a branch, whose values are not visible after it."""
        scope = copy(self)
        scope._computed, scope._loaded = dict(self._computed), dict(self._loaded)
        return scope

    def _read(self, read: Read | Term, at: Indices, root: Statement) -> Term:
        if isinstance(read, Term):
            return read
        write = read.source
        if write is not None and read.is_inlined:
            values = self._compute(write.statement, read.source_axes(at), root)
            return values[write.statement.writes.index(write)]
        if write is not None and self._group.is_at_hand(write, root):
            return self._held[write]
        leaf = MemoryRead(read.access._replace(indices=substituted(read.access.indices, at)), write)
        if leaf not in self._loaded:
            memory, place = self._place(read.access, at)
            self._loaded[leaf] = memory.load(place)
        return self._loaded[leaf]
