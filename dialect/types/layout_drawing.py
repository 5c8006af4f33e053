"""A layout as a table of the tile's elements, for a terminal or a notebook."""

from collections.abc import Callable, Sequence
from html import escape
from math import prod

_MOST_ROWS, _MOST_COLUMNS = 64, 64

Inputs = Callable[[int], tuple[int, ...]]
"""From an element's number to its offset, or to its thread and register."""


def _cells(shape: Sequence[int], inputs: Inputs) -> tuple[list[list[tuple[int, ...]]], str]:
    """The top left corner, with leading axes taken together as rows; and what that leaves out."""
    rows, columns = prod(shape[:-1]), shape[-1]
    down, across = min(rows, _MOST_ROWS), min(columns, _MOST_COLUMNS)
    note = f"The first {down} x {across} of {rows} x {columns} elements."
    cells = [[inputs(row * columns + n) for n in range(across)] for row in range(down)]
    return cells, note if (down, across) != (rows, columns) else ""


def _label(cell: tuple[int, ...]) -> str:
    return str(cell[0]) if len(cell) == 1 else f"T{cell[0]}:{cell[1]}"


def as_text(shape: Sequence[int], inputs: Inputs) -> str:
    cells, note = _cells(shape, inputs)
    width = max(len(_label(cell)) for row in cells for cell in row)
    lines = [" ".join(_label(cell).rjust(width) for cell in row) for row in cells]
    return "\n".join([*lines, note] if note else lines)


def as_html(shape: Sequence[int], inputs: Inputs, caption: str) -> str:
    """A colour for each lane, darker in every other warp; or for each run of 8 offsets."""

    def drawn(cell: tuple[int, ...]) -> str:
        first, *others = cell
        number = first if others else first // 8
        colour = f"hsl({number % 32 * 79 % 360} 70% {88 - number // 32 % 2 * 14}%)"
        return f'<td style="background:{colour};color:#000;padding:1px 3px">{_label(cell)}</td>'

    cells, note = _cells(shape, inputs)
    rows = "".join(f"<tr>{''.join(map(drawn, row))}</tr>" for row in cells)
    return (
        f"<p><code>{escape(caption)}</code> {note}</p>"
        f'<table style="border-collapse:collapse;font:10px monospace">{rows}</table>'
    )
