import statistics
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeAlias

ROOT = Path(__file__).parent.parent
QUANTIZE = ROOT / "examples/quantize.mlir"

Figures: TypeAlias = dict[str, Any]
"""What a benchmark measured, as JSON can hold it."""


def seconds(function: Callable[[], object]) -> float:
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def medians(rivals: Mapping[str, Callable[[], object]], rounds: int) -> dict[str, float]:
    """The rivals take turns, after one round of warming up, so that drift hits them alike."""
    times = [[seconds(rival) for rival in rivals.values()] for _ in range(rounds + 1)][1:]
    return dict(zip(rivals, map(statistics.median, zip(*times, strict=True)), strict=True))


def verdict(ratio: float, at_most: float | None = None, at_least: float | None = None) -> str:
    if at_most is not None:
        return f"{ratio:.2f}x (at most {at_most}: {'met' if ratio <= at_most else 'MISSED'})"
    if at_least is not None:
        return f"{ratio:.2f}x (at least {at_least}: {'met' if ratio >= at_least else 'MISSED'})"
    return f"{ratio:.2f}x"
