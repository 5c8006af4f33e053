"""Random numbers, as pure functions of a seed, an offset and an element's number.

So a number is the same wherever fusion computes it. A program has one seed, which is new in each
call, and each tensor of random numbers has an offset of its own.
"""

import itertools
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

import torch

from .function import current, names
from .scalars import Operand, Scalar, index, scalar
from .shapes import raveled
from .sizes import Shape
from .tensors import Tensor, elementwise, positions
from .types import Element, element_name

_given = ContextVar[tuple[Tensor, Iterator[int]] | None]("seed", default=None)


class Draw(NamedTuple):
    """One element's randomness. Take only one number from it, since two would be related."""

    seed: Scalar
    offset: Scalar
    element: Scalar

    def uniform(self, dtype: Element = torch.float32) -> Scalar:
        """From 0 up to, not including, 1."""
        return self._number("uniform", dtype)

    def between(self, low: Operand, high: Operand, dtype: Element) -> Scalar:
        """Below `high`, also after rounding."""
        return self._number("uniform_range", dtype, low, high)

    def normal(self, dtype: Element = torch.float32) -> Scalar:
        return self._number("normal_standard", dtype)

    def bits(self) -> Scalar:
        """A uint64. One round of Philox gives both of the doubles that it is made of."""
        draws = (self._replace(element=self.element * 2 + n) for n in range(2))
        high, low = ((each.uniform(torch.float64) * 2**32).to(torch.uint64) for each in draws)
        return high << 32 | low

    def _number(self, kind: str, dtype: Element, *parameters: Operand) -> Scalar:
        operands = names([*self, *(scalar(each, dtype) for each in parameters)])
        return Scalar(current().define(f"nv.rng_{kind} {operands} : {element_name(dtype)}"), dtype)


def sampled(shape: Shape, body: Callable[..., Scalar], *operands: Any) -> Tensor:
    """As `elementwise`, with a `Draw` as the body's first argument."""
    seed, offset = _next_stream()

    def on_elements(seed: Scalar, *elements: Any) -> Scalar:
        number = raveled(positions(len(shape)), shape)
        return body(Draw(seed, offset.to(torch.int64), number), *elements)

    return elementwise(on_elements, seed, *operands, shape=shape)


@contextmanager
def seeded_by(seed: Tensor) -> Generator[None]:
    """What is sampled inside depends on this `tensor<i64>` alone, in whichever program."""
    token = _given.set((seed, itertools.count()))
    try:
        yield
    finally:
        _given.reset(token)


def _next_stream() -> tuple[Tensor, Scalar]:
    if given := _given.get():
        return given[0], index(next(given[1]))
    function = current()
    seed, offsets = function.hoisted("seed", lambda: (function.seed_parameter(), itertools.count()))
    # As a constant, it would keep the equal kernels of a model's layers from being merged.
    return seed, function.size_parameter(next(offsets))
