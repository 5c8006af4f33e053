"""Twelve layers of GPT-2 beside IREE, and how compiling grows with a program's size."""

import csv
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import median
from typing import NamedTuple

from .measure import ROOT, verdict

_ARCH, _ROUNDS = "sm_80", 3
_LAYER = """
  %m{1} = linalg.matmul ins(%h{0}, %w : !t, !t) outs(%zero : !t) -> !t
  %s{1} = linalg.add ins(%m{1}, %h{0} : !t, !t) outs(%w : !t) -> !t
  %e{1} = linalg.tanh ins(%s{1} : !t) outs(%w : !t) -> !t
  %h{1} = linalg.mul ins(%e{1}, %s{1} : !t, !t) outs(%w : !t) -> !t"""


class _Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    output: str


def _run(command: Sequence[str | Path]) -> _Cost:
    """In a new process, with Python's bytecode cached as it is once a package is installed."""
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    output = subprocess.check_output(command, cwd=ROOT, env=environment, text=True)
    seconds, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    return _Cost(seconds, sum(after[:2]) - sum(before[:2]), output)


def _ours(path: Path) -> list[str | Path]:
    return [sys.executable, "-m", __name__, path]


def _compile(path: Path) -> None:
    """From text to cubins, as `load` does for a GPU. Prints what the program has."""
    from xdsl_nv import dialect as nv
    from xdsl_nv.lowering import CudaOptions
    from xdsl_nv.passes.host.ownership import base_of
    from xdsl_nv.runtime.compile.compiler import compile_units
    from xdsl_nv.runtime.compile.source import read

    cubins = compile_units(program := read(path), CudaOptions(_ARCH))
    abi = {k.stands_for or k.name: k for cubin in cubins for k in cubin.abi.values()}
    ops = list(program.module.walk())
    returned = {base_of(v) for op in ops if isinstance(op, nv.HostReturnOp) for v in op.operands}
    own = (op for op in ops if isinstance(op, nv.HostAllocOp) and op.result not in returned)
    counts = {
        "kernels": len(abi),
        "launches": sum(1 + len(abi[op.text].then) for op in ops if isinstance(op, nv.LaunchOp)),
        "temporaries": sum(
            op.memref.element_count() * nv.layout_of(op.memref.element_type).size for op in own
        ),
        "kilobytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss,
    }
    print(json.dumps(counts), flush=True)


def _beside_iree(path: Path, folder: Path) -> None:
    iree = [
        *(Path(sys.executable).with_name("iree-compile"), path, "-o", folder / "out.vmfb"),
        *("--iree-hal-target-device=cuda", f"--iree-cuda-target={_ARCH}"),
        "--iree-scheduling-dump-statistics-format=csv",
        f"--iree-scheduling-dump-statistics-file={folder / 'counts.csv'}",
    ]
    ours, theirs = zip(*[(_run(_ours(path)), _run(iree)) for _ in range(_ROUNDS + 1)], strict=True)
    print(f"\n{path.name} for {_ARCH}: ours to cubins, and IREE to PTX, in new processes")
    for name, aim in (("seconds", 1.0), ("cpu_seconds", None)):
        a, b = (median(getattr(cost, name) for cost in costs[1:]) for costs in (ours, theirs))
        print(f"  {name:12}{a:8.2f}{b:8.2f}  {verdict(a / b, aim)}")
    rows = (
        line for line in (folder / "counts.csv").read_text().splitlines() if line[:1] not in ";"
    )
    counts, peer = json.loads(ours[0].output), next(csv.DictReader(rows))
    for name, column, aim in (
        ("kernels", "Executables", None),
        ("launches", "Dispatches", 1.0),
        ("temporaries", "Transient Size", 1.25),
    ):
        a, b = counts[name], int(peer[column])
        print(f"  {name:12}{a:8}{b:8}  {verdict(a / b, aim)}")
    print(f"  at most 24 kernels: {'met' if counts['kernels'] <= 24 else 'MISSED'}")


def _scaling(folder: Path) -> None:
    print("\nA residual network of ten times as many linalg ops, from text to cubins")
    figures: list[tuple[float, float]] = []
    for ops in (1_000, 10_000):
        layers = "".join(_LAYER.format(n, n + 1) for n in range(ops // 4))
        (path := folder / f"{ops}.mlir").write_text(
            "!t = tensor<64x64xf32>\nfunc.func @main(%h0: !t, %w: !t) -> !t {\n"
            f"  %zero = arith.constant dense<0.0> : !t{layers}\n  return %h{ops // 4} : !t\n}}\n"
        )
        cost = _run(_ours(path))
        figures.append((cost.cpu_seconds, json.loads(cost.output)["kilobytes"] / 1024))
        print(f"  {ops:6} ops: {figures[-1][0]:5.1f} s of CPU time, {figures[-1][1]:4.0f} MiB")
    time_ratio, memory_ratio = (large / small for small, large in zip(*figures, strict=True))
    print(f"  time {verdict(time_ratio, 13)}, memory {verdict(memory_ratio, 13)}")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        if data := os.environ.get("XDSL_NV_TEST_DATA"):
            _beside_iree(Path(data, "programs/gpt2x12.mlir").resolve(), Path(folder))
        else:
            print("\ngpt2x12 is skipped, since XDSL_NV_TEST_DATA is not set")
        _scaling(Path(folder))


if __name__ == "__main__":
    _compile(Path(sys.argv[1]))
