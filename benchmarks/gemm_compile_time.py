"""The pipelined GEMMs beside Triton's, without a GPU: compile time."""

from xdsl_nv.runtime import compile_cubin

from .measure import cpu_seconds, medians, triton_without_cache, try_each, verdict
from .rivals.by_name import RIVALS
from .workloads import SIDE, WORKLOADS, arch_of, path_of


def _compare(name: str) -> None:
    rival, arch = RIVALS[name](*WORKLOADS[name](SIDE, SIDE).arguments), arch_of(name)
    compilers = {
        "xdsl-nv": lambda: compile_cubin(path_of(name), arch=arch),
        "Triton": lambda: rival.simulated(arch),
    }
    ours, theirs = (time * 1000 for time in medians(compilers, 5, cpu_seconds).values())
    print(f"  {name}: {ours:.0f} ms, Triton's {theirs:.0f}: {verdict(ours / theirs, 1.0)}")


def main() -> None:
    print("\nCompiling the pipelined GEMMs beside Triton")
    with triton_without_cache():
        try_each(("gemm_sm80", "gemm_sm90"), _compare)
