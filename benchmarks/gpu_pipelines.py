"""The TMA copy beside a device-to-device copy, and the pipelined products beside cuBLAS."""

from functools import partial

import torch

from examples import pipelines
from xdsl_nv.runtime import Kernel, load

from .gpu_timing import copy_of, seconds_each
from .measure import verdict

SIDE = 4096


def kernel(name: str) -> Kernel:
    return load(pipelines.FOLDER / f"{name}.mlir", "cuda", arch=pipelines.ARCHS[name])[name]


def copy() -> None:
    x = torch.randn(4 * SIDE, 4 * SIDE, dtype=torch.bfloat16, device="cuda")
    ours = partial(kernel("tma_copy"), x, y := torch.empty_like(x))
    times = seconds_each({"ours": ours, "copy": copy_of(2 * x.nbytes)})
    assert torch.equal(x, y)
    share = verdict(times["copy"] / times["ours"], at_least=0.9)
    print(f"  tma_copy  {2 * x.nbytes / times['ours'] / 1e9:6.0f} GB/s, {share} of the copy")


def product(name: str) -> None:
    x, w, y = torch.randn(3, SIDE, SIDE, dtype=torch.bfloat16, device="cuda")
    bias = torch.randn(SIDE, dtype=torch.bfloat16, device="cuda")
    rivals = {
        "ours": partial(kernel(name), x, w, bias.float(), y),
        "cuBLAS": partial(torch.nn.functional.linear, x, w, bias),
    }
    times = seconds_each(rivals)
    expected = x.double() @ w.double().T + bias
    torch.testing.assert_close(y.double(), expected, rtol=2**-7, atol=0.05)
    share = verdict(times["cuBLAS"] / times["ours"], at_least=0.55)
    print(f"  {name:10}{2 * SIDE**3 / times['ours'] / 1e12:6.0f} TFLOP/s, {share} of cuBLAS")


def main() -> None:
    print(f"\nPipelines; the products are {SIDE} cubed")
    capability = torch.cuda.get_device_capability()
    if capability >= (8, 0):
        product("gemm_sm80")
    # Later GPUs for desktops have too little shared memory for this product.
    if capability[0] in (9, 10):
        product("gemm_sm90")
    if capability >= (9, 0):
        copy()
