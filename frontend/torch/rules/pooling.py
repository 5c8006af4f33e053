"""Pooling. Each element of a gradient gathers from the windows that cover it, without atomics."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import torch

from ..linalg.control import if_else
from ..linalg.scalars import Scalar, index, is_nan, maximum, minimum, scalar, where
from ..linalg.shapes import raveled, reshape
from ..linalg.sizes import Shape, Size, ceil_div, count, is_static
from ..linalg.tensors import Indexed, Tensor, counters, elementwise, full, generic, positions
from ..linalg.types import INDEX, Element, TensorType, computed_in, limits_of
from ..linalg.windows import (
    Neighbours,
    Window,
    covering,
    element_or,
    extent_of,
    gathered,
    patches,
    slid,
    windows_of,
)
from .reductions import summed
from .table import aten, converts

_MOST_IN_A_THREAD = 48
"""Threads share the sum of a larger window."""


def _windows(rank: int, size: Any, stride: Any, padding: Any, dilation: Any = 1) -> list[Window]:
    return windows_of(rank, size, stride or size, padding, dilation)


def _pooled(
    shape: Shape,
    x: Tensor,
    windows: Sequence[Window],
    initial: Sequence[tuple[Any, Element]],
    step: Callable[..., Sequence[Scalar]],
) -> list[Tensor]:
    """The first initial value is the padding too."""
    kept, loops = x.rank - len(windows), counters(x.rank + len(windows))
    at = loops[:kept], loops[kept : x.rank], loops[x.rank :]
    inputs = [
        slid(x, windows, shape[kept:], initial[0][0], at),
        extent_of([each.size for each in windows], at[2]),
    ]
    outputs = [Indexed(full(shape, *each), loops[: x.rank]) for each in initial]

    def body(element: Scalar, _: Scalar, *so_far: Scalar) -> Sequence[Scalar]:
        return step(element.widened(), *so_far)

    return generic(len(loops), inputs, outputs, body, range(x.rank, len(loops)))


def _spread(
    shape: Shape, gradient: Tensor, axes: Sequence[Neighbours], share: Callable[..., Scalar]
) -> Tensor:
    """`share` takes a window's gradient, its indices, and those of an element that it covers."""

    def step(own: Shape, theirs: Shape, exists: Scalar, total: Scalar) -> list[Scalar]:
        def added() -> list[Scalar]:
            return [total + share(gradient.at(*theirs).widened(), theirs, own)]

        return if_else(exists, added, lambda: [total])

    return gathered(shape, axes, [(0, computed_in(gradient.dtype))], step)[0]


def _covering(windows: Sequence[Window], gradient: Tensor) -> list[Neighbours]:
    return [*map(covering, windows, gradient.shape[-len(windows) :])]


# Averages


def _window_sums(shape: Shape, x: Tensor, windows: Sequence[Window]) -> Tensor:
    taps, rank = count(each.size for each in windows), len(windows)
    if is_static(taps) and taps > _MOST_IN_A_THREAD:
        each = patches(x, windows, shape[-rank:], 0)
        return reshape(summed(each, range(x.rank, x.rank + rank)), shape)

    def step(element: Scalar, total: Scalar) -> list[Scalar]:
        return [total + element]

    return _pooled(shape, x, windows, [(0, computed_in(x.dtype))], step)[0]


def _divisor(
    windows: Sequence[Window], sizes: Shape, options: Sequence[Any], places: Sequence[Scalar]
) -> Any:
    """What hangs over the padding, in `ceil_mode`, never counts."""
    ceil_mode, counts_padding, override = options
    if override is not None:
        return override
    if not ceil_mode and (counts_padding or all(each.padding == 0 for each in windows)):
        return count(each.size for each in windows)
    result = index(1)
    for window, size, place in zip(windows, sizes, places, strict=True):
        margin, start = window.padding if counts_padding else 0, window.source(place, 0)
        result *= minimum(start + window.size, size + margin) - maximum(start, -margin)
    return result


def _average(rank: int, out: TensorType, x: Tensor, *options: Any) -> Tensor:
    windows = _windows(rank, *options[:3])

    def divided(total: Scalar) -> Scalar:
        divisor = _divisor(windows, x.shape[-rank:], options[3:], positions(x.rank - rank, x.rank))
        return total / scalar(divisor, total.dtype)

    return elementwise(divided, _window_sums(out.shape, x, windows))


def _average_backward(rank: int, out: TensorType, gradient: Tensor, x: Tensor, *options: Any):
    windows = _windows(rank, *options[:3])

    def share(whole: Scalar, window: Shape, _: Shape) -> Scalar:
        divisor = _divisor(windows, x.shape[-rank:], options[3:], window[-rank:])
        return whole / scalar(divisor, whole.dtype)

    return _spread(out.shape, gradient, _covering(windows, gradient), share)


# Maxima


def _keep_larger(element: Scalar, at: Scalar, best: Scalar, best_at: Scalar) -> list[Scalar]:
    """The first of equal numbers wins, but the last NaN."""
    wins = (element > best) | is_nan(element)
    return [where(wins, element, best), where(wins, at, best_at)]


def _lowest(x: Tensor) -> list[tuple[Any, Element]]:
    return [(limits_of(x.dtype)[0], computed_in(x.dtype)), (0, INDEX)]


def _at_least(indices: Tensor, sizes: Shape, firsts: Sequence[Callable[[Scalar], Scalar]]):
    """Where nothing is above the lowest value, the index is that of the window's first element."""

    def corrected(found: Scalar) -> Scalar:
        pairs = zip(firsts, positions(indices.rank)[-len(sizes) :], strict=True)
        return maximum(found, raveled([first(place) for first, place in pairs], sizes))

    return elementwise(corrected, indices)


def _maximum(rank: int, outs: Sequence[TensorType], x: Tensor, *options: Any) -> list[Tensor]:
    windows, sizes = _windows(rank, *options[:4]), x.shape[-rank:]

    def step(element: Scalar, *so_far: Scalar) -> list[Scalar]:
        places, taps = positions(x.rank - rank, x.rank), positions(x.rank, x.rank + rank)
        at = raveled([*map(Window.source, windows, places, taps)], sizes)
        return _keep_larger(element, at, *so_far)

    def first(window: Window, place: Scalar) -> Scalar:
        missed = maximum(-window.source(place, 0), 0)
        return window.source(place, (missed + (window.dilation - 1)) / window.dilation)

    best, indices = _pooled(outs[0].shape, x, windows, _lowest(x), step)
    return [best, _at_least(indices, sizes, [partial(first, each) for each in windows])]


def _to_winners(shape: Shape, gradient: Tensor, indices: Tensor, axes: Sequence[Neighbours]):
    def share(whole: Scalar, window: Shape, own: Shape) -> Scalar:
        flat = raveled(own[-len(axes) :], shape[-len(axes) :])
        return where(indices.at(*window).to(INDEX).equals(flat), whole, 0)

    return _spread(shape, gradient, axes, share)


def _maximum_backward(rank: int, out: TensorType, gradient: Tensor, x: Tensor, *options: Any):
    axes = _covering(_windows(rank, *options[:4]), gradient)
    return _to_winners(out.shape, gradient, options[-1], axes)


# Adaptive pools


def _start(size: Size, parts: Size, part: Scalar) -> Scalar:
    """Of one of the parts that an axis is cut into. The product may need 64 bits."""
    return (part.to(torch.int64) * size / parts).to(INDEX)


def _length(size: Size, parts: Size, part: Scalar) -> Scalar:
    end = ((part.to(torch.int64) + 1) * size + (parts - 1)) / parts
    return end.to(INDEX) - _start(size, parts, part)


def _divides(parts: Size, size: Size) -> bool:
    return parts in (1, size) or (is_static(size, parts) and size % parts == 0)


def _parts(size: Size, parts: Size) -> Neighbours:
    """The elements of each part. With the arguments swapped, the parts that hold each element."""

    def find(part: Scalar, n: Scalar) -> tuple[Scalar, Scalar]:
        return _start(size, parts, part) + n, n < _length(size, parts, part)

    is_exact = _divides(parts, size) or _divides(size, parts)
    return Neighbours(ceil_div(size, parts) + (0 if is_exact else 1), find)


def _even_windows(sizes: Shape, counts: Shape) -> list[Window] | None:
    if not all(map(_divides, counts, sizes)):
        return None
    lengths = [*map(ceil_div, sizes, counts)]
    return [
        Window(n, 1 if parts == 1 else n, 0, 1) for n, parts in zip(lengths, counts, strict=True)
    ]


def _divided(total: Scalar, sizes: Shape, counts: Shape, places: Sequence[Scalar]) -> Scalar:
    if windows := _even_windows(sizes, counts):
        return total / count(each.size for each in windows)
    return total / reduce(Scalar.__mul__, map(_length, sizes, counts, places)).to(total.dtype)


def _adaptive_average(rank: int, out: TensorType, x: Tensor, _: Shape) -> Tensor:
    sizes, counts = x.shape[-rank:], out.shape[-rank:]

    def step(_: Shape, at: Shape, exists: Scalar, total: Scalar) -> list[Scalar]:
        return [total + element_or(x, at, exists, 0).widened()]

    if windows := _even_windows(sizes, counts):
        sums = _window_sums(out.shape, x, windows)
    else:
        axes = [*map(_parts, sizes, counts)]
        (sums,) = gathered(out.shape, axes, [(0, computed_in(x.dtype))], step)

    def divided(total: Scalar) -> Scalar:
        return _divided(total, sizes, counts, positions(x.rank - rank, x.rank))

    return elementwise(divided, sums)


def _adaptive_average_backward(rank: int, out: TensorType, gradient: Tensor, x: Tensor) -> Tensor:
    sizes, counts = x.shape[-rank:], gradient.shape[-rank:]

    def share(whole: Scalar, part: Shape, _: Shape) -> Scalar:
        return _divided(whole, sizes, counts, part[-rank:])

    return _spread(out.shape, gradient, [*map(_parts, counts, sizes)], share)


def _adaptive_maximum(rank: int, outs: Sequence[TensorType], x: Tensor, _: Shape) -> list[Tensor]:
    sizes, counts, initial = x.shape[-rank:], outs[0].shape[-rank:], _lowest(x)

    def step(_: Shape, at: Shape, exists: Scalar, *so_far: Scalar) -> list[Scalar]:
        element = element_or(x, at, exists, initial[0][0]).widened()
        return _keep_larger(element, raveled(at[-rank:], sizes), *so_far)

    best, indices = gathered(outs[0].shape, [*map(_parts, sizes, counts)], initial, step)
    firsts = [partial(_start, *each) for each in zip(sizes, counts, strict=True)]
    return [best, _at_least(indices, sizes, firsts)]


def _adaptive_maximum_backward(
    rank: int, out: TensorType, gradient: Tensor, x: Tensor, indices: Tensor
) -> Tensor:
    axes = [*map(_parts, gradient.shape[-rank:], x.shape[-rank:])]
    return _to_winners(out.shape, gradient, indices, axes)


for _name, *_rules in (
    ("avg_pool{}d", _average, _average_backward),
    ("max_pool{}d_with_indices", _maximum, _maximum_backward),
    ("_adaptive_avg_pool{}d", _adaptive_average, _adaptive_average_backward),
    ("adaptive_max_pool{}d", _adaptive_maximum, _adaptive_maximum_backward),
):
    for _rank in (2, 3):
        for _suffix, _rule in zip(("", "_backward"), _rules, strict=True):
            converts(getattr(aten, _name.format(_rank) + _suffix))(partial(_rule, _rank))
