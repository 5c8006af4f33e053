"""Five models under `torch.compile`, beside eager mode and Inductor."""

from collections.abc import Callable, Mapping
from functools import partial
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import torch
from torch._inductor.utils import fresh_cache

from .gpu_timing import Launches, host_seconds_each
from .measure import Figures, seconds, verdict

if TYPE_CHECKING:
    from examples.pytorch.models import Workload

COMPILERS: dict[str, dict[str, Any]] = {
    "xdsl-nv": {"backend": "xdsl_nv", "options": {"cache": False}},
    "xdsl-nv alone": {"backend": "xdsl_nv", "options": {"cache": False, "libraries": False}},
    "Inductor": {"backend": "inductor"},
}
_STEPS = 10
# Rounding to bf16 at other places than eager mode gives a few hundredths; a wrong kernel about 1.
_MOST_ERROR = 0.2


def _error(found: list[torch.Tensor], expected: list[torch.Tensor]) -> float:
    def length(tensors: Any) -> torch.Tensor:
        return torch.stack([each.float().norm() for each in tensors]).norm()

    return float(length(a - b for a, b in zip(found, expected, strict=True)) / length(expected))


def compare(
    workload: "Workload",
    timer: Callable[[Launches], dict[str, float]],
    compilers: Mapping[str, Mapping[str, Any]] = COMPILERS,
) -> Figures:
    """A compile time is that of the first step, with no cache, and includes PyTorch's tracing."""
    torch.compiler.reset()
    expected = workload.step(workload.model)
    # So that the first compiler does not pay for PyTorch's imports.
    torch.compile(torch.sin, backend="aot_eager")(torch.ones(2, requires_grad=True))
    steps: Launches = {"eager": partial(workload.step, workload.model)}
    compile_seconds, errors = dict[str, float](), dict[str, float]()
    for name, keywords in compilers.items():
        model = torch.compile(workload.model, fullgraph=True, dynamic=False, **keywords)
        steps[name] = partial(workload.step, model)
        with fresh_cache():
            compile_seconds[name] = seconds(steps[name])
        errors[name] = _error(workload.step(model), expected)
        assert errors[name] < _MOST_ERROR, f"{name} differs from eager mode by {errors[name]:.2g}"
    times = timer(steps)
    print(f"  eager: {times['eager'] * 1e3:.2f} ms")
    for name, compiling in compile_seconds.items():
        speed = verdict(times["eager"] / times[name])
        print(f"  {name}: {speed} the speed of eager, compiled in {compiling:.0f} s")
    return {"seconds": times, "compile_seconds": compile_seconds, "errors": errors}


def measure(name: str, mode: str) -> Figures:
    if not find_spec("transformers") or torch.cuda.get_device_capability() < (8, 0):
        print("  This needs transformers, and a GPU with tensor cores for bf16.")
        return {}
    from examples.pytorch.models import REAL, Workload

    workload = Workload.of(name, REAL[name], mode == "training", "cuda")
    return compare(workload, partial(host_seconds_each, times=_STEPS))
