"""Runs the benchmarks that need a GPU, carrying on past one that fails, crashes or hangs."""

import argparse
import faulthandler
import json
import math
import sys
import time
import traceback
from collections.abc import Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from pkgutil import resolve_name

from examples.suite.cases import CASES
from xdsl_nv.runtime import MissingDependency, load, time_kernel
from xdsl_nv.runtime.files import write_atomically
from xdsl_nv.runtime.gpu.driver import Gpu

from .measure import ROOT, Figures
from .suite_report import PREFIX, report

_LONGEST_SECONDS = 150
_MODELS = "models/"
_MODELS_PATIENCE = 10
"""A whole model is compiled three times, and so may take this many times as long."""
_DRAWING = ROOT / "build/suite.svg"

# The most informative first. Each is a function and its arguments; only the process that runs it
# imports it, so that a missing library fails no other.
BENCHMARKS: dict[str, tuple[str, ...]] = {
    "empty_kernel": ("benchmarks.gpu:empty_kernel",),
    "quantize": ("benchmarks.gpu_kernels:bandwidth",),
    **{
        f"tiles/{name}_{size}": (f"benchmarks.gpu_tiles:{name}", str(size))
        for name, sizes in {"matmul": (8192, 4096, 2048), "attention": (16384, 4096, 1024)}.items()
        for size in sizes
    },
    "gemm_sm90": ("benchmarks.gpu_pipelines:gemm", "gemm_sm90"),
    "gemm_sm80": ("benchmarks.gpu_pipelines:gemm", "gemm_sm80"),
    "tma_copy": ("benchmarks.gpu_pipelines:copy",),
    "launch_cost": ("benchmarks.gpu_kernels:launch_cost",),
    **{f"{PREFIX}{name}": ("benchmarks.gpu_suite:measure", name) for name in CASES},
    "nearest": ("benchmarks.gpu_kernels:nearest_neighbours",),
    **{
        f"{_MODELS}{name}_{mode}": ("benchmarks.gpu_torch_models:measure", name, mode)
        for mode in ("inference", "training")
        for name in ("gpt2", "llama", "bert", "vit", "resnet")
    },
}


def empty_kernel() -> Figures:
    """The part of every other time that is not the kernel's work."""
    seconds = time_kernel(load("nv.kernel @empty() {}", "cuda")["empty"])
    print(f"  {seconds * 1e6:.1f} us")
    return {"seconds": {"xdsl-nv": seconds}}


def _measure(limit: float, function: str, *arguments: str) -> Figures:
    # Unlike a signal's handler, this also ends a process that is stuck in the driver.
    faulthandler.dump_traceback_later(limit, exit=True)
    try:
        return resolve_name(function)(*arguments)
    finally:
        faulthandler.cancel_dump_traceback_later()
        sys.stdout.flush()


def run_each(
    benchmarks: Mapping[str, tuple[str, ...]], seconds: float, longest: float = _LONGEST_SECONDS
) -> Iterator[tuple[str, Figures]]:
    """Those that begin within `seconds`. They share a process, which is replaced after a failure,
    since a kernel's fault spoils the CUDA context for good.
    """
    deadline = time.monotonic() + seconds
    new_process = partial(ProcessPoolExecutor, 1, get_context("spawn"))
    process = new_process()
    for name, benchmark in benchmarks.items():
        if (left := deadline - time.monotonic()) <= 0:
            break
        print(name, flush=True)
        limit = longest * (_MODELS_PATIENCE if name.startswith(_MODELS) else 1)
        try:
            figures = process.submit(_measure, min(left, limit), *benchmark).result()
            result = {"outcome": "passed" if figures else "skipped", "figures": figures}
        except Exception as error:
            traceback.print_exception(error.__cause__ or error)
            result = {"outcome": "failed", "message": repr(error)}
            process.shutdown()
            process = new_process()
        yield name, result
    process.shutdown()


def main(seconds: float = math.inf, output: Path | None = None, drawing: Path = _DRAWING) -> None:
    try:
        print(f"\nOn {(gpu := Gpu.open(None).name)}")
    except MissingDependency as error:
        print(f"The GPU benchmarks are skipped: {error}.")
        return
    results: dict[str, Figures] = {name: {"outcome": "not run"} for name in BENCHMARKS}
    for name, result in run_each(BENCHMARKS, seconds):
        results[name] = result
        if output:
            write_atomically(output, json.dumps(results, indent=1).encode())
    report(results, gpu, drawing)
    if failed := [name for name, result in results.items() if result["outcome"] == "failed"]:
        sys.exit(f"These benchmarks failed: {', '.join(failed)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu", description=__doc__)
    parser.add_argument("--seconds", type=float, default=math.inf, help="stop after this long")
    parser.add_argument("--output", type=Path, help="a JSON file for the figures")
    parser.add_argument("--drawing", type=Path, default=_DRAWING, help="an SVG file for the suite")
    main(**vars(parser.parse_args()))
