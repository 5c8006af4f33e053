"""The counts of examples/suite at model sizes, from profiles. With a name, those of one case."""

import argparse
from collections.abc import Sequence

from examples.suite.case import ROUTES, Case
from examples.suite.cases import CASES
from xdsl_nv.runtime import LaunchProfile

from .suite_counts import ARCH, Counts, counts_of, misses

_COLUMNS = {
    "launches": ("launches", "d"),
    "reads": ("reads", ".2f"),
    "sector_use": ("sectors", ".0%"),
    "wavefronts": ("wavefronts", ".2f"),
    "kib_in_flight": ("KiB in flight", ".0f"),
    "blocks": ("blocks", "d"),
    "waves": ("waves", ".2f"),
    "spill_bytes": ("spills", "d"),
    "instructions": ("SASS", ".1f"),
}


def _options(is_general: bool) -> dict[str, object]:
    """With fast-math, since Triton approximates by default."""
    return {"arch": ARCH, "fast_math": True} | ({"variants": False} if is_general else {})


def profile(case: Case, route: str, is_general: bool = False) -> Sequence[LaunchProfile]:
    kernel = case.load(route, "ptx", **_options(is_general))
    return case.call(kernel.profile, route, case.model, case.zeros(case.model))


def _print_cells(label: str, cells: Sequence[str], rest: str = "") -> None:
    widths = (max(len(title), 6) + 2 for title, _ in _COLUMNS.values())
    row = "".join(cell.rjust(width) for cell, width in zip(cells, widths, strict=True))
    print(f"  {label:28}{row}  {rest}".rstrip(), flush=True)


def print_titles(rest: str = "") -> None:
    _print_cells("! marks a miss", [f"{title} " for title, _ in _COLUMNS.values()], rest)


def print_counts(label: str, counts: Counts, missed: set[str], rest: str = "") -> None:
    cells = [
        f"{getattr(counts, field):{form}}{'!' if field in missed else ' '}"
        for field, (_, form) in _COLUMNS.items()
    ]
    _print_cells(label, cells, rest)


def _print_launches(launches: Sequence[LaunchProfile], dump: bool) -> None:
    for launch in launches:
        print(
            f"      @{launch.kernel}: grid {launch.grid}, block {launch.block}, {launch.registers} "
            f"registers, {launch.shared_bytes} B shared, {launch.bytes_in_flight} B in flight"
        )
        if dump:
            print(launch, *(f"{count:12,}  {text}" for count, text in launch.sass), sep="\n")


def show(name: str, route: str | None, general: bool, dump: bool, check: bool) -> None:
    case = CASES[name]
    print_titles()
    for each in [route] if route else case.sources:
        launches = profile(case, each, general)
        counts = counts_of(case, case.model, launches)
        print_counts(f"{name}, {each}", counts, misses(case, counts))
        _print_launches(launches, dump)
        if check:
            case.check(case.load(each, "ptx", **_options(general)), each, case.moderate)
            print(f"      matches NumPy at {' x '.join(map(str, case.moderate))}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.schedules", description=__doc__)
    parser.add_argument("name", choices=CASES, metavar="NAME", help=", ".join(CASES))
    parser.add_argument("--route", choices=ROUTES, help="by default, both")
    parser.add_argument("--general", action="store_true", help="without variants")
    parser.add_argument("--dump", action="store_true", help="print the profile, and the SASS")
    parser.add_argument("--check", action="store_true", help="compare with NumPy, at a lesser size")
    show(**vars(parser.parse_args()))
