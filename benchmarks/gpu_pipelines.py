"""The TMA copy beside a device-to-device copy, and the pipelined GEMMs beside cuBLAS."""

from functools import partial

import torch

from examples import pipelines
from xdsl_nv.runtime import Kernel, load

from .gpu_timing import copy_of, seconds_each
from .measure import Figures, verdict
from .rivals.by_name import RIVALS

SIDE = 4096


def kernel(name: str) -> Kernel:
    return load(pipelines.FOLDER / f"{name}.mlir", "cuda", arch=pipelines.ARCHS[name])[name]


def _skipped() -> Figures:
    print("  This GPU cannot run it.")
    return {}


def _print_triton(times: dict[str, float]) -> None:
    if "Triton" in times:
        print(f"  {verdict(times['xdsl-nv'] / times['Triton'])} Triton's time")


def copy() -> Figures:
    if torch.cuda.get_device_capability() < (9, 0):
        return _skipped()
    x = torch.randn(4 * SIDE, 4 * SIDE, dtype=torch.bfloat16, device="cuda")
    ours = partial(kernel("tma_copy"), x, y := torch.empty_like(x))
    theirs = {"Triton": RIVALS["tma_copy"](x, torch.empty_like(x)).on_gpu()}
    times = seconds_each({"xdsl-nv": ours, "copy": copy_of(2 * x.nbytes)}, theirs)
    assert torch.equal(x, y)
    share = verdict(times["copy"] / times["xdsl-nv"], at_least=0.9)
    print(f"  {2 * x.nbytes / times['xdsl-nv'] / 1e9:.0f} GB/s, {share} of the copy")
    _print_triton(times)
    return {"bytes": 2 * x.nbytes, "seconds": times}


def gemm(name: str) -> Figures:
    major, _ = torch.cuda.get_device_capability()
    # Later GPUs for desktops have too little shared memory for gemm_sm90.
    if major < 8 or (name == "gemm_sm90" and major not in (9, 10)):
        return _skipped()
    x, w, y = torch.randn(3, SIDE, SIDE, dtype=torch.bfloat16, device="cuda")
    bias = torch.randn(SIDE, dtype=torch.bfloat16, device="cuda")
    rivals = {
        "xdsl-nv": partial(kernel(name), x, w, bias.float(), y),
        "cuBLAS": partial(torch.nn.functional.linear, x, w, bias),
    }
    # It has its own result, so that the one checked below is ours.
    theirs = RIVALS[name](x, w, bias.float(), torch.empty_like(y))
    times = seconds_each(rivals, {"Triton": theirs.on_gpu()})
    expected = x.double() @ w.double().T + bias
    torch.testing.assert_close(y.double(), expected, rtol=2**-7, atol=0.05)
    share = verdict(times["cuBLAS"] / times["xdsl-nv"], at_least=0.55)
    print(f"  {SIDE} cubed: {2 * SIDE**3 / times['xdsl-nv'] / 1e12:.0f} TFLOP/s, {share} of cuBLAS")
    _print_triton(times)
    return {"flops": 2 * SIDE**3, "seconds": times}
