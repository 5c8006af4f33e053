"""The launches and the time to cubins of five models under `torch.compile`."""

import os
import sys
import tempfile
import time
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from multiprocessing import get_context
from typing import Any
from unittest.mock import patch

import torch

from examples.pytorch.models import MODELS, SHALLOW, Scale, Workload

from .measure import Figures, cpu_seconds, try_each

OPTIONS = {"default": {}, "ours": {"libraries": False}}
_THEIRS = ["torch._dynamo", "torch._functorch.aot_autograd", __name__] + [
    f"transformers.models.{name}.modeling_{name}" for name in MODELS
]


class _Clock:
    """Adds up the time in the functions that it wraps."""

    def __init__(self) -> None:
        self.seconds = Counter[str]()

    def timing(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def timed(*arguments: Any, **keywords: Any) -> Any:
            cpu, wall = cpu_seconds(), time.perf_counter()
            result = function(*arguments, **keywords)
            self.seconds.update(cpu=cpu_seconds() - cpu, wall=time.perf_counter() - wall)
            return result

        return timed


def _import_ours() -> None:
    import xdsl_nv.frontend.torch.backend  # noqa: F401

    from . import dry_runs  # noqa: F401


def first_step(name: str, scale: Scale, trains: bool, options: dict[str, Any]) -> Figures:
    """Our time is that of importing, partitioning, loading, and the calls that compile variants."""
    ours, whole = _Clock(), _Clock()
    whole.timing(ours.timing(_import_ours))()
    from xdsl_nv import runtime
    from xdsl_nv.frontend.torch import backend

    from .dry_runs import DryAten, DryGpu

    warnings.filterwarnings("ignore", "xdsl_nv runs CPU tensors")
    with DryAten():
        workload = Workload.of(name, scale, trains)
    gpu = DryGpu()
    model = torch.compile(workload.model, backend=backend.backend, fullgraph=True, options=options)
    with (
        patch.object(runtime, "load", gpu.program),
        patch.object(backend, "Partition", ours.timing(backend.Partition)),
        patch.object(backend, "load_all", ours.timing(backend.load_all)),
        patch.object(runtime.Kernel, "__call__", ours.timing(runtime.Kernel.__call__)),
        DryAten(computes_integers=False) as libraries,
    ):
        whole.timing(workload.step)(model)
    with DryAten() as eager:
        workload.step(workload.model)
    return {
        "launches": len(gpu.launched),
        "in_pytorch": len(libraries.launched),
        "eager": len(eager.launched),
        "spills": max(each.spill_bytes for each in gpu.launched),
        "ours": dict(ours.seconds),
        "pytorch": dict(whole.seconds - ours.seconds),
    }


def _with_cache(folder: str, *arguments: Any) -> Figures:
    os.environ |= {"XDSL_NV_CACHE_DIR": folder, "XDSL_NV_CACHE_MB": ""}
    return first_step(*arguments)


def cold_and_cached(*arguments: Any) -> list[Figures]:
    """Each in a new process, which has imported only PyTorch and transformers."""
    (context := get_context("forkserver")).set_forkserver_preload(_THEIRS)
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool,
    ):
        return [pool.submit(_with_cache, folder, *arguments).result() for _ in range(2)]


def _report(case: str) -> None:
    name, mode, options = case.split("/")
    cold, cached = cold_and_cached(name, SHALLOW[name], mode == "training", OPTIONS[options])
    counts = "".join(f"{cold[key]:9}" for key in ("launches", "in_pytorch", "eager", "spills"))
    times = (
        cached["pytorch"]["cpu"],
        *(run["ours"][c] for run in (cold, cached) for c in ("cpu", "wall")),
    )
    print(f"  {case:26}{counts}{''.join(f'{each:9.1f}' for each in times)}")


def main(only: Sequence[str] = ()) -> None:
    print(
        '\nModels of two layers, for sm_90a. "ours" has "libraries": False. Times are in seconds.'
    )
    columns = (
        "launches",
        "+PyTorch",
        "eager",
        "spills",
        "tracing",
        "cold",
        "wall",
        "cached",
        "wall",
    )
    print(f"  {'':26}{''.join(f'{each:>9}' for each in columns)}")
    cases = map("/".join, product(MODELS, ("inference", "training"), OPTIONS))
    try_each([case for case in cases if all(word in case for word in only)], _report)


if __name__ == "__main__":
    main(sys.argv[1:])
