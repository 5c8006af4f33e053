"""Which of a nest's accesses to shared memory reach neighbouring elements, and how aligned."""

from dataclasses import dataclass
from math import gcd, prod

from xdsl.dialects.builtin import StridedLayoutAttr
from xdsl.ir import Block, Operation, SSAValue

from .... import dialect as nv
from ....analysis.effects import may_synchronize
from ....analysis.indices.index_analysis import IndexAnalysis
from ....dialect.numerics.dtypes import INDEX
from ....dialect.traversal import backward_slice
from ....dialect.types.layout import given_strides, memory_of, sizes_of
from ....dialect.types.swizzle import CHUNK
from .nest import Nest, has_effects


@dataclass(frozen=True)
class Window:
    """A load or a store whose last index counts along with one of the loops."""

    op: nv.LoadOp | nv.StoreOp
    axis: int
    """That loop."""
    run: int
    """Each so many iterations of it reach one aligned vector, of at most 16 bytes."""


def is_plain(op: nv.LoadOp | nv.StoreOp) -> bool:
    """Whether it moves one element of a shared buffer that the kernel allocates."""
    is_shared = isinstance(op.buffer.owner, nv.AllocOp) and memory_of(op.memref) is nv.Memory.SHARED
    return is_shared and not (op.lanes or op.is_volatile)


def window_of(nest: Nest, op: Operation | Block, axes: tuple[int, int]) -> Window | None:
    if not (isinstance(op, nv.LoadOp | nv.StoreOp) and is_plain(op) and op in nest.ops):
        return None
    dtype, alloc = nv.dtype_of(op.memref.element_type), op.buffer.owner
    if not op.indices or dtype is None or dtype is INDEX or dtype.width() not in (8, 16, 32, 64):
        return None
    *outer, last = strides = given_strides(op.memref) or [sizes_of(op.memref)[-1], 1]
    layout = op.memref.layout
    if last != 1 or None in strides or dtype.part or not isinstance(alloc, nv.AllocOp):
        return None
    if isinstance(layout, StridedLayoutAttr) and layout.get_offset():
        return None
    sources = backward_slice(op.indices, nest.ops)
    if any(has_effects(each) or is_ordered(each) for each in sources):
        return None
    # Through memory that the epilogue writes, an index could follow a counter unseen.
    if any(nest.reads_own_writes(each) for each in sources):
        return None
    if alloc in nest.ops or any(nest.uses(index, nest.result) for index in op.indices):
        return None
    widest = max(min(CHUNK, alloc.layout().alignment) * 8 // dtype.width(), 1)
    for axis in axes:
        start = start_divisor(nest, op.indices[-1], axis)
        counter = nest.loops[axis].counter
        if start is not None and not any(nest.uses(index, counter) for index in op.indices[:-1]):
            return Window(op, axis, gcd(widest, start, *filter(None, outer)))
    return None


def is_ordered(op: Operation) -> bool:
    """Whether it has a volatile load, or anything else that may wait for another thread."""
    return any(
        each.is_volatile if isinstance(each, nv.LoadOp) else may_synchronize(each)
        for each in op.walk()
    )


def start_divisor(nest: Nest, index: SSAValue, axis: int) -> int | None:
    """If each iteration of a loop adds 1 to an index, a divisor of its value in the first."""
    indices, loop = IndexAnalysis(), nest.loops[axis]
    parts = indices.of(index).split(indices.counter_atom(loop))
    if parts is None or parts[0].constant != 1 or indices.of(loop.step).constant != 1:
        return None
    start = parts[1] + indices.of(loop.lower)
    if any(nest.uses(indices.atoms[atom], loop.counter) for atom in start.atoms):
        return None
    terms = (
        factor * prod(indices.divisor(indices.atoms[atom]) for atom in atoms)
        for atoms, factor in start.terms
    )
    return gcd(*terms)
