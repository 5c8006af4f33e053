"""The one table of what becomes of each ATen operator."""

from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

import torch

Op: TypeAlias = Any
"""An overload such as `aten.add.Tensor`; when registering, also a packet such as `aten.add`."""
Rule: TypeAlias = Callable[..., Any]
"""Writes an op as linalg, and gives a Tensor for each result, or raises `Unsupported`.

It takes the results' `TensorType`s, and then all of the schema's arguments, with their defaults
filled in. Keywords that only describe the result, such as `dtype`, are left out. A tensor is a
`Tensor`, a symbolic int a size, and a symbolic float or bool a `Scalar`. What it gives is cast to
the result's dtype.
"""

aten: Any = torch.ops.aten
prims: Any = torch.ops.prims

RULES: dict[Op, Rule] = {}
DECOMPOSED: list[Op] = []
"""Those that PyTorch's decompositions break up, besides the ones that are not Core ATen."""
REWRITES: dict[Op, Callable[..., Any]] = {}
"""Decompositions of our own, which call PyTorch's functions."""

_R = TypeVar("_R", bound=Rule)


def converts(*ops: Op) -> Callable[[_R], _R]:
    """A packet stands for its overloads that give tensors and write no argument."""

    def register(rule: _R) -> _R:
        for op in ops:
            for overload in _overloads(op):
                assert overload not in RULES, f"{overload} has two rules"
                RULES[overload] = rule
        return rule

    return register


def decomposes(*ops: Op) -> None:
    DECOMPOSED.extend(ops)


def rewrites(*ops: Op) -> Callable[[_R], _R]:
    """It takes the op's own arguments, and may give `NotImplemented` to keep the op."""

    def register(decomposition: _R) -> _R:
        REWRITES.update({overload: decomposition for op in ops for overload in _overloads(op)})
        return decomposition

    return register


def _overloads(op: Op) -> list[Op]:
    if not hasattr(op, "overloads"):
        return [op]
    overloads = (getattr(op, name) for name in op.overloads())
    return [each for each in overloads if _is_functional(each)]


def _is_functional(op: Op) -> bool:
    """TorchScript has overloads on numbers and lists, which no traced graph holds."""
    schema, is_dispatched = op._schema, torch._C._dispatch_has_kernel(op.name())  # pyright: ignore[reportPrivateUsage]
    return is_dispatched and not schema.is_mutable and "Tensor" in str(schema.returns[0].type)
