"""What a matmul that is written as Mma loops executes for each step of K."""

import numpy as np

from xdsl_nv.runtime import compile_cubin, load
from xdsl_nv.runtime.profile.sass import disassemble

from .disassembly import resources
from .main_loops import main_loops
from .measure import ROOT

_DEPTH, _WARPS, _HMMA = 32, 8, 16 * 8 * 16


def matmul(side: int, block: str = "launch_bounds") -> str:
    """With tiles of side x side x 32."""
    text = (ROOT / "benchmarks/mma_loops.mlir").read_text().replace("launch_bounds", block)
    text = text.replace("32x32xf16", f"{side}x32xf16").replace("32x32xf32", f"{side}x{side}xf32")
    return text.replace("%side = nv.constant 32", f"%side = nv.constant {side}")


def _row(side: int, block: str, arch: str) -> str:
    text, products = matmul(side, block), side * side * _DEPTH
    cubin = compile_cubin(text, arch=arch).data
    (code,) = disassemble(cubin).values()
    loop = main_loops(code, _WARPS, products, 2).roles[0]
    names = [each.name for each in loop.instructions]
    scale = _WARPS / loop.steps / (products // _HMMA)
    kernel = load(text, "ptx", arch=arch)["matmul"]

    def counts(steps: int) -> list[int]:
        x = np.ones((side, steps * _DEPTH), np.float16)
        (run,) = kernel.profile(x, x, np.zeros((side, side), np.float32))
        return [run.barriers, run.shared_wavefronts, run.ideal_shared_wavefronts]

    barriers, wavefronts, ideal = (b - a for a, b in zip(counts(4), counts(5), strict=True))
    loads = sum(name in ("LDS", "LDSM") for name in names)
    registers, stack = resources(cubin)
    return (
        f"{side:4} {block:14} {arch:7}{len(names) * scale:13.1f}{loads * scale:13.2f}"
        f"{barriers / _WARPS:9.0f}{wavefronts:11}{ideal:6}{registers:10}{stack:6}"
    )


def main() -> None:
    print("SASS instructions and shared loads for each 16 x 8 x 16; the rest for each step of K")
    print(
        "side block          arch    instructions shared loads barriers wavefronts ideal "
        "registers stack"
    )
    for side in (32, 128):
        for arch in ("sm_80", "sm_90"):
            print(_row(side, "launch_bounds", arch))
    print(_row(128, "block_size", "sm_90a"))
