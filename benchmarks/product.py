"""The pipelined products beside Triton's, without a GPU: compile time, and the machine code."""

import os
import tempfile
from functools import partial

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

from examples.pipelines import ARCHS, FOLDER
from xdsl_nv.runtime import compile_cubin

from .disassembly import resources
from .measure import medians, verdict


@triton.jit
def gemm(x, w, bias, y, m, n, k, DEPTH: tl.constexpr):
    rows = (tl.program_id(1) * 128 + tl.arange(0, 128)).to(tl.int64)[:, None]
    cols = (tl.program_id(0) * 256 + tl.arange(0, 256)).to(tl.int64)[None, :]
    sums = tl.zeros([128, 256], tl.float32) + tl.load(bias + cols, cols < n, 0)
    for start in range(0, k, DEPTH):
        d = start + tl.arange(0, DEPTH)
        a = tl.load(x + rows * k + d[None, :], (rows < m) & (d[None, :] < k), 0)
        b = tl.load(w + cols * k + d[:, None], (cols < n) & (d[:, None] < k), 0)
        sums = tl.dot(a, b, sums)
    tl.store(y + rows * n + cols, sums.to(tl.bfloat16), (rows < m) & (cols < n))


def ours(name: str) -> bytes:
    return compile_cubin(FOLDER / f"{name}.mlir", arch=ARCHS[name]).data


def theirs(name: str, depth: int) -> bytes:
    """With the same tiles, warps and stages, and told that pointers and sizes are aligned."""
    types = {"x": "*bf16", "w": "*bf16", "bias": "*fp32", "y": "*bf16"} | dict.fromkeys(
        "mnk", "i32"
    )
    aligned = {(n,): [["tt.divisibility", 16]] for n in range(len(types))}
    source = ASTSource(gemm, types | {"DEPTH": "constexpr"}, {"DEPTH": depth}, aligned)
    target = GPUTarget("cuda", int(ARCHS[name][3:]), 32)
    return triton.compile(source, target, {"num_warps": 8, "num_stages": 3}).asm["cubin"]


def main() -> None:
    print("\nPipelined products beside Triton")
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(
            TRITON_ALWAYS_COMPILE="1", TRITON_DEFAULT_FP_FUSION="1", TRITON_CACHE_DIR=folder
        )
        for name, depth in (("gemm_sm80", 32), ("gemm_sm90", 64)):
            compilers = {name: partial(ours, name), "Triton": partial(theirs, name, depth)}
            times = medians(compilers, 5)
            for who, run in compilers.items():
                registers, stack = resources(run())
                print(
                    f"  {who:10}{times[who] * 1000:5.0f} ms, {registers} registers, {stack} bytes "
                    "spilled"
                )
            print(f"  compile time {verdict(times[name] / times['Triton'], 1.0)}")
