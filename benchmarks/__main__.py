"""`python -m benchmarks [name ...]`."""

import argparse
import subprocess
import sys

from .measure import ROOT

NAMES = (
    "compile_time",
    "profiles",
    "pass_time",
    "pass_scaling",
    "cpu_run",
    "ptx_run",
    "cache",
    "packed_instructions",
    "schedules",
    "suite_compile_time",
    "dispatch",
    "gemm_compile_time",
    "tile_kernels",
    "mma_loops",
    "whole_programs",
    "python_kernels",
    "torch_models",
)


def passes(name: str) -> bool:
    """Each has its own process, so that neither its crash nor its settings reach the next."""
    code = f"from {__package__}.{name} import main; main()"
    return subprocess.call([sys.executable, "-u", "-c", code], cwd=ROOT) == 0


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(NAMES)} (the default), or gpu")
    names = parser.parse_args().names or NAMES
    if unknown := [name for name in names if name not in (*NAMES, "gpu")]:
        parser.error(f"there is no benchmark {unknown[0]}; choose from {', '.join(NAMES)} or gpu")
    if failed := [name for name in names if not passes(name)]:
        sys.exit(f"These benchmarks failed: {', '.join(failed)}")
