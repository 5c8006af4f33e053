"""The rivals of examples/tiles, with the same tiles and mask."""

import triton
import triton.language as tl

from .gemms import CONFIG, corner, grid_for
from .launch import Array, Launch, Tiles


@triton.jit
def matmul_kernel(x, w, y, m, n, k, M: tl.constexpr, N: tl.constexpr, K: tl.constexpr):
    top, left = corner(m, n, M, N)
    accumulator = tl.zeros([M, N], tl.float32)
    for start in range(0, k, K):
        accumulator = tl.dot(x.load([top, start]), w.load([start, left]), accumulator)
    y.store([top, left], accumulator.to(tl.bfloat16))


def matmul(x: Array, w: Array, y: Array) -> Launch:
    m, n, k = (CONFIG[side] for side in "MNK")
    tiles = Tiles(x, (m, k)), Tiles(w, (k, n)), Tiles(y, (m, n))
    return Launch(matmul_kernel, grid_for(y), *tiles, *y.shape, x.shape[1], **CONFIG)


@triton.jit
def matmul_sm80_kernel(x, w, y, m, n, k, M: tl.constexpr, N: tl.constexpr, K: tl.constexpr):
    top, left = corner(m, n, M, N)
    rows, cols, d = top + tl.arange(0, M)[:, None], left + tl.arange(0, N)[None, :], tl.arange(0, K)
    # Wrapping around at the edges leaves only K to be masked in the loop.
    x += rows % m * k + d[None, :]
    w += d[:, None] * n + cols % n
    accumulator = tl.zeros([M, N], tl.float32)
    for start in range(0, k, K):
        a, b = tl.load(x, d[None, :] < k - start, 0.0), tl.load(w, d[:, None] < k - start, 0.0)
        accumulator = tl.dot(a, b, accumulator)
        x += K
        w += K * n
    tl.store(y + rows * n + cols, accumulator.to(tl.bfloat16), (rows < m) & (cols < n))


def matmul_sm80(x: Array, w: Array, y: Array) -> Launch:
    return Launch(matmul_sm80_kernel, grid_for(y), x, w, y, *y.shape, x.shape[1], **CONFIG)


@triton.jit
def _exp(x, BASE_2: tl.constexpr):
    return tl.exp2(x) if BASE_2 else tl.exp(x)


@triton.jit
def attention_kernel(q, k, v, out, scale, length, BASE_2: tl.constexpr):
    BM: tl.constexpr = q.block_shape[1]
    BN: tl.constexpr = k.block_shape[1]
    D: tl.constexpr = q.block_shape[2]
    head, top = tl.program_id(1), tl.program_id(0) * BM
    queries, rows = q.load([head, top, 0]).reshape(BM, D), top + tl.arange(0, BM)[:, None]
    largest, total = tl.full([BM], -float("inf"), tl.float32), tl.zeros([BM], tl.float32)
    sums = tl.zeros([BM, D], tl.float32)
    if BASE_2:
        scale *= 1.4426950408889634
    for left in range(0, tl.minimum(top + BM, length), BN):
        scores = tl.dot(queries, k.load([head, left, 0]).reshape(BN, D).T) * scale
        scores = tl.where(left + tl.arange(0, BN)[None, :] <= rows, scores, -float("inf"))
        previous, largest = largest, tl.maximum(largest, tl.max(scores, 1))
        weights, shrink = _exp(scores - largest[:, None], BASE_2), _exp(previous - largest, BASE_2)
        total = total * shrink + tl.sum(weights, 1)
        values = v.load([head, left, 0]).reshape(BN, D)
        sums = tl.dot(weights.to(v.dtype), values, sums * shrink[:, None])
    out.store([head, top, 0], (sums / total[:, None]).to(out.dtype).reshape(1, BM, D))


def attention(
    q: Array, k: Array, v: Array, out: Array, scale: float, base_2: bool = False
) -> Launch:
    """As in Triton's tutorial, `base_2` folds log2(e) into the scale, and flushes subnormals."""
    (heads, length, size), heights = q.shape, (128, 64, 64, 128)
    tiles = (Tiles(a, (1, n, size)) for a, n in zip((q, k, v, out), heights, strict=True))
    grid, options = (triton.cdiv(length, 128), heads), {"num_warps": 8, "num_stages": 3}
    return Launch(attention_kernel, grid, *tiles, scale, length, BASE_2=base_2, **options)
