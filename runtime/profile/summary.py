"""The words and columns that the text and the HTML of a profile share."""

from collections.abc import Callable
from math import prod
from typing import TYPE_CHECKING

from ...dialect.arch import WARP_SIZE, Arch
from ..launch_shape import Dim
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


def _beside_ideal(count: int, ideal: int, noun: str) -> str:
    ratio = figure(count / ideal) if ideal else "1"
    return amount(count, noun) + ("" if ratio == "1" else f", {ratio}x the ideal")


def facts(launch: "LaunchProfile") -> dict[str, str]:
    """The rows that describe a launch, by their titles."""
    gpu = GPUS[Arch.named(launch.arch).number]
    threads = prod(launch.block) * launch.resident_blocks
    warps = -(-prod(launch.block) // WARP_SIZE) * launch.blocks_per_sm
    spills = f"{size(launch.spill_bytes)} of spills" if launch.spill_bytes else "no spills"
    loaded = launch.thread_bytes_in_flight * threads
    in_flight = [f"{size(launch.thread_bytes_in_flight)} x {amount(threads, 'thread')}"] * bool(
        loaded
    )
    if launch.bytes_in_flight > loaded:
        copied = (launch.bytes_in_flight - loaded) / launch.resident_blocks
        in_flight.append(
            f"{size(copied)} of asynchronous copies x {amount(launch.resident_blocks, 'block')}"
        )
    rows = {
        "Resources": (
            f"{launch.registers} registers, {size(launch.shared_bytes)} of shared memory, {spills}"
        ),
        "Occupancy": (
            f"{amount(launch.blocks_per_sm, 'block')} per SM ({warps} of {gpu.warps_per_sm} "
            f"warps), limited by {launch.occupancy_limit}"
        ),
        "Grid": (
            f"{amount(prod(launch.grid), 'block')} for {gpu.sms} SMs ({gpu.name}), "
            f"{launch.resident_blocks} at a time on an SM"
        ),
        "Global memory": (
            f"{size(launch.global_read_bytes)} read, {size(launch.global_written_bytes)} written, "
            f"in {_beside_ideal(launch.global_sectors, launch.ideal_global_sectors, 'sector')}"
        ),
        "Shared memory": _beside_ideal(
            launch.shared_wavefronts, launch.ideal_shared_wavefronts, "wavefront"
        )
        * bool(launch.shared_wavefronts),
        "In flight": f"{size(launch.bytes_in_flight)} per SM: {', and '.join(in_flight)}"
        * bool(in_flight),
        "Executed": (
            f"{amount(launch.instructions, 'PTX instruction')} and "
            f"{amount(launch.barriers, 'barrier')}, counted per warp"
        ),
    }
    return {title: row for title, row in rows.items() if row}


def _with_excess(count: int, ideal: int) -> str:
    ratio = figure(count / ideal) if ideal else "1"
    return f"{count:,}" if ratio == "1" else f"({ratio}x) {count:,}"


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
