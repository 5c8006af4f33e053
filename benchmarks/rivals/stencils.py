"""A rival for the seven-point stencil."""

import triton
import triton.language as tl

from .launch import Array, Launch

_PLANES, _COLS = 32, 512


@triton.jit
def stencil_kernel(u, out, planes, rows, width, PLANES: tl.constexpr, COLS: tl.constexpr):
    """A row marches through the planes, and keeps two in registers. L1 serves its neighbours."""
    first, j, cols = tl.program_id(2) * PLANES, tl.program_id(1), width - 2
    left, k, area = tl.program_id(0) * COLS, tl.arange(0, COLS), (rows + 2) * width
    source = u + first.to(tl.int64) * area + ((j + 1) * width + left + 1)
    target, inside = out + (first.to(tl.int64) * rows + j) * cols + left, k < cols - left
    below, centre = tl.load(source + k, inside), tl.load(source + area + k, inside)
    for _ in range(tl.minimum(PLANES, planes - first)):
        source += area
        above = tl.load(source + area + k, inside)
        north, south = tl.load(source - width + k, inside), tl.load(source + width + k, inside)
        west, east = tl.load(source + k - 1, inside), tl.load(source + k + 1, inside)
        tl.store(target + k, below + above + north + south + west + east - 6 * centre, inside)
        below, centre, target = centre, above, target + rows * cols


def stencil(u: Array, out: Array) -> Launch:
    """Given aligned columns, Triton would widen the stores, and so scatter the shifted loads."""
    planes, rows, cols = out.shape
    grid = triton.cdiv(cols, _COLS), rows, triton.cdiv(planes, _PLANES)
    return Launch(stencil_kernel, grid, u, out, planes, rows, cols + 2, PLANES=_PLANES, COLS=_COLS)
