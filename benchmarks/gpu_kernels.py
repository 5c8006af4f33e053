"""Quantizing beside a device-to-device copy, and the cost of a launch beside Triton's."""

import re
from collections.abc import Callable
from functools import partial

import torch

from xdsl_nv.runtime import load

from .gpu_timing import copy_of, host_seconds_each, seconds_each
from .measure import QUANTIZE, ROOT, Figures, verdict
from .rivals.elementwise import BLOCK, quantize_kernel

COUNT = 1 << 28
"""Far past the L2 cache."""


def quantizers(count: int) -> dict[str, Callable[[], object]]:
    ours = load(QUANTIZE, "cuda")["quantize"]
    x = torch.randn(count, dtype=torch.bfloat16, device="cuda")
    y = torch.empty(count, dtype=torch.float8_e4m3fn, device="cuda")
    grid = count // BLOCK
    ours(x, y, 0.5, grid=grid, block=128)
    assert torch.equal(y.view(torch.uint8), (x.float() * 0.5).to(y.dtype).view(torch.uint8))
    return {
        "xdsl-nv": lambda: ours(x, y, 0.5, grid=grid, block=128),
        # Both are called as a user would, since the cost of the call is measured too.
        "Triton": lambda: quantize_kernel[(grid,)](x, y, 0.5, count, BLOCK),
    }


def nearest_neighbours() -> Figures:
    """The unspecialised rival has buffers of the largest sizes, which it indexes at run time."""
    text = (ROOT / "examples/nearest.mlir").read_text()
    plain = re.sub(r" \{nv.specialize.*?\}| \(%[dk]\)", "", text)
    plain = re.sub(r"\?(x\w+, #nv.memory<register>)", r"32\1", plain)
    kernels = {"specialised": load(text, "cuda"), "unspecialised": load(plain, "cuda")}
    print("  131,072 queries among 4,096 points")
    figures = {}
    for d, k in ((3, 1), (3, 8), (8, 32)):
        queries, points = (torch.randn(count, d, device="cuda") for count in (1 << 17, 1 << 12))
        distances = torch.empty(len(queries), k, device="cuda")
        arguments = queries, points, distances, torch.empty_like(distances, dtype=torch.int32), d, k
        times = seconds_each({n: partial(p["nearest"], *arguments) for n, p in kernels.items()})
        gain = verdict(times["unspecialised"] / times["specialised"])
        print(f"  d {d}, k {k:2}: {times['specialised'] * 1000:.2f} ms, faster by {gain}")
        figures[f"d {d}, k {k}"] = {"seconds": times}
    return figures


def bandwidth(count: int = COUNT) -> Figures:
    """Quantize moves 3 bytes an element, and so does the copy."""
    rivals = quantizers(count)
    times = seconds_each({"xdsl-nv": rivals.pop("xdsl-nv"), "copy": copy_of(3 * count)}, rivals)
    for name, time in times.items():
        share = verdict(times["copy"] / time, at_least=0.9 if name == "xdsl-nv" else None)
        print(f"  {name:8}{3 * count / time / 1e9:6.0f} GB/s, {share} of the copy")
    return {"bytes": 3 * count, "seconds": times}


def launch_cost() -> Figures:
    """One block, so that the host is what limits the rate."""
    times = host_seconds_each(quantizers(BLOCK))
    ours, theirs = (times[name] * 1e6 for name in ("xdsl-nv", "Triton"))
    print(f"  A launch takes {ours:.1f} us, Triton's {theirs:.1f}: {verdict(ours / theirs, 1)}")
    return {"seconds": times}
