"""Chooses a matmul's tile, and into how many parts K is split."""

from typing import NamedTuple

from ....analysis.matmuls import THIN
from ....dialect import Schedule

_FULL_GRID, _NEARLY_FULL_GRID = 132, 120
"""An H100's multiprocessors; and the fewest blocks for which a larger tile makes up."""
_STEP_BYTES, _GATHERED_STEP_BYTES = 128, 32
"""Of one row of A, in one step of K."""
_NARROW_TILES = ((128, 256), (128, 128), (64, 128), (64, 64))
_WIDE_TILES = ((128, 128), (64, 128), (64, 64), (32, 64))
"""For tensor cores and for FMAs, largest first."""
_THIN_SIDE, _THIN_TILE_BYTES, _LONGEST_STEP = 64, 16 << 10, 256
_LARGE_WEIGHTS_BYTES = 2 << 20
_LEAST_SPLIT_BYTES, _LEAST_STEPS = 4096, 4
"""A shorter K does not pay for a second launch. A part with fewer steps leaves stages empty."""


class MatmulShape(NamedTuple):
    batch: int
    m: int | None
    n: int | None
    k: int | None
    runs: tuple[int, ...]
    """Along M, N and K: how many steps stay in one dimension of each array, or 0 if all do."""
    element_bytes: int
    tf32: bool
    is_gathered: bool = False
    """Whether each element of a factor has an address of its own, as in an NCHW convolution."""
    is_crowded: bool = False
    """Whether addresses, further sums or operands need registers that the largest tile takes."""


class MatmulPlan(NamedTuple):
    sides: tuple[int, ...]
    split: int


def plan_matmul(shape: MatmulShape, given: Schedule) -> MatmulPlan:
    sides = given.tile or _tile(shape)
    return MatmulPlan(sides, given.split or _split(shape, sides))


def may_be_thin(shape: MatmulShape) -> bool:
    """Whether any number of rows meets weights so large that few rows deserve their own kernel."""
    weights = (shape.n or 0) * (shape.k or 0) * shape.element_bytes
    return shape.m is None and not _is_thin(shape) and weights >= _LARGE_WEIGHTS_BYTES


def _is_thin(shape: MatmulShape) -> bool:
    return any(size is not None and size <= THIN for size in (shape.m, shape.n))


def _blocks(shape: MatmulShape, tile: tuple[int, ...]) -> int | None:
    if shape.m is None or shape.n is None:
        return None
    return shape.batch * -(-shape.m // tile[0]) * -(-shape.n // tile[1])


def _fitted(side: int, size: int | None) -> int:
    return min(side, 1 << ((size or side) - 1).bit_length())


def _tile(shape: MatmulShape) -> tuple[int, ...]:
    size, is_gathered = shape.element_bytes, shape.is_gathered
    height, width = (_THIN_SIDE, _THIN_SIDE) if _is_thin(shape) else _largest(shape)
    height, width = _fitted(height, shape.m), _fitted(width, shape.n)
    depth = (_GATHERED_STEP_BYTES if is_gathered else _STEP_BYTES) // size
    if _is_thin(shape) and not is_gathered:
        # Only long steps keep enough bytes in flight.
        depth = min(_THIN_TILE_BYTES // (max(height, width) * size), _LONGEST_STEP)
    if (run := shape.runs[2] & -shape.runs[2]) * size >= _GATHERED_STEP_BYTES:
        depth = min(depth, run)
    return height, width, _fitted(depth, shape.k)


def _largest(shape: MatmulShape) -> tuple[int, int]:
    """That still gives nearly each multiprocessor a block."""
    has_tensor_cores = shape.element_bytes <= 2 or shape.tf32
    choices = _NARROW_TILES if has_tensor_cores else _WIDE_TILES[shape.element_bytes // 8 :]
    choices = (
        choices[-3:] if shape.is_gathered or (shape.is_crowded and has_tensor_cores) else choices
    )
    if _blocks(shape, choices[0]) is None:
        choices = choices[1:]
    # A tile that stays in one dimension is a rectangle of the array.
    fitting = [tile for tile in choices if not shape.runs[0] % tile[0]] or choices
    full = (tile for tile in fitting if (_blocks(shape, tile) or _FULL_GRID) >= _NEARLY_FULL_GRID)
    return next(full, fitting[-1])


def _split(shape: MatmulShape, sides: tuple[int, ...]) -> int:
    """So that each multiprocessor gets about two blocks. Only for sizes that are known."""
    blocks, k = _blocks(shape, sides), shape.k or 0
    enough = _FULL_GRID if _is_thin(shape) else _FULL_GRID // 2
    if not blocks or blocks >= enough or k * shape.element_bytes < _LEAST_SPLIT_BYTES:
        return 1
    steps = -(-k // sides[2])
    each = max(-(-steps // (2 * _FULL_GRID // blocks)), _LEAST_STEPS)
    return -(-steps // each)
