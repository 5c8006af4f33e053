"""The memory that one call allocates."""

from collections import defaultdict
from collections.abc import Callable

from .views import ArrayView

_MOST_SIZES = 32


class Lease:
    """While a value refers to it, its bytes are not given out again."""

    def __init__(self, view: ArrayView, size: int, free: list[ArrayView]) -> None:
        self.view, self.size, self._free = view, size, free
        self.is_result = False

    def __del__(self) -> None:
        if not self.is_result:
            self._free.append(self.view)


class Temporaries:
    """Work is done in order, so an iteration can have what the last one has let go of."""

    def __init__(self, allocate: Callable[[int], ArrayView]) -> None:
        self._allocate = allocate
        self._free = defaultdict[int, list[ArrayView]](list)

    def lease(self, size: int) -> Lease:
        # Sizes that change from one iteration to the next must come to share blocks, too.
        is_exact = size in self._free or len(self._free) < _MOST_SIZES
        capacity = size if is_exact else 1 << (size - 1).bit_length()
        free = self._free[capacity]
        return Lease(free.pop() if free else self._allocate(capacity), size, free)
