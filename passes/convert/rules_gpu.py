"""What the gpu dialect has for use inside a kernel."""

from xdsl.dialects.builtin import MemRefType, i32
from xdsl.ir import Operation

from ... import dialect as nv
from ...dialect.arch import WARP_SIZE
from ...dialect.builder import Term, extent, minimum, thread_id, where
from ...dialect.builder.control import Terms, barrier, finished, flattened, index, region
from ...dialect.builder.terms import checked
from ...dialect.errors import name_of
from ...dialect.numerics.dtypes import UI32, UI64
from ...dialect.ops.constant import constant_integer
from ...dialect.ops.control.combining import partials_needed
from ...dialect.types.axes import TIDS
from .converter import Converter, allocated, converts
from .kinds import joined
from .properties import Unsupported, choice, entry_block, find, integer, need, word


@converts("gpu", "thread_id block_id block_dim grid_dim global_id")
def position(op: Operation, c: Converter) -> Term:
    name, axis = name_of(op).removeprefix("gpu."), choice(op, "dimension", ("x", "y", "z"))
    if name == "global_id":
        return thread_id(f"BID{axis}") * extent(f"TID{axis}") + thread_id(f"TID{axis}")
    half = "TID" if name in ("thread_id", "block_dim") else "BID"
    return (thread_id if name.endswith("id") else extent)(half + axis)


def _thread_number() -> Term:
    axes = list(TIDS)[::-1]
    return flattened([*map(thread_id, axes)], [*map(extent, axes)])


@converts("gpu", "lane_id subgroup_id subgroup_size num_subgroups")
def warp_position(op: Operation, c: Converter) -> Term:
    name = name_of(op)
    if name == "gpu.subgroup_size":
        return index(WARP_SIZE)
    if name == "gpu.num_subgroups":
        return (extent("TIDx") * extent("TIDy") * extent("TIDz") + (WARP_SIZE - 1)) >> 5
    return _thread_number() & WARP_SIZE - 1 if name == "gpu.lane_id" else _thread_number() >> 5


@converts("gpu", "barrier")
def block_barrier(op: Operation, c: Converter) -> None:
    barrier()


@converts("gpu", "shuffle")
def shuffle(op: Operation, c: Converter) -> Terms:
    """Only a warp's first `width` lanes take part."""
    value, offset, width = c.terms(op.operands)
    if (offset.type, width.type) != (i32, i32):
        raise Unsupported(f"needs an i32 offset and width, not {offset.type} and {width.type}")
    lane, mode = (
        (_thread_number() & WARP_SIZE - 1).to(i32),
        choice(op, "mode", ("xor", "up", "down", "idx")),
    )
    source = {"xor": Term.__xor__, "up": Term.__sub__, "down": Term.__add__}.get(mode)
    other = source(lane, offset) if source else offset
    is_valid = (other >= 0) & (other < width)
    is_whole = constant_integer(width.value) == WARP_SIZE
    mask = None if is_whole else ((1 << width.to(UI64.type)) - 1).to(UI32.type).value
    found = nv.ShuffleOp("idx", value.value, where(is_valid, other, lane).value, None, mask)
    return [checked(found), is_valid]


@converts("gpu", "subgroup_reduce")
def subgroup_reduce(op: Operation, c: Converter) -> Term:
    """A butterfly over each cluster's lanes. The last warp of a block may lack some of them."""
    (value,), kind = c.terms(op.operands), word(need(op, "op"))
    size, stride = integer(op, "cluster_size", WARP_SIZE), integer(op, "cluster_stride", 1)
    if (
        size.bit_count() != 1
        or stride.bit_count() != 1
        or min(size, stride) < 1
        or size * stride > WARP_SIZE
    ):
        raise Unsupported(
            f"needs a cluster size and stride that are powers of two, with a product of at most "
            f"{WARP_SIZE}, not {size} and {stride}"
        )
    lane = _thread_number() & WARP_SIZE - 1
    threads = extent("TIDx") * extent("TIDy") * extent("TIDz")
    count = minimum(threads - (_thread_number() - lane), WARP_SIZE)
    mask = ((1 << count.to(UI64.type)) - 1).to(UI32.type)
    for distance in (stride << n for n in range(size.bit_length() - 1)):
        # All lanes of the other half have its total, and the first exists if any of them does.
        other = (lane ^ distance) & ~(distance - stride)
        exists = other < count
        source = where(exists, other, lane).to(i32)
        found = checked(nv.ShuffleOp("idx", value.value, source.value, None, mask.value))
        value = where(exists, joined(kind, value, found, c), value)
    return value


@converts("gpu", "all_reduce")
def all_reduce(op: Operation, c: Converter) -> Terms:
    (value,), kind = c.terms(op.operands), find(op, "op")

    def join(sides: Terms) -> Terms:
        if kind is None:
            entry_block(op)
            return c.inline(op.regions[0], sides)
        return [joined(word(kind), sides[0], sides[1], c)]

    partials = allocated(MemRefType(value.type, [partials_needed(TIDS, 1024)]), nv.Memory.SHARED)
    body = region([value.type] * 2, join)
    total = finished(nv.BlockReduceOp(TIDS, value.value, partials.named("partials").value, body))
    barrier()  # The op may come round again, and overwrite what a slower thread has yet to read.
    return total
