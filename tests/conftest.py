import os
from zlib import crc32

import pytest

from xdsl_nv.runtime import MissingDependency
from xdsl_nv.runtime.driver import Gpu


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    """One for the run, which its workers share, and never the user's."""
    base = tmp_path_factory.getbasetemp()
    folder = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    os.environ["XDSL_NV_CACHE_DIR"] = str(folder / "cache")
    os.environ.pop("XDSL_NV_CACHE_MB", None)


@pytest.fixture(scope="session", params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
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
        is_long = item.get_closest_marker("long") is not None
        return is_long == bool(asked) and crc32(item.nodeid.encode()) % parts == part - 1

    config.hook.pytest_deselected(items=[item for item in items if not is_chosen(item)])
    items[:] = filter(is_chosen, items)
