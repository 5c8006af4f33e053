"""Which matmuls are worth writing with tiles."""

_SHORTEST_SIDE, _LEAST_PRODUCTS = 16, 1 << 21


def is_worth_tiles(batch: float, m: float, n: float, k: float) -> bool:
    """Not if they would be mostly padding, or if a launch takes longer than the work.

    A size that is not known counts as infinite.
    """
    return min(m, n, k) >= _SHORTEST_SIDE and batch * m * n * k >= _LEAST_PRODUCTS
