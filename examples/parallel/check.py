"""Runs the kernels beside this file, on a GPU if there is one, and checks them against NumPy."""

import math
from collections.abc import Callable
from pathlib import Path

import numpy as np
from ml_dtypes import bfloat16, float8_e4m3fn

from xdsl_nv.runtime import load

FOLDER = Path(__file__).parent
EPSILON = 1e-5
Launch = Callable[..., None]
rng = np.random.default_rng(0)


def normal(*shape: int, dtype: type = np.float32) -> np.ndarray:
    return rng.normal(size=shape).astype(dtype)


def assert_close(found: np.ndarray, expected: np.ndarray, relative: float, absolute: float) -> None:
    np.testing.assert_allclose(found.astype(float), expected, relative, absolute)


def bias_gelu(launch: Launch, rows: int, cols: int) -> None:
    x, bias = normal(rows, cols, dtype=bfloat16), normal(cols, dtype=bfloat16)
    launch(x, bias, y := np.zeros_like(x))
    total = (x + bias).astype(float)
    erf = np.vectorize(math.erf, otypes=[float])
    assert_close(y, total / 2 * (1 + erf(total / math.sqrt(2))), 2**-8, 1e-6)


def softmax(launch: Launch, rows: int, cols: int) -> None:
    x = (5 * normal(rows, cols) + 100).astype(bfloat16)
    launch(x, y := np.zeros_like(x))
    weights = np.exp(x.astype(float) - 100)
    assert_close(y, weights / weights.sum(1, keepdims=True), 2**-8 + 1e-5, 0)


def rms_norm(launch: Launch, rows: int, cols: int) -> None:
    x, weight = normal(rows, cols, dtype=bfloat16), normal(cols, dtype=bfloat16)
    launch(x, weight, y := np.zeros(x.shape, float8_e4m3fn), EPSILON)
    mean = (x.astype(float) ** 2).sum(1, keepdims=True) / max(cols, 1)
    expected = x.astype(float) / np.sqrt(mean + EPSILON) * weight.astype(float)
    assert_close(y, expected, 2**-4 + 1e-5, 2**-10)


def layer_norm(launch: Launch, rows: int, cols: int) -> None:
    # So far from 0 that a sum of squares in f32 would lose the variance.
    x, weight, bias = normal(rows, cols) + 1000, normal(cols), normal(cols)
    launch(x, weight, bias, y := np.zeros_like(x), EPSILON)
    centred = x - x.sum(1, float, keepdims=True) / max(cols, 1)
    variance = (centred**2).sum(1, keepdims=True) / max(cols, 1)
    assert_close(y, centred / np.sqrt(variance + EPSILON) * weight + bias, 1e-3, 2e-3)


def column_sums(launch: Launch, rows: int, cols: int) -> None:
    launch(x := normal(rows, cols), sums := np.ones(cols, np.float32))
    assert_close(sums, x.sum(0, float), 1e-5, 1e-4)


def sum_all(launch: Launch, rows: int, cols: int) -> None:
    launch(x := normal(rows * cols), total := np.ones((), np.float32))
    assert_close(total, x.sum(dtype=float), 1e-5, 1e-3)


def tiled_transpose(launch: Launch, rows: int, cols: int) -> None:
    launch(x := normal(rows, cols), y := np.zeros((cols, rows), np.float32))
    np.testing.assert_array_equal(y, x.T)


def philox_words(seed: int, offset: int, count: int) -> np.ndarray:
    c = np.arange(-(-count // 4), dtype=np.uint64)
    a, b, d, low = c * 0 + offset, c * 0, c * 0, 2**32 - 1
    for round in range(10):
        first, second = a * 0xD2511F53, c * 0xCD9E8D57
        keys = (seed + round * 0x9E3779B9) & low, ((seed >> 32) + round * 0xBB67AE85) & low
        a, b, c, d = (
            (second >> 32) ^ b ^ keys[0],
            second & low,
            (first >> 32) ^ d ^ keys[1],
            first & low,
        )
    return np.stack([a, b, c, d], axis=1).ravel()[:count]


def dropout(launch: Launch, rows: int, cols: int) -> None:
    x, seed, offset = normal(rows * cols), 20261226, 7
    launch(x, y := np.ones_like(x), 0.25, seed, offset)
    is_kept = philox_words(seed, offset, len(x)) >= 2**30
    assert_close(y, np.where(is_kept, x / 0.75, 0), 1e-6, 0)


CHECKS = [bias_gelu, softmax, rms_norm, layer_norm, column_sums, sum_all, tiled_transpose, dropout]

if __name__ == "__main__":
    for check in CHECKS:
        program = load(FOLDER / f"{check.__name__}.mlir")
        check(program[check.__name__], 37, 1003)
        print(f"{check.__name__} on {program.device}: matches NumPy")
