"""Makes a real buffer of a view, for a launch, a loop or a caller that is to get it."""

from functools import reduce

from xdsl.dialects.builtin import MemRefType

from ... import dialect as nv
from ...dialect.builder import Term
from ...dialect.builder.control import Terms, index, values_of
from ...dialect.builder.terms import checked
from ...dialect.types.layout import given_strides, is_memref, sizes_of
from ..convert.properties import Unsupported
from ..convert.views import View


def host_buffer(view: View, type: MemRefType) -> Term:
    """Upstream's views are all strided, so where an element and its neighbours lie says it all."""
    if (type.element_type, len(type.shape)) != (view.storage.element, len(view.sizes)):
        raise Unsupported(f"cannot pass a view of {view.storage.element} as {type}")
    memory = view.storage.memory
    if view.is_plain and memory.type == type:
        return memory
    strides, axes = _strides_of(memory), range(len(view.sizes))

    def position(axis: int | None) -> Term:
        _, at = view.place([index(int(each == axis)) for each in axes])
        return reduce(Term.__add__, map(Term.__mul__, at, strides), index(0))

    offset = position(None)
    extents = [
        size for size, static in zip(view.sizes, sizes_of(type), strict=True) if static is None
    ]
    extents += [position(n) - offset for n, s in enumerate(given_strides(type) or ()) if s is None]
    return checked(nv.HostViewOp(type, memory.value, offset.value, values_of(extents)))


def _strides_of(buffer: Term) -> Terms:
    type = buffer.type
    assert is_memref(type)
    if (given := given_strides(type)) is not None:
        return [
            checked(nv.HostStrideOp(buffer.value, n)) if stride is None else index(stride)
            for n, stride in enumerate(given)
        ]
    strides = [index(1)]
    for n in range(len(type.shape) - 1, 0, -1):
        strides.insert(0, strides[0] * buffer.dim(n))
    return strides
