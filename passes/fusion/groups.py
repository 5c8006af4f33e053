"""Gathers roots into launches. In each, all go through the same rows, and may share inner loops."""

from collections import Counter
from collections.abc import Iterable, Sequence
from enum import Enum, auto
from math import inf

from ...dialect.builder.control import known
from ..convert.indices import Indices, counters_in, followed, substituted
from .contractions import is_straight
from .pins import pinned_ops, pins_clash
from .sharing import AxisMap, Sharing
from .statements import MOST_IN_A_THREAD, Footprint, Statement, Write

TALL = 512
"""The most of a column that one block takes."""
_MOST_FOR_ONE_BLOCK = 1 << 15
_LONGEST_EPILOGUE = 128
_MOST_PASSED = 16


class Schedule(Enum):
    POINTS = auto()
    """A thread takes a row, as a rule a single element."""
    ROWS = auto()
    """Neighbouring threads share a row."""
    LONG_ROWS = auto()
    """Likewise, and so do blocks."""
    COLUMNS = auto()
    """Neighbouring threads take neighbouring rows."""
    LONG_COLUMNS = auto()
    """Likewise, and blocks share a row."""
    WHOLE = auto()
    """There is one row, which all blocks share."""


def innermost_axes(statement: Statement) -> list[int]:
    """Those along which its largest accesses go through neighbouring cells, the commonest first."""
    accesses = [*(w.access for w in statement.writes), *(leaf.access for leaf in statement.leaves)]
    rank = max(len(counters_in(access.indices)) for access in accesses)
    votes = Counter(_dense_axis(a) for a in accesses if len(counters_in(a.indices)) == rank)
    return [axis for axis, _ in votes.most_common() if axis is not None] or statement.axes[-1:]


def _dense_axis(access: Footprint) -> int | None:
    storage, indices = access
    if not indices or storage.dense_dimension is None:
        return None
    position = len(indices) + storage.dense_dimension
    while position > 0 and known(storage.sizes[position]) == 1:
        position -= 1
    return followed(indices[position])


def _schedule(statement: Statement) -> Schedule:
    if statement.parts is None:
        return Schedule.POINTS
    length = statement.elements(statement.reduced)
    if statement.selections and not statement.for_host:
        length = 0  # Several blocks would need workspaces, which this kernel's hosts do not pass.
    if not statement.parallel:
        return Schedule.ROWS if length <= _MOST_FOR_ONE_BLOCK else Schedule.WHOLE
    if innermost_axes(statement)[0] in statement.reduced:
        # Other long rows are split in a scheduled variant, but no replay is raised to tiles.
        is_long = statement.may_replay and _MOST_FOR_ONE_BLOCK < length < inf
        return Schedule.LONG_ROWS if is_long else Schedule.ROWS
    return Schedule.COLUMNS if length <= TALL else Schedule.LONG_COLUMNS


class Group:
    def __init__(self, first: Statement) -> None:
        self.sharing, self.rows = Sharing(first), list(first.parallel)
        self.schedule, self.leader = _schedule(first), first
        """The leader is the statement that settled the schedule."""
        self.loops = [Sharing(first)]
        self._loop_of = {first: self.loops[0]}

    def row_axes(self, statement: Statement, rows: Sequence[int] | None = None) -> list[int]:
        axes = self.sharing.members[statement]
        return [axes[row] for row in (self.rows if rows is None else rows)]

    def inner_axes(self, statement: Statement) -> list[int]:
        return _without(statement.axes, self.row_axes(statement))

    def position(self, statement: Statement, inner: Sequence[int] = ()) -> Indices:
        """In terms of the row's counters, and then those of the inner loops."""
        order = {axis: n for n, axis in enumerate([*self.row_axes(statement), *inner])}
        return tuple(order.get(axis) for axis in range(len(statement.kinds)))

    def admit(self, statement: Statement) -> bool:
        if statement.contraction:
            return False
        axes = self.sharing.match(statement)
        rows = [row for row in self.rows if axes.get(row) in statement.parallel]
        own, wanted = [axes[row] for row in rows], _schedule(statement)
        schedule = wanted if self.schedule is Schedule.POINTS else self.schedule
        if not _fits(statement, own, schedule):
            return False
        if (rows, schedule) != (self.rows, self.schedule) and not all(
            _fits(each, self.row_axes(each, rows), schedule) for each in self.sharing.members
        ):
            return False
        in_loop = self._match_last_loop(statement, rows, own)
        # Only the last block to arrive has such a reduction's result, so little can follow it.
        is_late = len(own) < len(statement.axes) if in_loop is None else len(self.loops) > 1
        is_across_blocks = schedule in (Schedule.LONG_ROWS, Schedule.LONG_COLUMNS, Schedule.WHOLE)
        if is_across_blocks and (is_late or self._overwrites_reduced_input(statement)):
            return False
        if schedule is not self.schedule:
            self.schedule, self.leader = schedule, statement
        self.rows = rows
        self.sharing.add(statement, axes)
        if in_loop is None:
            self.loops.append(Sharing(statement))
        else:
            self.loops[-1].add(statement, in_loop)
        self._loop_of[statement] = self.loops[-1]
        return True

    def _overwrites_reduced_input(self, statement: Statement) -> bool:
        """Every block of such a reduction loads its inputs, so only a new launch can store them."""
        members = self.sharing.members
        return any(
            access.storage in statement.written and access.storage not in member.written
            for member in members
            for access, source in (member.leaves if member.reduced else ())
            if source is None or source.statement not in members
        )

    def _match_last_loop(
        self, statement: Statement, rows: list[int], own: list[int]
    ) -> AxisMap | None:
        loop = self.loops[-1]
        if statement.may_replay or loop.first.may_replay:
            return None  # Its inputs must be in memory, and stay there.
        axes = loop.match(statement)
        is_total = len(axes) == len(statement.axes) == len(loop.first.axes)
        agrees = is_total and [axes[each] for each in self.row_axes(loop.first, rows)] == own
        return axes if agrees else None

    def is_at_hand(self, write: Write, reader: Statement) -> bool:
        """Whether the reader can take the value from a register."""
        source = write.statement
        if source not in self._loop_of or not write.is_whole:
            return False
        is_of_row = len(source.parallel) == len(self.rows)
        return is_of_row or self._loop_of[source] is self._loop_of[reader]

    def could_take(self, other: "Group") -> bool:
        """Whether the other only reduces down the long columns of a matrix that this reads too."""
        if (self.schedule, other.schedule) != (Schedule.ROWS, Schedule.LONG_COLUMNS):
            return False
        members = [group.sharing.members for group in (self, other)]
        own, others = ({s for each in group for s in each.written} for group in members)
        reads = [{leaf.access for each in group for leaf in each.leaves} for group in members]
        one, two = ({a.storage for a in each if len(counters_in(a.indices)) == 2} for each in reads)
        return (
            len(self.leader.axes) == len(other.leader.axes) == 2
            and not one.isdisjoint(two)
            and own.isdisjoint({*others, *(access.storage for access in reads[1])})
            and others.isdisjoint(access.storage for access in reads[0])
        )


class MatmulGroup(Group):
    """A large matmul, and elementwise statements that go through its result."""

    def __init__(self, first: Statement) -> None:
        super().__init__(first)
        self._reshaped: dict[Statement, Indices] = {}
        self._length = 0

    def inner_axes(self, statement: Statement) -> list[int]:
        return statement.reduced

    def position(self, statement: Statement, inner: Sequence[int] = ()) -> Indices:
        return self._reshaped.get(statement) or super().position(statement, inner)

    def admit(self, statement: Statement) -> bool:
        length = sum(len(each.ops) for each in (statement, *(s for s, _ in statement.copies)))
        is_too_long = self._length + length > _LONGEST_EPILOGUE
        if statement.reduced or is_too_long or not is_straight(statement):
            return False
        axes = self.sharing.match(statement)
        if sorted(axes.get(row, -1) for row in self.rows) != statement.axes:
            if statement.position is None or not self._is_only_reader(statement):
                return False
            own = substituted(statement.position, self.position(self.leader))
            self._reshaped[statement], axes = own, dict[int, int]()
        self.sharing.add(statement, axes)
        self.loops.append(Sharing(statement))
        self._loop_of[statement] = self.loops[-1]
        self._length += length
        return True

    def _is_only_reader(self, statement: Statement) -> bool:
        """Whether all that it shares with the members is their results at its own position."""
        members = self.sharing.members
        written = {storage for each in members for storage in each.written}
        read = {access.storage for each in members for access, _ in each.leaves}
        return (
            statement.latest is self.leader
            and (written | read).isdisjoint(statement.written)
            and all(
                source and source.statement in members and source.statement.latest is self.leader
                for access, source in statement.leaves
                if access.storage in written
            )
        )

    def is_at_hand(self, write: Write, reader: Statement) -> bool:
        return write.statement in self._loop_of and write.is_whole


def _without(axes: Iterable[int], others: Sequence[int]) -> list[int]:
    return [axis for axis in axes if axis not in others]


def _fits(statement: Statement, rows: list[int], schedule: Schedule) -> bool:
    rest = _without(statement.parallel, rows)
    if statement.parts is not None:
        return not rest and _schedule(statement) is schedule
    if schedule is not Schedule.POINTS:
        is_for_one_block = schedule is Schedule.ROWS and not rows
        is_too_large = is_for_one_block and statement.elements(rest) > _MOST_FOR_ONE_BLOCK
        return not (statement.reduced or is_too_large)
    return statement.elements(rest) <= MOST_IN_A_THREAD and not (rest and statement.reduced)


def _its_matmul(statement: Statement, groups: Sequence[Group]) -> list[Group]:
    """The earlier group whose epilogue it is, if it can pass those that follow."""
    for group in reversed(groups) if statement.position and not statement.reduced else ():
        if group.leader is statement.latest:
            return [group]
        if group.sharing.conflicts_with(statement):
            break
    return []


def _related(statement: Statement, groups: Sequence[Group]) -> list[Group]:
    """Those that it can move back to, and that give its operands or go through the same ones.

    So the cast of a weight, which stands between a LayerNorm's sums and its result, parts nothing.
    """
    found: list[Group] = []
    may_move = statement.joins_freely and not pinned_ops([statement])
    for group in reversed(groups[-_MOST_PASSED:]) if may_move else ():
        # A pin is written for one kind of kernel.
        changes_kind = group.schedule is Schedule.POINTS and statement.parts is not None
        is_closed = group.leader.contraction or (changes_kind and pinned_ops(group.sharing.members))
        if group.sharing.conflicts_with(statement):
            return found if is_closed else [group, *found]
        if not is_closed and group.sharing.shares_elements_with(statement):
            found.append(group)
        if any(member.has_assertion for member in group.sharing.members):
            break
    return found


def group_roots(run: Iterable[Statement], most_buffers: float) -> list[Group]:
    """Also marks the writes that a root has to read back from memory."""
    groups: list[Group] = []
    for statement in (each for each in run if each.is_root):
        found = (*_its_matmul(statement, groups), *_related(statement, groups), *groups[-1:])
        wanted = (g for g in dict.fromkeys(found) if not pins_clash(statement, g.sharing.members))
        if not any(g.sharing.buffer_count < most_buffers and g.admit(statement) for g in wanted):
            groups.append((MatmulGroup if statement.contraction else Group)(statement))
    for group in groups:
        for statement in group.sharing.members:
            for _, write in statement.leaves:
                if write is not None and not group.is_at_hand(write, statement):
                    write.is_stored = True
    return groups
