"""The matmul and the attention of examples/tiles beside cuBLAS, PyTorch and Triton."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import torch
from torch.nn import functional

from examples.tiles import attention as example
from examples.tiles.check import FOLDER
from xdsl_nv.runtime import Kernel, load

from .gpu_timing import seconds_each
from .measure import Figures, verdict
from .rivals import tiles
from .rivals.launch import Launch

HEADS, HEAD_SIZE = 64, 128


class Case(NamedTuple):
    arguments: tuple[object, ...]
    result: torch.Tensor
    in_torch: Callable[[], torch.Tensor]
    in_triton: dict[str, Launch]
    """Each has its own result, so that the one that is checked is ours."""
    flops: int


def matmul_case(side: int, device: str, has_tma: bool) -> Case:
    x, w, y = torch.randn(3, side, side, dtype=torch.bfloat16, device=device)
    rival = (tiles.matmul if has_tma else tiles.matmul_sm80)(x, w, torch.empty_like(y))
    return Case((x, w, y), y, partial(torch.matmul, x, w), {"Triton": rival}, 2 * side**3)


def attention_case(heads: int, length: int, device: str) -> Case:
    q, k, v, out = torch.randn(4, heads, length, HEAD_SIZE, dtype=torch.bfloat16, device=device)
    scale = HEAD_SIZE**-0.5
    rivals = {
        name: tiles.attention(q, k, v, torch.empty_like(out), scale, base_2)
        for name, base_2 in (("Triton", False), ("Triton, exp2", True))
    }

    def in_torch() -> torch.Tensor:
        # Its fused kernels take only four dimensions.
        return functional.scaled_dot_product_attention(q[None], k[None], v[None], is_causal=True)[0]

    # By custom, only the half that the mask leaves is counted.
    return Case((q, k, v, out, scale), out, in_torch, rivals, 2 * heads * length**2 * HEAD_SIZE)


def require_close(kernel: Kernel, case: Case) -> None:
    kernel(*case.arguments)
    expected = case.in_torch().float()
    error = (case.result.float() - expected).norm() / expected.norm()
    assert error < torch.finfo(torch.bfloat16).eps, error


def _measure(kernel: Kernel, case: Case, library: str, aims: dict[str, float]) -> Figures:
    require_close(kernel, case)
    launches = {"xdsl-nv": partial(kernel, *case.arguments), library: case.in_torch}
    times = seconds_each(launches, {name: each.on_gpu() for name, each in case.in_triton.items()})
    (_, ours), *others = times.items()
    print(f"  fast-math: {case.flops / ours / 1e12:.0f} TFLOP/s")
    for who, time in others:
        print(f"  {verdict(time / ours, at_least=aims.get(who))} the speed of {who}")
    return {"flops": case.flops, "seconds": times}


def _skipped() -> Figures:
    print("  This GPU has no tensor cores for bf16.")
    return {}


def matmul(side: str) -> Figures:
    if (capability := torch.cuda.get_device_capability()) < (8, 0):
        return _skipped()
    kernel = load(FOLDER / "matmul.mlir", "cuda", fast_math=True)["matmul"]
    case = matmul_case(int(side), "cuda", has_tma=capability >= (9, 0))
    return _measure(kernel, case, "cuBLAS", {"cuBLAS": 0.95})


def attention(length: str) -> Figures:
    if torch.cuda.get_device_capability() < (8, 0):
        return _skipped()
    kernel = load(example.attention(HEAD_SIZE, base_2=True), "cuda", fast_math=True)["attention"]
    case = attention_case(HEADS, int(length), "cuda")
    return _measure(kernel, case, "PyTorch", dict.fromkeys(case.in_triton, 1))
