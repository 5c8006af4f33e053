"""The counts of examples/suite at model sizes, from profiles. With a name, those of one case."""

import argparse
import tempfile
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from statistics import geometric_mean

from examples.suite.case import ROUTES, Case
from examples.suite.cases import CASES

from . import released
from .measure import try_each, verdict
from .suite_counts import ARCH, Counts, counts_of, misses, regressions
from .suite_profiles import Launches, as_released, in_triton, kernel_of, ours

_COLUMNS = {
    "launches": ("launches", "d"),
    "reads": ("reads", ".2f"),
    "sector_use": ("sectors", ".1%"),
    "wavefronts": ("wavefronts", ".2f"),
    "kib_in_flight": ("KiB in flight", ".1f"),
    "blocks": ("blocks", "d"),
    "waves": ("waves", ".2f"),
    "spill_bytes": ("spills", "d"),
    "instructions": ("SASS", ".1f"),
}
_MOST_INSTRUCTIONS = 1.15
"""Over Triton's, in any one case."""
_RIVAL = "rival"

_Rows = dict[str, Counts]
"""Of one case: for each route, and for the rival if it has one."""


def _print_cells(label: str, cells: Sequence[str], rest: str = "") -> None:
    widths = (max(len(title), 6) + 2 for title, _ in _COLUMNS.values())
    row = "".join(cell.rjust(width) for cell, width in zip(cells, widths, strict=True))
    print(f"  {label:28}{row}  {rest}".rstrip(), flush=True)


def _print_titles() -> None:
    _print_cells("! marks a miss", [f"{title} " for title, _ in _COLUMNS.values()])


def _print_counts(label: str, counts: Counts, missed: Iterable[str] = (), rest: str = "") -> None:
    cells = [
        f"{getattr(counts, field):{form}}{'!' if field in missed else ' '}"
        for field, (_, form) in _COLUMNS.items()
    ]
    _print_cells(label, cells, rest)


class Table:
    """Default calls stand beside Triton, and general kernels beside the last release."""

    def __init__(self, is_general: bool) -> None:
        self._is_general, self._rows, self._met = is_general, 0, 0
        self._ratios: dict[str, list[float]] = {route: [] for route in ROUTES}
        self._worse: list[str] = []
        self._compared = 0
        _print_titles()

    def add(self, case: Case, rows: _Rows) -> None:
        rival = rows.get(_RIVAL)
        for route in filter(rows.__contains__, ROUTES):
            counts, missed, rest = rows[route], misses(case, rows[route]), ""
            if rival and not self._is_general:
                self._ratios[route].append(ratio := counts.instructions / rival.instructions)
                missed |= {"instructions"} if ratio > _MOST_INSTRUCTIONS else set()
                rest = f"{ratio:.2f}x Triton's"
            elif rival and route == "loops":
                self._compared += 1
                if worse := regressions(counts, rival):
                    self._worse.append(case.name)
                    rest = f"WORSE: {', '.join(_COLUMNS[field][0] for field in worse)}"
            self._rows, self._met = self._rows + 1, self._met + (not missed)
            _print_counts(f"{case.name}, {route}", counts, missed, rest)
        if rival:
            _print_counts(f"  at {released.COMMIT}" if self._is_general else "  in Triton", rival)

    def print_totals(self) -> None:
        print(f"  {self._met} of {self._rows} rows meet every aim.")
        for route, ratios in self._ratios.items():
            if ratios:
                mean = verdict(geometric_mean(ratios), 1.0)
                print(f"  SASS over Triton's, {route}, geometric mean of {len(ratios)}: {mean}")
        if self._compared:
            names = f"{', '.join(self._worse)} (MISSED)" if self._worse else "none (met)"
            print(f"  Of {self._compared}, worse than at {released.COMMIT}: {names}")


def _profiles(
    case: Case, routes: Sequence[str], is_general: bool, rival: Callable[[Case], Launches] | None
) -> dict[str, Launches]:
    found = {route: ours(case, route, is_general) for route in routes}
    return found | ({_RIVAL: launches} if rival and (launches := rival(case)) else {})


def _counts(case: Case, profiles: dict[str, Launches]) -> _Rows:
    return {who: counts_of(case, case.model, launches) for who, launches in profiles.items()}


def _rows(name: str, is_general: bool, rival: Callable[[Case], Launches] | None) -> _Rows:
    return _counts(CASES[name], _profiles(CASES[name], ROUTES, is_general, rival))


def _rival(is_general: bool, folder: str) -> Callable[[Case], Launches] | None:
    if not is_general:
        return in_triton
    if released.unpack(Path(folder)):
        return partial(as_released, folder=Path(folder))
    print(f"  There is no comparison with {released.COMMIT}, which git's history here lacks.")
    return None


def main(names: Sequence[str] = tuple(CASES)) -> None:
    titles = {False: "the variants that a default call takes", True: "the general kernels"}
    rows = {f"{name} ({title})": (name, key) for key, title in titles.items() for name in names}
    print(f"\nexamples/suite on {ARCH}. These are counts, not times.")
    print("Reads are over the large operands' bytes, and SASS instructions are for each element.")
    pool = ProcessPoolExecutor(mp_context=get_context("spawn"))
    with tempfile.TemporaryDirectory() as folder, pool:
        rivals = {is_general: _rival(is_general, folder) for is_general in titles}
        jobs = {label: pool.submit(_rows, n, key, rivals[key]) for label, (n, key) in rows.items()}
        tables: dict[bool, Table] = {}

        def add(label: str) -> None:
            name, is_general = rows[label]
            if is_general not in tables:
                print(f"\nWith {titles[is_general]}")
                tables[is_general] = Table(is_general)
            try:
                tables[is_general].add(CASES[name], jobs[label].result())
            finally:
                if name == names[-1]:
                    tables[is_general].print_totals()

        try_each(rows, add)


def _print_launches(who: str, launches: Launches, dump: bool) -> None:
    for launch in launches:
        print(
            f"  {who}: @{launch.kernel}, grid {launch.grid}, block {launch.block}, "
            f"{launch.registers} registers, {launch.shared_bytes} B shared"
        )
        if dump:
            print(launch, *(f"{count:12,}  {text}" for count, text in launch.sass), sep="\n")


def show(name: str, route: str | None, general: bool, rival: bool, dump: bool, check: bool) -> None:
    case, routes = CASES[name], [route] if route else ROUTES
    with tempfile.TemporaryDirectory() as folder:
        profiles = _profiles(case, routes, general, _rival(general, folder) if rival else None)
    Table(general).add(case, _counts(case, profiles))
    for who, launches in profiles.items():
        _print_launches(who, launches, dump)
    for each in routes if check else ():
        case.check(kernel_of(case, each, general), each, case.moderate)
        print(f"  {each}: matches NumPy at {' x '.join(map(str, case.moderate))}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.schedules", description=__doc__)
    parser.add_argument("name", choices=CASES, metavar="NAME", help=", ".join(CASES))
    parser.add_argument("--route", choices=ROUTES, help="by default, both")
    parser.add_argument("--general", action="store_true", help="without variants")
    parser.add_argument("--rival", action="store_true", help="also Triton, or the last release")
    parser.add_argument("--dump", action="store_true", help="print the profile, and the SASS")
    parser.add_argument("--check", action="store_true", help="compare with NumPy, at a lesser size")
    show(**vars(parser.parse_args()))
