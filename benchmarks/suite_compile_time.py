"""How long examples/suite takes to compile, beside Triton. The machine must be idle."""

import argparse
from collections.abc import Callable, Collection, Sequence
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from types import SimpleNamespace

from examples.suite.case import ROUTES, Case
from examples.suite.cases import CASES
from xdsl_nv.dialect import Arch
from xdsl_nv.runtime.compile.cache import Cache
from xdsl_nv.runtime.compile.inputs import snapshot
from xdsl_nv.runtime.gpu.module import GpuBackend
from xdsl_nv.runtime.loader import Loader, Settings

from .measure import cpu_seconds, medians, triton_without_cache, try_each, verdict
from .rivals.launch import Launch
from .rivals.suite import SUITE_RIVALS, launches_of
from .suite_counts import ARCH
from .suite_profiles import ours

_ROUNDS = 5


def _compile(text: str, fast_math: bool, launched: Collection[str]) -> None:
    """What `load` and a first call do on a GPU, but for handing the cubins to the driver."""
    cache, gpu = Cache.from_environment(False), SimpleNamespace(arch=Arch.named(ARCH), target=ARCH)
    settings = Settings(ARCH, None, fast_math, True, False, False, scheduled=True)
    loader = Loader(snapshot(text), settings, GpuBackend(True, gpu, cache), cache)
    image, units = loader.load_units()
    for name in filter(image.deferred.__contains__, launched):
        units += loader.part(name).load_units()[1]
    assert set(launched) <= {name for unit in units for name in unit.abi}


def _ours(case: Case, route: str) -> Callable[[], None]:
    source, launched = case.source(route), {launch.kernel for launch in ours(case, route)}
    text = source.read_text() if isinstance(source, Path) else str(source)
    return partial(_compile, text, case.fast_math, launched)


def _in_triton(launches: Sequence[Launch]) -> None:
    for launch in launches:
        launch.simulated()


def main(names: Sequence[str] = tuple(SUITE_RIVALS)) -> None:
    print(f"\nexamples/suite from text to the cubins of one call for {ARCH}, beside Triton")
    print(f"CPU time with no cache, as the median of {_ROUNDS} when warm")
    ratios: dict[str, list[float]] = {route: [] for route in ROUTES}

    def compare(name: str) -> None:
        case = CASES[name]
        compilers = {route: _ours(case, route) for route in ROUTES}
        compilers["Triton"] = partial(_in_triton, launches_of(name, case.zeros(case.model)))
        times = medians(compilers, _ROUNDS, cpu_seconds)
        for route in ROUTES:
            ratios[route].append(times[route] / times["Triton"])
        cells = (f"{r} {times[r] * 1000:5.0f} ms ({ratios[r][-1]:.2f}x)" for r in ROUTES)
        print(f"  {name:22}Triton {times['Triton'] * 1000:5.0f} ms, {', '.join(cells)}", flush=True)

    try:
        with triton_without_cache():
            try_each(names, compare)
    finally:
        for route in filter(ratios.get, ROUTES):
            mean = verdict(geometric_mean(ratios[route]), 1.0)
            print(f"  {route}, geometric mean of {len(ratios[route])}: {mean}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog=f"python -m {__spec__.name}", description=__doc__)
    parser.add_argument("name", choices=SUITE_RIVALS, metavar="NAME", help=", ".join(SUITE_RIVALS))
    main([parser.parse_args().name])
