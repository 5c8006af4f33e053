"""Linalg ops with nothing between them that they could not pass."""

from collections.abc import Callable, Iterable, Sequence
from itertools import groupby
from math import inf

from ..convert.indices import Indices, steps_in
from ..convert.views import Storage
from .attention import Attention, fuse_attention
from .concatenations import as_concatenation
from .groups import Group, group_roots
from .inlining import inline_producers
from .layouts import Temporaries, follow_operands, without_copies
from .statements import Statement

_MOST_BUFFERS = 128
"""A launch that has so many takes no more ops, since its parameters are limited to 32 KiB."""


class _Aliases:
    """Enough about a set of buffers to tell in constant time whether another may be one of them."""

    def __init__(self) -> None:
        self._oldest, self._newest_carried = inf, -inf
        self._arguments: set[Storage] = set()

    def update(self, storages: Iterable[Storage]) -> None:
        for each in storages:
            self._oldest = min(self._oldest, each.serial_number)
            if each.is_carried:
                self._newest_carried = max(self._newest_carried, each.serial_number)
            if each.is_unmarked_argument:
                self._arguments.add(each)

    def may_hold(self, storage: Storage, arguments_may_alias: bool) -> bool:
        """Under another name. A carried buffer may be any that is older."""
        has_other_argument = len(self._arguments) > (storage in self._arguments)
        return (
            self._newest_carried > storage.serial_number
            or (storage.is_carried and self._oldest < storage.serial_number)
            or (arguments_may_alias and storage.is_unmarked_argument and has_other_argument)
        )


class Run:
    def __init__(self, statements: Sequence[Statement] = ()) -> None:
        self.statements: list[Statement] = []
        self.written: dict[Storage, None] = {}
        self.read: set[Storage] = set()
        self.was_passed = False
        """Whether a load from after one of them was moved before it."""
        self.arguments_may_alias = False
        """Otherwise fusion assumes that they do not, and has a call refused in which they do."""
        self._writes, self._reads = _Aliases(), _Aliases()
        for statement in statements:
            self.add(statement)

    def add(self, statement: Statement) -> None:
        self.statements.append(statement)
        self.written |= dict.fromkeys(statement.written)
        self.read.update(statement.read)
        self._writes.update(statement.written)
        self._reads.update(statement.read)

    def may_write(self, storage: Storage) -> bool:
        return storage in self.written or self._any_alias([storage], self._writes)

    def may_alias(self, statement: Statement) -> bool:
        """Whether it may reach under one name what the run does under another, and one writes."""
        return (
            self._any_alias(statement.read, self._writes)
            or self._any_alias(statement.written, self._writes)
            or self._any_alias(statement.written, self._reads)
        )

    def _any_alias(self, storages: Sequence[Storage], own: _Aliases) -> bool:
        return any(own.may_hold(each, self.arguments_may_alias) for each in storages)

    def fuse(
        self, is_needed_later: Callable[[Storage], bool], temporaries: Temporaries, for_host: bool
    ) -> list[Group]:
        """A kernel's workspaces and launches are fixed by what its hosts rely on."""
        # Inlining a gather would take a workspace out of a kernel's parameters, and would have a
        # host function refuse overlapping arguments that it takes as a kernel.
        may_overlap = any(storage.is_unmarked_argument for storage in self.written)
        if not for_host or may_overlap:
            for each in self.statements:
                each.is_root |= bool(each.gathers)
        if for_host:
            kept = without_copies(self.statements, temporaries, is_needed_later)
            fused = fuse_attention(kept, is_needed_later)
            self.statements = [*map(as_concatenation, fused)]
        inline_producers(self.statements, is_needed_later, keeps_joins=for_host)
        if for_host:
            follow_operands(self.statements, temporaries)
            # Likewise for a launch that only a host function would share.
            is_settled = self.arguments_may_alias or any(each.copies for each in self.statements)
            for each in self.statements:
                each.joins_freely = is_settled or not may_overlap
        most = _MOST_BUFFERS if for_host else inf
        # Attention shares its launch with nothing.
        parts = groupby(self.statements, lambda each: isinstance(each, Attention) and each)
        return [group for _, part in parts for group in group_roots(part, most)]

    def needs_to_be_apart(self, groups: Sequence[Group]) -> list[Storage]:
        """The written buffers that must overlap no other for the fused code to be right."""
        is_in_order = len(groups) == len(self.statements) and not self.was_passed
        drops_stores = any(
            not (write.is_stored or write.access.storage.is_temporary)
            for each in self.statements
            for write in each.writes
        )
        is_fused = not is_in_order or any(each.copies for each in self.statements)
        if (is_fused or drops_stores) and not self.arguments_may_alias:
            return list(self.written)
        # On its own, an op may write the very cell that it has read, but no other that it reads.
        return [
            write.access.storage
            for each in self.statements
            for write in each.writes
            for read in each.reads
            if read.access.storage is not write.access.storage
            and not read.access.storage.is_temporary
            and (each.reduced or not _are_same_counters(read.access.indices, write.access.indices))
        ]


def _are_same_counters(one: Indices, other: Indices) -> bool:
    return one == other and not steps_in(one)
