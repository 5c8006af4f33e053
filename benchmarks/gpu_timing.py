"""Timing launches on a GPU."""

from collections.abc import Callable
from functools import partial

import torch

from .measure import medians


def repeat(launch: Callable[[], object], times: int) -> None:
    for _ in range(times):
        launch()
    torch.cuda.synchronize()


def seconds_each(launches: dict[str, Callable[[], object]], times: int) -> dict[str, float]:
    batches = {name: partial(repeat, launch, times) for name, launch in launches.items()}
    return {name: total / times for name, total in medians(batches, 9).items()}


def copy_of(size: int) -> Callable[[], object]:
    """Reads and writes this many bytes in all."""
    source, target = torch.empty((2, size // 2), dtype=torch.uint8, device="cuda")
    return lambda: target.copy_(source)
