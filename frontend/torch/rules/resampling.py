"""Resampling and padding, where PyTorch has no decomposition or one that would need atomics."""

from collections.abc import Sequence
from functools import partial

from ..linalg.scalars import Scalar, where
from ..linalg.shapes import merge_axes, narrow, permute, raveled
from ..linalg.sizes import Shape, floor_div, larger, smaller
from ..linalg.tensors import Tensor, elementwise, position
from ..linalg.types import TensorType, computed_in
from ..linalg.windows import Window, covering, element_or, gathered, patches, windows_of
from .reductions import summed
from .table import aten, converts, decomposes
from .views import constant_pad

decomposes(aten.grid_sampler_2d, aten.upsample_bicubic2d, aten.upsample_bilinear2d)
decomposes(aten.upsample_nearest2d, aten.upsample_trilinear3d)


def _counts(sizes: Shape, windows: Sequence[Window]) -> Shape:
    pairs = zip(sizes, windows, strict=True)
    return [floor_div(size + 2 * w.padding - w.span, w.stride) + 1 for size, w in pairs]


@converts(aten.im2col)
def to_columns(
    out: TensorType, x: Tensor, size: Shape, dilation: Shape, padding: Shape, stride: Shape
) -> Tensor:
    windows, kept = windows_of(2, size, stride, padding, dilation), x.rank - 2
    each = patches(x, windows, _counts(x.shape[kept:], windows), 0)
    each = permute(each, [*range(kept), kept + 2, kept + 3, kept, kept + 1])
    return merge_axes(merge_axes(merge_axes(each, kept + 2), kept), kept - 1)


@converts(aten.col2im)
def from_columns(
    out: TensorType,
    x: Tensor,
    _: Shape,
    size: Shape,
    dilation: Shape,
    padding: Shape,
    stride: Shape,
) -> Tensor:
    windows = windows_of(2, size, stride, padding, dilation)
    counts, taps = _counts(out.shape[-2:], windows), [each.size for each in windows]

    def step(own: Shape, theirs: Shape, exists: Scalar, total: Scalar) -> list[Scalar]:
        rows = zip(windows, own[-2:], theirs[-2:], strict=True)
        tap = [(at - w.source(place, 0)) / w.dilation for w, at, place in rows]
        row = raveled([own[-3], *tap], [out.shape[-3], *taps])
        at = [*own[:-3], row, raveled(theirs[-2:], counts)]
        return [total + element_or(x, at, exists, 0).widened()]

    axes = [*map(covering, windows, counts)]
    return gathered(out.shape, axes, [(0, computed_in(x.dtype))], step)[0]


@converts(aten.replication_pad1d_backward, aten.replication_pad2d_backward)
@converts(aten.replication_pad3d_backward)
def replication_pad_backward(
    out: TensorType, gradient: Tensor, x: Tensor, amounts: Shape
) -> Tensor:
    """Along each axis in turn, the first and the last element get the sums of their copies."""

    def with_edges(axis: int, own: Scalar, first: Scalar, last: Scalar) -> Scalar:
        at, own = position(axis), own.widened()
        own = where(at.equals(0), own + first, own)
        return where(at.equals(x.shape[axis] - 1), own + last, own)

    for n, (before, after) in enumerate(zip(amounts[::2], amounts[1::2], strict=True)):
        axis, shape = x.rank - 1 - n, [*gradient.shape]
        length, shape[axis] = shape[axis], x.shape[axis]
        head, tail = (smaller(larger(each, 0), length) for each in (before, after))
        edges = narrow(gradient, axis, 0, head), narrow(gradient, axis, length - tail, tail)
        cropping = [*[0] * (2 * n), -before, -after]
        inner = constant_pad(TensorType(tuple(shape), gradient.dtype), gradient, cropping, 0)
        sums = (summed(edge, [axis]) for edge in edges)
        gradient = elementwise(partial(with_edges, axis), inner, *sums, shape=shape)
    return gradient
