"""A profile as plain text."""

import textwrap
from collections.abc import Sequence
from pathlib import PurePath
from typing import TYPE_CHECKING

from ...dialect.errors import counted
from .counts import LineCounts
from .findings import Finding
from .summary import (
    CAVEAT,
    NO_FINDING,
    NO_LAUNCH,
    cell,
    columns,
    facts,
    heading,
    printable,
    sampling,
)

if TYPE_CHECKING:
    from .report import LaunchProfile

_WIDTH = 100
_SHOWN_LINES = 8
_SHOWN_SOURCE = 48


def _shortened(text: str, width: int) -> str:
    text = printable(text).strip()
    return text if len(text) <= width else f"{text[: width - 3]}..."


def _wrapped(text: str) -> str:
    return textwrap.fill(text, _WIDTH, initial_indent=" " * 5, subsequent_indent=" " * 5)


def _finding(rank: int, finding: Finding) -> list[str]:
    position = finding.position
    rows = [f"{rank:3}. {f'{printable(str(position))}: ' if position else ''}{finding.cause}"]
    if position and position.text.strip():
        rows.append(f"     | {_shortened(position.text, _WIDTH - 7)}")
    message = f"{finding.message[0].upper()}{finding.message[1:]}."
    return [*rows, _wrapped(message), _wrapped(f"Try: {finding.advice}.")]


def _busiest(launch: "LaunchProfile") -> list[LineCounts]:
    """The lines with the largest share of any count, in the source's order."""

    def share(line: LineCounts) -> float:
        names = "instructions", "global_sectors", "shared_wavefronts", "barriers"
        return max(getattr(line, name) / max(getattr(launch, name), 1) for name in names)

    chosen = sorted(launch.lines, key=share, reverse=True)[:_SHOWN_LINES]
    return [line for line in launch.lines if line in chosen and share(line) >= 0.02]


def _table(launch: "LaunchProfile") -> list[str]:
    lines, titles = _busiest(launch), columns(launch)
    has_one_file = len({line.position.file for line in launch.lines}) == 1
    rows = [["line", *titles, ""]]
    for line in lines:
        position = line.position
        file = "" if has_one_file else f"{printable(PurePath(position.file).name)}:"
        source = _shortened(position.text, _SHOWN_SOURCE)
        rows.append([f"{file}{position.line or '?'}", *(cell(line, t) for t in titles), source])
    widths = [max(len(row[n]) for row in rows) for n in range(len(titles) + 1)]
    table = [f"  {'  '.join(map(str.rjust, row, [*widths, 0]))}".rstrip() for row in rows]
    if hidden := len(launch.lines) - len(lines):
        table.append(
            f"  Not shown: {counted(hidden, 'line')} with less work. The HTML page has them all."
        )
    return table


def launch_text(launch: "LaunchProfile") -> str:
    described = [("Sampled", sampling(launch))] if launch.sampled else []
    described += facts(launch)
    parts = [[heading(launch), *(f"  {title:15}{row}" for title, row in described)]]
    parts += [_finding(rank, finding) for rank, finding in enumerate(launch.findings, 1)]
    if not launch.findings:
        parts.append([f"  {NO_FINDING}"])
    if launch.instructions:
        parts.append(_table(launch))
    return "\n\n".join("\n".join(part) for part in parts)


def profile_text(launches: Sequence["LaunchProfile"]) -> str:
    return "\n\n".join([*map(launch_text, launches), CAVEAT]) if launches else NO_LAUNCH
