"""Chooses where a run's own temporaries lie, so that none is stored twice or transposed in vain.

A front end computes a channels-last tensor in its logical order, and returns a permuted copy:

    t[n, c, h, w] = relu(x[n, h, w, c])          r[n, h, w, c] = relu(x[n, h, w, c])
    r[n, h, w, c] = t[n, c, h, w]          =>
    m[n, c] += t[n, c, h, w]                     m[n, c] += r[n, h, w, c]
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from xdsl.ir import BlockArgument

from ...dialect.builder.control import Terms
from ..convert.indices import Indices, counters_in, steps_in
from ..convert.views import Storage
from .pins import pinned_ops
from .statements import Footprint, Read, Statement


class Temporaries(NamedTuple):
    own: Collection[Storage]
    """Those that have no memory yet, and that no other run reaches."""
    allocate: Callable[[Storage, Terms], Storage]
    """One like it, with these sizes."""


def _users(run: Sequence[Statement]) -> dict[Storage, list[Statement]]:
    users = defaultdict[Storage, list[Statement]](list)
    for statement in run:
        for storage in dict.fromkeys((*statement.read, *statement.written)):
            users[storage].append(statement)
    return users


def _is_defined_once(storage: Storage, users: Sequence[Statement]) -> bool:
    """Whether the first writes all of it, and the others only read it."""
    first, *others = users
    return (
        storage not in first.read
        and all(
            write.is_whole and _is_permutation(write.access, first)
            for write in first.writes
            if write.access.storage is storage
        )
        and not any(storage in each.written for each in others)
    )


def _is_permutation(access: Footprint, statement: Statement) -> bool:
    axes = [each for each in access.indices if isinstance(each, int)]
    return not steps_in(access.indices) and sorted(axes) == statement.axes


def _copied(statement: Statement) -> Footprint | None:
    """What it reads, if it does nothing but permute that."""
    nest, reads = statement.nest, statement.reads
    if statement.ops or statement.reduced or len(statement.writes) != 1 or len(reads) != 1:
        return None
    gives_input = all(
        isinstance(end, BlockArgument) and end.index == 0 and end not in nest.captured
        for end in nest.ends
    )
    accesses = reads[0].access, statement.writes[0].access
    is_copy = gives_input and isinstance(statement.inputs[0], Read) if nest.inputs else False
    return accesses[0] if is_copy and all(_is_permutation(a, statement) for a in accesses) else None


def _dimensions(own: Indices, others: Indices) -> list[int | None]:
    return [None if axis is None else own.index(axis) for axis in others]


def without_copies(
    run: Sequence[Statement], temporaries: Temporaries, is_needed_later: Callable[[Storage], bool]
) -> list[Statement]:
    """A temporary with several readers moves into a copy of it that must be stored anyway."""
    users, kept = _users(run), list[Statement]()
    for statement in run:
        source, target = _copied(statement), statement.writes[0].access
        if (
            source
            and source.storage in temporaries.own
            and source.storage.home is None
            and len(users[source.storage]) > 2
            and source.storage.element == target.storage.element
            and target.storage.is_temporary
            and is_needed_later(target.storage)
            and users[target.storage] == [statement]
            and not pinned_ops([statement])
            and _is_defined_once(source.storage, users[source.storage])
        ):
            source.storage.move_into(target.storage, _dimensions(source.indices, target.indices))
        else:
            kept.append(statement)
    return kept


def follow_operands(run: Sequence[Statement], temporaries: Temporaries) -> None:
    """A stored result of several buffers gets their layout, if they all have another last axis."""
    users = _users(run)
    for statement in run:
        storage, indices = statement.writes[0].access
        if (
            not (statement.is_root and statement.axes and storage in temporaries.own)
            or storage.home
        ):
            continue
        accesses = (leaf.access for leaf in statement.leaves)
        whole = [each for each in accesses if counters_in(each.indices) >= {*statement.axes}]
        if len(whole) < 2 or not all(_is_permutation(each, statement) for each in whole):
            continue
        orders = [_in_memory(each) for each in whole]
        if (
            _is_defined_once(storage, users[storage])
            and all(each.storage.dense_dimension is not None for each in whole)
            and all(order[-1:] == orders[0][-1:] for order in orders)
            and orders[0][-1:] != _in_memory(Footprint(storage, indices))[-1:]
        ):
            dimensions = [indices.index(axis) for axis in orders[0]]
            sizes = [storage.sizes[each] for each in dimensions]
            storage.move_into(temporaries.allocate(storage, sizes), dimensions)


def _in_memory(access: Footprint) -> list[int]:
    """Its axes, with the contiguous one last."""
    storage, indices = access
    axes = [indices[n] for n in storage.dimensions or range(len(indices)) if n is not None]
    dense = indices[storage.dense_dimension] if indices and storage.dense_dimension else None
    return sorted((axis for axis in axes if isinstance(axis, int)), key=lambda axis: axis == dense)
