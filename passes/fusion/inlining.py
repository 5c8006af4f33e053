"""Decides which statements are computed where they are read, and so need no loop or memory."""

from collections import Counter
from collections.abc import Callable, Sequence

from ..convert.indices import Indices, counters_in, steps_in, substituted
from ..convert.views import Storage
from .contractions import contraction_of
from .epilogues import ends_epilogue, follow_reads
from .statements import Footprint, MemoryRead, Read, Statement, Write

_MOST_INLINED, _MOST_COPIES, _MOST_STEPS = 48, 9, 12


def inline_producers(
    run: Sequence[Statement], is_needed_later: Callable[[Storage], bool], keeps_joins: bool
) -> None:
    """Links each read to its source, and marks the roots and the writes that must reach memory.

    With `keeps_joins`, a result that has several readers is not computed again from several whole
    buffers. A residual stream would otherwise be summed anew from all the layers before it.
    """
    last: dict[Storage, Write] = {}
    for statement in run:
        for read in statement.reads:
            read.source = last.get(read.access.storage)
            if read.source:
                read.source.is_read = True
        for read in statement.gathers:
            _store(read.source)
        for write in statement.writes:
            if not write.is_whole:
                _store(write)
                _store(last.get(write.access.storage))
            last[write.access.storage] = write
    for storage, write in last.items():
        if is_needed_later(storage):
            _store(write)

    last.clear()
    readers = Counter(
        source
        for statement in run
        for source in {read.source.statement for read in statement.reads if read.source}
    )
    order = {statement: n for n, statement in enumerate(run)}
    for statement in run:
        follow_reads(statement, order)
        by_source: dict[Statement | None, list[Read]] = {}
        for read in statement.reads:
            by_source.setdefault(read.source and read.source.statement, []).append(read)
        for source, reads in by_source.items():
            if source is None or not _try_inlining(statement, source, reads, last):
                statement.leaves |= dict.fromkeys(
                    MemoryRead(read.access, read.source) for read in reads
                )
                if source is not None:
                    source.is_root = True
        if contraction := contraction_of(statement):
            statement.contraction, statement.position = contraction, statement.own
            statement.parts = None
        statement.is_root |= keeps_joins and readers[statement] > 1 and _is_join(statement)
        last |= {write.access.storage: write for write in statement.writes}


def _is_join(statement: Statement) -> bool:
    """Whether it reads more than one buffer that is as large as its result."""
    axes, accesses = set(statement.axes), (leaf.access for leaf in statement.leaves)
    return len({each.storage for each in accesses if counters_in(each.indices) >= axes}) > 1


def _store(write: Write | None) -> None:
    if write is not None:
        write.is_stored = write.statement.is_root = True


def _try_inlining(
    statement: Statement, source: Statement, reads: list[Read], last: dict[Storage, Write]
) -> bool:
    is_constant = not (source.leaves or source.reduced or source.is_costly or source.has_assertion)
    if (source.is_root and not is_constant) or any(
        read in statement.gathers
        or not (read.source and read.source.is_whole)
        or steps_in(read.access.indices) > _MOST_STEPS
        for read in reads
    ):
        return False
    if ends_epilogue(source, statement):
        return False
    copies, leaves = dict(statement.copies), dict[MemoryRead, None]()
    for at in dict.fromkeys(read.source_axes(statement.own) for read in reads):
        copies[source, at] = None
        copies |= dict.fromkeys((each, substituted(own, at)) for each, own in source.copies)
        for (storage, indices), write in source.leaves:
            leaves[MemoryRead(Footprint(storage, substituted(indices, at)), write)] = None
    if not _is_affordable(statement, copies, leaves):
        return False
    if not all(_is_intact(leaf, statement, last) for leaf in leaves):
        return False
    statement.copies = copies
    statement.leaves |= leaves
    for read in reads:
        read.is_inlined = True
    return True


def _is_affordable(
    statement: Statement,
    copies: dict[tuple[Statement, Indices], None],
    leaves: dict[MemoryRead, None],
) -> bool:
    places = [*(at for _, at in copies), *(leaf.access.indices for leaf in leaves)]
    if len(copies) > _MOST_INLINED or any(steps_in(at) > _MOST_STEPS for at in places):
        return False
    # A matmul reads each element many times.
    rereads = statement.parts is None and statement.elements(statement.reduced) > 1
    rereads &= not any(set(statement.axes) <= set(each.indices) for each in statement.nest.inputs)
    return all(
        count <= ((not rereads) if each.is_costly else _MOST_COPIES)
        for each, count in Counter(each for each, _ in copies).items()
    )


def _is_intact(leaf: MemoryRead, statement: Statement, last: dict[Storage, Write]) -> bool:
    """Whether the cell still holds what the producer read, when `statement` comes to it."""
    storage = leaf.access.storage
    return last.get(storage) is leaf.source and all(
        write.access == leaf.access and not statement.reduced
        for write in statement.writes
        if write.access.storage is storage
    )
