"""The changes to a schedule that are worth timing. Each is one step in one field."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TypeAlias

from ...dialect import Schedule

Move: TypeAlias = Callable[[Schedule], object]
"""Gives a field's next value from a completed schedule, or None."""


def _scaled(number: int | None, factor: float) -> int | None:
    return number and int(number * factor)


def _tile(side: int, factor: float, schedule: Schedule) -> object:
    sides = schedule.tile or ()
    scaled = tuple(int(n * factor) if each == side else n for each, n in enumerate(sides))
    return scaled if side < len(sides) else None


def _is_pipelined(schedule: Schedule) -> bool:
    return (schedule.stages or 1) > 1


def _group(factor: float, schedule: Schedule) -> int | None:
    """Where the heuristic groups no blocks, they share no operand."""
    return None if schedule.group == 1 else _scaled(schedule.group, factor)


# What the compiler derives from a field comes after it.
MOVES: list[tuple[str, tuple[Move, ...]]] = [
    *(("tile", (partial(_tile, side, 2), partial(_tile, side, 0.5))) for side in range(3)),
    ("split", (lambda s: _scaled(s.split, 2), lambda s: _scaled(s.split, 0.5))),
    ("warps", (lambda s: _scaled(s.warps, 2), lambda s: _scaled(s.warps, 0.5))),
    ("stages", (lambda s: (s.stages or 1) + 1, lambda s: (s.stages or 1) - 1)),
    ("producer", (lambda s: not s.producer if _is_pipelined(s) else None,)),
    ("persistent", (lambda s: not s.persistent if _is_pipelined(s) or s.persistent else None,)),
    ("group", (partial(_group, 2), partial(_group, 0.5))),
]
"""For each field, the directions that it can go in."""


class Climb:
    """Changes one field at a time, and goes on in a direction for as long as that wins."""

    def __init__(self, pinned: Schedule, completed: Schedule) -> None:
        """What the user has `pinned` stays."""
        self.best = completed
        self._fixed, self._pins = pinned.given.keys(), pinned

    def __iter__(self) -> Iterator[Schedule]:
        """Gives the fields to pin. The compiler is to fill in the rest."""
        for field, directions in MOVES:
            start = self.best
            for move in () if field in self._fixed else directions:
                while pins := self._step(field, move):
                    yield pins
                    if self._pins is not pins:
                        break
                if self.best is not start:
                    break

    def accept(self, pins: Schedule, completed: Schedule) -> None:
        self._pins, self.best = pins, completed

    def _step(self, field: str, move: Move) -> Schedule | None:
        if (value := move(self.best)) is not None:
            with suppress(ValueError):
                return replace(self._pins, **{field: value})
        return None
