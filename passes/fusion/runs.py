"""Linalg ops with nothing between them that they could not pass."""

from collections.abc import Callable, Collection, Sequence

from ..convert.views import Storage
from .groups import Group, group_roots
from .inlining import inline_producers
from .statements import Statement


class Run:
    def __init__(self, statements: Sequence[Statement] = ()) -> None:
        self.statements: list[Statement] = []
        self.written: dict[Storage, None] = {}
        self.read: set[Storage] = set()
        self.was_passed = False
        """Whether a load from after one of them was moved before it."""
        self._has_carried = False
        for statement in statements:
            self.add(statement)

    def add(self, statement: Statement) -> None:
        self.statements.append(statement)
        self.written |= dict.fromkeys(statement.written)
        self.read.update(statement.read)
        self._has_carried |= any(s.is_carried for s in (*statement.written, *statement.read))

    def may_write(self, storage: Storage) -> bool:
        return storage in self.written or self._any_alias([storage], self.written)

    def may_alias(self, statement: Statement) -> bool:
        """Whether it may reach under one name what the run does under another, and one writes."""
        return (
            self._any_alias(statement.read, self.written)
            or self._any_alias(statement.written, self.written)
            or self._any_alias(statement.written, self.read)
        )

    def _any_alias(self, storages: Sequence[Storage], own: Collection[Storage]) -> bool:
        candidates = (each for each in storages if each.is_carried or self._has_carried)
        return any(each.may_alias(other) for each in candidates for other in own)

    def fuse(self, is_needed_later: Callable[[Storage], bool], keeps_joins: bool) -> list[Group]:
        inline_producers(self.statements, is_needed_later, keeps_joins)
        return group_roots(self.statements)

    def needs_to_be_apart(self, groups: Sequence[Group]) -> list[Storage]:
        """The written buffers that must overlap no other for the fused code to be right."""
        is_in_order = len(groups) == len(self.statements) and not self.was_passed
        drops_stores = any(
            not (write.is_stored or write.access.storage.is_temporary)
            for each in self.statements
            for write in each.writes
        )
        if not is_in_order or drops_stores or any(each.copies for each in self.statements):
            return list(self.written)
        # On its own, an op may write the very cell that it has read, but no other that it reads.
        return [
            write.access.storage
            for each in self.statements
            for write in each.writes
            for read in each.reads
            if read.access.storage is not write.access.storage
            and not read.access.storage.is_temporary
            and (read.access.indices != write.access.indices or each.reduced)
        ]
