"""Runs the TMA copy and the two GEMMs, on a GPU if there is one, and checks them with NumPy."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from ml_dtypes import bfloat16

from xdsl_nv.runtime import load

FOLDER = Path(__file__).parent
ARCHS = {"tma_copy": "sm_90", "gemm_sm80": "sm_80", "gemm_sm90": "sm_90"}
rng = np.random.default_rng(0)


def check_copy(launch: Callable[..., None], rows: int, cols: int) -> None:
    x = rng.normal(size=(rows, cols)).astype(bfloat16)
    launch(x, y := np.zeros_like(x))
    np.testing.assert_array_equal(y.view(np.uint16), x.view(np.uint16))


def check_gemm(launch: Callable[..., None], m: int, n: int, k: int, **shape: object) -> None:
    x, w = (rng.normal(size=(rows, k)).astype(bfloat16) for rows in (m, n))
    bias = rng.normal(size=n).astype(np.float32)
    launch(x, w, bias, y := np.zeros((m, n), bfloat16), **shape)
    expected = x.astype(float) @ w.astype(float).T + bias
    np.testing.assert_allclose(y.astype(float), expected, 2**-8, 1e-3)


if __name__ == "__main__":
    for name, arch in ARCHS.items():
        program = load(FOLDER / f"{name}.mlir", arch=arch)
        kernel = program[name]
        check_copy(kernel, 150, 200) if name == "tma_copy" else check_gemm(kernel, 150, 280, 200)
        print(f"{name} on {program.device}: matches NumPy")
