"""Runs quantize.mlir, on a GPU if there is one, and checks it against NumPy."""

from pathlib import Path

import numpy as np
from ml_dtypes import bfloat16, float8_e4m3fn

from xdsl_nv.runtime import load

COUNT, SCALE, THREADS = 100_003, 0.5, 128

x = np.random.default_rng(0).normal(scale=400, size=COUNT).astype(bfloat16)
y = np.zeros(COUNT, float8_e4m3fn)
program = load(Path(__file__).with_suffix(".mlir"))
program["quantize"](x, y, SCALE, grid=-(-COUNT // (16 * THREADS)), block=THREADS)

# ml_dtypes overflows to NaN, where nv.cast saturates.
expected = (x.astype(np.float32) * np.float32(SCALE)).clip(-448, 448).astype(float8_e4m3fn)
np.testing.assert_array_equal(y.view(np.uint8), expected.view(np.uint8))
print(f"{program}: all {COUNT} results match NumPy's, bit for bit")
