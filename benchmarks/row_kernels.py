"""Softmax and RMSNorm beside Triton, without a GPU: compile time, and the machine code."""

from functools import partial

from xdsl_nv.runtime import compile_cubin

from .disassembly import instructions_per_element, machine_code, resources
from .measure import cpu_seconds, medians, triton_without_cache, try_each, verdict
from .rivals.by_name import RIVALS
from .workloads import SIDE, WORKLOADS, path_of

_INPUTS = {"softmax": [1, 1, 1], "rms_norm": [1, 2]}
"""How many bf16 buffers each of our passes over a row reads."""


def ours(name: str) -> bytes:
    return compile_cubin(path_of(name).read_text(), fast_math=True).data


def _compare(name: str) -> None:
    rival = RIVALS[name](*WORKLOADS[name](1, SIDE).arguments)
    compilers = {
        "xdsl-nv": partial(ours, name),
        "Triton": lambda: rival.simulated().compiled.asm["cubin"],
    }
    times, cubins = medians(compilers, 15, cpu_seconds), {n: run() for n, run in compilers.items()}
    # Triton's code has no loop, so each thread runs all of it once.
    (code,) = machine_code(cubins["Triton"]).values()
    counts = {
        "xdsl-nv": instructions_per_element(cubins["xdsl-nv"], _INPUTS[name]),
        "Triton": len(code) * 32 * rival.named["num_warps"] / SIDE,
    }
    print(f"  {name}")
    for who, cubin in cubins.items():
        registers, stack = resources(cubin)
        print(
            f"    {who:8}{times[who] * 1000:5.0f} ms, {registers} registers, {stack} bytes "
            f"spilled, {counts[who]:.1f} instructions an element"
        )
    print(f"    compile time {verdict(times['xdsl-nv'] / times['Triton'], 1.0)}")
    print(f"    instructions {verdict(counts['xdsl-nv'] / counts['Triton'], 1.1)}")


def main() -> None:
    print(f"\nBound loops beside Triton, for rows of {SIDE} on sm_90 with fast-math")
    with triton_without_cache():
        try_each(_INPUTS, _compare)
