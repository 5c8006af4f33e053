"""What wastes the most in a launch, and what to try.

To rank unlike causes, each count is weighed by roughly how long it keeps an SM of an H100 busy. The
weights only order the findings and drop the small ones; no time is ever shown.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum

from ...dialect.arch import WARP_SIZE
from ..errors import Position
from .control_flow import innermost_regions
from .counts import AccessCounts, LineCounts
from .launch import Launch
from .sass import Instruction
from .units import amount, figure, size

_SECTOR_BYTES, _VECTOR_BYTES = 32, 16
# The weights of a warp's instruction, sector, wavefront and barrier.
_INSTRUCTION, _SECTOR, _WAVEFRONT, _BARRIER = 0.25, 2, 1, 4
# A fence stalls its warp until earlier writes are visible: in the SM, or beyond it.
_BLOCK_FENCE, _DEVICE_FENCE = 8, 200
_SMALLEST_SHARE = 0.05
# With less work than this for each SM, starting the kernel takes longer than running it.
_TRIVIAL_WORK = 4000
_MMA = r"\b(wg)?mma(?:_async)?\.[\w.:]*?\bm(\d+)n(\d+)k"


class Cause(StrEnum):
    UNCOALESCED = "uncoalesced access"
    BANK_CONFLICTS = "bank conflicts"
    BYTES_IN_FLIGHT = "too few bytes in flight"
    BLOCKS = "too few blocks"
    SPILLS = "spills"
    LOCAL_MEMORY = "local memory"
    BARRIERS = "too many barriers"
    FENCES = "fence in a loop"
    TENSOR_CORES = "idle tensor cores"
    SERIALISED_WGMMA = "serialised wgmma"


@dataclass(frozen=True)
class Finding:
    cause: Cause
    position: Position | None
    """None where the launch as a whole is at fault."""
    message: str
    advice: str


_Ranked = Iterator[tuple[float, Finding]]
"""Findings, each with the share of the launch's work that it wastes."""


class _Finder:
    def __init__(self, launch: Launch) -> None:
        self.launch, self.total, ptx = launch, launch.total, launch.ptx
        self.mmas = Counter[int]()
        """Executions of each line that has a warp-level mma."""
        tensor_work = 0.0
        for line, mma in ptx.matching(_MMA).items():
            # An m16n8 weighs 1, and four warps share a wgmma.
            tensor_work += (
                ptx.executions(line) * int(mma[2]) * int(mma[3]) / (512 if mma[1] else 128)
            )
            if not mma[1]:
                self.mmas[line] = ptx.executions(line)
        self.tensor_work = tensor_work
        self.memory_work = self.total.global_sectors * _SECTOR
        self.unit_work = (
            self.memory_work,
            self.total.instructions * _INSTRUCTION,
            self.total.shared_wavefronts * _WAVEFRONT,
            self.total.barriers * _BARRIER,
            tensor_work,
        )
        self.work = max(sum(self.unit_work), 1)
        self.busy_sms = max(min(launch.blocks, launch.gpu.sms), 1)
        self.is_trivial = self.work / self.busy_sms < _TRIVIAL_WORK

    def _position(self, ptx_line: int) -> Position | None:
        return self.launch.counts.positions.get(ptx_line)

    def _executions(self, instructions: Iterable[Instruction]) -> Counter[Position | None]:
        found = Counter[Position | None]()
        for each in instructions:
            found[self._position(each.ptx_line)] += self.launch.ptx.executions(each.ptx_line)
        return +found

    def _wasteful(self, name: str) -> Iterator[tuple[int, str, LineCounts]]:
        """For each buffer that a line reads or writes badly, the excess and the worst access."""

        def excess(access: AccessCounts) -> int:
            count, ideal = getattr(access.counts, name), getattr(access.counts, f"ideal_{name}")
            return count - ideal if count >= 1.5 * ideal > 0 else 0

        groups: dict[tuple[Position, str], list[AccessCounts]] = {}
        for access in filter(excess, self.launch.counts.accesses):
            groups.setdefault((access.counts.position, access.deed), []).append(access)
        for (_, deed), accesses in groups.items():
            yield sum(map(excess, accesses)), deed, max(accesses, key=excess).counts

    def uncoalesced(self) -> _Ranked:
        for excess, deed, line in self._wasteful("global_sectors"):
            sectors, ideal = line.global_sectors, line.ideal_global_sectors
            # An atomic's bytes count both as read and as written.
            moved = min(line.global_read_bytes + line.global_written_bytes, ideal * _SECTOR_BYTES)
            message = (
                f"a warp's {deed} touches {amount(sectors / line.global_requests, 'sector')} "
                f"where {figure(ideal / line.global_requests)} would do, and uses "
                f"{moved / (sectors * _SECTOR_BYTES):.0%} of their bytes"
            )
            advice = (
                "have neighbouring threads access neighbouring elements: bind TIDx to the "
                "contiguous dimension, or go through a tile in shared memory"
            )
            if sectors < 2 * ideal:
                advice = f"start each row on a multiple of {_SECTOR_BYTES} bytes, and {advice}"
            elif moved >= line.global_requests * WARP_SIZE * _VECTOR_BYTES:
                advice = (
                    f"have neighbouring threads access neighbouring {_VECTOR_BYTES}-byte vectors; "
                    "if a thread's next load takes the rest of each sector, L1 hides much of this"
                )
            share = excess * _SECTOR / self.work
            yield share, Finding(Cause.UNCOALESCED, line.position, message, advice)

    def bank_conflicts(self) -> _Ranked:
        for excess, deed, line in self._wasteful("shared_wavefronts"):
            wavefronts, ideal = line.shared_wavefronts, line.ideal_shared_wavefronts
            message = (
                f"a warp's {deed} takes {amount(wavefronts / line.shared_requests, 'wavefront')} "
                f"where {figure(ideal / line.shared_requests)} would do, a "
                f"{figure(wavefronts / ideal)}-way conflict"
            )
            advice = "pad the shared buffer's rows, or swizzle it, to spread a warp over the banks"
            share = excess * _WAVEFRONT / self.work
            yield share, Finding(Cause.BANK_CONFLICTS, line.position, message, advice)

    def bytes_in_flight(self) -> _Ranked:
        launch, gpu, loads = self.launch, self.launch.gpu, self.launch.loads
        # Less is enough where another unit is busier than memory, or where there is little to read.
        wanted = min(
            gpu.wanted_bytes_in_flight * self.memory_work / max(*self.unit_work, 1),
            self.total.global_read_bytes / self.busy_sms,
        )
        mostly_writes = self.total.global_written_bytes > 2 * self.total.global_read_bytes
        # What all lanes read alike comes from a cache, and wider loads would ask no more of memory.
        mostly_broadcasts = (
            launch.threads >= WARP_SIZE
            and self.total.global_read_bytes <= self.total.global_requests * _VECTOR_BYTES
        )
        if mostly_writes or mostly_broadcasts:
            return
        if self.is_trivial or not 0 < launch.bytes_in_flight < 0.7 * wanted:
            return
        if loads and not launch.async_bytes:
            position = self._position(loads.ptx_line)
            threads = launch.threads * launch.resident_blocks
            how = (
                f"{amount(threads, 'thread')}, each with {size(loads.bytes)} in "
                f"{amount(loads.loads, 'load')}"
            )
            remedies = ["unroll so that several loads are issued before the first is used"]
            if loads.bytes < 16 * loads.loads:
                remedies.insert(0, "load 16 bytes at a time")
        else:
            lines = launch.async_lines
            position = max(lines, key=lambda x: x.global_read_bytes).position if lines else None
            blocks = amount(launch.resident_blocks, "block")
            how = f"{blocks} copying {size(launch.async_bytes)} ahead"
            remedies = ["use more stages or larger tiles"]
        if launch.resident_blocks < launch.occupancy.blocks_per_sm:
            remedies.append("launch more threads")
        elif launch.occupancy.limit == "block slots":
            remedies.append("use larger blocks")
        elif launch.occupancy.limit != "threads":
            remedies.append(f"raise occupancy, which is limited by {launch.occupancy.limit}")
        message = (
            f"an SM has {size(launch.bytes_in_flight)} in flight ({how}); the {gpu.name} needs "
            f"about {size(gpu.wanted_bytes_in_flight)} to hide the latency of its memory"
        )
        share = (1 - launch.bytes_in_flight / wanted) * self.memory_work / self.work
        yield share, Finding(Cause.BYTES_IN_FLIGHT, position, message, "; or ".join(remedies))

    def blocks(self) -> _Ranked:
        launch, gpu = self.launch, self.launch.gpu
        if self.is_trivial:
            return
        idle = -launch.blocks % gpu.sms
        share = idle / (launch.blocks + idle)
        if share > 0.3:
            message = (
                f"a grid of {amount(launch.blocks, 'block')} of "
                f"{amount(launch.threads, 'thread')} leaves {idle} of the {gpu.name}'s "
                f"{gpu.sms} SMs idle" + (" in its last wave" if launch.blocks > gpu.sms else "")
            )
            advice = (
                "spread the work over more blocks: use smaller tiles, bind another loop to "
                "blocks, or split a long reduction among them"
            )
            yield share, Finding(Cause.BLOCKS, None, message, advice)

    def local_memory(self) -> _Ranked:
        launch = self.launch
        accesses = [each for each in launch.code if each.name in ("LDL", "STL")]
        # A print passes its values through local memory, which is no array of the kernel's.
        prints = {self._position(line) for line in launch.ptx.calls_of("vprintf")}
        accesses = [
            each
            for each in accesses
            if each.is_spill or each.name == "LDL" or self._position(each.ptx_line) not in prints
        ]
        for is_spill in (True, False):
            runs = self._executions(each for each in accesses if each.is_spill == is_spill)
            if not runs:
                continue
            ((position, here),) = runs.most_common(1)
            often = (
                f"{figure(runs.total() / (launch.blocks * launch.warps))} loads and stores of "
                f"local memory for each warp, {here / runs.total():.0%} of them here"
            )
            # Each is at least one 32-bit word for every lane.
            weight = runs.total() * WARP_SIZE * 4 / _SECTOR_BYTES * _SECTOR
            share = weight / (self.work + weight)
            if is_spill:
                message = (
                    f"with {launch.resources.registers} registers, the code has "
                    f"{size(launch.spill_bytes)} of spill stores and loads: about {often}"
                )
                advice = (
                    "keep fewer values live (smaller tiles for each thread, less unrolling), "
                    "or allow more registers with smaller launch_bounds"
                )
                yield share, Finding(Cause.SPILLS, position, message, advice)
            else:
                message = (
                    f"an array is kept in local memory rather than in registers: about {often}"
                )
                advice = "index it only by constants, by unrolling the loops over it"
                yield share, Finding(Cause.LOCAL_MEMORY, position, message, advice)

    def barriers(self) -> _Ranked:
        launch, barriers = self.launch, self.total.barriers
        each_warp = barriers / max(launch.blocks * launch.warps, 1)
        if each_warp < 8:
            return
        share, mmas = barriers * _BARRIER / self.work, self.mmas.total()
        between = amount(self.total.instructions / barriers, "instruction")
        if 0 < mmas <= 2 * barriers:
            between, share = amount(mmas / barriers, "mma"), max(share, 0.5)
        elif share < 0.15 or launch.warps == 1:
            return
        message = (
            f"a warp waits at {amount(each_warp, 'block barrier')}, with only {between} "
            "from one to the next"
        )
        advice = (
            "do more between barriers: work on larger tiles, and keep values that only one "
            "warp needs in its registers"
        )
        position = max(launch.lines, key=lambda line: line.barriers).position
        yield share, Finding(Cause.BARRIERS, position, message, advice)

    def fences(self) -> _Ranked:
        launch = self.launch
        fences: dict[tuple[Position | None, str], list[Instruction]] = {}
        regions = innermost_regions(launch.code)
        for each in regions:
            if each.name == "MEMBAR":
                fences.setdefault((self._position(each.ptx_line), each.opcode), []).append(each)
        for (position, opcode), instructions in fences.items():
            runs = self._executions(instructions).total()
            # A grid-stride loop that runs once is no loop to its author. An unrolled one shows only
            # in its many fences, since one op may have a fence on either side of an atomic.
            most = 1 if any(regions[each].is_loop for each in instructions) else 2
            if runs <= most * launch.blocks * launch.warps:
                continue
            weight = runs * (_BLOCK_FENCE if opcode.endswith(".CTA") else _DEVICE_FENCE)
            message = (
                f"a block executes {opcode} {amount(runs / launch.blocks, 'time')}, and each "
                "stalls a warp until its earlier writes are visible"
            )
            advice = "move the fence out of the loop, or narrow its scope"
            yield weight / (self.work + weight), Finding(Cause.FENCES, position, message, advice)

    def tensor_cores(self) -> _Ranked:
        mmas, instructions = self.mmas.total(), self.total.instructions
        issue_work = instructions * _INSTRUCTION
        if not mmas or instructions < 24 * mmas or issue_work < self.memory_work / 2:
            return
        shared = self.total.shared_requests / mmas
        message = (
            f"a warp executes {figure(instructions / mmas)} instructions for each mma"
            + (f", {figure(shared)} of them on shared memory" if shared >= 1 else "")
            + "; a tuned GEMM has under 10"
        )
        advice = (
            "load operands with ldmatrix, and give each warp a larger tile so that each "
            "fragment feeds several mma instructions"
        )
        position = self._position(self.mmas.most_common(1)[0][0])
        yield issue_work / self.work, Finding(Cause.TENSOR_CORES, position, message, advice)

    def serialised_wgmma(self) -> _Ranked:
        """Where ptxas cannot prove that a wgmma's registers are left alone, it waits for it."""
        ptx = self.launch.ptx
        asked, wgmmas = ptx.matching(r"\bwgmma\.wait_group"), ptx.matching(r"\bwgmma\.mma_async")
        added, latest = Counter[Position | None](), 0
        for each in self.launch.code:
            if each.name.endswith("GMMA"):
                latest = each.ptx_line
            elif each.opcode.startswith("WARPGROUP.DEPBAR") and each.ptx_line not in asked:
                added[self._position(latest)] += ptx.executions(each.ptx_line)
        if not added.total():
            return
        started, warps = sum(map(ptx.executions, wgmmas)), self.launch.blocks * self.launch.warps
        message = (
            f"ptxas added {amount(added.total() / warps, 'wait')} to a warp's "
            f"{amount(started / warps, 'wgmma')}, which keeps them from overlapping other work"
        )
        advice = (
            "index accumulators and fragments only by constants, keep them out of local memory, "
            "and make no call, such as a print or an assertion, while a wgmma is in flight"
        )
        # It is never too small to mention: ptxas itself only notes it in a log.
        serialised = min(added.total() / max(started, 1), 1)
        share = max(serialised * self.tensor_work / self.work, _SMALLEST_SHARE)
        yield share, Finding(Cause.SERIALISED_WGMMA, added.most_common(1)[0][0], message, advice)


def findings_of(launch: Launch) -> tuple[Finding, ...]:
    """The largest waste first."""
    finder = _Finder(launch)
    ranked = [
        *finder.blocks(),
        *finder.uncoalesced(),
        *finder.bank_conflicts(),
        *finder.bytes_in_flight(),
        *finder.local_memory(),
        *finder.barriers(),
        *finder.fences(),
        *finder.tensor_cores(),
        *finder.serialised_wgmma(),
    ]
    ranked.sort(key=lambda pair: -pair[0])
    return tuple(finding for share, finding in ranked if share >= _SMALLEST_SHARE)
