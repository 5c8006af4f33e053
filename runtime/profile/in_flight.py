"""How many bytes a thread has loaded from global memory and not yet used.

A load does not stall its warp; the first instruction that touches its registers does. So this loop
peaks at 20 bytes, since the last load is still in flight when the next iteration begins:

    .L_x_0:
        LDG.E.128 R4, [R2.64]       20 bytes: R4 to R7, and R8 from the last iteration
        FFMA R0, R5, R8, R0         0: both loads have arrived
        LDG.E R8, [R10.64]          4
        @P0 BRA .L_x_0

ptxas moves loads and unrolls loops, so this must be read from the SASS. The simulator runs PTX,
and each SASS instruction is taken to run as often as the PTX line that it came from.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil
from statistics import median_low

from .control_flow import BasicBlock, Region, innermost_regions
from .ptx_lines import ExecutedPtx
from .sass import Instruction

_LOADS = {"LDG", "LD"}
_ASYNC_COPIES = {"LDGSTS", "UBLKCP", "UTMALDG"}


@dataclass(frozen=True)
class HotLoads:
    """The loads of the loop, or else the body, that reads the most from global memory."""

    bytes: int
    """A thread's peak."""
    loads: int
    """How many loads make up the peak."""
    ptx_line: int
    """The load that reads the most."""
    is_beside_async_copies: bool


def _loads_by_region(
    code: Sequence[Instruction], ptx: ExecutedPtx
) -> list[tuple[Region, list[Instruction]]]:
    """The loads that ran. Of the versions that ptxas made of a loop, only the one that ran most."""
    copies: dict[int, dict[Region, list[Instruction]]] = defaultdict(lambda: defaultdict(list))
    for instruction, region in innermost_regions(code).items():
        if instruction.name in _LOADS and ptx.executions(instruction.ptx_line):
            copies[instruction.ptx_line][region].append(instruction)
    chosen: dict[Region, list[Instruction]] = defaultdict(list)
    for line, versions in copies.items():
        # A version that is unrolled n times runs only while n iterations are left.
        most = ceil(ptx.iterations(line)) if len(versions) > 1 else len(code)
        ranks = {
            region: (len(loads) <= most, -abs(len(loads) - most), region.is_loop)
            for region, loads in versions.items()
        }
        region = max(ranks, key=ranks.__getitem__)
        chosen[region] += versions[region][:most]
    return list(chosen.items())


def _traffic(loads: list[Instruction], ptx: ExecutedPtx) -> Counter[int]:
    """The bytes that each PTX line loads, in one lane of every warp."""
    return Counter({x.ptx_line: ptx.executions(x.ptx_line) * x.access_bytes for x in loads})


def _executed_path(region: Region, loads: set[Instruction], ptx: ExecutedPtx) -> list[Instruction]:
    """The way through the region that has the most of its loads, and keeps to blocks that ran."""
    header = region.blocks[0]
    rank = {block: number for number, block in enumerate(region.blocks)}
    best: dict[BasicBlock, tuple[int, int]] = {}
    previous: dict[BasicBlock, BasicBlock] = {}
    for block in region.blocks:
        traffic, blocks_run = best[previous[block]] if block in previous else (0, 0)
        traffic += _traffic([x for x in block.instructions if x in loads], ptx).total()
        # The median, since ptxas moves a few instructions in from other blocks.
        has_run = median_low(ptx.executions(x.ptx_line) for x in block.instructions) > 0
        best[block] = traffic, blocks_run + (1 if has_run else -1)
        for successor in block.successors:
            is_forward = rank.get(successor, 0) > rank[block]
            if is_forward and (
                successor not in previous or best[block] > best[previous[successor]]
            ):
                previous[successor] = block
    ends = [block for block in region.blocks if header in block.successors or not region.is_loop]
    path = [max(ends, key=best.__getitem__)]
    while path[-1] in previous:
        path.append(previous[path[-1]])
    return [instruction for block in reversed(path) for instruction in block.instructions]


def _are_exclusive(a: Instruction, b: Instruction) -> bool:
    return a.guard == f"!{b.guard}" or b.guard == f"!{a.guard}"


def _peak(path: list[Instruction], loads: set[Instruction]) -> tuple[int, int]:
    """The most bytes in flight along the path, and in how many loads."""
    pending: dict[Instruction, set[int]] = {}
    peak = 0, 0
    for instruction in path:
        touched = instruction.registers() if pending else set[int]()
        for load, results in list(pending.items()):
            # The lanes that a masked load leaves out get their default without a wait.
            is_default = instruction not in loads and _are_exclusive(load, instruction)
            if not is_default and not touched.isdisjoint(results):
                del pending[load]
        if instruction in loads:
            pending[instruction] = instruction.registers(addresses=False)
            peak = max(peak, (sum(load.access_bytes for load in pending), len(pending)))
    return peak


def hot_loads(code: Sequence[Instruction], ptx: ExecutedPtx) -> HotLoads | None:
    """None if no load from global memory into registers ran."""
    candidates = _loads_by_region(code, ptx)
    if not candidates:
        return None
    region, loads = max(candidates, key=lambda pair: _traffic(pair[1], ptx).total())
    path = _executed_path(region, set(loads), ptx)
    bytes, count = _peak(path * 2 if region.is_loop else path, set(loads))
    ((line, _),) = _traffic(loads, ptx).most_common(1)
    has_copies = region.is_loop and any(
        each.name in _ASYNC_COPIES and ptx.executions(each.ptx_line)
        for block in region.blocks
        for each in block.instructions
    )
    return HotLoads(bytes, count, line, has_copies)
