"""What the simulator counts as it runs a launch's PTX."""

from collections.abc import Mapping
from dataclasses import dataclass

from ..errors import Position


@dataclass(frozen=True)
class LineCounts:
    """The warp-level counts of one source line, over the whole grid."""

    position: Position
    instructions: int = 0
    barriers: int = 0
    """Counted once for each warp that executes one."""
    global_requests: int = 0
    global_read_bytes: int = 0
    global_written_bytes: int = 0
    """With `global_read_bytes`, the distinct bytes of each request. An atomic counts in both."""
    global_sectors: int = 0
    ideal_global_sectors: int = 0
    """What the same requests would touch if their bytes were contiguous and aligned."""
    shared_requests: int = 0
    shared_wavefronts: int = 0
    ideal_shared_wavefronts: int = 0


@dataclass(frozen=True)
class AccessCounts:
    """Those of one instruction that accesses memory."""

    deed: str
    """Such as "write to %y"."""
    counts: LineCounts


@dataclass(frozen=True)
class LaunchCounts:
    lines: tuple[LineCounts, ...]
    executions: Mapping[int, int]
    """How often a warp executed the instruction on each line of the PTX, counted from 1."""
    positions: Mapping[int, Position]
    """The source position of each line of the PTX that has an instruction."""
    async_bytes_in_flight: int
    """The most bytes that one block had started to copy from global memory, and not waited for."""
    sampled_blocks: int
    """How many blocks were run. If the grid has more, the counts are scaled up to it."""
    accesses: tuple[AccessCounts, ...] = ()
