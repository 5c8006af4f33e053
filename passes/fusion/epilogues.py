"""Finds the elementwise statements that can follow a matmul in its tiles, also through a reshape.

For a matmul over (m, n) whose result is read as [m / 8, m % 8, n], the *position* of a statement
over (b, s, n) is (m / 8, m % 8, n): where its loops are, given where the matmul's are.
"""

from collections.abc import Mapping

from ..convert.indices import Computed, Index, Indices
from ..convert.reshapes import Digit, Radices
from .contractions import is_straight
from .statements import Read, Statement, element_bytes


def follow_reads(statement: Statement, order: Mapping[Statement, int]) -> None:
    """Sets its `latest` and its `position`. Its reads must know their sources."""
    if statement.reduced:
        statement.latest = statement
        return
    sources = [(read, read.source.statement) for read in statement.reads if read.source]
    found = (source.latest for _, source in sources if source.latest)
    statement.latest = latest = max(found, key=order.__getitem__, default=None)
    if latest and latest.contraction and is_straight(statement):
        reads = (read for read, source in sources if source.latest is latest)
        first, *others = {_position(statement, read) for read in reads}
        statement.position = None if others else first


def _position(statement: Statement, read: Read) -> Indices | None:
    """If it reads each element once."""
    assert read.source is not None
    theirs, found = read.source.statement.position, dict[int, Index]()
    if theirs is None or not read.source.is_whole or read in statement.gathers:
        return None
    for cell, own in zip(read.source.access.indices, read.access.indices, strict=True):
        if not isinstance(cell, int):
            continue
        parts = own.operands if isinstance(own, Computed) and own.is_flattening else (own,)
        axes = [axis for axis in parts if isinstance(axis, int)]
        if len(set(axes).difference(found)) < len(parts):
            return None
        sizes = [statement.nest.sizes[axis] for axis in axes]
        for n, axis in enumerate(axes):
            digit = Computed(Digit(Radices.of(sizes), n), (theirs[cell],), axis == axes[-1])
            found[axis] = digit if len(axes) > 1 else theirs[cell]
    return (
        tuple(map(found.get, range(len(statement.kinds))))
        if [*sorted(found)] == statement.axes
        else None
    )


def ends_epilogue(source: Statement, reader: Statement) -> bool:
    """Whether the matmul's launch should compute the source's result, and not the reader.

    A result that leaves the epilogue does so where it is narrowest, as in bf16 between two of f32.
    """
    if source.position is None or source.reduced or source.latest is None:
        return False
    goes_on = reader.latest is source.latest and reader.position is not None
    size = element_bytes(source.written)
    if goes_on:
        # It costs nothing to stop here, and what follows may then be left to a later launch.
        return size < element_bytes(reader.written)
    earlier = (write for _, write in source.leaves if write)
    operands = {
        write.access.storage for write in earlier if write.statement.latest is source.latest
    }
    return size <= element_bytes(operands)
