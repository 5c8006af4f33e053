"""y = x @ w.T + bias: by pointers for sm_80, and by tensor descriptors for sm_90."""

import triton
import triton.language as tl

from .launch import Array, Launch, Tiles

_M, _N, _K = 128, 256, 64
CONFIG = {"M": _M, "N": _N, "K": _K, "num_warps": 8, "num_stages": 3}


def grid_for(y: Array) -> tuple[int]:
    return (triton.cdiv(y.shape[0], _M) * triton.cdiv(y.shape[1], _N),)


@triton.jit
def corner(m, n, M: tl.constexpr, N: tl.constexpr):
    """Programs go down 8 rows of tiles at a time, so that those that run together share L2."""
    across = tl.cdiv(n, N)
    i, j = tl.program_id(0) // across, tl.program_id(0) % across
    i, j = tl.swizzle2d(i, j, tl.cdiv(m, M), across, 8)
    return i * M, j * N


@triton.jit
def gemm_sm80_kernel(x, w, bias, y, m, n, k, M: tl.constexpr, N: tl.constexpr, K: tl.constexpr):
    top, left = corner(m, n, M, N)
    rows, cols, d = top + tl.arange(0, M)[:, None], left + tl.arange(0, N)[None, :], tl.arange(0, K)
    # Wrapping around at the edges leaves only K to be masked in the loop.
    x += rows % m * k + d[None, :]
    w += cols % n * k + d[:, None]
    accumulator = tl.zeros([M, N], tl.float32)
    for start in range(0, k, K):
        a, b = tl.load(x, d[None, :] < k - start, 0.0), tl.load(w, d[:, None] < k - start, 0.0)
        accumulator = tl.dot(a, b, accumulator)
        x += K
        w += K
    accumulator += tl.load(bias + cols, cols < n)
    tl.store(y + rows * n + cols, accumulator.to(tl.bfloat16), (rows < m) & (cols < n))


def gemm_sm80(x: Array, w: Array, bias: Array, y: Array) -> Launch:
    return Launch(gemm_sm80_kernel, grid_for(y), x, w, bias, y, *y.shape, x.shape[1], **CONFIG)


@triton.jit
def gemm_sm90_kernel(x, w, bias, y, m, n, k, M: tl.constexpr, N: tl.constexpr, K: tl.constexpr):
    top, left = corner(m, n, M, N)
    accumulator = tl.zeros([M, N], tl.float32)
    for start in range(0, k, K):
        accumulator = tl.dot(x.load([top, start]), w.load([left, start]).T, accumulator)
    cols = left + tl.arange(0, N)[None, :]
    accumulator += tl.load(bias + cols, cols < n)
    y.store([top, left], accumulator.to(tl.bfloat16))


def gemm_sm90(x: Array, w: Array, bias: Array, y: Array) -> Launch:
    arguments = Tiles(x, (_M, _K)), Tiles(w, (_N, _K)), bias, Tiles(y, (_M, _N))
    return Launch(gemm_sm90_kernel, grid_for(y), *arguments, *y.shape, x.shape[1], **CONFIG)
