"""Sums up the suite's times on a GPU, and draws them."""

from collections.abc import Iterator, Mapping
from html import escape
from math import ceil
from pathlib import Path
from statistics import geometric_mean
from typing import TypeAlias

from .measure import Figures, verdict

PREFIX = "suite/"
SHARE_OF_COPY = 0.95
_OURS, _RIVALS = ("loops", "linalg"), ("torch.compile", "Triton")
_COLOURS = dict(zip(_OURS + _RIVALS, ("#0072b2", "#56b4e9", "#e69f00", "#999999"), strict=True))
_LEFT, _TOP, _PLOT, _BAR, _GAP, _MARGIN = 160, 76, 560, 10, 12, 50

Times: TypeAlias = Mapping[str, Mapping[str, float]]
"""For each case, the seconds of each implementation that ran."""


def times_in(results: Mapping[str, Figures]) -> Times:
    return {
        name.removeprefix(PREFIX): result["figures"]["seconds"]
        for name, result in results.items()
        if name.startswith(PREFIX) and result["outcome"] == "passed"
    }


def summary(times: Times) -> Iterator[str]:
    """Each geometric mean is over the cases that both sides ran."""
    for route in _OURS:
        for other, aim in {"copy": SHARE_OF_COPY, **dict.fromkeys(_RIVALS, 1)}.items():
            if speeds := [each[other] / each[route] for each in times.values() if other in each]:
                mean = verdict(geometric_mean(speeds), at_least=aim)
                yield f"The speed of {route} over {other}, geometric mean of {len(speeds)}: {mean}"


def _text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}"{style and f" {style}"}>{escape(words)}</text>'


def _bar(x: float, y: float, width: float, who: str, title: str) -> str:
    place = f'x="{x}" y="{y}" width="{width:.1f}" height="{_BAR - 1}"'
    return f'<rect {place} fill="{_COLOURS[who]}"><title>{escape(title)}</title></rect>'


def _shapes(times: Times, gpu: str, bottom: int) -> Iterator[str]:
    shares = {
        name: {who: each["copy"] / each[who] for who in _COLOURS if who in each}
        for name, each in times.items()
    }
    quarters = ceil(4 * max(1, *(max(each.values()) for each in shares.values())))
    scale = _PLOT * 4 / quarters
    yield _text(10, 22, f"Bandwidth as a share of a device copy's, on {gpu}", 'font-size="15"')
    for number, who in enumerate(_COLOURS):
        yield _bar(_LEFT + 120 * number, 36, 14, who, who) + _text(
            _LEFT + 120 * number + 19, 45, who
        )
    for quarter in range(quarters + 1):
        x = _LEFT + quarter / 4 * scale
        yield f'<path d="M{x:.1f} {_TOP - 4}V{bottom}" stroke="#ddd"/>'
        yield _text(x, _TOP - 9, f"{quarter / 4:.0%}", 'text-anchor="middle"')
    aim = _LEFT + SHARE_OF_COPY * scale
    yield f'<path d="M{aim:.1f} {_TOP - 4}V{bottom}" stroke="#000" stroke-dasharray="3"/>'
    yield _text(aim, bottom + 14, f"the aim, {SHARE_OF_COPY:.0%}", 'text-anchor="middle"')
    for row, (name, each) in enumerate(shares.items()):
        top = _TOP + row * (len(_COLOURS) * _BAR + _GAP)
        yield _text(_LEFT - 8, top + 2 * _BAR + 4, name, 'text-anchor="end"')
        for who, share in each.items():
            y = top + [*_COLOURS].index(who) * _BAR
            yield _bar(
                _LEFT, y, share * scale, who, f"{name}, {who}: {times[name][who] * 1e6:.1f} us"
            )
            yield _text(_LEFT + share * scale + 4, y + 8, f"{share:.0%}", 'font-size="9"')


def drawing(times: Times, gpu: str) -> str:
    """An SVG with a group of bars for each case."""
    bottom = _TOP + len(times) * (len(_COLOURS) * _BAR + _GAP)
    size = f'width="{_LEFT + _PLOT + _MARGIN}" height="{bottom + 24}"'
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    )
    paper = '<rect width="100%" height="100%" fill="#fff"/>'
    return "\n".join((head, paper, *_shapes(times, gpu, bottom), "</svg>\n"))


def report(results: Mapping[str, Figures], gpu: str, path: Path) -> None:
    if times := times_in(results):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(drawing(times, gpu))
        print(*summary(times), f"The suite is drawn in {path}", sep="\n")
