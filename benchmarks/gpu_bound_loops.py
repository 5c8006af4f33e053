"""examples/parallel on a GPU, beside a copy, PyTorch, torch.compile and Triton."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import torch
from torch.nn import functional

from examples.parallel.check import CHECKS, EPSILON, FOLDER
from xdsl_nv.runtime import load

from .gpu_timing import copy_of, seconds_each
from .measure import Figures, verdict
from .rivals.by_name import RIVALS

ROWS, COLS = 16384, 4096


class Case(NamedTuple):
    arguments: tuple[object, ...]
    in_torch: Callable[[], torch.Tensor]


def cases(device: str) -> dict[str, Case]:
    x, (weight, bias) = torch.randn(ROWS, COLS, device=device), torch.randn(2, COLS, device=device)
    half, gain, flat = x.bfloat16(), weight.bfloat16(), x.view(-1)
    y, half_y, fp8 = torch.empty_like(x), torch.empty_like(half), x.to(torch.float8_e4m3fn)
    sums, total, turned = torch.zeros_like(bias), torch.zeros((), device=device), y.view(COLS, ROWS)
    return {
        "bias_gelu": Case((half, gain, half_y), lambda: functional.gelu(half + gain)),
        "softmax": Case((half, half_y), lambda: half.softmax(1)),
        "rms_norm": Case(
            (half, gain, fp8, EPSILON),
            lambda: functional.rms_norm(half, [COLS], gain, EPSILON).to(fp8.dtype),
        ),
        "layer_norm": Case(
            (x, weight, bias, y, EPSILON),
            lambda: functional.layer_norm(x, [COLS], weight, bias, EPSILON),
        ),
        "column_sums": Case((x, sums), lambda: x.sum(0)),
        "sum_all": Case((flat, total), lambda: flat.sum()),
        "tiled_transpose": Case((x, turned), lambda: x.T.contiguous()),
        "dropout": Case(
            (flat, y.view(-1), 0.25, 20261226, 7), lambda: functional.dropout(flat, 0.25)
        ),
    }


def require_close(launch: partial[None], expected: torch.Tensor) -> None:
    """At full size, where threads really do run at once."""
    launch()
    pairs = zip(launch.args, launch.func.abi.arguments, strict=True)
    (found,) = (array for array, argument in pairs if argument.written)
    error = (found.double() - expected.double()).norm() / expected.double().norm()
    assert error < max(torch.finfo(found.dtype).eps, 1e-4), error


def measure(name: str) -> Figures:
    path, case = FOLDER / f"{name}.mlir", cases("cuda")[name]
    (check,) = (check for check in CHECKS if check.__name__ == name)
    check(load(path, "cuda")[name], 37, 1000)
    ours = partial(load(path, "cuda", fast_math=True)[name], *case.arguments)
    if name != "dropout":
        require_close(ours, case.in_torch())
    size = sum(each.nbytes for each in case.arguments if isinstance(each, torch.Tensor))
    launches = {"xdsl-nv": ours, "copy": copy_of(size), "PyTorch": case.in_torch}
    in_triton = RIVALS[name](*case.arguments).on_gpu()
    compiled = {"torch.compile": torch.compile(case.in_torch), "Triton": in_triton}
    times = seconds_each(launches, compiled)
    own, copy, *others = times.values()
    rivals = ", ".join(f"{rival} {time / own:.2f}x" for rival, time in list(times.items())[2:])
    share = verdict(copy / own, at_least=0.9)
    print(f"  {ROWS} x {COLS}, fast-math: {size / own / 1e9:.0f} GB/s, {share} of the copy")
    print(f"  their times: {rivals}; best {verdict(min(others) / own, at_least=1)}")
    return {"bytes": size, "seconds": times}
