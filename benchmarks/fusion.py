"""The linalg softmax beside the one whose loops are bound by hand, without a GPU."""

from functools import partial

from xdsl_nv.runtime import compile_cubin

from .disassembly import instructions_per_element, resources
from .measure import ROOT, cpu_seconds, medians, verdict


def cubin(folder: str, fast_math: bool) -> bytes:
    text = (ROOT / f"examples/{folder}/softmax.mlir").read_text()
    return compile_cubin(text, fast_math=fast_math).data


def main() -> None:
    for fast_math in (True, False):
        print(f"\nSoftmax from linalg, for sm_90 {'with' if fast_math else 'without'} fast-math")
        compilers = {
            "linalg": partial(cubin, "upstream", fast_math),
            "by hand": partial(cubin, "parallel", fast_math),
        }
        times, counts = medians(compilers, 7, cpu_seconds), {}
        for name, run in compilers.items():
            counts[name] = instructions_per_element(data := run(), [1, 1, 1])
            registers, stack = resources(data)
            print(
                f"  {name:8}{times[name] * 1000:5.0f} ms, {registers} registers, {stack} bytes "
                f"spilled, {counts[name]:.1f} instructions an element"
            )
        print(f"  instructions {verdict(counts['linalg'] / counts['by hand'], 1.1)}")
