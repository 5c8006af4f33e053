"""Runs the functions beside this file, on a GPU if there is one, and checks them against NumPy."""

import subprocess
from collections.abc import Callable
from pathlib import Path

import numpy as np
from ml_dtypes import bfloat16

from xdsl_nv.runtime import load

FOLDER = Path(__file__).parent
EPSILON = 1e-5
STENCIL_PASSES = (
    "shape-inference,convert-stencil-to-ll-mlir,"
    "scf-parallel-loop-tiling{parallel-loop-tile-sizes=8,128},gpu-map-parallel-loops"
)
Launch = Callable[..., None]
rng = np.random.default_rng(0)


def source(name: str) -> str | Path:
    path = FOLDER / f"{name}.mlir"
    if name != "laplace":
        return path
    return subprocess.check_output(["xdsl-opt", "-p", STENCIL_PASSES, path], text=True)


def normal(*shape: int) -> np.ndarray:
    return rng.normal(size=shape).astype(np.float32)


def softmax(launch: Launch, rows: int, cols: int) -> None:
    x = (5 * normal(rows, cols) + 100).astype(bfloat16)
    launch(x, y := np.zeros_like(x))
    weights = np.exp(x.astype(float) - 100)
    expected = weights / weights.sum(1, keepdims=True)
    np.testing.assert_allclose(y.astype(float), expected, 2**-8 + 1e-5)


def layer_norm(launch: Launch, rows: int, cols: int) -> None:
    x, (weight, bias) = normal(rows, cols) + 10, normal(2, cols)
    launch(x, weight, bias, y := np.zeros_like(x), EPSILON)
    centred = x - x.sum(1, float, keepdims=True) / max(cols, 1)
    deviation = np.sqrt((centred**2).sum(1, keepdims=True) / max(cols, 1) + EPSILON)
    np.testing.assert_allclose(y, centred / deviation * weight + bias, 1e-4, 1e-4)


def fused_chain(launch: Launch, rows: int, cols: int) -> None:
    (x, residual), scale, bias = normal(2, rows, cols), normal(rows), normal(cols)
    launch(x, scale, bias, residual, y := np.zeros_like(x))
    np.testing.assert_allclose(y, np.maximum(x * scale[:, None] + bias, 0) + residual, 0, 1e-5)


def transpose(launch: Launch, rows: int, cols: int) -> None:
    x, y = normal(rows, cols), normal(cols, rows)
    launch(x, y, grid=(-(-cols // 32), -(-rows // 32)))
    np.testing.assert_array_equal(y, x.T)


def laplace(launch: Launch, rows: int, cols: int) -> None:
    """The stencil's sizes are fixed."""
    u, out = normal(1026, 1026), np.zeros((1026, 1026), np.float32)
    launch(u, out)
    around = (u[:-2, 1:-1] + u[2:, 1:-1]) + (u[1:-1, :-2] + u[1:-1, 2:])
    np.testing.assert_array_equal(out, np.pad(around - 4 * u[1:-1, 1:-1], 1))


CHECKS = [softmax, layer_norm, fused_chain, transpose, laplace]

if __name__ == "__main__":
    for check in CHECKS:
        program = load(source(check.__name__))
        check(program[check.__name__], 37, 1003)
        print(f"{check.__name__} on {program.device}: matches NumPy")
