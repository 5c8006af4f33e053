"""Sliding windows along a tensor's last axes, and the gathers that undo them."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, NamedTuple, TypeAlias

import torch

from .control import if_else
from .scalars import Operand, Scalar, index, scalar
from .shapes import rearranged
from .sizes import Shape, Size, ceil_div, is_nonnegative, is_static, size_of
from .tensors import Affine, Indexed, Tensor, counters, full, generate, generic, position, positions
from .types import Element


class Window(NamedTuple):
    """Along one axis. The elements that it covers are its taps."""

    size: Size
    stride: Size
    padding: Size
    dilation: Size

    @property
    def span(self) -> Size:
        return size_of((self.size - 1) * self.dilation + 1)

    def source(self, place: Operand, tap: Operand) -> Scalar:
        return index(place) * self.stride + index(tap) * self.dilation - self.padding


def windows_of(rank: int, *lists: Any) -> list[Window]:
    """From the sizes, strides, paddings and dilations. One number stands for every axis."""
    listed: list[list[Size]] = [[*x] if hasattr(x, "__len__") else [x] for x in lists]
    return [Window(*each) for each in zip(*(x * (rank // len(x)) for x in listed), strict=True)]


def slid(
    x: Tensor,
    windows: Sequence[Window],
    counts: Shape,
    fill: Operand,
    at: tuple[Sequence[Affine], Sequence[Affine], Sequence[Affine]],
) -> Indexed:
    """Reads `counts` windows, `at` these other indices, places and taps. `fill` is the padding."""
    (others, places, taps), kept = at, x.rank - len(windows)
    x = _padded(x, windows, counts, fill)
    if all(is_static(each.stride, each.dilation) for each in windows):
        triples = zip(windows, places, taps, strict=True)
        return Indexed(x, [*others, *(o * w.stride + k * w.dilation for w, o, k in triples)])

    # An indexing map cannot multiply by a size.
    def element(*own: Scalar) -> Scalar:
        triples = zip(windows, own[kept : x.rank], own[x.rank :], strict=True)
        return x.at(*own[:kept], *(w._replace(padding=0).source(o, k) for w, o, k in triples))

    shape = [*x.shape[:kept], *counts, *(each.size for each in windows)]
    return Indexed(generate(shape, element), [*others, *places, *taps])


def _padded(x: Tensor, windows: Sequence[Window], counts: Shape, fill: Operand) -> Tensor:
    """As far as the windows reach. Unlike `pad`, it does not need a view to be stored."""
    kept = x.rank - len(windows)
    reaches = [size_of((n - 1) * w.stride + w.span) for w, n in zip(windows, counts, strict=True)]
    rows = zip(windows, reaches, x.shape[kept:], strict=True)
    overruns = [not is_nonnegative(size + w.padding - reach) for w, reach, size in rows]
    if not any(overruns) and all(each.padding == 0 for each in windows):
        return x

    def element(*own: Scalar) -> Scalar:
        at, tests = [*own], list[Scalar]()
        for axis, (window, overrun) in enumerate(zip(windows, overruns, strict=True), kept):
            if window.padding != 0:
                at[axis] -= window.padding
                tests.append(at[axis] >= 0)
            tests += [at[axis] < x.shape[axis]] if overrun else []
        return element_or(x, at, all_of(tests), fill)

    return generate([*x.shape[:kept], *reaches], element)


def patches(x: Tensor, windows: Sequence[Window], counts: Shape, fill: Operand) -> Tensor:
    """With an axis for each window's place, and then one for each window's taps."""
    kept, loops = x.rank - len(windows), counters(x.rank + len(windows))
    source = slid(x, windows, counts, fill, (loops[:kept], loops[kept : x.rank], loops[x.rank :]))
    shape = [*x.shape[:kept], *counts, *(each.size for each in windows)]
    return rearranged(shape, source)


def all_of(conditions: Sequence[Scalar]) -> Scalar:
    return reduce(Scalar.__and__, conditions) if conditions else scalar(True, torch.bool)


def is_within(place: Scalar, size: Size) -> Scalar:
    return (place >= 0) & (place < size)


def element_or(x: Tensor, places: Sequence[Operand], is_there: Scalar, other: Operand) -> Scalar:
    return if_else(is_there, lambda: [x.at(*places)], lambda: [scalar(other, x.dtype)])[0]


class Neighbours(NamedTuple):
    """Along one axis, the elements of an operand that an element of the result needs."""

    most: Size
    find: Callable[[Scalar, Scalar], tuple[Scalar, Scalar]]
    """From the result's index and a number below `most`: an index, and whether it is one."""


def covering(window: Window, count: Size) -> Neighbours:
    """Those of `count` windows that have a tap on an element."""

    def find(place: Scalar, n: Scalar) -> tuple[Scalar, Scalar]:
        found = (padded := place + window.padding) / window.stride - n
        distance = padded - found * window.stride
        is_tap = [is_within(found, count), distance < window.span]
        is_tap += [] if window.dilation == 1 else [(distance % window.dilation).equals(0)]
        return found, all_of(is_tap)

    return Neighbours(ceil_div(window.span, window.stride), find)


Step: TypeAlias = Callable[..., Sequence[Scalar]]


def gathered(
    shape: Shape,
    axes: Sequence[Neighbours],
    initial: Sequence[tuple[Operand, Element]],
    step: Step,
) -> list[Tensor]:
    """A thread reduces the neighbours of each element, along the last axes.

    `step` takes the element's indices, a neighbour's, whether that exists, and the values so far.
    """
    rank, loops = len(shape), counters(len(shape) + len(axes))
    kept = rank - len(axes)

    def body(_: Scalar, *so_far: Scalar) -> Sequence[Scalar]:
        own = positions(rank)
        found = [each.find(own[kept + n], position(rank + n)) for n, each in enumerate(axes)]
        theirs = [*own[:kept], *(place for place, _ in found)]
        return step(own, theirs, all_of([exists for _, exists in found]), *so_far)

    outputs = [Indexed(full(shape, *each), loops[:rank]) for each in initial]
    extent = extent_of([each.most for each in axes], loops[rank:])
    return generic(len(loops), [extent], outputs, body, range(rank, len(loops)))


def extent_of(sizes: Shape, loops: Sequence[Affine]) -> Indexed:
    """An operand that only tells how far these loops go, as the window of linalg's pooling does."""
    return Indexed(full(sizes, 0, torch.int8), loops)
