"""The attributes by which a user or a pass tells a later pass, or the launcher, something."""

from typing import cast

from xdsl.dialects.builtin import ArrayAttr, IntegerAttr, StringAttr
from xdsl.ir import Attribute, Operation

from .types.axes import NO_AXES, ParallelTypeBitmap, ParallelTypeBitmapAttr

# On a kernel's argument.
RESTRICT = "nv.restrict"
SPECIALIZE = "nv.specialize"
FIXED, DECIDES = "nv.fixed", "nv.decides"
"""In a variant: the value that it is for; the name of the generic type that its dtype settles."""
COMPUTED = "nv.computed"
"""The launcher passes it: a formula for a number, or for the elements of a workspace."""
TENSOR_MAP = "nv.tensor_map"
"""The launcher passes it, as in ArgumentAbi."""
TEMPORARY = "nv.temporary"
"""The workspace is one of the program's own buffers."""
APART = "nv.apart"
"""The positions of the arguments that it must not overlap."""

# On a kernel.
FALLBACK = "nv.fallback"
FAMILY = "nv.family"
"""The kernel of which it is a variant."""
STAGE = "nv.stage"
"""The last of the passes on bound loops that has run."""
ONCE = "nv.once"
"""Its spread loops were folded away, but what was outside them must still run once."""
BOUND, BY_HAND, IDLE, STREAM = "nv.bound", "nv.by_hand", "nv.idle", "nv.stream"
"""The axes that loops bind; whose ids it reads; that it has no use for; that Stream stands in."""
GRID, BLOCK, STREAMS, THEN, EQUAL = "nv.grid", "nv.block", "nv.streams", "nv.then", "nv.equal"
"""As in KernelAbi."""
ON_KERNELS = (
    FALLBACK,
    FAMILY,
    STAGE,
    ONCE,
    BOUND,
    BY_HAND,
    IDLE,
    STREAM,
    GRID,
    BLOCK,
    STREAMS,
    THEN,
    EQUAL,
)

# On a loop.
PRIVATE = "nv.private"
"""Each thread carries its own values through its own iterations."""
UNROLL = "nv.unroll"
REMARK = "nv.remark"
"""Becomes a comment."""
TIED = "nv.tied"
"""A barrier was left out because of which thread takes which iteration."""
ANY_SHAPE = "nv.any_shape"
"""It has no say in the launch shape."""

# On other ops.
PURE = "nv.pure"
"""The function that it calls only computes."""
GUARDED = "nv.guarded"
"""The kernel itself checks this vector's alignment."""
UNSPLIT = "nv.unsplit"
"""Store this vector by PTX, since in a strided loop NVRTC may split a plain store into words."""
FLAGGED = "nv.flagged"
"""The last value that this nv.combine takes says whether the others hold anything yet."""
EACH, ONLY_FIRST = "nv.each", "nv.only_first"
"""The axes along which it runs in each block that reaches it; only at position 0."""


def axes_in(op: Operation, mark: str) -> ParallelTypeBitmap:
    found = op.attributes.get(mark)
    return found.data if isinstance(found, ParallelTypeBitmapAttr) else NO_AXES


def _items(attribute: Attribute | None) -> tuple[Attribute | None, ...]:
    is_array = isinstance(attribute, ArrayAttr)
    return cast(ArrayAttr[Attribute], attribute).data if is_array else (attribute,)


def texts_in(attribute: Attribute | None) -> tuple[str, ...]:
    return tuple(item.data for item in _items(attribute) if isinstance(item, StringAttr))


def numbers_in(attribute: Attribute | None) -> tuple[int, ...]:
    items = _items(attribute)
    return tuple(cast(IntegerAttr, n).value.data for n in items if n.__class__ is IntegerAttr)
