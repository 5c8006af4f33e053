import os
from zlib import crc32

import pytest

from support import devices
from xdsl_nv import runtime
from xdsl_nv.runtime import MissingDependency
from xdsl_nv.runtime.gpu.driver import Gpu

# One in so many of the tests on PTX is in `make test` too.
PTX_SAMPLE = 16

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
            return (is_marked or is_on_ptx) and number % parts == part - 1
        return not is_marked and not (is_on_ptx and draw % PTX_SAMPLE)

    config.hook.pytest_deselected(items=[item for item in items if not is_chosen(item)])
    items[:] = filter(is_chosen, items)
