"""The memory-bound kernels of models, each as bound loops and as linalg on tensors.

Both are written plainly, and leave the schedule to the compiler. `python -m examples.suite.cases`
checks them against NumPy, on a GPU if there is one. benchmarks/schedules.py profiles them.
"""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
from ml_dtypes import bfloat16

from . import references
from .case import Case, Draw, Operand, Sizes, Source, normal
from .formats import FORMAT_CASES

FOLDER = Path(__file__).parent
EPSILON = 1e-5
_HEAD, _POSITIONS = 128, 8192
_BF16, _SHARE, _F32, _SUM = (2**-8 + 1e-4, 1e-5), (2**-8 + 1e-4, 0), (1e-4, 1e-4), (1e-4, 2e-3)
"""Tolerances."""

_Operands = Sequence[Operand | float]
_half, _single = partial(Operand, dtype=bfloat16), partial(Operand, dtype=np.float32)


def _sources(name: str, loops: str | None = None) -> dict[str, tuple[Source, str]]:
    """The bound loops are those of examples/parallel, unless this folder has its own."""
    loops = loops or name
    own = FOLDER / f"loops/{loops}.mlir"
    return {
        "loops": (own if own.exists() else FOLDER.parent / f"parallel/{loops}.mlir", loops),
        "linalg": (FOLDER / f"linalg/{name}.mlir", name),
    }


def _below(limit: int) -> Draw:
    return lambda rng, shape: rng.integers(limit, size=shape)


def _logits(rng: np.random.Generator, shape: Sizes) -> np.ndarray:
    """So large that exp overflows in f32, unless the largest is subtracted first."""
    return 5 * normal(rng, shape) + 100


def _with_ties(rng: np.random.Generator, shape: Sizes) -> np.ndarray:
    """The first row also has several NaNs, and the last is all -inf."""
    values = rng.integers(-shape[1] // 4, 0, shape).astype(np.float32)
    values[0, rng.integers(shape[1], size=3)], values[-1] = np.nan, -np.inf
    return values


def _bias_gelu(*shape: int) -> _Operands:
    bias = _half("bias", shape[1:], role="small")
    return _half("x", shape), bias, _half("y", shape, role="output")


def _swiglu(*shape: int) -> _Operands:
    return _half("gate", shape), _half("up", shape), _half("y", shape, role="output")


def _rope(tokens: int, heads: int) -> _Operands:
    return (
        _half("x", (tokens, heads, _HEAD)),
        Operand("position", (tokens,), np.int32, "small", _below(_POSITIONS)),
        *(_single(name, (_POSITIONS, _HEAD // 2), role="small") for name in ("cos", "sin")),
        _half("y", (tokens, heads, _HEAD), role="output"),
    )


def _softmax(*shape: int) -> _Operands:
    return _half("x", shape, draw=_logits), _half("y", shape, role="output")


def _residual_rms_norm(*shape: int) -> _Operands:
    return (
        *(_half(name, shape) for name in ("x", "residual")),
        _half("weight", shape[1:], role="small"),
        *(_half(name, shape, role="output") for name in ("sum", "y")),
        EPSILON,
    )


def _layer_norm(*shape: int) -> _Operands:
    return (
        _single("x", shape, draw=lambda rng, shape: normal(rng, shape) + 10),
        *(_single(name, shape[1:], role="small") for name in ("weight", "bias")),
        _single("y", shape, role="output"),
        EPSILON,
    )


def _layer_norm_backward(rows: int, cols: int) -> _Operands:
    return (
        *(_single(name, (rows, cols)) for name in ("dy", "x")),
        _single("weight", (cols,), role="small"),
        *(_single(name, (rows,), role="small") for name in ("mean", "rstd")),
        _single("dx", (rows, cols), role="output"),
        *(_single(name, (cols,), role="output") for name in ("dweight", "dbias")),
    )


def _cross_entropy(rows: int, cols: int) -> _Operands:
    return (
        _half("logits", (rows, cols), draw=_logits),
        Operand("target", (rows,), np.int32, "small", _below(cols)),
        _single("loss", (rows,), role="output"),
    )


def _column_sums(rows: int, cols: int) -> _Operands:
    return _single("x", (rows, cols)), _single("sums", (cols,), role="output")


def _sum_all(count: int) -> _Operands:
    return _single("x", (count,)), _single("total", (), role="output")


def _argmax(rows: int, cols: int) -> _Operands:
    found = Operand("found", (rows,), np.int32, "output")
    return _single("x", (rows, cols), draw=_with_ties), found


def _transpose(rows: int, cols: int) -> _Operands:
    return _single("x", (rows, cols)), _single("y", (cols, rows), role="output")


def _permute_heads(batch: int, tokens: int, heads: int) -> _Operands:
    y = _half("y", (batch, heads, tokens, _HEAD), role="output")
    return _half("x", (batch, tokens, heads, _HEAD)), y


def _stencil(*shape: int) -> _Operands:
    return _single("u", tuple(size + 2 for size in shape)), _single("out", shape, role="output")


# fmt: off
_CASES = (
    # The sizes are the model's, the moderate ones and the small ones. Then come a row's bytes.
    Case("bias_gelu", _sources("bias_gelu"), _bias_gelu, references.bias_gelu,
         (8192, 3072), (349, 3072), (5, 1003), 0, _BF16),
    Case("swiglu", _sources("swiglu"), _swiglu, references.swiglu,
         (4096, 11008), (97, 11008), (5, 1003), 0, _BF16),
    Case("rope", _sources("rope"), _rope, references.rope,
         (8192, 32), (261, 32), (7, 3), 0, _BF16),
    Case("softmax_128", _sources("softmax"), _softmax, references.softmax,
         (262144, 128), (8219, 128), (37, 101), 2 * 128, _SHARE),
    Case("softmax_4096", _sources("softmax"), _softmax, references.softmax,
         (8192, 4096), (261, 4096), (3, 4099), 2 * 4096, _SHARE),
    Case("softmax_131072", _sources("softmax", "long_softmax"), _softmax, references.softmax,
         (64, 131072), (9, 131072), (2, 33001), 2 * 131072, _SHARE),
    Case("residual_rms_norm", _sources("residual_rms_norm"), _residual_rms_norm,
         references.residual_rms_norm, (8192, 4096), (261, 4096), (5, 1003), 2 * 4096, _BF16),
    Case("layer_norm", _sources("layer_norm"), _layer_norm, references.layer_norm,
         (8192, 4096), (261, 4096), (5, 1003), 4 * 4096, _F32),
    Case("layer_norm_backward", _sources("layer_norm_backward"), _layer_norm_backward,
         references.layer_norm_backward, (8192, 4096), (261, 4096), (37, 203), 8 * 4096, _SUM),
    Case("cross_entropy_50257", _sources("cross_entropy"), _cross_entropy,
         references.cross_entropy, (1024, 50257), (23, 50257), (5, 1003), 2 * 50257, _F32),
    Case("cross_entropy_32000", _sources("cross_entropy"), _cross_entropy,
         references.cross_entropy, (1024, 32000), (35, 32000), (3, 1000), 2 * 32000, _F32),
    Case("column_sums", _sources("column_sums"), _column_sums, lambda x: x.sum(0, float),
         (8192, 4096), (1031, 1040), (531, 67), 0, _SUM),
    Case("sum_all", _sources("sum_all"), _sum_all, lambda x: x.sum(dtype=float),
         (1 << 25,), ((1 << 20) + 48,), (37003,), 0, (1e-4, 1e-2)),
    Case("argmax", _sources("argmax"), _argmax, lambda x: x.argmax(1),
         (32, 50257), (32, 50257), (5, 1003)),
    Case("transpose", _sources("transpose"), _transpose, lambda x: x.T,
         (8192, 4096), (1008, 1072), (37, 203)),
    Case("permute_heads", _sources("permute_heads"), _permute_heads, lambda x: x.swapaxes(1, 2),
         (4, 2048, 32), (2, 131, 32), (2, 7, 3)),
    Case("stencil", _sources("stencil"), _stencil, references.stencil,
         (256, 256, 512), (30, 68, 528), (3, 5, 37), 0, _F32, is_stencil=True),
    *FORMAT_CASES,
)
# fmt: on
CASES = {case.name: case for case in _CASES}

if __name__ == "__main__":
    for case in _CASES:
        for route in case.sources:
            case.check(case.load(route), route, case.small)
            print(f"{case.name}, as {route}: matches NumPy")
