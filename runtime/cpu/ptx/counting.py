"""Sums the simulator's counts of each step into those of each source line."""

import ctypes
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

from ...errors import Position
from ...profile.counts import LaunchCounts, LineCounts
from ..faults import Site
from .translation import Step

# About a second of the simulator's time.
_WORK_LIMIT = 20_000_000
_ACCESS_COUNTS = (
    *("global_requests", "global_read_bytes", "global_written_bytes"),
    *("global_sectors", "ideal_global_sectors"),
    *("shared_requests", "shared_wavefronts", "ideal_shared_wavefronts"),
)
_Tally = ctypes.c_uint64 * (1 + len(_ACCESS_COUNTS))


class Counts(ctypes.Structure):
    """As in simulator/block.cuh."""

    _fields_ = (
        ("tallies", ctypes.POINTER(_Tally)),
        ("work_limit", ctypes.c_uint64),
        ("blocks_run", ctypes.c_uint64),
        ("peak_in_flight", ctypes.c_uint64),
    )

    @staticmethod
    def for_steps(steps: Sequence[Step], may_sample: bool) -> "Counts":
        return Counts((_Tally * len(steps))(), _WORK_LIMIT if may_sample else 2**64 - 1)

    def by_line(
        self, steps: Sequence[Step], blocks: int, position_of: Callable[[Site], Position]
    ) -> LaunchCounts:
        lines: dict[Position, Counter[str]] = defaultdict(Counter)
        executions: Counter[int] = Counter()
        positions: dict[int, Position] = {}

        def line_of(site: Site) -> Position:
            position = position_of(site)
            indent = len(position.text) - len(position.text.lstrip())
            return replace(position, column=indent + 1 if position.line else 0)

        for number, (instructions, access, is_barrier) in enumerate(steps):
            count, *others = self.tallies[number]
            for instruction, site in instructions:
                position = positions[instruction.ptx_line] = line_of(site)
                if count:
                    executions[instruction.ptx_line] = max(executions[instruction.ptx_line], count)
                    lines[position]["instructions"] += count
            if access is not None and is_barrier and count:
                lines[line_of(access)]["barriers"] += count
            if access is not None and any(others):
                lines[line_of(access)].update(dict(zip(_ACCESS_COUNTS, others, strict=True)))

        def scaled(count: int) -> int:
            return (count * blocks + self.blocks_run // 2) // max(self.blocks_run, 1)

        return LaunchCounts(
            lines=tuple(
                LineCounts(position, **{name: scaled(n) for name, n in lines[position].items()})
                for position in sorted(lines, key=lambda position: (position.file, position.line))
            ),
            executions={line: scaled(count) for line, count in executions.items()},
            positions=positions,
            async_bytes_in_flight=self.peak_in_flight,
            sampled_blocks=self.blocks_run,
        )
