"""A softmax written with @nv.kernel, over the mock driver: its first call, and a repeated one.

Times are CPU times. Each part is a process, which imports only what it needs. Ours and Triton's
both import NumPy, as a stand-in for the library that the caller's arrays come from.
"""

import math
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial

import numpy as np

from .measure import ROOT, cpu_seconds, medians, seconds, triton_without_cache, verdict

ROWS, COLUMNS = 64, 4096
CALLS = 2000


def kernel():
    from xdsl_nv.frontend import language as nv

    @nv.kernel
    def softmax(x, y, BLOCK: nv.Const):
        for row in nv.range(x.shape[0], bind="BIDx"):
            values = nv.load(x, (row, 0), BLOCK, fill=-math.inf).to(nv.f32)
            weights = nv.exp(values - values.max())
            nv.store(y, (row, 0), weights * (1 / weights.sum()))

    return softmax


def timed(compile: Callable[[], object]) -> None:
    """Prints the seconds from the start of the process to its end, and those of its own."""
    own = seconds(compile, cpu_seconds)
    print(cpu_seconds(), own)


def first_call() -> None:
    x, y = np.zeros((2, ROWS, COLUMNS), np.float16)
    timed(partial(kernel(), x, y, BLOCK=COLUMNS, device="cuda", cache=False))


def triton() -> None:
    from triton import compile
    from triton.backends.compiler import GPUTarget
    from triton.compiler import ASTSource

    from .rivals.rows import softmax_kernel

    types = {"x": "*fp16", "y": "*fp16", "cols": "i32", "BLOCK": "constexpr"}
    aligned = {(position,): [["tt.divisibility", 16]] for position in range(3)}
    source = ASTSource(softmax_kernel, types, {"BLOCK": COLUMNS}, aligned)
    timed(lambda: compile(source, target=GPUTarget("cuda", 90, 32)).asm["cubin"])


def repeated_calls() -> None:
    import torch

    from xdsl_nv.runtime import load

    # CPU tensors stand in for a GPU's. What replaces PyTorch's C functions is written in C too.
    torch.Tensor.is_cuda, torch.Tensor.get_device = True, torch.Tensor.storage_offset
    torch.cuda.is_initialized, torch._C._cuda_getCurrentRawStream = lambda: True, abs
    x, y = (torch.zeros(ROWS, COLUMNS, dtype=torch.float16) for _ in range(2))
    softmax = kernel()
    loaded = load(softmax.module(x, y, BLOCK=COLUMNS), "cuda")["softmax"]

    def decorated() -> None:
        for _ in range(CALLS):
            softmax(x, y, BLOCK=COLUMNS)

    def direct() -> None:
        for _ in range(CALLS):
            loaded(x, y)

    times = medians({"decorated": decorated, "direct": direct}, 25, time.process_time)
    ours, launch = (each / CALLS * 1e6 for each in times.values())
    print(f"  a repeated call on PyTorch's tensors {ours:.1f} us, of 10 us {verdict(ours / 10, 1)}")
    print(f"  the same kernel from load            {launch:.1f} us")


def main() -> None:
    sys.path.append(str(ROOT / "tests"))
    from support.mock_driver import mock_environment

    with triton_without_cache() as folder:
        # OpenBLAS's idle threads would spin, and count as CPU time.
        own = {"XDSL_NV_CACHE_DIR": str(folder), "OPENBLAS_NUM_THREADS": "1"}
        environment = mock_environment() | own

        def run(part: str) -> str:
            command = [sys.executable, "-m", __spec__.name, part]
            return subprocess.check_output(command, cwd=ROOT, env=environment, text=True)

        # They take turns, after one round of warming up.
        rounds = [[run(part).split() for part in ("first_call", "triton")] for _ in range(8)][1:]
        ours, theirs = np.median(np.array(rounds, float), axis=0)
        print(f"\nA softmax of {COLUMNS} columns in Python, over the mock driver")
        for n, what in enumerate(
            ("from the start of a new process", "without the imports before it")
        ):
            times = f"{ours[n] * 1000:.0f} ms; Triton to a cubin {theirs[n] * 1000:.0f} ms"
            print(f"  the first call, {what}: {times}; {verdict(ours[n] / theirs[n], 0.85)}")
        print(run("repeated_calls"), end="")


if __name__ == "__main__":
    {part.__name__: part for part in (first_call, triton, repeated_calls)}[sys.argv[1]]()
