"""The names of the attributes on a kernel's arguments and on `func` ops, and how to read them."""

from typing import cast

from xdsl.dialects.builtin import ArrayAttr, IntegerAttr, StringAttr, UnitAttr
from xdsl.ir import Attribute

# On a kernel's argument.
RESTRICT = "nv.restrict"
ALIGNED = "nv.aligned"
"""Its address and rows suit TMA and vectors of 16 bytes."""
TRANSPOSED = "nv.transposed"
"""In a fast variant: the caller's dimension for each of its own, as in ArgumentAbi."""
SPECIALIZE = "nv.specialize"
FIXED, DECIDES = "nv.fixed", "nv.decides"
"""In a variant: the value that it is for; the generic type that its dtype determines."""
COMPUTED = "nv.computed"
"""The launcher passes it: a formula for a number, or for the elements of a workspace."""
TENSOR_MAP = "nv.tensor_map"
"""The launcher passes it, as in ArgumentAbi."""
TEMPORARY = "nv.temporary"
"""The workspace is one of the program's own buffers."""
APART = "nv.apart"
"""The positions of the arguments that it must not overlap, which may include its own."""
ARGUMENT_TYPES: dict[str, type[Attribute]] = {
    **dict.fromkeys((RESTRICT, SPECIALIZE), Attribute),
    **dict.fromkeys((FIXED, TENSOR_MAP, APART, TRANSPOSED), ArrayAttr),
    **dict.fromkeys((DECIDES, COMPUTED), StringAttr),
    **dict.fromkeys((TEMPORARY, ALIGNED), UnitAttr),
}

# On a kernel.
FALLBACK = "nv.fallback"
STAGE = "nv.stage"
"""Only in stored IR of format 1; see passes/upgrade.py."""

# On a linalg op.
SCHEDULE = "nv.schedule"
"""For the kernel that is made from it."""

# On ops of the func dialect, which cannot have properties of ours.
ONCE = "nv.once"
"""As the property of a kernel, which gets it when the function is inlined."""
PURE = "nv.pure"
"""The function that it calls only computes."""


def _items(attribute: Attribute | None) -> tuple[Attribute | None, ...]:
    is_array = isinstance(attribute, ArrayAttr)
    return cast(ArrayAttr[Attribute], attribute).data if is_array else (attribute,)


def texts_in(attribute: Attribute | None) -> tuple[str, ...]:
    return tuple(item.data for item in _items(attribute) if isinstance(item, StringAttr))


def numbers_in(attribute: Attribute | None) -> tuple[int, ...]:
    items = _items(attribute)
    return tuple(cast(IntegerAttr, n).value.data for n in items if n.__class__ is IntegerAttr)
