"""A case of examples/suite on a GPU, beside a copy of as many bytes, torch.compile and Triton."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import torch

from examples.suite.case import ROUTES, Case, Sizes
from examples.suite.cases import CASES
from xdsl_nv.runtime import PackedArray, ir_type, torch_dtype

from .gpu_timing import Launches, copy_of, seconds_each
from .measure import Figures, verdict
from .rivals.in_torch import IN_TORCH
from .rivals.suite import SUITE_RIVALS, launches_of
from .suite_report import SHARE_OF_COPY


def as_tensor(argument: object, device: str) -> object:
    if isinstance(argument, PackedArray):
        return replace(argument, data=as_tensor(argument.data, device))
    if not isinstance(argument, np.ndarray):
        return argument
    data = torch.from_numpy(argument.reshape(-1).view(np.uint8)).to(device, copy=True)
    return data.view(torch_dtype(ir_type(argument.dtype))).view(argument.shape)


def unwrapped(arguments: Sequence[object]) -> list[object]:
    """Packed elements as bytes."""
    return [each.data if isinstance(each, PackedArray) else each for each in arguments]


def _require_close(found: Sequence[object], expected: Sequence[object]) -> None:
    for a, b in zip(unwrapped(found), unwrapped(expected), strict=True):
        is_code = not a.is_floating_point() or a.itemsize == 1
        if is_code:
            assert torch.equal(a.view(torch.uint8), b.view(torch.uint8))
        else:
            error = (a.double() - b.double()).norm() / b.double().norm()
            assert error < max(torch.finfo(a.dtype).eps, 1e-3), error


def our_launches(case: Case, sizes: Sizes, arguments: Sequence[object], device: str) -> Launches:
    """Each route is checked against NumPy at a moderate size, and then against the other."""
    kernels = {route: case.load(route, device, fast_math=case.fast_math) for route in ROUTES}
    for route, kernel in kernels.items():
        case.check(kernel, route, min(case.moderate, sizes, key=np.prod))
    _require_close(*(case.outputs(kernels[route], route, sizes, arguments) for route in ROUTES))
    inputs, shape = case.split(arguments)[0], case.launch_shape(*sizes)
    return {
        "loops": partial(kernels["loops"], *arguments, **shape),
        "linalg": partial(kernels["linalg"], *inputs),
    }


def _in_turn(launches: Sequence[Callable[[], object]]) -> None:
    for launch in launches:
        launch()


def rival_launches(case: Case, arguments: Sequence[object]) -> Launches:
    rivals: Launches = {}
    if case.name in IN_TORCH:
        # Several cases share a function, whose sizes would otherwise become dynamic.
        compiled = torch.compile(IN_TORCH[case.name], dynamic=False, fullgraph=True)
        rivals["torch.compile"] = partial(compiled, *unwrapped(case.split(arguments)[0]))
    if case.name in SUITE_RIVALS:
        launches = [launch.on_gpu() for launch in launches_of(case.name, arguments)]
        rivals["Triton"] = partial(_in_turn, launches)
    return rivals


def measure(name: str, device: str = "cuda") -> Figures:
    case = CASES[name]
    arguments = [as_tensor(each, device) for each in case.random(case.model)]
    size = sum(each.bytes for each in case.arrays(case.model, "large", "output"))
    launches = our_launches(case, case.model, arguments, device) | {"copy": copy_of(size)}
    times = seconds_each(launches, rival_launches(case, arguments))
    for who, time in times.items():
        share = verdict(times["copy"] / time, at_least=SHARE_OF_COPY if who in ROUTES else None)
        print(f"  {who:14}{time * 1e6:8.1f} us,{size / time / 1e9:6.0f} GB/s, {share} of the copy")
    return {"bytes": size, "seconds": times}
