"""Which matmuls are worth writing with tiles."""

THIN = 16
"""With no more rows or columns than this, a matmul's time goes into reading its larger operand."""
_LEAST_PRODUCTS = 1 << 21
_LEAST_THIN_DEPTH, _LEAST_THIN_MATRIX, _LEAST_THIN_ELEMENTS = 128, 1 << 14, 1 << 18


def is_worth_tiles(batch: float, m: float, n: float, k: float) -> bool:
    """Not if they would be mostly padding, or if a launch takes longer than the work.

    A size that is not known counts as infinite. A matrix times a vector is a plain reduction.
    """
    if min(m, n, k) >= THIN and batch * m * n * k >= _LEAST_PRODUCTS:
        return True
    matrix = max(m, n) * k
    is_thin = 1 < min(m, n) <= THIN and k >= _LEAST_THIN_DEPTH
    return is_thin and matrix >= _LEAST_THIN_MATRIX and batch * matrix >= _LEAST_THIN_ELEMENTS
