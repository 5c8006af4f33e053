"""Writes to places that are known only when the kernel runs, by parallel loops and atomics."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import torch

from .buffers import Buffer
from .control import parallel
from .scalars import Operand, scalar
from .shapes import inverse, permute
from .sizes import Shape, count
from .tensors import Tensor, cast
from .types import Element, Unsupported, bits_of, computed_in, is_float, is_unsigned

Reduction: TypeAlias = Literal["assign", "sum", "prod", "amax", "amin"]
Put: TypeAlias = Callable[[Sequence[Operand], Operand], None]
"""Takes an element's indices, which must be in range, and a value, which it casts."""

# For floats, signed integers and unsigned ones.
_ATOMICS: dict[Reduction, tuple[str, str, str]] = {
    "assign": ("assign", "assign", "assign"),
    "sum": ("addf", "addi", "addi"),
    "prod": ("mulf", "muli", "muli"),
    "amax": ("maximumf", "maxs", "maxu"),
    "amin": ("minimumf", "mins", "minu"),
}


@dataclass(frozen=True, eq=False)
class Destination(Tensor):
    """What a buffer now holds, which nothing needs afterwards. A scatter may update it there."""

    buffer: Buffer
    order: Sequence[int]
    """The buffer's axis `n` is the tensor's `order[n]`."""


def scattered(
    x: Tensor,
    shape: Shape,
    body: Callable[..., object],
    reduction: Reduction = "assign",
    *,
    is_unique: bool = False,
    is_uniform: bool = False,
) -> Tensor:
    """`x` after `body(put, *indices)` has run for each element of `shape`, in no order.

    The body may call its `Put` any number of times, also under `when`. A histogram is:

        scattered(zeros, bins.shape, lambda put, n: put([bins.at(n)], 1), "sum")

    A reduction's result is of `accumulator(x.dtype)`. `is_unique` promises that no element is
    assigned twice, and `is_uniform` that all values are equal, so that their order cannot matter.
    """
    dtype = x.dtype if reduction == "assign" else accumulator(x.dtype)
    if count(shape) == 0:
        return cast(x, dtype)
    is_rounded = reduction in ("sum", "prod") and is_float(dtype)
    has_order = (is_rounded or reduction == "assign") and not (is_unique or is_uniform)
    if has_order and torch.are_deterministic_algorithms_enabled():
        raise Unsupported("its atomics have no fixed order, and deterministic algorithms are on")
    if isinstance(x, Destination) and x.dtype == dtype:
        buffer, order = x.buffer, x.order
    else:
        buffer, order = Buffer.copy_of(cast(x, dtype)), range(x.rank)
    kind = _ATOMICS[reduction][0 if is_float(dtype) else 1 + is_unsigned(dtype)]

    def put(indices: Sequence[Operand], value: Operand) -> None:
        if count(x.shape) == 0:
            return
        place = [indices[axis] for axis in order]
        # A cast to bool or to a narrow integer is not the same as one to their accumulator.
        value = scalar(value if is_float(dtype) else scalar(value, x.dtype), dtype)
        if is_unique and reduction == "assign":
            buffer.store(value, *place)
        else:
            buffer.update_atomically(kind, value, *place)

    buffer.begin_writes()
    with parallel(*shape or [1]) as counters:
        body(put, *counters[: len(shape)])
    result = permute(buffer.read(), inverse(order))
    if isinstance(x, Destination) and buffer is x.buffer:
        return Destination(result.name, result.type, buffer, order)
    return result


def accumulator(dtype: Element) -> Element:
    """Narrow floats would lose small terms, and a GPU has no atomics on narrow integers."""
    return computed_in(dtype) if is_float(dtype) or bits_of(dtype) >= 32 else torch.int32
