"""The words and columns that the text and the HTML of a profile share."""

from collections.abc import Callable, Iterator
from math import prod
from typing import TYPE_CHECKING

from ...dialect.arch import WARP_SIZE, Arch
from ..launch.shape import Dim
from .counts import LineCounts
from .occupancy import GPUS
from .units import amount, figure, size

if TYPE_CHECKING:
    from .report import LaunchProfile

NO_LAUNCH = "Nothing was launched."
NO_FINDING = "No line stands out as wasteful."
CAVEAT = "These are counts from running the PTX on the CPU, not times."


def _dim(dim: Dim) -> str:
    return "x".join(map(str, dim)).removesuffix("x1").removesuffix("x1")


def heading(launch: "LaunchProfile") -> str:
    return (
        f"@{launch.kernel} on {launch.arch}: grid {_dim(launch.grid)}, block {_dim(launch.block)}"
    )


def sampling(launch: "LaunchProfile") -> str:
    return (
        f"{launch.sampled_blocks:,} of {prod(launch.grid):,} blocks ran; the counts are scaled, "
        "and the arrays' contents unspecified"
    )


def _excess(count: int, ideal: int) -> str | None:
    """Such as "8x", unless the count is about the ideal."""
    ratio = figure(count / ideal) if ideal else "1"
    return None if ratio == "1" else f"{ratio}x"


def _beside_ideal(count: int, ideal: int, noun: str) -> str:
    excess = _excess(count, ideal)
    return amount(count, noun) + (f", {excess} the ideal" if excess else "")


def _in_flight(launch: "LaunchProfile") -> str:
    threads = prod(launch.block) * launch.resident_blocks
    loaded = launch.thread_bytes_in_flight * threads
    parts: list[str] = []
    if loaded:
        parts.append(f"{size(launch.thread_bytes_in_flight)} x {amount(threads, 'thread')}")
    if copied := (launch.bytes_in_flight - loaded) / launch.resident_blocks:
        blocks = amount(launch.resident_blocks, "block")
        parts.append(f"{size(copied)} of asynchronous copies x {blocks}")
    return f"{size(launch.bytes_in_flight)} per SM: {', and '.join(parts)}"


def facts(launch: "LaunchProfile") -> Iterator[tuple[str, str]]:
    """The rows that describe a launch, each after its title."""
    gpu = GPUS[Arch.named(launch.arch).number]
    spills = f"{size(launch.spill_bytes)} of spills" if launch.spill_bytes else "no spills"
    shared = f"{size(launch.shared_bytes)} of" if launch.shared_bytes else "no"
    yield "Resources", f"{launch.registers} registers, {shared} shared memory, {spills}"
    warps = -(-prod(launch.block) // WARP_SIZE) * launch.blocks_per_sm
    held = f"{amount(launch.blocks_per_sm, 'block')} per SM ({warps} of {gpu.warps_per_sm} warps)"
    yield "Occupancy", f"{held}, limited by {launch.occupancy_limit}"
    spread = f"{amount(prod(launch.grid), 'block')} for {gpu.sms} SMs ({gpu.name})"
    yield "Grid", f"{spread}, {launch.resident_blocks} at a time on an SM"
    moved = f"{size(launch.global_read_bytes)} read, {size(launch.global_written_bytes)} written"
    sectors = _beside_ideal(launch.global_sectors, launch.ideal_global_sectors, "sector")
    yield "Global memory", f"{moved}, in {sectors}"
    if wavefronts := launch.shared_wavefronts:
        yield (
            "Shared memory",
            _beside_ideal(wavefronts, launch.ideal_shared_wavefronts, "wavefront"),
        )
    if launch.bytes_in_flight:
        yield "In flight", _in_flight(launch)
    instructions = amount(launch.instructions, "PTX instruction")
    yield "Executed", f"{instructions} and {amount(launch.barriers, 'barrier')}, counted per warp"
    if launch.fences:
        yield "Fences", ", ".join(f"{count:,} {name}" for name, count in launch.fences.items())


def _with_excess(count: int, ideal: int) -> str:
    excess = _excess(count, ideal)
    return f"({excess}) {count:,}" if excess else f"{count:,}"


_COLUMNS: dict[str, tuple[str, Callable[[LineCounts], str]]] = {
    "instructions": ("instructions", lambda x: f"{x.instructions:,}"),
    "read": ("global_read_bytes", lambda x: size(x.global_read_bytes)),
    "written": ("global_written_bytes", lambda x: size(x.global_written_bytes)),
    "sectors": ("global_sectors", lambda x: _with_excess(x.global_sectors, x.ideal_global_sectors)),
    "wavefronts": (
        "shared_wavefronts",
        lambda x: _with_excess(x.shared_wavefronts, x.ideal_shared_wavefronts),
    ),
    "barriers": ("barriers", lambda x: f"{x.barriers:,}"),
}


def columns(launch: "LaunchProfile") -> list[str]:
    """The titles of the columns in which some line has a count."""
    return [title for title, (name, _) in _COLUMNS.items() if getattr(launch, name)]


def cell(line: LineCounts, column: str) -> str:
    name, show = _COLUMNS[column]
    return show(line) if getattr(line, name) else ""


def printable(text: str) -> str:
    """A file's control characters must not reach a terminal or a page."""
    return "".join(c if c.isprintable() else " " for c in text.expandtabs(4))
