"""A profile, as `Kernel.profile` gives it."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from math import prod
from typing import overload

from ...dialect.arch import Arch
from ..errors import Position
from ..launch.shape import Dim, LaunchShape
from .counts import LaunchCounts, LineCounts
from .findings import Finding, findings_of
from .html import html_fragment, html_page
from .launch import COUNTS, Launch
from .sass_counts import sass_executions
from .text import launch_text, profile_text


@dataclass(frozen=True, repr=False)
class LaunchProfile:
    """What one launch asks of a GPU. These are counts over the whole grid, and never times."""

    kernel: str
    arch: str
    grid: Dim
    block: Dim
    sampled_blocks: int
    """How many blocks were run. If the grid has more, the counts are scaled up to it."""
    registers: int
    shared_bytes: int
    """Of one block, static and dynamic."""
    spill_bytes: int
    """The spill stores and loads in the code, as ptxas reports them."""
    blocks_per_sm: int
    """How many an SM can hold, however many the grid has."""
    occupancy_limit: str
    """What keeps an SM from holding one more block, such as "registers"."""
    resident_blocks: int
    """How many blocks this grid keeps on an SM."""
    global_read_bytes: int
    read_bytes_by_buffer: Mapping[str, int] = field(hash=False)
    """Those reads by the name of the kernel's argument, where it is known."""
    global_written_bytes: int
    global_sectors: int
    ideal_global_sectors: int
    """What the same requests would touch if their bytes were contiguous and aligned."""
    shared_wavefronts: int
    ideal_shared_wavefronts: int
    """Without bank conflicts."""
    bytes_in_flight: int
    """On one SM: loaded or being copied, and not yet used."""
    thread_bytes_in_flight: int
    """One thread's share of that, without asynchronous copies."""
    instructions: int
    """PTX instructions, counted once for each warp that executes one."""
    sass_instructions: int
    """An estimate of the same for the machine code."""
    barriers: int
    """Block barriers, counted in the same way."""
    fences: Mapping[str, int] = field(hash=False)
    """Executions of each kind of MEMBAR in the SASS."""
    findings: tuple[Finding, ...]
    """The largest waste first."""
    lines: tuple[LineCounts, ...]
    """The counts of each source line, in the source's order."""
    source: Mapping[str, str] = field(compare=False)
    """The text of each file in `lines`, where it is known."""
    sass: tuple[tuple[int, str], ...] = field(compare=False)
    """The machine code, each instruction after its share of `sass_instructions`."""

    @property
    def sampled(self) -> bool:
        return self.sampled_blocks < prod(self.grid)

    def __str__(self) -> str:
        return launch_text(self)

    def __repr__(self) -> str:
        sampled = ", sampled" if self.sampled else ""
        return f"<LaunchProfile @{self.kernel}, grid {self.grid}, block {self.block}{sampled}>"

    def _repr_html_(self) -> str:
        return html_fragment([self])


class Profile(Sequence[LaunchProfile]):
    """The launches of one call, in order."""

    def __init__(self, launches: Iterable[LaunchProfile]) -> None:
        self._launches = tuple(launches)

    @overload
    def __getitem__(self, index: int) -> LaunchProfile: ...

    @overload
    def __getitem__(self, index: slice) -> "Profile": ...

    def __getitem__(self, index: int | slice) -> "LaunchProfile | Profile":
        return Profile(self._launches[index]) if isinstance(index, slice) else self._launches[index]

    def __len__(self) -> int:
        return len(self._launches)

    @property
    def sampled(self) -> bool:
        """Whether any launch ran only some of its blocks, which leaves the arrays unspecified."""
        return any(launch.sampled for launch in self)

    def to_json(self) -> str:
        launches = [_json_object(launch) for launch in self]
        return json.dumps({"sampled": self.sampled, "launches": launches}, indent=2) + "\n"

    def to_html(self) -> str:
        """A page with the annotated source, which needs no other file."""
        return html_page(self)

    def __str__(self) -> str:
        return profile_text(self)

    def __repr__(self) -> str:
        names = ", ".join(f"@{launch.kernel}" for launch in self) or "no launch"
        return f"<Profile of {names}{', sampled' if self.sampled else ''}>"

    def _repr_html_(self) -> str:
        return html_fragment(self)


def _json_position(position: Position | None) -> dict[str, object]:
    return {name: position and getattr(position, name) for name in ("file", "line", "column")}


def _json_object(launch: LaunchProfile) -> Mapping[str, object]:
    return {f.name: getattr(launch, f.name) for f in fields(launch) if f.compare} | {
        "sampled": launch.sampled,
        "findings": [
            {
                "cause": x.cause,
                **_json_position(x.position),
                "message": x.message,
                "advice": x.advice,
            }
            for x in launch.findings
        ],
        "lines": [
            _json_position(line.position) | {name: getattr(line, name) for name in COUNTS}
            for line in launch.lines
        ],
    }


def launch_profile(
    kernel: str,
    shape: LaunchShape,
    arch: Arch,
    cubin: bytes,
    ptx: str,
    counts: LaunchCounts,
    source: Mapping[str, str],
) -> LaunchProfile:
    """`cubin` is what ptxas made of `ptx` with `-lineinfo`; `source` has files' texts by name."""
    launch = Launch(kernel, shape, arch, cubin, ptx, counts)
    total, executions = launch.total, sass_executions(launch.code, launch.ptx)
    return LaunchProfile(
        kernel=kernel,
        arch=arch.name,
        grid=shape.grid,
        block=shape.block,
        sampled_blocks=counts.sampled_blocks,
        registers=launch.resources.registers,
        shared_bytes=launch.shared_bytes,
        spill_bytes=launch.spill_bytes,
        blocks_per_sm=launch.occupancy.blocks_per_sm,
        occupancy_limit=launch.occupancy.limit,
        resident_blocks=launch.resident_blocks,
        global_read_bytes=total.global_read_bytes,
        read_bytes_by_buffer=launch.read_bytes_by_buffer,
        global_written_bytes=total.global_written_bytes,
        global_sectors=total.global_sectors,
        ideal_global_sectors=total.ideal_global_sectors,
        shared_wavefronts=total.shared_wavefronts,
        ideal_shared_wavefronts=total.ideal_shared_wavefronts,
        bytes_in_flight=launch.bytes_in_flight,
        thread_bytes_in_flight=launch.thread_bytes_in_flight,
        instructions=total.instructions,
        sass_instructions=executions.total(),
        barriers=total.barriers,
        fences=launch.fences,
        findings=findings_of(launch),
        lines=launch.lines,
        source=dict(source),
        sass=tuple((executions[each], each.labelled_text) for each in launch.code),
    )
