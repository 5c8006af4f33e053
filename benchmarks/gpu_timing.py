"""Timing launches on a GPU."""

import statistics
from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import torch

from xdsl_nv.runtime.gpu.driver import Gpu
from xdsl_nv.runtime.timing import time_launches

from .measure import medians

Launches: TypeAlias = dict[str, Callable[[], object]]

_HOST_ROUNDS = 9


def seconds_each(launches: Launches, rivals: Launches | None = None) -> dict[str, float]:
    """On the device, as `time_kernel` measures. A rival that does not run is left out."""
    working = launches | {
        name: rival for name, rival in (rivals or {}).items() if _runs(name, rival)
    }
    stream = torch.cuda.current_stream().cuda_stream
    rounds = time_launches(Gpu.open(None), stream, list(working.values()))
    return dict(zip(working, map(statistics.median, rounds), strict=True))


def _runs(name: str, rival: Callable[[], object]) -> bool:
    try:
        rival()
    except Exception as error:
        print(f"  {name} does not run: {error!r:.300}")
        return False
    return True


def _repeat(launch: Callable[[], object], times: int) -> None:
    for _ in range(times):
        launch()
    torch.cuda.synchronize()


def host_seconds_each(launches: Launches, times: int = 2000) -> dict[str, float]:
    batches = {name: partial(_repeat, launch, times) for name, launch in launches.items()}
    return {name: total / times for name, total in medians(batches, _HOST_ROUNDS).items()}


def copy_of(size: int) -> Callable[[], object]:
    """Reads and writes this many bytes in all."""
    source, target = torch.randint(256, (2, size // 512 * 256), dtype=torch.uint8, device="cuda")
    return lambda: target.copy_(source)
