"""Loading quantize.mlir from its text, with and without an entry in the disk cache."""

import os
import shutil
import tempfile
from collections.abc import Callable

from xdsl_nv.lowering import CudaOptions
from xdsl_nv.runtime import load
from xdsl_nv.runtime.compile.cache import Cache
from xdsl_nv.runtime.compile.compiler import compile_cached
from xdsl_nv.runtime.compile.source import read

from .measure import QUANTIZE, medians, verdict


def cubin() -> None:
    """All that loading on a GPU does before it calls the driver."""
    compile_cached(read(QUANTIZE), CudaOptions(), True, "sm_90", Cache.from_environment())


def compare(name: str, function: Callable[[], object], folder: str) -> None:
    def miss() -> None:
        shutil.rmtree(folder, ignore_errors=True)
        function()

    times = medians({"miss": miss, "hit": function}, 15)
    print(
        f"  {name:8}miss {times['miss'] * 1000:6.1f} ms, hit {times['hit'] * 1000:4.1f} ms, "
        f"faster by {verdict(times['miss'] / times['hit'], at_least=5)}"
    )


def main() -> None:
    print("\nThe disk cache")
    with tempfile.TemporaryDirectory() as parent:
        folder = os.environ["XDSL_NV_CACHE_DIR"] = f"{parent}/cache"
        compare("CPU", lambda: load(QUANTIZE, "cpu"), folder)
        compare("cubin", cubin, folder)
        del os.environ["XDSL_NV_CACHE_DIR"]
