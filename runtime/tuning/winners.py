"""What a winner holds for, and the record of it on disk."""

import json
from collections.abc import Mapping, Sequence
from math import inf
from typing import Any, NamedTuple

from ...dialect import KernelAbi
from ...dialect.abi.formula import numbers_read_by
from ..compile.cache import Cache
from ..compile.inputs import NamedText
from ..compile.keys import input_key
from ..compile.nvrtc import nvrtc_version
from ..gpu.driver import Gpu
from ..launch.buffers import Memory

DEFAULT_BUDGET = 10.0


def budget_of(autotune: object) -> float | None:
    """In seconds, from the option's value. None if it is off."""
    if isinstance(autotune, bool):
        return DEFAULT_BUDGET if autotune else None
    if not (isinstance(autotune, int | float) and autotune > 0):
        raise ValueError(f"autotune must be True, False or seconds above 0, not {autotune!r}")
    return float(autotune)


class SizeClass(NamedTuple):
    """The calls that share a winner. Sizes are rounded up to powers of two."""

    shapes: tuple[tuple[int, ...], ...]
    numbers: tuple[int, ...]
    """The integer arguments that the launch's shape depends on."""
    options: tuple[tuple[str, int], ...]

    @staticmethod
    def of(abi: KernelAbi, operands: Sequence[Any], options: Mapping[str, int]) -> "SizeClass":
        arrays = (each for each in operands if isinstance(each, Memory))
        read = sorted({n for formula in abi.formulas for n in numbers_read_by(formula)})
        return SizeClass(
            tuple(tuple(map(_rounded, each.extent.shape)) for each in arrays),
            tuple(_rounded(operands[n]) for n in read),
            tuple(
                (name, _rounded(value) if name.startswith("grid") else value)
                for name, value in options.items()
                if name != "rank"
            ),
        )

    @staticmethod
    def of_shapes(shapes: Sequence[Sequence[int]]) -> "SizeClass":
        return SizeClass(tuple(tuple(map(_rounded, shape)) for shape in shapes), (), ())

    @property
    def is_empty(self) -> bool:
        return any(0 in shape for shape in self.shapes)

    def __str__(self) -> str:
        shapes = ("x".join(map(str, shape)) for shape in self.shapes if shape)
        return ", ".join(dict.fromkeys((*shapes, *map(str, self.numbers))))


def _rounded(size: int) -> int:
    return 1 << (size - 1).bit_length() if size > 0 else 0


class Record:
    """One entry of the disk cache."""

    def __init__(self, cache: Cache, gpu: Gpu, name: str, code: str, sizes: SizeClass) -> None:
        """`code` is all that the candidates are made from, or stands for it."""
        own = input_key(NamedText(code, name)) if cache.limit else None
        device = ascii((gpu.name, gpu.target, gpu.multiprocessors, nvrtc_version()))
        self._cache, self._key = cache, own and ["winner", device, ascii(sizes), *own]

    def read(self, budget: float) -> Any:
        """None also if the search was cut short by a smaller budget."""
        if not (self._key and (entry := self._cache.read(self._key))):
            return None
        winner, limit = json.loads(entry)
        return winner if limit >= budget else None

    def write(self, winner: object, cut_short_by: float = inf) -> None:
        if self._key:
            self._cache.write(self._key, json.dumps([winner, cut_short_by]).encode())
