import os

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
