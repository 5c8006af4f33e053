"""Loading a program in a new process, with and without an entry in the disk cache."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from .measure import QUANTIZE, verdict

_LOAD = """
import sys, time
from pathlib import Path
from xdsl_nv.runtime import load
start = time.perf_counter()
program = load(Path(sys.argv[1]), sys.argv[2])
program[next(iter(program))]
print(time.perf_counter() - start)
"""


def seconds(program: Path, device: str, cache: Path) -> tuple[float, float]:
    """From the start of Python to its exit, and of `load` alone."""
    environment = os.environ | {"XDSL_NV_CACHE_DIR": str(cache), "XDSL_NV_CACHE_MB": ""}
    start = time.perf_counter()
    alone = subprocess.check_output([sys.executable, "-c", _LOAD, program, device], env=environment)
    return time.perf_counter() - start, float(alone)


def compare(program: Path, device: str, simulator: Path, at_least: float | None) -> None:
    cache = shutil.copytree(simulator, simulator.with_name(f"{program.stem}-{device}"))
    misses = seconds(program, device, cache)
    hits = map(median, zip(*(seconds(program, device, cache) for _ in range(5)), strict=True))
    for part, miss, hit in zip(("process", "load"), misses, hits, strict=True):
        ratio = verdict(miss / hit, at_least=at_least) if at_least else f"{miss / hit:.1f}x"
        name = f"{program.stem:10}{device:5}{part:9}"
        print(f"  {name}miss {miss:6.2f} s, hit {hit:4.2f} s, faster by {ratio}")


def main() -> None:
    print("\nThe disk cache, in a new process")
    with tempfile.TemporaryDirectory() as parent:
        # The simulator is built once for a machine, so it is no part of a miss.
        empty, simulator = Path(parent, "empty.mlir"), Path(parent, "simulator")
        empty.write_text("nv.kernel @k() {}")
        seconds(empty, "cpu", simulator)
        compare(QUANTIZE, "cpu", simulator, None)
        if not (data := os.environ.get("XDSL_NV_TEST_DATA")):
            return print("  gpt2x12 is skipped, since XDSL_NV_TEST_DATA is not set")
        for device in ("cpu", "ptx"):
            compare(Path(data, "programs/gpt2x12.mlir"), device, simulator, 10)


if __name__ == "__main__":
    main()
