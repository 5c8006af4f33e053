"""A rival for the seven-point stencil."""

import triton
import triton.language as tl

from .launch import Array, Launch

_TILE = {"PLANES": 32, "ROWS": 2, "COLS": 512}


@triton.jit
def stencil_kernel(
    u, out, planes, rows, width, PLANES: tl.constexpr, ROWS: tl.constexpr, COLS: tl.constexpr
):
    """A tile marches through the planes, and keeps two in registers. L1 serves its neighbours."""
    cols = width - 2
    j = (tl.program_id(1) * ROWS + tl.arange(0, ROWS))[:, None]
    k = (tl.program_id(0) * COLS + tl.arange(0, COLS))[None, :]
    first, inside = tl.program_id(2) * PLANES, (j < rows) & (k < cols)
    area = (rows + 2) * width
    source = u + first.to(tl.int64) * area + ((j + 1) * width + k + 1)
    target = out + first.to(tl.int64) * rows * cols + (j * cols + k)
    below, centre = tl.load(source, inside), tl.load(source + area, inside)
    for _ in range(tl.minimum(PLANES, planes - first)):
        source += area
        above = tl.load(source + area, inside)
        around = below + above + tl.load(source - width, inside) + tl.load(source + width, inside)
        around += tl.load(source - 1, inside) + tl.load(source + 1, inside)
        tl.store(target, around - 6 * centre, inside)
        below, centre, target = centre, above, target + rows * cols


def stencil(u: Array, out: Array) -> Launch:
    """Given aligned columns, Triton would widen the stores, and so scatter the shifted loads."""
    grid = tuple(map(triton.cdiv, out.shape, _TILE.values()))[::-1]
    return Launch(stencil_kernel, grid, u, out, *out.shape[:2], u.shape[2], **_TILE)
