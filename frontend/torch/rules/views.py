"""Views, and the operators that copy elements to other places by a fixed pattern."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

from ..linalg.scalars import Operand, Scalar, index, maximum, minimum, scalar, where
from ..linalg.shapes import (
    broadcast,
    concatenate,
    inserted,
    narrow,
    pad,
    permute,
    rearranged,
    reshape,
)
from ..linalg.shapes import unsqueeze as with_unit_axes
from ..linalg.sizes import Shape, Size, count, is_nonnegative, is_static, larger, smaller
from ..linalg.tensors import Indexed, Tensor, cast, counters, full, generate
from ..linalg.types import TensorType, Unsupported
from .checks import require_same
from .table import aten, converts, decomposes, prims

decomposes(
    aten.as_strided_copy, aten.narrow_copy, aten.permute_copy, aten.unbind_copy, aten.view_copy
)

_MISFIT = "the source must have the shape of the part that it replaces"


@converts(aten.view.default, aten._unsafe_view, aten.squeeze, aten.unsqueeze, aten.alias)
@converts(prims.collapse_view, prims.split_dim, prims.squeeze, prims.view_of, aten.detach)
def view(out: TensorType, x: Tensor, *_: object) -> Tensor:
    return reshape(x, out.shape)


@converts(aten.permute, prims.transpose)
def permuted(out: TensorType, x: Tensor, dims: Sequence[int]) -> Tensor:
    return permute(x, [*map(x.axis, dims)])


@converts(aten.expand)
def expand(out: TensorType, x: Tensor, size: Shape, *, implicit: bool) -> Tensor:
    return broadcast(x, out.shape)


@converts(prims.broadcast_in_dim)
def broadcast_in_dim(out: TensorType, x: Tensor, shape: Shape, kept: Sequence[int]) -> Tensor:
    return broadcast(with_unit_axes(x, set(range(len(shape))) - set(kept)), out.shape)


def _from_start(place: Size, size: Size) -> Operand:
    """Of an index that counts from the end if it is negative."""
    if is_nonnegative(place):
        return place
    if is_nonnegative(-place - 1):
        return place + size
    return where(index(place) < 0, index(place + size), index(place))


def _slice_start(start: Size | None, size: Size) -> Operand:
    place = _from_start(0 if start is None else start, size)
    if isinstance(place, Scalar):
        return minimum(maximum(place, 0), size)
    return place if place == 0 else smaller(larger(place, 0), size)


@converts(aten.slice.Tensor)
def sliced(out: TensorType, x: Tensor, dim: int, start: Size, end: Size, step: Size) -> Tensor:
    axis = x.axis(dim)
    return narrow(x, axis, _slice_start(start, x.shape[axis]), out.shape[axis], step)


@converts(aten.select.int)
def select(out: TensorType, x: Tensor, dim: int, place: Size) -> Tensor:
    axis = x.axis(dim)
    return reshape(narrow(x, axis, _from_start(place, x.shape[axis]), 1), out.shape)


@converts(aten.split_with_sizes)
def split(outs: Sequence[TensorType], x: Tensor, sizes: Shape, dim: int) -> list[Tensor]:
    starts = accumulate(sizes, initial=0)
    return [narrow(x, x.axis(dim), *part) for part in zip(starts, sizes, strict=False)]


@converts(aten.slice_scatter)
def slice_scatter(
    out: TensorType, x: Tensor, part: Tensor, dim: int, start: Size, end: Size, step: Size
) -> Tensor:
    axis = x.axis(dim)
    if is_static(*x.shape, *(each for each in (start, end, step) if each is not None)):
        wanted = [*x.shape]
        wanted[axis] = len(range(wanted[axis])[start:end:step])
        require_same(part.shape, wanted, _MISFIT)
    return inserted(x, cast(part, x.dtype), axis, _slice_start(start, x.shape[axis]), step)


@converts(aten.slice_backward.default)
def slice_backward(
    out: TensorType, part: Tensor, shape: Shape, dim: int, start: Size, end: Size, step: Size
) -> Tensor:
    """Fusion computes the pieces of a concatenation in its place, but stores what is inserted."""
    axis = part.axis(dim)
    size, length = out.shape[axis], part.shape[axis]
    first = _slice_start(start, size)
    if isinstance(first, Scalar) or not is_static(first, size, length) or step != 1 or not length:
        return inserted(full(out.shape, 0, out.dtype), part, axis, first, step)
    before, after = (
        [full([*out.shape[:axis], gap, *out.shape[axis + 1 :]], 0, out.dtype)] if gap else []
        for gap in (first, size - first - length)
    )
    return concatenate([*before, part, *after], axis)


@converts(aten.select_scatter)
def select_scatter(out: TensorType, x: Tensor, part: Tensor, dim: int, place: Size) -> Tensor:
    axis = x.axis(dim)
    require_same(part.shape, [*x.shape[:axis], *x.shape[axis + 1 :]], _MISFIT)
    if is_static(place, size := x.shape[axis]) and not -size <= place < size:
        raise Unsupported("its index is out of range")
    part = with_unit_axes(cast(part, x.dtype), [axis])
    return inserted(x, part, axis, _from_start(place, x.shape[axis]))


@converts(aten.diagonal.default)
def diagonal(out: TensorType, x: Tensor, offset: int, dim1: int, dim2: int) -> Tensor:
    *others, along = counters(len(out.shape))
    moved = {x.axis(dim1): max(-offset, 0), x.axis(dim2): max(offset, 0)}
    for axis, start in moved.items():
        x = narrow(x, axis, smaller(start, x.shape[axis]), out.shape[-1])
    rest = iter(others)
    source = Indexed(x, [along if axis in moved else next(rest) for axis in range(x.rank)])
    return rearranged(out.shape, source)


@converts(aten.cat.default)
def cat(out: TensorType, tensors: Sequence[Tensor], dim: int) -> Tensor:
    parts = [cast(each, out.dtype) for each in tensors if count(each.shape) != 0]
    return concatenate(parts, parts[0].axis(dim))


@converts(aten.repeat)
def repeat(out: TensorType, x: Tensor, repeats: Shape) -> Tensor:
    sizes = (1,) * (len(repeats) - x.rank) + x.shape
    spaced = reshape(x, [each for size in sizes for each in (1, size)])
    copies = [each for pair in zip(repeats, sizes, strict=True) for each in pair]
    return reshape(broadcast(spaced, copies), out.shape)


@converts(aten.flip, prims.rev)
def flip(out: TensorType, x: Tensor, dims: Sequence[int]) -> Tensor:
    axes = {x.axis(dim) for dim in dims}

    def mirrored(places: Sequence[Any]) -> list[Any]:
        return [x.shape[n] - 1 - at if n in axes else at for n, at in enumerate(places)]

    if is_static(*(size for axis, size in enumerate(x.shape) if axis in axes)):
        source = Indexed(x, mirrored(counters(x.rank)))
        return rearranged(out.shape, source)

    def element(*places: Scalar) -> Scalar:
        return x.at(*mirrored(places))

    return generate(out.shape, element)


@converts(aten.constant_pad_nd)
def constant_pad(out: TensorType, x: Tensor, amounts: Shape, value: Any) -> Tensor:
    """A negative amount crops."""
    if count(x.shape) == 0:
        return full(out.shape, value, out.dtype)
    amounts = [*amounts, *[0] * (2 * x.rank - len(amounts))]
    before, after = amounts[-2::-2], amounts[::-2]
    low, high = ([larger(each, 0) for each in side] for side in (before, after))
    x = pad(x, low, high, scalar(value, x.dtype))
    for axis, amount in enumerate(before):
        x = narrow(x, axis, larger(-amount, 0), out.shape[axis])
    return x
