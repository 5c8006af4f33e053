"""PyTorch's dtypes and shapes as MLIR's types."""

from typing import Any, Final, Literal, NamedTuple, Self, TypeAlias

import torch

from .sizes import Shape, Size, is_static, size_of

INDEX: Final = "index"
Element: TypeAlias = torch.dtype | Literal["index"]

# Upstream's integers are signless, so an op says which of two dtypes it means.
_NAMES: dict[Element, str] = {
    INDEX: "index",
    torch.bool: "i1",
    **dict.fromkeys((torch.int8, torch.uint8), "i8"),
    **dict.fromkeys((torch.int16, torch.uint16), "i16"),
    **dict.fromkeys((torch.int32, torch.uint32), "i32"),
    **dict.fromkeys((torch.int64, torch.uint64), "i64"),
    torch.float8_e4m3fn: "f8E4M3FN",
    torch.float8_e5m2: "f8E5M2",
    torch.float16: "f16",
    torch.bfloat16: "bf16",
    torch.float32: "f32",
    torch.float64: "f64",
}


class Unsupported(Exception):
    """Why an op is left to PyTorch."""


class TensorType(NamedTuple):
    shape: tuple[Size, ...]
    dtype: Element

    @classmethod
    def of(cls, tensor: Any) -> Self:
        """Of a real or a fake tensor."""
        if not is_strided(tensor) or tensor.is_neg():
            raise Unsupported("it is not on plain strided tensors")
        element_name(tensor.dtype)
        return cls(tuple(map(size_of, tensor.shape)), tensor.dtype)

    def __str__(self) -> str:
        return f"tensor<{dimensions(self.shape, self.dtype)}>"


def is_strided(value: Any) -> bool:
    """Whether it is a tensor, and neither sparse nor nested."""
    return isinstance(value, torch.Tensor) and value.layout is torch.strided and not value.is_nested


def element_name(dtype: Element) -> str:
    if dtype not in _NAMES:
        raise Unsupported(f"it has {dtype}")
    return _NAMES[dtype]


def written(size: Size) -> str:
    return str(size) if is_static(size) else "?"


def dimensions(shape: Shape, dtype: Element) -> str:
    return "x".join((*map(written, shape), element_name(dtype)))


def is_float(dtype: Element) -> bool:
    return dtype != INDEX and dtype.is_floating_point


def is_unsigned(dtype: Element) -> bool:
    return dtype != INDEX and not dtype.is_signed


def bits_of(dtype: Element) -> int:
    return 64 if dtype == INDEX else 1 if dtype is torch.bool else 8 * dtype.itemsize


def computed_in(dtype: Element) -> Element:
    """PyTorch computes narrow floats in f32, and rounds each op's result."""
    return torch.float32 if is_float(dtype) and bits_of(dtype) < 32 else dtype


def limits_of(dtype: Element) -> tuple[float, float]:
    """The least and the greatest value."""
    if is_float(dtype):
        return float("-inf"), float("inf")
    bits = bits_of(dtype)
    return (0, 2**bits - 1) if is_unsigned(dtype) else (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)
