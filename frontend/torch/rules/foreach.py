"""The ops on lists of tensors that optimizers use. Each becomes an op for each tensor."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch

from .table import aten, rewrites

_NAMESAKES = (
    *("abs", "acos", "add", "asin", "atan", "ceil", "clamp_max", "clamp_min", "clone", "cos"),
    *("cosh", "div", "erf", "erfc", "exp", "expm1", "floor", "frac", "lerp", "log", "log10"),
    *("log1p", "log2", "max", "mm", "mul", "neg", "pow", "reciprocal", "round", "rsqrt"),
    *("sigmoid", "sign", "sin", "sinh", "sqrt", "sub", "tan", "tanh", "trunc"),
)


def _each(op: Callable[..., Any], *arguments: Any, **keywords: Any) -> list[Any]:
    (length,) = {len(each) for each in arguments if isinstance(each, Sequence)}  # pyright: ignore[reportUnknownArgumentType]
    columns: list[Any] = [
        each if isinstance(each, Sequence) else [each] * length for each in arguments
    ]
    return [op(*row, **keywords) for row in zip(*columns, strict=True)]


def _norm(x: Any, ord: float = 2, dtype: torch.dtype | None = None) -> Any:
    return aten.linalg_vector_norm(x, ord, dtype=dtype)


def _scaled(op: Any, x: Any, one: Any, other: Any, value: Any = 1) -> Any:
    return op(x, one, other, value=value)


_OPS: dict[str, Callable[..., Any]] = {name: getattr(torch, name) for name in _NAMESAKES} | {
    "maximum": torch.clamp_min,
    "minimum": torch.clamp_max,
    "zero": torch.zeros_like,
    "copy": aten.copy,
    "norm": _norm,
}
for _name, _op in _OPS.items():
    rewrites(getattr(aten, f"_foreach_{_name}"))(partial(_each, _op))
# Their third overload takes its factors from a tensor on the CPU.
for _name in ("addcdiv", "addcmul"):
    _packet = getattr(aten, f"_foreach_{_name}")
    _op = partial(_scaled, getattr(torch, _name))
    rewrites(_packet.Scalar, _packet.ScalarList)(partial(_each, _op))
