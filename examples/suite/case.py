"""A case of the suite: one computation, written twice, with its operands and its reference."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from math import prod
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from xdsl_nv.dialect import traits_of
from xdsl_nv.runtime import Kernel, PackedArray, ir_type, load, pack, unpack

Sizes: TypeAlias = tuple[int, ...]
Source: TypeAlias = Path | Callable[[], str | ModuleOp]
Draw: TypeAlias = Callable[[np.random.Generator, Sizes], np.ndarray]
ROUTES = ("loops", "linalg")


def normal(rng: np.random.Generator, shape: Sizes) -> np.ndarray:
    return rng.standard_normal(shape, np.float32)


class Operand(NamedTuple):
    name: str
    shape: Sizes
    dtype: Any
    role: Literal["large", "small", "output"] = "large"
    """A small input is a broadcast weight or a table, which caches serve."""
    draw: Draw = normal

    @property
    def bits(self) -> int:
        return traits_of(ir_type(np.dtype(self.dtype))).bits

    @property
    def bytes(self) -> int:
        return prod(self.shape) * self.bits // 8

    def zeros(self) -> Any:
        """Their pages cost nothing until they are touched."""
        if self.bits < 8:
            return PackedArray(np.zeros(self.bytes, np.uint8), self.shape, self.dtype)
        return np.zeros(self.shape, self.dtype)

    def random(self, rng: np.random.Generator) -> Any:
        """An output's are there to be overwritten."""
        array = np.asarray(self.draw(rng, self.shape)).astype(self.dtype)
        return pack(array) if self.bits < 8 else array


def _unpacked(array: Any) -> Any:
    return unpack(array) if isinstance(array, PackedArray) else array


@dataclass(frozen=True)
class Case:
    name: str
    sources: Mapping[str, tuple[Source, str]]
    """For each route, the source and the name of its function."""
    operands: Callable[..., Sequence[Operand | float]]
    """From the sizes, in the order of the bound loops. linalg returns the outputs instead."""
    reference: Callable[..., Any]
    """From the inputs to the output, or to a tuple of them."""
    model: Sizes
    moderate: Sizes
    """Large enough for a schedule, and small enough to simulate whole."""
    small: Sizes
    row_bytes: int = 0
    """What a block would have to keep to read each input once, at the model's sizes."""
    tolerance: tuple[float, float] = (0, 0)
    """Relative and absolute."""
    is_stencil: bool = False
    fast_math: bool = True
    """Whether the benchmarks approximate, as Triton does by default. A format's bits must not."""
    launch_shape: Callable[..., Mapping[str, int]] = field(default=lambda *sizes: {})
    """From the sizes, for bound loops that leave it to the caller."""

    def source(self, route: str) -> Path | str | ModuleOp:
        source, _ = self.sources[route]
        return source if isinstance(source, Path) else source()

    def load(self, route: str, device: str = "auto", **options: Any) -> Kernel:
        return load(self.source(route), device, **options)[self.sources[route][1]]

    def arrays(self, sizes: Sizes, *roles: str) -> list[Operand]:
        return [x for x in self.operands(*sizes) if isinstance(x, Operand) and x.role in roles]

    def zeros(self, sizes: Sizes) -> list[Any]:
        return [x.zeros() if isinstance(x, Operand) else x for x in self.operands(*sizes)]

    def random(self, sizes: Sizes) -> list[Any]:
        rng = np.random.default_rng(sizes)
        return [x.random(rng) if isinstance(x, Operand) else x for x in self.operands(*sizes)]

    def split(self, arguments: Sequence[Any]) -> tuple[list[Any], list[Any]]:
        """The inputs, and the outputs."""
        roles = [getattr(x, "role", None) for x in self.operands(*self.small)]
        pairs = list(zip(arguments, roles, strict=True))
        return [a for a, r in pairs if r != "output"], [a for a, r in pairs if r == "output"]

    def call(
        self, function: Callable[..., Any], route: str, sizes: Sizes, arguments: Sequence[Any]
    ) -> Any:
        """Gives a kernel, or its `profile`, the arguments that it takes by this route."""
        if route == "linalg":
            return function(*self.split(arguments)[0])
        return function(*arguments, **self.launch_shape(*sizes))

    def outputs(
        self, function: Callable[..., Any], route: str, sizes: Sizes, arguments: Sequence[Any]
    ) -> Sequence[Any]:
        results = self.call(function, route, sizes, arguments)
        return _as_tuple(results) if route == "linalg" else self.split(arguments)[1]

    def check(self, function: Callable[..., Any], route: str, sizes: Sizes) -> None:
        """Raises AssertionError unless it matches NumPy on random inputs."""
        arguments = self.random(sizes)
        expected = _as_tuple(self.reference(*map(_unpacked, self.split(arguments)[0])))
        found = self.outputs(function, route, sizes, arguments)
        for operand, a, b in zip(self.arrays(sizes, "output"), found, expected, strict=True):
            a, b = (np.asarray(_unpacked(each)).astype(float) for each in (a, b))
            np.testing.assert_allclose(a, b, *self.tolerance, err_msg=operand.name, strict=True)


def _as_tuple(results: Any) -> tuple[Any, ...]:
    return results if isinstance(results, tuple) else (results,)
