"""Checks a launch's grid, block and shared memory."""

from collections.abc import Sequence
from functools import lru_cache
from math import prod
from operator import index
from typing import NamedTuple, SupportsIndex, TypeAlias, cast

from ...dialect import KernelAbi
from ...dialect.arch import THREADS_PER_BLOCK_LIMIT
from ...dialect.numerics.dtypes import INDEX
from ...dialect.types.attributes import THREAD_AXES
from ..errors import ArgumentError

Dim: TypeAlias = tuple[int, int, int]
Size: TypeAlias = SupportsIndex | Sequence[SupportsIndex]

_GRID_LIMITS = (2**31 - 1, 65535, 65535)
_BLOCK_LIMITS = (1024, 1024, 64)


class LaunchShape(NamedTuple):
    grid: Dim
    block: Dim
    shared: int
    streams: int = 1


class ShapeRules:
    def __init__(self, abi: KernelAbi, index_bits: int, shared_limit: int) -> None:
        self._abi = abi
        self._index_bits = index_bits
        self._shared_limit = shared_limit - abi.static_shared_bytes
        self.checked = lru_cache(64)(self._check)

    def check(self, grid: Size | None, block: Size | None, shared: int | None) -> LaunchShape:
        blocks, threads, given = self.asked(grid, block, shared)
        return self.checked(blocks or (), threads or (), given)

    def asked(
        self, grid: Size | None, block: Size | None, shared: int | None
    ) -> tuple[tuple[int, ...] | None, tuple[int, ...] | None, int | None]:
        """The same as plain numbers; None where the caller may, and did, leave one out."""
        abi = self._abi
        if shared is None and abi.takes_more_shared:
            raise self._error("needs shared=, the bytes of all its dynamic shared buffers")
        if shared is not None and not isinstance(cast(object, shared), SupportsIndex):
            raise self._error(f"shared takes a whole number, not {shared!r}")
        return (
            self._numbers("grid", grid, abi.ignores_grid or bool(abi.grid)),
            self._numbers("block", block, abi.ignores_block or bool(abi.block)),
            None if shared is None else index(shared),
        )

    def _error(self, message: str) -> ArgumentError:
        return ArgumentError(f"@{self._abi.name}: {message}")

    def _numbers(self, name: str, size: Size | None, is_optional: bool) -> tuple[int, ...] | None:
        if size is None:
            if is_optional:
                return None
            raise self._error(f"needs {name}=, a number or up to three")
        try:
            return tuple(map(index, size)) if isinstance(size, Sequence) else (index(size),)
        except TypeError:
            raise self._error(f"{name} takes whole numbers, not {size!r}") from None

    def _check(
        self, blocks: tuple[int, ...], threads: tuple[int, ...], given: int | None
    ) -> LaunchShape:
        abi = self._abi
        grid = self._dim("grid", blocks, 0, _GRID_LIMITS)
        block = self._dim("block", threads, 1, _BLOCK_LIMITS)
        if prod(block) > (abi.max_threads or THREADS_PER_BLOCK_LIMIT):
            limit = f"launch_bounds({abi.max_threads})" if abi.max_threads else "the limit of 1024"
            raise self._error(f"block has {prod(block)} threads, past {limit}")
        widest = max(g * b for g, b in zip(grid, block, strict=True))
        if widest not in INDEX.integer_range(self._index_bits):
            raise self._error(
                f"grid and block give {widest} threads along an axis, "
                f"too many for index_bits={self._index_bits}"
            )
        shared = abi.dynamic_shared_bytes if given is None else given
        if not abi.dynamic_shared_bytes <= shared <= self._shared_limit:
            raise self._error(
                f"shared must be from {abi.dynamic_shared_bytes} to {self._shared_limit} bytes, "
                f"not {shared}"
            )
        # All but position 0 of an idle axis would leave at once.
        x, y, z, *others = (
            min(size, 1) if axis in abi.idle else size
            for axis, size in zip(THREAD_AXES, (*grid, *block), strict=True)
        )
        return LaunchShape((x, y, z), (others[0], others[1], others[2]), shared)

    def _dim(self, name: str, numbers: tuple[int, ...], least: int, limits: Dim) -> Dim:
        if len(numbers) > 3:
            raise self._error(f"{name} has up to three dimensions, not {len(numbers)}")
        for axis, number, limit in zip("xyz", numbers, limits, strict=False):
            if not least <= number <= limit:
                raise self._error(f"{name}.{axis} must be from {least} to {limit}, not {number}")
        x, y, z, *_ = (*numbers, 1, 1, 1)
        return x, y, z


def require_registers(kernel: str, shape: LaunchShape, most_threads: int) -> None:
    if prod(shape.block) > most_threads:
        raise ArgumentError(
            f"@{kernel}: block has {prod(shape.block)} threads, but there are registers for "
            f"{most_threads}; launch_bounds makes the kernel use fewer"
        )
