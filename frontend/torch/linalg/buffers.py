"""Memrefs, for what tensors cannot say: strides, and writes to an argument."""

from dataclasses import dataclass

from .function import current
from .sizes import Shape
from .tensors import Tensor, defined
from .types import TensorType, dimensions, written


@dataclass(frozen=True, eq=False)
class Buffer:
    name: str
    contents: TensorType
    strides: Shape | None = None
    """None for row-major."""

    @classmethod
    def parameter(cls, contents: TensorType, strides: Shape | None = None) -> "Buffer":
        return cls(current().parameter(cls("", contents, strides).type), contents, strides)

    @property
    def type(self) -> str:
        layout = f", strided<[{', '.join(map(written, self.strides))}]>" if self.strides else ""
        return f"memref<{dimensions(*self.contents)}{layout}>"

    def read(self) -> Tensor:
        """What it holds now."""
        text = f"bufferization.to_tensor {self.name} : {self.type} to {self.contents}"
        return defined(text, *self.contents)

    def write(self, tensor: Tensor) -> None:
        operands = f"{tensor.name} in writable {self.name} : ({tensor.type}, {self.type})"
        current().add(f"bufferization.materialize_in_destination {operands} -> ()")
