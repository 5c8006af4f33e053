"""Rewrites the table that ends docs/upstream.md from the conversion's own rules."""

from itertools import groupby
from pathlib import Path

from xdsl_nv.passes.convert.converter import RULES

PAGE = Path(__file__).parents[1] / "docs/upstream.md"
HEAD = "| Dialect | Ops |\n| --- | --- |\n"


def updated() -> str:
    names = sorted(name.split(".", 1) for name in RULES if not name.endswith("*"))
    rows = (
        f"| `{dialect}` | {', '.join(f'`{op}`' for _, op in ops)} |\n"
        for dialect, ops in groupby(names, lambda name: name[0])
    )
    return PAGE.read_text().partition(HEAD)[0] + HEAD + "".join(rows)


if __name__ == "__main__":
    PAGE.write_text(updated())
