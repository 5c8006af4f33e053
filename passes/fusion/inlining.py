"""Decides which statements are computed where they are read, and so need no loop or memory."""

from collections import Counter
from collections.abc import Callable, Sequence

from ...dialect.errors import name_of
from ..convert.indices import Indices, counters_in, steps_in, substituted
from ..convert.views import Storage
from .contractions import contraction_of
from .epilogues import ends_epilogue, follow_reads
from .statements import Footprint, MemoryRead, Read, Statement, Write, element_bytes

_MOST_INLINED, _MOST_COPIES, _MOST_STEPS = 48, 9, 12
_WIDENINGS = ("arith.extf", "arith.extsi", "arith.extui")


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
    readers, factors = _count_readers(run), _factors_of_matmuls(run)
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
        statement.is_root |= keeps_joins and statement in factors and _ends_a_launch(statement)
        last |= {write.access.storage: write for write in statement.writes}


def _count_readers(run: Sequence[Statement]) -> Counter[Statement]:
    """Those of a copy or a widening count for its operand, which takes fewer bytes to store."""
    readers = Counter[Statement]()
    for statement in reversed(run):
        if statement.is_root or not readers[statement]:
            count = int(statement.is_root)
        else:
            count = readers[statement] if _only_passes_on(statement) else 1
        for source in {read.source.statement for read in statement.reads if read.source}:
            readers[source] += count
    return readers


def _factors_of_matmuls(run: Sequence[Statement]) -> set[Statement]:
    """Those whose results a large matmul reads, directly or through copies."""
    found = set[Statement]()
    for statement in reversed(run):
        if (statement in found and _only_passes_on(statement)) or contraction_of(statement):
            reads = (each for each in statement.inputs if isinstance(each, Read))
            found.update(read.source.statement for read in reads if read.source)
    return found


def _ends_a_launch(statement: Statement) -> bool:
    """Whether an earlier launch can store it as well, as the sums of a LayerNorm can its result.

    The matmul can then copy its tiles asynchronously, and does not compute them for each block.
    """
    return (
        not (_only_passes_on(statement) or statement.gathers or statement.position)
        and any(write and write.statement.is_root for _, write in statement.leaves)
        and element_bytes(_whole_operands(statement)) >= element_bytes(statement.written)
    )


def _only_passes_on(statement: Statement) -> bool:
    has_one_operand = len(statement.reads) == 1 and not statement.gathers
    return has_one_operand and all(name_of(op) in _WIDENINGS for op in statement.ops)


def _is_join(statement: Statement) -> bool:
    """Whether it reads several buffers of its result's shape, and more bytes than that has."""
    whole = _whole_operands(statement)
    return len(whole) > 1 and element_bytes(whole) > element_bytes(statement.written)


def _whole_operands(statement: Statement) -> set[Storage]:
    axes, accesses = set(statement.axes), (leaf.access for leaf in statement.leaves)
    return {each.storage for each in accesses if counters_in(each.indices) >= axes}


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
