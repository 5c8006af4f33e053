import os
import resource
import statistics
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

ROOT = Path(__file__).parent.parent
QUANTIZE = ROOT / "examples/quantize.mlir"

Figures: TypeAlias = dict[str, Any]
"""What a benchmark measured, as JSON can hold it."""
Clock: TypeAlias = Callable[[], float]


def seconds(function: Callable[[], object], clock: Clock = time.perf_counter) -> float:
    start = clock()
    function()
    return clock() - start


def cpu_seconds() -> float:
    """With those of finished children, such as ptxas. Other work on the machine does not count."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def medians(
    rivals: Mapping[str, Callable[[], object]], rounds: int, clock: Clock = time.perf_counter
) -> dict[str, float]:
    """The rivals take turns, after one round of warming up, so that drift hits them alike."""
    times = [[seconds(rival, clock) for rival in rivals.values()] for _ in range(rounds + 1)][1:]
    return dict(zip(rivals, map(statistics.median, zip(*times, strict=True)), strict=True))


def try_each(names: Iterable[str], measure: Callable[[str], object]) -> None:
    """Carries on past a failure, and exits with an error at the end."""
    failed: list[str] = []
    for name in names:
        try:
            measure(name)
        except Exception:
            traceback.print_exc()
            failed.append(name)
    if failed:
        sys.exit(f"These failed: {', '.join(failed)}")


@contextmanager
def triton_without_cache() -> Iterator[Path]:
    """Gives a scratch folder. The settings last as long as the process."""
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(
            TRITON_ALWAYS_COMPILE="1", TRITON_DEFAULT_FP_FUSION="1", TRITON_CACHE_DIR=folder
        )
        yield Path(folder)


def verdict(ratio: float, at_most: float | None = None, at_least: float | None = None) -> str:
    if at_most is not None:
        return f"{ratio:.2f}x (at most {at_most}: {'met' if ratio <= at_most else 'MISSED'})"
    if at_least is not None:
        return f"{ratio:.2f}x (at least {at_least}: {'met' if ratio >= at_least else 'MISSED'})"
    return f"{ratio:.2f}x"
