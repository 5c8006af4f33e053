"""Converts nodes of a graph into one function of linalg on tensors."""

import operator
from collections.abc import Callable, Sequence
from enum import Enum, auto
from typing import Any, NamedTuple

import torch
from torch.fx import Node
from torch.fx.node import map_arg

from .layouts import Layout
from .linalg.buffers import Buffer
from .linalg.function import Function
from .linalg.random import seeded_by
from .linalg.scalars import Scalar
from .linalg.scatters import Destination
from .linalg.shapes import broadcast, inverse, permute, with_shape
from .linalg.sizes import Size, size_of
from .linalg.tensors import Tensor, cast, empty, full
from .linalg.types import INDEX, Element, TensorType, Unsupported, element_name
from .nodes import (
    FUNCTIONAL,
    SYMBOLIC,
    base_of,
    example,
    has_data_dependent_shape,
    is_write,
    position_of,
    tensors_of,
)
from .rules import RULES
from .seeds import seeded

ENTRY = "main"
# The result's type and layout say all that these do.
_DESCRIPTIONS = ("dtype", "layout", "device", "pin_memory", "memory_format", "non_blocking")


class Passing(Enum):
    """What the caller does to get an argument from its source."""

    AS_IT_IS = auto()
    PERMUTED = auto()
    """A view of a tensor that is written, with its dimensions in the order of memory."""
    CONTIGUOUS = auto()
    """Likewise, but copied if one of PyTorch's ops gave other strides than it said it would."""
    ITEM = auto()
    """The value of a CPU scalar that an op on a GPU takes."""
    SIZE = auto()
    SEED = auto()
    """A random i64, from the device's generator."""
    DEVICE = auto()
    """An empty tensor, which tells a function without any where its results belong."""


class Parameter(NamedTuple):
    passing: Passing
    source: Any = None
    """A node, or a size."""
    order: Sequence[int] = ()


class Converter:
    def __init__(
        self,
        device: torch.device,
        written: Sequence[Node] = (),
        is_recomputed: Callable[[Node], bool] = lambda _: False,
    ) -> None:
        """An operand that has not been converted is a parameter, unless it `is_recomputed`.

        One that is `written` always is, also if it is a view.
        """
        self.parameters: list[Parameter] = []
        self.positions: list[str] = []
        """The user's line for each op's comment. In the text, it would keep equal layers apart."""
        self._device, self._written = device, written
        self._is_recomputed: Callable[[Node], bool] = lambda n: (
            is_recomputed(n) and n not in written
        )
        self._function = Function(self._size_parameter, self._seed_parameter)
        self._values: dict[Node, Any] = {}
        self._buffers: dict[Node, Buffer] = {}

    def convert(self, node: Node) -> None:
        """Raises `Unsupported`, and is then of no further use."""
        with self._function.active():
            # Without recursion, since a chain of views may be of any length.
            stack = [node]
            while stack:
                operands = (each for each in stack[-1].all_input_nodes if each not in self._values)
                if missing := next(filter(self._is_recomputed, operands), None):
                    stack.append(missing)
                else:
                    top = stack.pop()
                    self._values[top] = self._converted(top)

    def finish(self, results: Sequence[Node]) -> str:
        """Each result has its dimensions in the order of memory, if it is dense."""
        with self._function.active():
            self._function.hint = "result"
            tensors = [_in_memory_order(self._values[node], node) for node in results]
            if not any("<" in parameter for parameter in self._function.parameters):
                self._tensor_parameter(Parameter(Passing.DEVICE), TensorType((0,), torch.int8))
        return self._function.text(ENTRY, tensors)

    def _converted(self, node: Node) -> Any:
        op: Any = node.target
        if op is operator.getitem:
            return op(*map_arg(node.args, self._value))
        if op is seeded:
            with seeded_by(self._value(node.all_input_nodes[0])):
                return self._applied(node, node.args[0], node.args[2:])
        return self._applied(node, op, node.args)

    def _applied(self, node: Node, op: Any, operands: Any) -> Any:
        if op not in RULES and not is_write(node):
            raise Unsupported("it has no rule")
        outs = _types(example(node))
        arguments, keywords = _bound(op, *map_arg((operands, node.kwargs), self._value))
        self._function.hint = op.overloadpacket.__name__.strip("_")
        self._function.add(f"// {op}")
        self.positions.append(position_of(node))
        if is_write(node):
            return self._write(node, *arguments, **keywords)
        tensors = tensors_of(node)
        is_empty = all(0 in TensorType.of(each).shape for each in tensors)
        if tensors and is_empty and not has_data_dependent_shape(node):
            return _each(lambda out, _: empty(*out), outs, outs)
        results = RULES[op](outs, *arguments, **keywords)
        return _each(lambda out, result: _conformed(out, result, node), outs, results)

    def _write(self, node: Node, old: Tensor, *arguments: Any, **keywords: Any) -> Tensor:
        target = node.all_input_nodes[0]
        if base_of(target).op != "placeholder":
            raise Unsupported("it writes a tensor that is no input")
        if target not in self._buffers and 0 not in old.shape:
            raise Unsupported("it writes a tensor on another device")
        new, buffer = arguments[0], self._buffers.get(target)
        if node.target in FUNCTIONAL:
            order = Layout.of(example(target)).order or range(old.rank)
            given = Destination(old.name, old.type, buffer, order) if buffer else old
            new = RULES[FUNCTIONAL[node.target]](old.type, given, *arguments, **keywords)
        if not isinstance(new, Destination):
            new = with_shape(broadcast(cast(new, old.dtype), old.shape), old.shape)
            if buffer:
                buffer.write(_in_memory_order(new, target))
        return Tensor(new.name, new.type)

    # Parameters

    def _value(self, node: Node) -> Any:
        if node not in self._values:
            self._values[node] = self._operand(node, example(node))
        return self._values[node]

    def _operand(self, node: Node, value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            return self._tensor(node, value)
        if isinstance(value, torch.SymInt | int | float):
            return size_of(value)
        if not isinstance(value, SYMBOLIC):
            raise Unsupported(f"it takes a {type(value).__name__}")
        dtype = torch.float64 if isinstance(value, torch.SymFloat) else torch.bool
        return self._scalar_parameter(Parameter(Passing.AS_IT_IS, node), dtype)

    def _tensor(self, node: Node, value: torch.Tensor) -> Tensor:
        type, self._function.hint = TensorType.of(value), "input"
        if value.device != self._device:
            if type.shape or not value.is_cpu or type.dtype == torch.uint64:
                raise Unsupported(f"it takes a tensor from {value.device}")
            dtype = torch.float64 if value.is_floating_point() else torch.int64
            return full(
                (), self._scalar_parameter(Parameter(Passing.ITEM, node), dtype), type.dtype
            )
        if 0 in type.shape:
            return empty(*type)
        layout = Layout.of(value)
        if (order := layout.order) is None:
            tensor = self._buffer_parameter(Parameter(Passing.AS_IT_IS, node), type, layout.strides)
            tensor.offer_sizes()
            return tensor
        stored = TensorType(tuple(type.shape[axis] for axis in order), type.dtype)
        if node in self._written:
            tensor = self._buffer_parameter(Parameter(Passing.PERMUTED, node, order), stored)
        else:
            tensor = self._tensor_parameter(Parameter(Passing.CONTIGUOUS, node, order), stored)
        tensor.offer_sizes()
        return permute(tensor, inverse(order))

    def _tensor_parameter(self, parameter: Parameter, type: TensorType) -> Tensor:
        self.parameters.append(parameter)
        return Tensor(self._function.parameter(type), type)

    def _buffer_parameter(
        self, parameter: Parameter, type: TensorType, strides: Sequence[Size] | None = None
    ) -> Tensor:
        self.parameters.append(parameter)
        buffer = self._buffers[parameter.source] = Buffer.parameter(type, strides)
        return buffer.read_lazily()

    def _scalar_parameter(self, parameter: Parameter, dtype: Element) -> Scalar:
        self.parameters.append(parameter)
        return Scalar(self._function.parameter(element_name(dtype)), dtype)

    def _size_parameter(self, size: Size) -> Scalar:
        return self._scalar_parameter(Parameter(Passing.SIZE, size), INDEX)

    def _seed_parameter(self) -> Tensor:
        return self._tensor_parameter(Parameter(Passing.SEED), TensorType((), torch.int64))


def _bound(op: Any, arguments: Any, keywords: Any) -> tuple[list[Any], dict[str, Any]]:
    """The arguments as a `Rule` takes them."""
    if keywords.get("pin_memory"):
        raise Unsupported("it pins memory")
    positional, named = list(arguments), dict[str, Any]()
    for each in op._schema.arguments[len(arguments) :]:
        value = keywords.get(each.name, each.default_value)
        if not each.kwarg_only:
            positional.append(value)
        elif each.name not in _DESCRIPTIONS:
            named[each.name] = value
    if any(isinstance(each, complex) for each in (*positional, *named.values())):
        raise Unsupported("it takes a complex number")
    return positional, named


def _types(value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return TensorType.of(value)
    return None if isinstance(value, torch.SymInt | int | None) else [*map(_types, value)]


def _each(apply: Callable[[TensorType, Any], Tensor], outs: Any, results: Any) -> Any:
    if isinstance(outs, TensorType):
        return apply(outs, results)
    return outs and [_each(apply, *pair) for pair in zip(outs, results, strict=True)]


def _conformed(out: TensorType, result: Tensor, node: Node) -> Tensor:
    """A result whose size depends on data is the source of that size."""
    assert result.rank == len(out.shape), f"{node.target} gave {result.type} for {out}"
    result = with_shape(result, out.shape)
    if has_data_dependent_shape(node):
        result.offer_sizes()
    return cast(result, out.dtype)


def _in_memory_order(tensor: Tensor, node: Node) -> Tensor:
    return permute(tensor, Layout.of(example(node)).order or range(tensor.rank))
