"""Sums the simulator's counts of each step into those of each source line."""

import ctypes
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

from ...errors import Position
from ...profile.counts import AccessCounts, LaunchCounts, LineCounts
from ..faults import Site
from .translation import Step

# About a second of the simulator's time.
_WORK_LIMIT = 20_000_000
_ACCESS_COUNTS = (
    *("global_requests", "global_read_bytes", "global_written_bytes"),
    *("global_sectors", "ideal_global_sectors"),
    *("shared_requests", "shared_wavefronts", "ideal_shared_wavefronts"),
)
_COUNTS = 1 + len(_ACCESS_COUNTS)
_Tally = ctypes.c_int64 * (_COUNTS + 3)
# By the simulator's Use.
_DEEDS = ("read of", "write to", "read of", "write to", "update of")


class Counts(ctypes.Structure):
    """As in simulator/block.cuh."""

    _fields_ = (
        ("tallies", ctypes.POINTER(_Tally)),
        ("ends", ctypes.POINTER(_Tally)),
        ("steps", ctypes.c_uint64),
        ("work_limit", ctypes.c_uint64),
        ("blocks_run", ctypes.c_uint64),
        ("peak_in_flight", ctypes.c_uint64),
    )

    @staticmethod
    def for_steps(steps: Sequence[Step], may_sample: bool) -> "Counts":
        tallies = _Tally * len(steps)
        return Counts(tallies(), tallies(), len(steps), _WORK_LIMIT if may_sample else 2**64 - 1)

    def _scaled(self, step: int, blocks: int) -> list[int]:
        counts, inner = self.tallies[step][:_COUNTS], self.blocks_run - 2
        if self.blocks_run == blocks or inner <= 0:
            return counts
        pairs = zip(counts, self.ends[step][:_COUNTS], strict=True)
        return [ends + ((n - ends) * (blocks - 2) + inner // 2) // inner for n, ends in pairs]

    def by_line(
        self,
        steps: Sequence[Step],
        blocks: int,
        position_of: Callable[[Site], Position],
        name_of: Callable[[int], str],
    ) -> LaunchCounts:
        lines: dict[Position, Counter[str]] = defaultdict(Counter)
        executions: Counter[int] = Counter()
        positions: dict[int, Position] = {}
        accesses: list[AccessCounts] = []

        def line_of(site: Site) -> Position:
            # A helper's line is counted as one, whoever calls it.
            position = replace(position_of(site), callers=())
            indent = len(position.text) - len(position.text.lstrip())
            return replace(position, column=indent + 1 if position.line else 0)

        for number, (instructions, access, is_barrier) in enumerate(steps):
            count, *others = self._scaled(number, blocks)
            for instruction, site in instructions:
                position = positions[instruction.ptx_line] = line_of(site)
                if count:
                    executions[instruction.ptx_line] = max(executions[instruction.ptx_line], count)
                    lines[position]["instructions"] += count
            if access is not None and is_barrier and count:
                lines[line_of(access)]["barriers"] += count
            if access is not None and any(others):
                own = dict(zip(_ACCESS_COUNTS, others, strict=True))
                lines[line_of(access)].update(own)
                is_known, use, buffer = self.tallies[number][_COUNTS:]
                deed = f"{_DEEDS[use]} {name_of(buffer)}" if is_known else "request"
                accesses.append(AccessCounts(deed, LineCounts(line_of(access), **own)))

        return LaunchCounts(
            lines=tuple(
                LineCounts(position, **lines[position])
                for position in sorted(lines, key=lambda position: (position.file, position.line))
            ),
            executions=dict(executions),
            positions=positions,
            async_bytes_in_flight=self.peak_in_flight,
            sampled_blocks=self.blocks_run,
            accesses=tuple(accesses),
        )
