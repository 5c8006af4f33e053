"""A call of each example's kernel, at any size."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from ml_dtypes import bfloat16, float8_e4m3fn

from examples.parallel.check import EPSILON
from examples.pipelines import ARCHS

from .measure import ROOT

SIDE = 4096


class Call(NamedTuple):
    arguments: tuple[object, ...]
    shape: dict[str, Any]
    """The launch's, where the kernel does not choose it."""


def _normal(*shape: int, dtype: type = np.float32) -> np.ndarray:
    return np.random.default_rng(shape).standard_normal(shape, np.float32).astype(dtype)


def _half(*shape: int) -> np.ndarray:
    return _normal(*shape, dtype=bfloat16)


def _out(*shape: int, dtype: type = np.float32) -> np.ndarray:
    return np.zeros(shape, dtype)


def _call(*arguments: object, **shape: object) -> Call:
    return Call(arguments, shape)


def _gemm(m: int, n: int) -> Call:
    """K is as large as N."""
    return _call(_half(m, n), _half(n, n), _normal(n), _out(m, n, dtype=bfloat16))


def _nearest(rows: int, cols: int) -> Call:
    """The 8 nearest in 3 dimensions, of as many pairs as the others have elements."""
    queries, points = _normal(8 * rows, 3), _normal(cols // 8, 3)
    return _call(queries, points, _out(8 * rows, 8), _out(8 * rows, 8, dtype=np.int32), 3, 8)


WORKLOADS: dict[str, Callable[[int, int], Call]] = {
    "quantize": lambda r, c: _call(
        _half(r * c), _out(r * c, dtype=float8_e4m3fn), 0.5, grid=-(-r * c // 2048), block=128
    ),
    "bias_gelu": lambda r, c: _call(_half(r, c), _half(c), _out(r, c, dtype=bfloat16)),
    "dropout": lambda r, c: _call(_normal(r * c), _out(r * c), 0.25, 20261226, 7),
    "softmax": lambda r, c: _call(_half(r, c), _out(r, c, dtype=bfloat16)),
    "rms_norm": lambda r, c: _call(_half(r, c), _half(c), _out(r, c, dtype=float8_e4m3fn), EPSILON),
    "layer_norm": lambda r, c: _call(_normal(r, c), *_normal(2, c), _out(r, c), EPSILON),
    "row_power_sums": lambda r, c: _call(_normal(r, c), _out(r), 2),
    "block_sum": lambda r, c: _call(_normal(r * c), _out(), grid=-(-r * c // 4096), block=256),
    "sum_all": lambda r, c: _call(_normal(r * c), _out()),
    "column_sums": lambda r, c: _call(_normal(r, c), _out(c)),
    "transpose": lambda r, c: _call(_normal(32, 32), _out(32, 32), block=(32, 32)),
    "tiled_transpose": lambda r, c: _call(_normal(r, c), _out(c, r)),
    "tma_copy": lambda r, c: _call(_half(r, c), _out(r, c, dtype=bfloat16)),
    "nearest": _nearest,
    "gemm_sm80": _gemm,
    "gemm_sm90": _gemm,
}
"""From a number of rows and of columns."""


def path_of(name: str) -> Path:
    parallel = ROOT / f"examples/parallel/{name}.mlir"
    return parallel if parallel.exists() else ROOT / f"examples/{name}.mlir"


def arch_of(name: str) -> str:
    return ARCHS.get(name, "sm_90")
