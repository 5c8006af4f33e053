"""Convolutions and their gradients, as contractions whose operands keep their dtype.

There are three: the convolution, its transpose, and the correlation that gives a weight's gradient.
Each is a matmul whose one operand is gathered, which the back end raises to tiles.
"""

from collections.abc import Callable, Sequence
from itertools import chain
from math import inf

from ....analysis.matmuls import is_worth_tiles
from ..linalg.contractions import contracted, wide_product
from ..linalg.function import current
from ..linalg.scalars import Scalar, index, where
from ..linalg.shapes import (
    inserted,
    inverse,
    merge_axes,
    narrow,
    permute,
    reshape,
    split_axis,
    stored_in,
    unsqueeze,
)
from ..linalg.sizes import Shape, Size, ceil_div, count, floor_div, is_static, size_of
from ..linalg.tensors import (
    Affine,
    Indexed,
    Tensor,
    cast,
    counters,
    elementwise,
    full,
    generate,
)
from ..linalg.types import TensorType, computed_in
from ..linalg.windows import Window, all_of, element_or, is_within, patches, slid, windows_of
from .reductions import summed
from .table import aten, converts

_VECTOR = 8
"""The elements of f16 that one thread copies at once."""
_Found = tuple[Scalar, list[Scalar]]
"""An index, and what must hold for it to exist."""


@converts(aten.convolution)
def convolution(
    out: TensorType,
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Shape,
    padding: Shape,
    dilation: Shape,
    is_transposed: bool,
    output_padding: Shape,
    groups: Size,
) -> Tensor:
    windows = windows_of(x.rank - 2, weight.shape[2:], stride, padding, dilation)
    result = (_transposed if is_transposed else _convolved)(out.shape, x, weight, windows, groups)
    if bias is None:
        return result
    bias = unsqueeze(bias, range(1, x.rank - 1))
    return elementwise(Scalar.__add__, result, cast(bias, result.dtype))


@converts(aten.convolution_backward)
def convolution_backward(
    outs: Sequence[TensorType | None],
    gradient: Tensor,
    x: Tensor,
    weight: Tensor,
    bias_sizes: Shape | None,
    stride: Shape,
    padding: Shape,
    dilation: Shape,
    is_transposed: bool,
    output_padding: Shape,
    groups: Size,
    output_mask: Sequence[bool],
) -> list[Tensor | None]:
    windows = windows_of(x.rank - 2, weight.shape[2:], stride, padding, dilation)
    adjoint = _convolved if is_transposed else _transposed
    image, response = (gradient, x) if is_transposed else (x, gradient)
    of_x, of_weight, of_bias = outs
    return [
        of_x and adjoint(x.shape, gradient, weight, windows, groups),
        of_weight and _correlated(weight.shape, image, response, windows, groups),
        of_bias and reshape(summed(gradient, {*range(x.rank)} - {1}), of_bias.shape),
    ]


def _is_worth_tiles(*sides: Size) -> bool:
    return is_worth_tiles(*(each if is_static(each) else inf for each in sides))


def _goes_by_channels(x: Shape, y: Shape, weight: Shape, groups: Size) -> bool:
    """Whether tiles should be copied in vectors along the channels, from a channels-last copy.

    Along a row, each tap would start at another alignment.
    """
    channels, filters = weight[1], floor_div(weight[0], groups)
    are_aligned = is_static(channels, filters) and channels % _VECTOR == filters % _VECTOR == 0
    is_large = _is_worth_tiles(groups, count([y[0], *y[2:]]), filters, count(weight[1:]))
    return are_aligned and is_large and not (count(weight[2:]) == 1 and x[2:] == y[2:])


def _channels_last(x: Tensor) -> Tensor:
    """Only a gather keeps the copy from being fused away. Both gradients share it."""

    def copy() -> Tensor:
        stored = stored_in(x, [0, *range(2, x.rank), 1])
        return generate(x.shape, stored.at).read_through(stored.at)

    return current().hoisted(("channels last", x.name, x.type), copy)


def _channel_and_taps(loops: Sequence[Affine], by_channels: bool) -> Sequence[Affine]:
    """The last loop is the innermost."""
    return [loops[-1], *loops[:-1]] if by_channels else loops


def _convolved(
    shape: Shape, x: Tensor, weight: Tensor, windows: Sequence[Window], groups: Size
) -> Tensor:
    if count(x.shape) == 0:
        return full(shape, 0, computed_in(x.dtype))
    if by_channels := _goes_by_channels(x.shape, tuple(shape), weight.shape, groups):
        x, weight = _channels_last(x), _channels_last(weight)
    x, weight, rank = split_axis(x, 1, groups), split_axis(weight, 0, groups), len(windows)
    n, g, f, *rest = loops = counters(4 + 2 * rank)
    places, (c, *taps) = rest[:rank], _channel_and_taps(rest[rank:], by_channels)
    image = slid(x, windows, shape[2:], 0, ([n, g, c], places, taps))
    filters = Indexed(weight, [g, f, c, *taps])
    own = [shape[0], *weight.shape[:2], *shape[2:]]
    return merge_axes(contracted(own, len(loops), image, filters), 1)


def _correlated(
    shape: Shape, x: Tensor, y: Tensor, windows: Sequence[Window], groups: Size
) -> Tensor:
    """The gradient of the weight that convolves `x` to `y`'s shape."""
    if count(x.shape) == 0 or count(y.shape) == 0:
        return full(shape, 0, x.dtype)
    (batch, _, *counts), rank = y.shape, len(windows)
    if by_channels := _goes_by_channels(x.shape, y.shape, shape, groups):
        x, y = _channels_last(x), _channels_last(y)
    x, y = split_axis(x, 1, groups), split_axis(y, 1, groups)
    own = [*y.shape[1:3], *shape[1:]]
    if not _is_worth_tiles(groups, y.shape[2], count(shape[1:]), count([batch, *counts])):
        # There are few results, as for a depthwise filter, so threads must share each sum.
        image = unsqueeze(patches(x, windows, counts, 0), [2])
        y = unsqueeze(y, [3, *range(4 + rank, 4 + 2 * rank)])
        products = elementwise(wide_product, image, y)
        return merge_axes(reshape(summed(products, [0, *range(4, 4 + rank)]), own), 0)
    g, f, *rest = loops = counters(4 + 2 * rank)
    (c, *taps), (n, *places) = _channel_and_taps(rest[: rank + 1], by_channels), rest[rank + 1 :]
    image = slid(x, windows, counts, 0, ([n, g, c], places, taps))
    order = [loops.index(each) for each in (g, f, c, *taps)]
    own = [own[axis] for axis in inverse(order)]
    result = contracted(own, len(loops), Indexed(y, [n, g, f, *places]), image)
    return permute(merge_axes(result, 0), [axis - 1 for axis in order[1:]])


class _Phases:
    """One axis of a transposed convolution, whose index is `place * stride + phase`.

    With a stride of 2, three taps and no padding, an even element gets taps 0 and 2, and an odd one
    tap 1. So each phase is a convolution with its own taps, and none multiplies inserted zeros.
    """

    def __init__(self, window: Window, size: Size, length: Size) -> None:
        """Its stride or its dilation must be 1."""
        self._window, self._length, self.count = window, length, window.stride
        self.places, self.taps = ceil_div(size, self.count), ceil_div(window.size, self.count)
        self._skipped = floor_div(window.padding, self.count)
        self._offset = size_of(window.padding - self._skipped * self.count)
        self._is_even = self.taps * self.count == window.size
        self.shifts = 1 if self._is_even and self._offset == 0 else self.count
        """1 if all phases read the same elements, as for an image's patches."""

    def _carry(self, phase: Scalar) -> Scalar:
        """`(phase + offset) // stride`. An operand with a division would be stored."""
        wraps = phase + self._offset >= self.count
        return index(0) if self._offset == 0 else where(wraps, index(1), 0)

    def tap(self, phase: Scalar, n: Scalar) -> _Found:
        """A phase's nth tap."""
        tap = (n - self._carry(phase)) * self.count + phase + self._offset
        return tap, [] if self._is_even else [tap < self._window.size]

    def source(self, place: Scalar, phase: Scalar, n: Scalar) -> _Found:
        """The element that this tap multiplies."""
        found = place + self._skipped + self._carry(phase) - n * self._window.dilation
        return found, [*self.tap(phase, n)[1], is_within(found, self._length)]


def _picked(x: Tensor, axes: Sequence[tuple[Callable[..., _Found], Shape]]) -> Tensor:
    """Each axis after the third becomes several, from whose indices a function finds its own."""

    def element(*own: Scalar) -> Scalar:
        found = [find(*own[3 + n :: len(axes)]) for n, (find, _) in enumerate(axes)]
        tests = [test for _, each in found for test in each]
        at = [*own[:3], *(place for place, _ in found)]
        return element_or(x, at, all_of(tests), 0) if tests else x.at(*at)

    sizes = chain(*zip(*(sizes for _, sizes in axes), strict=True))
    return generate([*x.shape[:3], *sizes], element)


def _transposed(
    shape: Shape, y: Tensor, weight: Tensor, windows: Sequence[Window], groups: Size
) -> Tensor:
    if count(y.shape) == 0:
        return full(shape, 0, computed_in(y.dtype))
    if by_channels := _goes_by_channels(tuple(shape), y.shape, weight.shape, groups):
        y, weight = _channels_last(y), _channels_last(weight)
    axes, rank = list[_Phases](), len(windows)
    for axis, window in enumerate(windows, 2):
        if 1 not in (window.stride, window.dilation):
            spaced = [*y.shape[:axis], y.shape[axis] * window.stride, *y.shape[axis + 1 :]]
            y = inserted(full(spaced, 0, y.dtype), y, axis, 0, window.stride)
            window = window._replace(stride=1)
        axes.append(_Phases(window, shape[axis], y.shape[axis]))
    y, weight = split_axis(y, 1, groups), split_axis(weight, 0, groups)
    n, g, c, *rest = loops = counters(4 + 3 * rank)
    places, phases = rest[: 2 * rank : 2], rest[1 : 2 * rank : 2]
    f, *taps = _channel_and_taps(rest[2 * rank :], by_channels)
    shifts: list[Affine] = [0 if a.shifts == 1 else r for a, r in zip(axes, phases, strict=True)]
    image = _picked(y, [(a.source, (a.places, a.shifts, a.taps)) for a in axes])
    filters = _picked(weight, [(a.tap, (a.count, a.taps)) for a in axes])
    own = [shape[0], groups, weight.shape[2], *(size for a in axes for size in (a.places, a.count))]
    result = contracted(
        own,
        len(loops),
        Indexed(image, [n, g, f, *places, *shifts, *taps]),
        Indexed(filters, [g, f, c, *phases, *taps]),
    )
    result = reshape(
        merge_axes(result, 1), [shape[0], groups * own[2], *(a.places * a.count for a in axes)]
    )
    for axis, size in enumerate(shape[2:], 2):
        result = narrow(result, axis, 0, size)
    return result
