"""Runs the kernels beside this file, on a GPU if there is one, and checks them against NumPy.

From the repository's root: python -m examples.tiles.check
"""

import math
from collections.abc import Callable
from itertools import product
from pathlib import Path

import numpy as np
from ml_dtypes import bfloat16

from xdsl_nv.runtime import load

from .attention import attention
from .gemm import gemm

FOLDER = Path(__file__).parent
ORDERS = list(product((False, True), repeat=2))
"""Whether each operand of the GEMM is stored transposed."""
Launch = Callable[..., None]
rng = np.random.default_rng(0)


def normal(*shape: int, dtype: type = bfloat16) -> np.ndarray:
    return rng.normal(size=shape).astype(dtype)


def unwritten(*shape: int, dtype: type = bfloat16) -> np.ndarray:
    return np.full(shape, np.nan, dtype)


def check_matmul(launch: Launch, m: int, n: int, k: int) -> None:
    launch(x := normal(m, k), w := normal(k, n), y := unwritten(m, n))
    np.testing.assert_allclose(y.astype(float), x.astype(float) @ w.astype(float), 2**-8, 1e-3)


def check_gemm(launch: Launch, m: int, n: int, k: int, order: tuple[bool, ...]) -> None:
    # Small sums, which fall where GELU bends.
    x, w = (normal(m, k) / math.sqrt(k + 1)).astype(bfloat16), normal(k, n)
    stored = (a.T.copy() if turned else a for a, turned in zip((x, w), order, strict=True))
    launch(*stored, bias := normal(n, dtype=np.float32), y := unwritten(m, n))
    total, erf = x.astype(float) @ w.astype(float) + bias, np.vectorize(math.erf, otypes=[float])
    expected = total / 2 * (1 + erf(total / math.sqrt(2)))
    np.testing.assert_allclose(y.astype(float), expected, 2**-8, 1e-4)


def check_attention(launch: Launch, heads: int, length: int, size: int) -> None:
    q, k, v = (normal(heads, length, size) for _ in range(3))
    launch(q, k, v, out := unwritten(*q.shape), scale := 2 / math.sqrt(size))
    scores = q.astype(float) @ k.astype(float).swapaxes(1, 2) * scale
    weights = np.exp(scores) * np.tri(length)
    weights /= weights.sum(2, keepdims=True)
    # Each weight is rounded to bf16, and then so is the result.
    error, bound = (
        abs(out.astype(float) - weights @ v.astype(float)),
        weights @ abs(v.astype(float)),
    )
    np.testing.assert_array_less(error, 2**-7 * bound + 1e-5)


def check_cumsum(launch: Launch, rows: int, cols: int) -> None:
    launch(x := normal(rows, cols, dtype=np.float32), y := unwritten(rows, cols, dtype=np.float32))
    np.testing.assert_allclose(y, x.cumsum(1, float), 1e-5, 1e-4)


if __name__ == "__main__":
    program = load(FOLDER / "matmul.mlir")
    check_matmul(program["matmul"], 150, 280, 200)
    print(f"matmul on {program.device}: matches NumPy")
    for order in ORDERS:
        check_gemm(load(gemm(*order))["gemm"], 152, 136, 200, order)
    print(f"gemm on {program.device}: matches NumPy in all four orders")
    check_attention(load(attention(64))["attention"], 2, 203, 64)
    print(f"attention on {program.device}: matches NumPy")
    check_cumsum(load(FOLDER / "cumsum.mlir")["cumsum"], 7, 1301)
    print(f"cumsum on {program.device}: matches NumPy")
