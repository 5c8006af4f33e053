"""Softmax and RMSNorm beside Triton, without a GPU: compile time, and the machine code."""

import os
import tempfile
from functools import partial
from typing import NamedTuple

from triton import compile
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

from xdsl_nv.runtime import compile_cubin

from . import bound_loops_triton
from .disassembly import instructions_per_element, resources
from .measure import ROOT, medians, verdict


class Rival(NamedTuple):
    types: dict[str, str]
    block: int
    """With four warps, what gives its widest accesses."""
    inputs: list[int]
    """How many bf16 buffers each pass reads."""


RIVALS = {
    "softmax": Rival({"x": "*bf16", "y": "*bf16", "cols": "i32"}, 1024, [1, 1, 1]),
    "rms_norm": Rival(
        {"x": "*bf16", "weight": "*bf16", "y": "*fp8e4nv", "epsilon": "fp32", "cols": "i32"},
        2048,
        [1, 2],
    ),
}


def ours(name: str) -> bytes:
    return compile_cubin((ROOT / f"examples/parallel/{name}.mlir").read_text(), fast_math=True).data


def triton(name: str) -> bytes:
    """Triton is told that pointers and lengths are aligned, which our kernels test for."""
    types, block, _ = RIVALS[name]
    aligned = {(n,): [["tt.divisibility", 16]] for n, t in enumerate(types.values()) if t != "fp32"}
    function = getattr(bound_loops_triton, name)
    source = ASTSource(function, types | {"BLOCK": "constexpr"}, {"BLOCK": block}, aligned)
    return compile(source, target=GPUTarget("cuda", 90, 32)).asm["cubin"]


def main() -> None:
    print("\nBound loops beside Triton, for sm_90 with fast-math")
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(
            TRITON_ALWAYS_COMPILE="1", TRITON_DEFAULT_FP_FUSION="1", TRITON_CACHE_DIR=folder
        )
        for name, rival in RIVALS.items():
            compilers = {"xdsl-nv": partial(ours, name), "Triton": partial(triton, name)}
            times, cubins = medians(compilers, 15), {n: run() for n, run in compilers.items()}
            counts = {n: instructions_per_element(cubins[n], rival.inputs) for n in cubins}
            print(f"  {name}")
            for who, cubin in cubins.items():
                registers, stack = resources(cubin)
                print(
                    f"    {who:8}{times[who] * 1000:5.0f} ms, {registers} registers, {stack} bytes "
                    f"spilled, {counts[who]:.1f} instructions an element, in 128-bit accesses"
                )
            print(f"    compile time {verdict(times['xdsl-nv'] / times['Triton'], 1.0)}")
            print(f"    instructions {verdict(counts['xdsl-nv'] / counts['Triton'], 1.1)}")
