"""Memrefs, for what tensors cannot say: strides, writes to an argument, and stores in loops."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from .function import current, names
from .scalars import Operand, Scalar, index
from .sizes import Shape, size_of
from .tensors import Tensor, defined, dynamic_sizes
from .types import Element, TensorType, dimensions, written


@dataclass(frozen=True, eq=False)
class Buffer:
    name: str
    contents: TensorType
    strides: Shape | None = None
    """None for row-major."""
    _current: list[str] = field(default_factory=list[str])
    """The tensors that were read lazily since it was last written."""

    @classmethod
    def parameter(cls, contents: TensorType, strides: Shape | None = None) -> "Buffer":
        return cls(current().parameter(cls("", contents, strides).type), contents, strides)

    @classmethod
    def allocate(cls, shape: Shape, dtype: Element) -> "Buffer":
        """Between two nested parallel loops it is in shared memory, and needs constant sizes."""
        contents = TensorType(tuple(map(size_of, shape)), dtype)
        text = f"memref.alloc({dynamic_sizes(shape)}) : {cls('', contents).type}"
        return cls(current().define(text, current().hint), contents)

    @classmethod
    def copy_of(cls, tensor: Tensor) -> "Buffer":
        type = cls("", tensor.type).type
        text = f"bufferization.to_buffer {tensor.name} : {tensor.type} to {type}"
        return cls(current().define(text, current().hint), tensor.type)

    def load(self, *indices: Operand) -> Scalar:
        return Scalar(current().define(f"memref.load {self._at(indices)}"), self.contents.dtype)

    def store(self, value: Scalar, *indices: Operand) -> None:
        current().add(f"memref.store {value.to(self.contents.dtype).name}, {self._at(indices)}")

    def update_atomically(self, kind: str, value: Scalar, *indices: Operand) -> Scalar:
        """Gives the old value. The kinds are those of `memref.atomic_rmw`, such as "addf"."""
        element = f"{self.name}[{names([*map(index, indices)])}]"
        text = f"memref.atomic_rmw {kind} {value.name}, {element} : ({value.type}, {self.type})"
        return Scalar(current().define(f"{text} -> {value.type}"), value.dtype)

    def _at(self, indices: Sequence[Operand]) -> str:
        return f"{self.name}[{names([*map(index, indices)])}] : {self.type}"

    @property
    def type(self) -> str:
        layout = f", strided<[{', '.join(map(written, self.strides))}]>" if self.strides else ""
        return f"memref<{dimensions(*self.contents)}{layout}>"

    def read(self) -> Tensor:
        """What it holds now."""
        text = f"bufferization.to_tensor {self.name} : {self.type} to {self.contents}"
        return defined(text, *self.contents)

    def read_lazily(self) -> Tensor:
        """As `read`, but until the next write a gather loads from the buffer, and needs no copy."""
        self._current.append((tensor := self.read()).name)
        return tensor.read_through(self.load)

    def begin_writes(self) -> None:
        """Call it before a loop that stores to a buffer that was read lazily."""
        while self._current:
            current().element_sources.pop(self._current.pop())

    def write(self, tensor: Tensor) -> None:
        self.begin_writes()
        operands = f"{tensor.name} in writable {self.name} : ({tensor.type}, {self.type})"
        current().add(f"bufferization.materialize_in_destination {operands} -> ()")


def load_each(buffers: Sequence[Buffer], *indices: Operand) -> list[Scalar]:
    return [each.load(*indices) for each in buffers]


def store_each(buffers: Sequence[Buffer], values: Sequence[Scalar], *indices: Operand) -> None:
    for buffer, value in zip(buffers, values, strict=True):
        buffer.store(value, *indices)
