"""Timing launches on a GPU."""

import statistics
from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import torch

from .measure import medians

Launches: TypeAlias = dict[str, Callable[[], object]]

_ROUNDS, _HEAD_START_CYCLES = 9, 8_000_000


def _device_seconds(launch: Callable[[], object], times: int) -> float:
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    # The queue fills meanwhile, so that no rival is charged for its time on the host.
    torch.cuda._sleep(_HEAD_START_CYCLES)
    launch()
    start.record()
    for _ in range(times):
        launch()
    end.record()
    end.synchronize()
    return start.elapsed_time(end) / 1000 / times


def seconds_each(launches: Launches, times: int = 20) -> dict[str, float]:
    """On the device. The rivals take turns, after one round of warming up."""
    rounds = [[_device_seconds(f, times) for f in launches.values()] for _ in range(_ROUNDS + 1)]
    return dict(zip(launches, map(statistics.median, zip(*rounds[1:], strict=True)), strict=True))


def _repeat(launch: Callable[[], object], times: int) -> None:
    for _ in range(times):
        launch()
    torch.cuda.synchronize()


def host_seconds_each(launches: Launches, times: int = 2000) -> dict[str, float]:
    batches = {name: partial(_repeat, launch, times) for name, launch in launches.items()}
    return {name: total / times for name, total in medians(batches, _ROUNDS).items()}


def copy_of(size: int) -> Callable[[], object]:
    """Reads and writes this many bytes in all."""
    source, target = torch.randint(256, (2, size // 512 * 256), dtype=torch.uint8, device="cuda")
    return lambda: target.copy_(source)
