"""Runs the kernels beside this file on the simulator, and checks them against NumPy.

From the repository's root: python -m examples.kernels.check
"""

import math
from collections.abc import Callable

import numpy as np
from ml_dtypes import float8_e4m3fn

from ..tiles.check import normal, rng, unwritten
from . import attention, gemm, paged_attention, sorting

Run = Callable[..., None]
"""Takes a kernel, and then its arguments."""


def exact(*arrays: np.ndarray) -> list[np.ndarray]:
    return [array.astype(float) for array in arrays]


def assert_near(found: np.ndarray, expected: np.ndarray, tolerance: float = 2**-7) -> None:
    """Relative to each element and to the typical one, since terms are rounded to bf16."""
    typical = math.sqrt(np.mean(expected**2)) if expected.size else 0
    np.testing.assert_allclose(found.astype(float), expected, tolerance, tolerance * typical)


def check_gemm(run: Run, m: int, n: int, k: int) -> None:
    run(gemm.gemm, x := normal(m, k), w := normal(k, n), y := unwritten(m, n))
    assert_near(y, np.matmul(*exact(x, w)))


def check_scaled_gemm(run: Run, m: int, n: int, k: int) -> None:
    x, w, y = normal(m, k, dtype=float8_e4m3fn), normal(n, k, dtype=float8_e4m3fn), unwritten(m, n)
    x_scales = normal(-(-k // 128), m, dtype=np.float32)
    w_scales = normal(-(-n // 128), -(-k // 128), dtype=np.float32)
    run(gemm.scaled_gemm, x, x_scales, w, w_scales, y)
    left = x.astype(float) * x_scales.T.repeat(128, 1)[:, :k]
    right = w.astype(float) * w_scales.repeat(128, 0).repeat(128, 1)[:n, :k]
    assert_near(y, left @ right.T)


def check_int4_gemm(run: Run, m: int, n: int, k: int) -> None:
    x, y = normal(m, k, dtype=np.float16), unwritten(m, n)
    scales = normal(-(-k // 128), n, dtype=np.float16)
    w = rng.integers(-8, 8, (n, len(scales), 2, 64), np.int8)
    run(gemm.int4_gemm, x, (w[:, :, 0] & 15 | w[:, :, 1] << 4).reshape(n, -1), scales, y)
    assert_near(
        y, x.astype(float) @ (w.reshape(n, -1) * scales.astype(float).T.repeat(128, 1))[:, :k].T
    )


def check_grouped_gemm(run: Run, sizes: list[int], n: int, k: int) -> None:
    x, w, y = normal(sum(sizes), k), normal(len(sizes), k, n), unwritten(sum(sizes), n)
    run(gemm.grouped_gemm, x, w, np.cumsum([0, *sizes], dtype=np.int32), y)
    assert_near(y, np.einsum("mk,mkn->mn", *exact(x, w.repeat(sizes, 0))))


def check_attention(run: Run, heads: int, length: int, size: int) -> None:
    """Forward, and then backward."""
    q, k, v, d_out = (normal(heads, length, size) for _ in range(4))
    out, d_q, d_k, d_v = (unwritten(*q.shape) for _ in range(4))
    log_sums, deltas = (unwritten(heads, length, dtype=np.float32) for _ in range(2))
    scale = 1 / math.sqrt(size)
    run(attention.forward, q, k, v, out, log_sums, scale, D=size)
    run(attention.backward_queries, q, k, v, out, d_out, log_sums, d_q, deltas, scale, D=size)
    run(attention.backward_keys, q, k, v, d_out, log_sums, deltas, d_k, d_v, scale, D=size)
    q, k, v, d_out = exact(q, k, v, d_out)
    weights = np.exp(q @ k.mT * scale) * np.tri(length)
    weights /= weights.sum(2, keepdims=True)
    d_weights = d_out @ v.mT
    d_scores = weights * (d_weights - (weights * d_weights).sum(2, keepdims=True)) * scale
    expected = weights @ v, d_scores @ k, d_scores.mT @ q, weights.mT @ d_out
    for found, wanted in zip((out, d_q, d_k, d_v), expected, strict=True):
        assert_near(found, wanted, 2**-4)


def check_decode(run: Run, lengths: list[int], group: int, size: int, page: int) -> None:
    batch, heads, most, scale = len(lengths), 2, -(-max(lengths) // page), 1 / math.sqrt(size)
    table = rng.permutation(batch * most).reshape(batch, most).astype(np.int32)
    q, (k, v) = normal(batch, heads, group, size), unwritten(2, batch * most, heads, page, size)
    expected = np.zeros(q.shape)
    for n, length in enumerate(lengths):
        pages, rows = table[n, np.arange(length) // page], np.arange(length) % page
        k[pages, :, rows], v[pages, :, rows] = keys, values = normal(2, length, heads, size)
        weights = np.exp(np.einsum("hgd,lhd->hgl", *exact(q[n], keys)) * scale)
        weights /= weights.sum(2, keepdims=True)
        expected[n] = np.einsum("hgl,lhd->hgd", weights, values.astype(float))
    arguments = q, k, v, table, np.array(lengths, np.int32), (out := unwritten(*q.shape)), scale
    run(paged_attention.decode, *arguments, G=group, D=size, PAGE=page)
    assert_near(out, expected, 2**-6)


def check_sort(run: Run, rows: int, columns: int) -> None:
    x, y = normal(rows, columns, dtype=np.float32), unwritten(rows, columns, dtype=np.float32)
    run(sorting.sort, x, y, N=1 << (columns - 1).bit_length())
    np.testing.assert_array_equal(y, np.sort(x))


def check_top_k(run: Run, rows: int, columns: int, count: int) -> None:
    x = normal(rows, columns).astype(np.float32)  # With ties.
    values, positions = unwritten(rows, count, dtype=np.float32), np.zeros((rows, count), np.int64)
    run(sorting.top_k, x, values, positions)
    np.testing.assert_array_equal(positions, np.argsort(-x, kind="stable")[:, :count])
    np.testing.assert_array_equal(values, -np.sort(-x)[:, :count])


CASES: dict[str, tuple[Callable[..., None], tuple[object, ...]]] = {
    "gemm": (check_gemm, (150, 280, 328)),
    "scaled_gemm": (check_scaled_gemm, (140, 136, 656)),
    "int4_gemm": (check_int4_gemm, (37, 136, 672)),
    "grouped_gemm": (check_grouped_gemm, ([131, 0, 9], 136, 200)),
    "attention": (check_attention, (1, 203, 64)),
    "decode": (check_decode, ([1, 333, 64], 4, 128, 64)),
    "sort": (check_sort, (3, 1000)),
    "top_k": (check_top_k, (2, 1001, 50)),
}

if __name__ == "__main__":
    for name, (check, sizes) in CASES.items():
        check(lambda kernel, *arguments, **constants: kernel(*arguments, **constants), *sizes)
        print(f"{name}: matches NumPy")
