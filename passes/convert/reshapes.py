"""The indices of reshaped views, as functions that are equal when their sizes are."""

from dataclasses import dataclass, field, replace

from ...dialect.builder import Term
from ...dialect.builder.control import Terms, flattened, known, unflattened
from .indices import Computed, Index, Indices


@dataclass(frozen=True)
class Radices:
    """The sizes of dimensions that count as one. The first plays no part in an index."""

    sizes: Terms = field(compare=False)
    key: tuple[object, ...]

    @staticmethod
    def of(sizes: Terms) -> "Radices":
        return Radices(sizes, tuple(known(size) or size.value for size in sizes[1:]))


@dataclass(frozen=True)
class Flattening:
    radices: Radices

    def __call__(self, indices: Terms) -> Term:
        return flattened(indices, self.radices.sizes)


@dataclass(frozen=True)
class Digit:
    radices: Radices
    which: int

    def __call__(self, position: Terms) -> Term:
        return unflattened(position[0], self.radices.sizes)[self.which]


def cancelled(indices: Indices) -> Indices:
    """Without the reshapes that undo each other, as in `(b * heads + h) / heads`."""
    return tuple(map(_cancelled, indices))


def _cancelled(each: Index) -> Index:
    if not isinstance(each, Computed):
        return each
    function, operands = each.function, cancelled(each.operands)
    if operands and isinstance(first := operands[0], Computed):
        if isinstance(function, Digit) and first.function == Flattening(function.radices):
            return first.operands[function.which]
        if isinstance(function, Flattening) and all(
            isinstance(x, Computed)
            and (x.function, x.operands) == (Digit(function.radices, n), first.operands)
            for n, x in enumerate(operands)
        ):
            return first.operands[0]
    return replace(each, operands=operands)
