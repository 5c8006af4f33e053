"""A tile's access through a view becomes a gather, a scatter or an atomic on the view's storage.

The access clips at the view's edges, which the storage lacks, so they go into its mask.
"""

from collections.abc import Callable
from functools import reduce
from typing import cast

from xdsl.ir import SSAValue

from ... import dialect as nv
from ...dialect.builder import Term, tiles
from ...dialect.builder.control import Terms
from ...dialect.builder.terms import checked
from ...dialect.ops.memory.atomics import AtomicKind
from ...dialect.types.elements import is_tile
from .properties import Unsupported
from .views import View


def access_through(view: View, op: nv.TileAccessOp, term: Callable[[SSAValue], Term]) -> Terms:
    """`term` converts the op's other operands. Gives its results."""
    if any(is_tile(type) and type.layout for type in (*op.operand_types, *op.result_types)):
        raise Unsupported("moves a tile with a layout through a view; use the buffer itself")
    if not view.indices:
        raise Unsupported("moves a tile through a view of a single element; use nv.splat")
    shape, indices = op.tile_type.shape, [term(index) for index in op.indices]
    for axis in range(-len(shape), 0) if op.IS_WINDOW else ():
        indices[axis] += checked(nv.IotaOp(shape, axis + len(shape)))
    inside = [(at >= 0) & (at < size) for at, size in zip(indices, view.sizes, strict=True)]
    mask = reduce(Term.__and__, inside + ([] if op.mask is None else [term(op.mask)]))
    memory, (*outer, last) = view.place(indices)
    at = [*outer, tiles.broadcast_to(last, shape)]
    if isinstance(op, nv.TileLoadOp | nv.GatherOp):
        return [tiles.gather(memory, at, mask, None if op.fill is None else term(op.fill))]
    value = term(op.operands[0])
    if isinstance(op, nv.TileAtomicOp):
        return [tiles.atomic(cast(AtomicKind, op.kind.data), memory, at, value, mask)]
    tiles.scatter(memory, at, value, mask)
    return []
