"""Checks a launch's grid, block and shared memory."""

from collections.abc import Sequence
from functools import lru_cache
from math import prod
from operator import index
from typing import NamedTuple, SupportsIndex, TypeAlias, cast

from ...dialect import KernelAbi
from ...dialect.arch import THREADS_PER_BLOCK_LIMIT
from ...dialect.numerics.dtypes import INDEX
from ..errors import ArgumentError

Dim: TypeAlias = tuple[int, int, int]
Size: TypeAlias = SupportsIndex | Sequence[SupportsIndex]

MOST_STREAMS = 32
_GRID_LIMITS = (2**31 - 1, 65535, 65535)
_BLOCK_LIMITS = (1024, 1024, 64)


class LaunchShape(NamedTuple):
    grid: Dim
    block: Dim
    shared: int
    streams: int = 1


class Request(NamedTuple):
    """What a caller says besides the arguments."""

    grid: Size | None = None
    block: Size | None = None
    shared: int | None = None
    rank: int = 0
    ranks: int = 1
    streams: int | None = None

    def options(self, kernel: str) -> dict[str, int]:
        """As `nv.host.option` names them."""
        grid, block, shared, rank, ranks, streams = self
        if not (isinstance(cast(object, ranks), int) and rank in range(ranks)):
            raise _error(kernel, f"rank must be from 0 to ranks - 1, not {rank} of {ranks}")
        if streams is not None and streams not in range(1, MOST_STREAMS + 1):
            raise _error(kernel, f"streams must be from 1 to {MOST_STREAMS}, not {streams}")
        if shared is not None and not isinstance(cast(object, shared), SupportsIndex):
            raise _error(kernel, f"shared takes a whole number, not {shared!r}")
        options = {"rank": int(rank), "ranks": ranks}
        options |= {} if streams is None else {"streams": int(streams)}
        options |= {} if shared is None else {"shared": index(shared)}
        options |= {} if grid is None and block is None and shared is None else {"shaped": 1}
        for name, size in (("grid", grid), ("block", block)):
            if size is not None:
                numbers = _dim(kernel, name, _numbers(kernel, name, size))
                options |= {f"{name}.{axis}": n for axis, n in zip("xyz", numbers, strict=True)}
        return options


def missing_option(kernel: str, option: str) -> ArgumentError:
    if option == "shared":
        return _error(kernel, "needs shared=, the bytes of all its dynamic shared buffers")
    return _error(kernel, f"needs {option.partition('.')[0]}=, a number or up to three")


def _error(kernel: str, message: str) -> ArgumentError:
    return ArgumentError(f"@{kernel}: {message}")


def _numbers(kernel: str, name: str, size: Size) -> tuple[int, ...]:
    try:
        return tuple(map(index, size)) if isinstance(size, Sequence) else (index(size),)
    except TypeError:
        raise _error(kernel, f"{name} takes whole numbers, not {size!r}") from None


def _dim(kernel: str, name: str, numbers: tuple[int, ...]) -> Dim:
    least, limits = (0, _GRID_LIMITS) if name == "grid" else (1, _BLOCK_LIMITS)
    if len(numbers) > 3:
        raise _error(kernel, f"{name} has up to three dimensions, not {len(numbers)}")
    for axis, number, limit in zip("xyz", numbers, limits, strict=False):
        if not least <= number <= limit:
            raise _error(kernel, f"{name}.{axis} must be from {least} to {limit}, not {number}")
    x, y, z, *_ = (*numbers, 1, 1, 1)
    return x, y, z


class ShapeRules:
    def __init__(self, abi: KernelAbi, index_bits: int, shared_limit: int) -> None:
        self._abi = abi
        self._index_bits = index_bits
        self._shared_limit = shared_limit - abi.static_shared_bytes
        self.checked = lru_cache(64)(self._check)

    def _check(self, *numbers: int) -> LaunchShape:
        """Takes the grid, the block, the shared bytes and the streams."""
        abi, (*_, shared, streams) = self._abi, numbers
        grid, block = _dim(abi.name, "grid", numbers[:3]), _dim(abi.name, "block", numbers[3:6])
        if prod(block) > (abi.max_threads or THREADS_PER_BLOCK_LIMIT):
            limit = f"launch_bounds({abi.max_threads})" if abi.max_threads else "the limit of 1024"
            raise _error(abi.name, f"block has {prod(block)} threads, past {limit}")
        widest = max(g * b for g, b in zip(grid, block, strict=True))
        if widest not in INDEX.integer_range(self._index_bits):
            raise _error(
                abi.name,
                f"grid and block give {widest} threads along an axis, "
                f"too many for index_bits={self._index_bits}",
            )
        if not abi.dynamic_shared_bytes <= shared <= self._shared_limit:
            raise _error(
                abi.name,
                f"shared must be from {abi.dynamic_shared_bytes} to {self._shared_limit} bytes, "
                f"not {shared}",
            )
        return LaunchShape(grid, block, shared, streams)


def require_registers(kernel: str, shape: LaunchShape, most_threads: int) -> None:
    if prod(shape.block) > most_threads:
        raise ArgumentError(
            f"@{kernel}: block has {prod(shape.block)} threads, but there are registers for "
            f"{most_threads}; launch_bounds makes the kernel use fewer"
        )
