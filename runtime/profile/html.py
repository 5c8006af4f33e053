"""A profile as HTML: each launch's figures and findings, and its annotated source."""

from collections.abc import Iterator, Sequence
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING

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

# A module may hold many kernels, so only the lines this near to one that ran are shown.
_CONTEXT = 12


def _text(text: str) -> str:
    return escape(printable(text))


def _explanation(finding: Finding) -> str:
    return f"<strong>{finding.cause.capitalize()}</strong>: {_text(finding.message)}."


def _findings(launch: "LaunchProfile") -> Iterator[str]:
    if not launch.findings:
        yield f"<p>{NO_FINDING}</p>"
        return
    yield "<ol>"
    for finding in launch.findings:
        yield f"<li>{_explanation(finding)}"
        if position := finding.position:
            yield f'<div class="place"><span>{_text(str(position))}</span> '
            yield f"<code>{_text(position.text.strip())}</code></div>"
        yield f"<div>Try: {_text(finding.advice)}.</div></li>"
    yield "</ol>"


def _source_lines(launch: "LaunchProfile", file: str, ran: dict[int, LineCounts]) -> dict[int, str]:
    shown = {number: line.position.text for number, line in ran.items()}
    if file in launch.source:
        texts = launch.source[file].removesuffix("\n").split("\n")
        near = {n + offset for n in ran if n for offset in range(-_CONTEXT, _CONTEXT + 1)}
        shown |= {number: text for number, text in enumerate(texts, 1) if number in near}
    return dict(sorted(shown.items()))


def _annotated(launch: "LaunchProfile", file: str) -> Iterator[str]:
    ran = {line.position.line: line for line in launch.lines if line.position.file == file}
    titles, most = columns(launch), max(line.instructions for line in launch.lines) or 1
    yield f'<div class="source"><table><thead><tr><th>{"</th><th>".join(titles)}</th><th>line</th>'
    yield f'<th class="code">{_text(file)}</th></tr></thead><tbody>'
    last = 0
    for number, text in _source_lines(launch, file, ran).items():
        blank = f'<td colspan="{len(titles) + 1}"></td>'
        if number > last + 1 and last:
            yield f'<tr class="idle">{blank}<td class="code">&#8942;</td></tr>'
        last, line = number, ran.get(number)
        findings = [
            finding
            for finding in launch.findings
            if finding.position and (finding.position.file, finding.position.line) == (file, number)
        ]
        yield f'<tr class="{"wasteful" if findings else "ran" if line else "idle"}">'
        for title in titles:
            if line and title == "instructions":
                share = f"{line.instructions / most:.0%}"
                yield f'<td class="bar" style="--share:{share}">{cell(line, title)}</td>'
            else:
                yield f"<td>{cell(line, title) if line else ''}</td>"
        code = _text(text.rstrip()) if number else "<em>code with no source line</em>"
        yield f'<td class="number">{number or ""}</td><td class="code">{code}</td></tr>'
        for finding in findings:
            yield f'<tr class="wasteful">{blank}<td class="note">{_explanation(finding)}</td></tr>'
    yield "</tbody></table></div>"


def _section(launch: "LaunchProfile") -> Iterator[str]:
    yield f"<section><h2>{_text(heading(launch))}</h2>"
    if launch.sampled:
        yield f'<p class="sampled"><strong>Sampled</strong>: {_text(sampling(launch))}.</p>'
    yield "<dl>"
    for title, row in facts(launch):
        yield f"<dt>{title}</dt><dd>{_text(row)}</dd>"
    yield "</dl>"
    yield from _findings(launch)
    for file in dict.fromkeys(line.position.file for line in launch.lines):
        yield from _annotated(launch, file)
    yield "</section>"


def _style() -> str:
    return f"<style>\n{Path(__file__).with_name('profile.css').read_text()}</style>"


def _body(launches: Sequence["LaunchProfile"]) -> str:
    sections = "\n".join(part for launch in launches for part in _section(launch))
    footer = CAVEAT if launches else NO_LAUNCH
    return f'<div class="xdsl-nv-profile">\n{sections}\n<p class="caveat">{footer}</p>\n</div>'


def html_fragment(launches: Sequence["LaunchProfile"]) -> str:
    """For a notebook, whose colours it takes and whose other output it leaves alone."""
    return f"{_style()}\n{_body(launches)}"


def html_page(launches: Sequence["LaunchProfile"]) -> str:
    names = ", ".join(dict.fromkeys(f"@{launch.kernel}" for launch in launches))
    kind = "Sampled profile" if any(launch.sampled for launch in launches) else "Profile"
    return f"""<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<title>{_text(f"{kind} of {names}" if names else kind)}</title>
{_style()}
</head>
<body style="margin: 1.5rem">
{_body(launches)}
</body>
</html>
"""
