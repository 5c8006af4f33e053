"""Joins a launch's counts to the facts in its cubin."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import fields
from math import prod

from ...dialect.arch import WARP_SIZE, Arch
from ..errors import Position
from ..launch.shape import LaunchShape
from .counts import LaunchCounts, LineCounts
from .in_flight import hot_loads
from .occupancy import GPUS, occupancy
from .ptx_lines import ExecutedPtx
from .resources import kernel_resources
from .sass import disassemble

COUNTS = tuple(field.name for field in fields(LineCounts) if field.name != "position")
_ASYNC_READ = r"\bcp\.async\.[\w.:]*shared[\w:]*\.global"


def summed(position: Position, lines: Iterable[LineCounts]) -> LineCounts:
    lines = tuple(lines)
    return LineCounts(position, *(sum(getattr(line, name) for line in lines) for name in COUNTS))


def by_source_line(lines: Iterable[LineCounts]) -> tuple[LineCounts, ...]:
    """One for each line, in the source's order, however many ops a line has."""
    groups: dict[tuple[str, int], list[LineCounts]] = {}
    for line in sorted(lines, key=lambda line: line.position.column):
        groups.setdefault((line.position.file, line.position.line), []).append(line)
    return tuple(summed(groups[key][0].position, groups[key]) for key in sorted(groups))


class Launch:
    """All that a profile and its findings are worked out from."""

    def __init__(
        self,
        kernel: str,
        shape: LaunchShape,
        arch: Arch,
        cubin: bytes,
        ptx: str,
        counts: LaunchCounts,
    ) -> None:
        self.counts = counts
        self.lines = by_source_line(counts.lines)
        self.total = summed(Position(kernel), self.lines)
        self.ptx = ExecutedPtx(ptx, counts.executions)
        self.code = disassemble(cubin)[kernel]
        self.resources = resources = kernel_resources(cubin)[kernel]
        self.gpu = GPUS[arch.number]
        self.blocks, self.threads = prod(shape.grid), prod(shape.block)
        self.warps = -(-self.threads // WARP_SIZE)
        """Of one block."""
        self.shared_bytes = resources.static_shared_bytes + shape.shared
        self.occupancy = occupancy(
            arch, self.threads, resources.registers, self.shared_bytes, resources.barriers
        )
        self.resident_blocks = min(self.occupancy.blocks_per_sm, -(-self.blocks // self.gpu.sms))
        """On the fullest SM, with the grid spread evenly."""
        self.spill_bytes = sum(each.access_bytes for each in self.code if each.is_spill)

        self.loads = hot_loads(self.code, self.ptx)
        """With `async_bytes`, only what is in flight while most of the reading is done."""
        self.async_bytes = counts.async_bytes_in_flight
        places = {self._place(line) for line in self.ptx.matching(_ASYNC_READ)}
        self.async_lines = [x for x in self.lines if (x.position.file, x.position.line) in places]
        if self.loads and self.async_bytes:
            copied = sum(line.global_read_bytes for line in self.async_lines)
            # A way that reads little, as a GEMM does its bias, is in flight for little of the time.
            enough = 0.9 if self.loads.is_beside_async_copies else 0.5
            if copied >= enough * self.total.global_read_bytes:
                self.loads = None
            elif copied <= (1 - enough) * self.total.global_read_bytes:
                self.async_bytes = 0

    def _place(self, ptx_line: int) -> tuple[str, int] | None:
        position = self.counts.positions.get(ptx_line)
        return position and (position.file, position.line)

    @property
    def read_bytes_by_buffer(self) -> dict[str, int]:
        found = Counter[str]()
        for access in self.counts.accesses:
            found[access.deed.partition("%")[2]] += access.counts.global_read_bytes
        return {name: count for name, count in found.items() if name and count}

    @property
    def fences(self) -> dict[str, int]:
        executions = Counter[str]()
        for each in self.code:
            if each.name == "MEMBAR":
                executions[each.opcode] += self.ptx.executions(each.ptx_line)
        return dict(+executions)

    @property
    def thread_bytes_in_flight(self) -> int:
        return self.loads.bytes if self.loads else 0

    @property
    def bytes_in_flight(self) -> int:
        in_block = self.thread_bytes_in_flight * self.threads + self.async_bytes
        return in_block * self.resident_blocks
