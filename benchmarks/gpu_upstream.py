"""examples/upstream on a GPU, beside torch.compile."""

from collections.abc import Callable
from functools import partial

import torch
from torch.nn import functional

from examples.upstream.check import CHECKS, EPSILON, source
from xdsl_nv.runtime import load

from .gpu_bound_loops import COLS, ROWS, require_close
from .gpu_timing import seconds_each
from .measure import Figures, verdict


def cases(device: str) -> dict[str, tuple[tuple[object, ...], Callable[[], torch.Tensor]]]:
    x, residual, y = torch.randn(3, ROWS, COLS, device=device)
    (weight, bias), scale = torch.randn(2, COLS, device=device), torch.randn(ROWS, device=device)
    half, (u, out) = x.bfloat16(), (torch.randn(1026, 1026, device=device) for _ in range(2))
    return {
        "softmax": ((half, torch.empty_like(half)), lambda: half.softmax(1)),
        "layer_norm": (
            (x, weight, bias, y, EPSILON),
            lambda: functional.layer_norm(x, [COLS], weight, bias, EPSILON),
        ),
        "fused_chain": (
            (x, scale, bias, residual, y),
            lambda: (x * scale[:, None] + bias).relu() + residual,
        ),
        "transpose": ((x, y.view(COLS, ROWS)), lambda: x.T.contiguous()),
        "laplace": (
            (u, out),
            lambda: u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4 * u[1:-1, 1:-1],
        ),
    }


def measure(name: str) -> Figures:
    (check,) = (check for check in CHECKS if check.__name__ == name)
    check(load(source(name), "cuda")[name], 37, 1000)
    arguments, in_torch = cases("cuda")[name]
    shape = {"grid": (COLS // 32, ROWS // 32)} if name == "transpose" else {}
    ours = partial(load(source(name), "cuda", fast_math=True)[name], *arguments, **shape)
    if name != "laplace":
        require_close(ours, in_torch())
    times = seconds_each({"xdsl-nv": ours}, {"torch.compile": torch.compile(in_torch)})
    print(f"  with fast-math: {times['xdsl-nv'] * 1e6:.1f} us")
    if "torch.compile" in times:
        print(f"  {verdict(times['xdsl-nv'] / times['torch.compile'])} torch.compile's time")
    return {"seconds": times}
