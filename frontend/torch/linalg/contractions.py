"""Sums of products. The operands keep their dtype, so that narrow ones reach the tensor cores."""

from .scalars import Scalar
from .sizes import Shape
from .tensors import Indexed, Tensor, counters, full, generic
from .types import computed_in


def wide_product(one: Scalar, other: Scalar) -> Scalar:
    return one.widened() * other.widened()


def contracted(shape: Shape, loops: int, a: Indexed, b: Indexed) -> Tensor:
    """The result is widened. The loops after its own are summed."""
    total = Indexed(full(shape, 0, computed_in(a.tensor.dtype)), counters(len(shape)))

    def step(one: Scalar, other: Scalar, total: Scalar) -> list[Scalar]:
        return [total + wide_product(one, other)]

    return generic(loops, [a, b], [total], step, range(len(shape), loops))[0]


def einsum(formula: str, a: Tensor, b: Tensor) -> Tensor:
    """Of a formula such as "ik,jk->ij"."""
    operands, kept = formula.split("->")
    of_a, of_b = operands.split(",")
    sizes = dict(zip(of_a + of_b, a.shape + b.shape, strict=True))
    order = [*kept, *(letter for letter in sizes if letter not in kept)]
    loops = dict(zip(order, counters(len(order)), strict=True))
    one, other = (
        Indexed(x, [loops[letter] for letter in own]) for x, own in ((a, of_a), (b, of_b))
    )
    return contracted([sizes[letter] for letter in kept], len(order), one, other)
