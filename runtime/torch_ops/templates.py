"""Splits a call into an operator's operands and a template, which puts them together again.

    kernel(x, (n, 0.5), mode="fast")

has the operands x, n and 0.5, the constant "fast", and for its second argument the node

    Node("sequence", tuple, (Node("int", 1), Node("float", 2)))

Dynamo traces `Splitter`, and so guards on all that it looks at.
"""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from enum import Enum
from types import FunctionType
from typing import Any, Literal, NamedTuple, TypeAlias, cast

import numpy as np
import torch
from torch.fx.experimental.symbolic_shapes import guard_scalar, has_static_value
from xdsl.ir import Attribute

from ..launch.packing import PackedArray
from .internals import assume_constant_result

Kind = Literal[
    "tensor", "bool", "int", "float", "boxed float", "complex",
    "constant", "object", "sequence", "dict", "dataclass", "packed", "refused",
]  # fmt: skip
OPERANDS = ("tensor", "bool", "int", "float", "boxed float", "complex")
Plain: TypeAlias = tuple[Any, ...]
"""A node's fields. Dynamo cannot hand over a named tuple that traced code has made."""
_NUMBERS = (bool, int, float, torch.SymBool, torch.SymInt, torch.SymFloat)


class Node(NamedTuple):
    kind: Kind
    detail: Any
    """The position of an operand or a constant, a class, or the reason for a refusal."""
    parts: "tuple[Node, ...]" = ()
    names: tuple[Any, ...] = ()
    """Of the parts, if they have any."""

    @staticmethod
    def of(plain: Plain) -> "Node":
        kind, detail, parts, names = plain
        return Node(kind, detail, (*map(Node.of, parts),), names)

    def walk(self) -> "Iterator[Node]":
        yield self
        for part in self.parts:
            yield from part.walk()


def _node(
    kind: Kind, detail: Any, parts: tuple[Plain, ...] = (), names: tuple[Any, ...] = ()
) -> Plain:
    return kind, detail, parts, names


class Splitter:
    def __init__(self, merges: bool) -> None:
        """With `merges`, a tensor that comes twice is one operand, and so stays one array."""
        self._merges = merges
        self.operands: list[Any] = []
        self.constants: list[Any] = []

    def split(self, value: Any, is_fixed: bool) -> Plain:
        """Of a value that `is_fixed`, nothing becomes an operand."""
        if isinstance(value, torch.Tensor):
            if is_fixed:
                return _node("refused", "is a tensor, which cannot be a constant of a graph")
            for position, other in enumerate(self.operands if self._merges else ()):
                if isinstance(other, torch.Tensor) and other is value:
                    return _node("tensor", position)
            return self._operand("tensor", value)
        if isinstance(value, np.ndarray) and (not is_fixed or torch.compiler.is_dynamo_compiling()):
            return _node("refused", "is NumPy's; pass a tensor or one of Python's numbers")
        if isinstance(value, Enum | Attribute):
            return self._constant(value)
        if isinstance(value, _NUMBERS):
            return self._constant(guard_scalar(value)) if is_fixed else self._number(value)
        if isinstance(value, complex) and not is_fixed:
            return self._operand("complex", value)
        return self._compound(value, is_fixed)

    def _number(self, value: Any) -> Plain:
        if isinstance(value, bool | torch.SymBool):
            return self._operand("bool", value)
        if isinstance(value, int | torch.SymInt):
            is_too_wide = has_static_value(value) and not -(1 << 63) <= value < 1 << 63
            return self._constant(value) if is_too_wide else self._operand("int", value)
        if torch.compiler.is_dynamo_compiling() and not has_static_value(value):
            # Dynamo compiles again for each value of a float, unless only tensors meet it.
            one = torch.ones((), dtype=torch.float64, device="cpu")
            return self._operand("boxed float", one * value)
        return self._operand("float", value)

    def _compound(self, value: Any, is_fixed: bool) -> Plain:
        if isinstance(value, np.dtype):
            return self._constant(value)  # Dynamo cannot ask one of ml_dtypes for its class.
        cls = type(cast(object, value))
        if isinstance(value, tuple | list):
            cls = tuple if cls is torch.Size else cls
            return _node("sequence", cls, self._each(cast(Any, value), is_fixed))
        if isinstance(value, dict):
            items = cast(dict[Any, Any], value)
            return _node("dict", None, self._each([*items.values()], is_fixed), tuple(items))
        if isinstance(value, PackedArray):
            parts = self._each((value.data, value.shape, value.dtype), is_fixed)
            return _node("packed", None, parts, ("data", "shape", "dtype"))
        if isinstance(value, FunctionType):
            id(value)  # Or Dynamo would guard on its code alone, and not on its closure.
        if isinstance(value, type | FunctionType | str | torch.dtype) or value is None:
            return self._constant(value)
        if not is_fixed and hasattr(value, "__dlpack__"):
            return _node("refused", "is another library's array; pass a tensor")
        return self._object(value, cls)

    def _object(self, value: Any, cls: Any) -> Plain:
        """While Dynamo traces, the real object lacks what the traced code has assigned to it."""
        fields: dict[str, Any] = value.__dict__ if hasattr(value, "__dict__") else {}
        if (declared := _frozen_fields(cls)) is not None:
            names = (*declared, *[name for name in fields if name not in declared])
            parts = self._each([getattr(value, name) for name in names], True)
            return _node("dataclass", cls, parts, names)
        names = tuple(name for name in fields if isinstance(fields[name], (*_NUMBERS, str)))
        parts = self._each([fields[name] for name in names], True)
        if not names:
            return self._constant(value)
        return _node("object", self._constant(value)[1], parts, names)

    def _each(self, values: Sequence[Any], is_fixed: bool) -> tuple[Plain, ...]:
        return tuple([self.split(value, is_fixed) for value in values])

    def _operand(self, kind: Kind, value: Any) -> Plain:
        self.operands.append(value)
        return _node(kind, len(self.operands) - 1)

    def _constant(self, value: Any) -> Plain:
        self.constants.append(value)
        return _node("constant", len(self.constants) - 1)


@assume_constant_result
def _frozen_fields(cls: Any) -> tuple[str, ...] | None:
    is_frozen = getattr(getattr(cls, "__dataclass_params__", None), "frozen", False)
    return tuple(field.name for field in dataclasses.fields(cls)) if is_frozen else None


def joined(node: Node, operands: Sequence[Any], constants: Sequence[Any]) -> Any:
    """The value that was split."""
    kind, detail = node[:2]
    if kind in OPERANDS:
        return operands[detail].item() if kind == "boxed float" else operands[detail]
    if kind in ("constant", "object"):
        return constants[detail]
    parts = [joined(part, operands, constants) for part in node.parts]
    if kind == "sequence":
        return getattr(detail, "_make", detail)(parts)
    fields: Mapping[Any, Any] = dict(zip(node.names, parts, strict=True))
    if kind == "dataclass":
        made: object = object.__new__(detail)
        for name, value in fields.items():
            object.__setattr__(made, name, value)
        return made
    return PackedArray(**fields) if kind == "packed" else fields
