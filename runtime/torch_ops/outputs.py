"""A program's results as an operator's: every one is a tensor, and a number one on the CPU."""

from collections.abc import Sequence
from contextlib import suppress
from operator import index
from typing import TYPE_CHECKING, Any, NamedTuple

import torch
from xdsl.ir import Attribute

from ...dialect import DType, Kind, dtype_of
from ...dialect.types.layout import element_bits, is_memref, sizes_of
from ..errors import ArgumentError
from ..launch.array_dtypes import numpy_dtype
from ..launch.libraries import is_packed, stored_as
from ..launch.packing import PackedArray
from ..launch.steps import integer_range
from .internals import fake_context
from .results import Formula, Number, Shaped, SymbolicExecution, Value, evaluated
from .templates import Node

if TYPE_CHECKING:
    from ..tracing import HostFunction, Interface


class Result(NamedTuple):
    dtype: torch.dtype
    shape: tuple[Number, ...] | None
    """None for a number."""
    number: Number = None
    packed: str | None = None
    """The dtype of a PackedArray, whose bytes the tensor holds."""


class Outputs:
    def __init__(
        self, interface: "Interface", arguments: Sequence[Node], constants: Sequence[Any]
    ) -> None:
        self._name, self._constants = interface.name, constants
        self._ranks: list[tuple[str, int, int]] = []
        self._types: Sequence[Attribute] = ()
        self.results: tuple[Result, ...] = ()
        self.formulas: tuple[Formula, ...] = ()
        self.has_state = False
        """Whether it prints, or uses a global that its program writes."""
        if host := interface.host:
            self._analyse(host, arguments)

    def _analyse(self, host: "HostFunction", arguments: Sequence[Node]) -> None:
        self._bits, self._types = host.index_bits, host.code.result_types
        self._execution = execution = SymbolicExecution(host.code, host.kernels)
        pairs = zip(host.code.abi.arguments, arguments, strict=True)
        returned = execution.run([self._argument(a.name, a.type, node) for a, node in pairs])
        self.results = tuple(map(self._result, self._types, returned))
        self.formulas = execution.formulas
        self.has_state = execution.prints
        for code in host.others if execution.used_globals else ():
            other = SymbolicExecution(code, host.kernels)
            other.run([None] * len(code.abi.arguments))
            self.has_state |= bool(other.written_globals & execution.used_globals)

    def _argument(self, name: str, type: Attribute, node: Node) -> Value:
        execution = self._execution
        if not is_memref(type):
            values = integer_range(type, self._bits)
            limits = values and (values.start, values.stop)
            return execution.formula("nv.cast", limits, self._number(node)) if values else None
        sizes, shape = sizes_of(type), list[Number]()
        if node.kind == "packed" and len(node.parts[1].parts) == len(sizes):
            shape = [*map(self._number, node.parts[1].parts)]
        elif node.kind == "tensor":
            self._ranks.append((name, node.detail, len(sizes)))
            shape = [execution.formula("size", (node.detail, n)) for n in range(len(sizes))]
            if shape and is_packed(type.element_type):
                shape[-1] = self._unpacked(shape[-1], element_bits(type.element_type, self._bits))
        else:
            raise ArgumentError(f"@{self._name}: %{name} needs a tensor for {type}")
        pairs = zip(sizes, shape, strict=True)
        return Shaped(tuple(found if n is None else execution.constant(n) for n, found in pairs))

    def _unpacked(self, size: Number, bits: int) -> Number:
        """How many elements these bytes hold."""
        execution, limits = self._execution, (-(1 << 63), 1 << 63)
        all_bits = execution.formula("nv.mul", limits, size, execution.constant(8))
        return execution.formula("nv.div", limits, all_bits, execution.constant(bits))

    def _number(self, node: Node) -> Number:
        if node.kind in ("int", "bool"):
            return self._execution.formula("operand", node.detail)
        if node.kind == "constant":
            with suppress(TypeError):
                return self._execution.constant(index(self._constants[node.detail]))
        return None

    def _result(self, type: Attribute, value: Value) -> Result:
        if is_memref(type):
            sizes, element = sizes_of(type), type.element_type
            found = value.shape if isinstance(value, Shaped) else [None] * len(sizes)
            pairs = zip(sizes, found, strict=True)
            shape = tuple(f if n is None else self._execution.constant(n) for n, f in pairs)
            packed = numpy_dtype(element).name if is_packed(element) else None
            dtype = getattr(torch, stored_as((), element, self._bits)[0].name, None)
            result = dtype and Result(dtype, shape, None, packed)
            # The count of bytes does not tell the shape.
            result = None if packed and None in shape else result
        else:
            dtype = _number_dtype(dtype_of(type))
            result = dtype and Result(dtype, None, value if isinstance(value, int) else None)
        if result is None:
            raise ArgumentError(
                f"@{self._name}: a graph cannot hold this result of {type}; "
                "return an array of a dtype that PyTorch has"
            )
        return result

    @property
    def has_arrays(self) -> bool:
        return any(result.shape is not None for result in self.results)

    @property
    def contract(self) -> object:
        return self.results, self._types, self.results and self.formulas, self.has_state

    def check_ranks(self, forms: Sequence[Any]) -> None:
        for name, position, rank in self._ranks:
            if (found := forms[position][1]) < rank:
                raise ArgumentError(f"@{self._name}: %{name} has rank {found}, not {rank}")

    def as_tensors(self, returned: Any) -> list[torch.Tensor]:
        values: Any = [returned] * len(self.results) if len(self.results) < 2 else returned
        return [
            torch.tensor(value, dtype=result.dtype, device="cpu")
            if result.shape is None
            else (value.data if isinstance(value, PackedArray) else value)
            for result, value in zip(self.results, values, strict=True)
        ]

    def empty(self, operands: Sequence[Any], device: torch.device | None) -> list[torch.Tensor]:
        known: dict[int, Any] = {}

        def size(position: Number) -> Any:
            if position is None:
                return fake_context().new_dynamic_size()
            return evaluated(self.formulas, position, operands, known)

        def tensor(result: Result, type: Any) -> torch.Tensor:
            if result.shape is None:
                return torch.empty((), dtype=result.dtype, device="cpu")
            shape = stored_as([*map(size, result.shape)], type.element_type, self._bits)[1]
            return torch.empty(shape, dtype=result.dtype, device=device)

        return [*map(tensor, self.results, self._types)]


def _number_dtype(dtype: DType | None) -> torch.dtype | None:
    """One that holds every value, as Python's number does."""
    if dtype is None:
        return None
    if dtype.kind in Kind.INTEGER:
        return torch.uint64 if dtype.array_name == "uint64" else torch.int64
    return torch.bool if dtype.kind is Kind.BOOL else torch.float64 if dtype.format else None
