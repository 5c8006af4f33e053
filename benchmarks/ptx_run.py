"""What running the PTX costs beside the CPU run, and how long a large GEMM takes to profile."""

import os
import tempfile
from functools import partial

from xdsl_nv.runtime import load

from .measure import cpu_seconds, medians, try_each, verdict
from .workloads import SIDE, WORKLOADS, arch_of, path_of

_GEMMS = ("gemm_sm80", "gemm_sm90")


def _beside_cpu_run(name: str) -> None:
    arguments, shape = WORKLOADS[name](*((256, 512) if name in _GEMMS else (256, 4096)))
    kernels = {d: load(path_of(name), d, arch=arch_of(name))[name] for d in ("cpu", "ptx")}
    runs = {device: partial(kernel, *arguments, **shape) for device, kernel in kernels.items()}
    cpu, ptx = medians(runs, 3, cpu_seconds).values()
    print(f"  {name:16}{cpu * 1000:8.1f} ms{ptx * 1000:8.1f} ms   {verdict(ptx / cpu, 5)}")


def _profile(name: str) -> None:
    arguments, _ = WORKLOADS[name](SIDE, SIDE)
    start = cpu_seconds()
    kernel = load(path_of(name), "ptx", arch=arch_of(name))[name]
    loaded = cpu_seconds()
    (launch,) = kernel.profile(*arguments)
    print(
        f"  {name:16}{loaded - start:5.1f} s to load, {cpu_seconds() - loaded:.1f} s to profile "
        f"a sample of {launch.sampled_blocks} blocks"
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDSL_NV_CACHE_DIR"] = folder
        # This builds the simulator itself, which every kernel shares.
        load("nv.kernel @empty() {}", "ptx")["empty"]()
        print(f"\nProfiling a GEMM of {SIDE} cubed that is not in the cache, in CPU time")
        try:
            try_each(_GEMMS, _profile)
        finally:
            print(f"\nA launch with checks on, in CPU time\n  {'':16}{'cpu':>11}{'ptx':>11}")
            try_each(WORKLOADS, _beside_cpu_run)
