import os
import re
from zlib import crc32

import pytest

from support import devices
from xdsl_nv import runtime
from xdsl_nv.runtime import MissingDependency
from xdsl_nv.runtime.cpu import build, simulation
from xdsl_nv.runtime.gpu.driver import Gpu

# One in so many of the tests on PTX is in `make test` too; fewer of the costly sweeps.
PTX_SAMPLE, PTX_SWEEP_SAMPLE = 32, 96

runtime.load = devices.load


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    """One for the run, which its workers share, and never the user's."""
    base = tmp_path_factory.getbasetemp()
    folder = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    os.environ["XDSL_NV_CACHE_DIR"] = str(folder / "cache")
    os.environ.pop("XDSL_NV_CACHE_MB", None)


@pytest.fixture(
    scope="session",
    params=["cpu", *devices.PTX_DEVICES, pytest.param("cuda", marks=pytest.mark.gpu)],
)
def device(request):
    return request.param


@pytest.fixture(scope="session", params=["cpu", *devices.PTX_DEVICES])
def simulated(request):
    """For tests that also look at faults, or at what is printed."""
    return request.param


@pytest.fixture(autouse=True)
def quick_builds(request, monkeypatch):
    """The long tests optimise a sweep on "cpu" and for sm_90a, unless it is a long one itself."""
    item = request.node
    is_optimised = request.config.getoption("--long") and not (
        item.get_closest_marker("long") or re.search("sm_80|sm_100a", item.name)
    )

    def build_quickly(header, text, cache, flags=()):
        """The simulator itself has no text."""
        return build.build_library(header, text, cache, [*flags, *["-O0"] * bool(text)])

    if item.get_closest_marker("sweep") and not is_optimised:
        monkeypatch.setattr(simulation, "build_library", build_quickly)


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        try:
            Gpu.open(None)
        except MissingDependency as error:
            pytest.skip(f"needs a GPU, but {error}")


def pytest_addoption(parser):
    parser.addoption("--long", metavar="PART/PARTS", help="run the long tests, or a part of them")


def pytest_collection_modifyitems(config, items):
    """A test keeps its part as others come and go, and a function's cases spread over all parts."""
    asked = config.getoption("--long")
    part, parts = map(int, (asked or "1/1").split("/"))

    def is_chosen(item):
        draw, number = divmod(crc32(item.nodeid.encode()), 1 << 16)
        is_marked, is_on_ptx = item.get_closest_marker("long"), "ptx:sm_" in item.name
        if asked:
            is_sweep = item.get_closest_marker("sweep") and "cpu" in item.name
            return (is_marked or is_on_ptx or is_sweep) and number % parts == part - 1
        sample = PTX_SWEEP_SAMPLE if item.get_closest_marker("sweep") else PTX_SAMPLE
        return not is_marked and not (is_on_ptx and draw % sample)

    config.hook.pytest_deselected(items=[item for item in items if not is_chosen(item)])
    items[:] = filter(is_chosen, items)
