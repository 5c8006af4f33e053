"""Kernels on the CPU beside NumPy, and what the checks cost as the accesses grow."""

from functools import partial

import numpy as np
from ml_dtypes import bfloat16, float8_e4m3fn

from xdsl_nv.runtime import load

from .measure import QUANTIZE, ROOT, medians, verdict

MILLION = 1 << 20


def report(label: str, count: int, times: dict[str, float], target: float | None) -> None:
    off, on, numpy = times["off"], times["on"], times["NumPy"]
    print(
        f"  {label:10}{count // MILLION:3}M: NumPy {numpy * 1000:6.1f} ms; checks off "
        f"{verdict(off / numpy, target)}; on {verdict(on / numpy)}, {on / count * 1e9:.1f} ns each"
    )


def with_numpy(x: np.ndarray, y: np.ndarray) -> None:
    # It skips the clipping that would make it saturate, which favours it.
    y[:] = x.astype(np.float32) * np.float32(0.5)


def main() -> None:
    print("\nThe CPU run beside NumPy, by elements")
    text = QUANTIZE.read_text() + (ROOT / "examples/block_sum.mlir").read_text()
    programs = {"off": load(text, "cpu", checks=False), "on": load(text, "cpu")}
    values = np.random.default_rng(0).normal(size=16 * MILLION).astype(np.float32)
    for count in (MILLION, 4 * MILLION, 16 * MILLION):
        x, y = values[:count].astype(bfloat16), np.zeros(count, float8_e4m3fn)
        shape = {"grid": count // 2048, "block": 128}
        rivals = {n: partial(p["quantize"], x, y, 0.5, **shape) for n, p in programs.items()}
        rivals["NumPy"] = partial(with_numpy, x, y)
        report("quantize", count, medians(rivals, 5), 3 if count == 16 * MILLION else None)
    for count in (MILLION, 4 * MILLION, 16 * MILLION):
        x, total = values[:count], np.zeros((), np.float32)
        shape = {"grid": count // 4096, "block": 256}
        rivals = {n: partial(p["block_sum"], x, total, **shape) for n, p in programs.items()}
        report("block_sum", count, medians(rivals | {"NumPy": x.sum}, 5), None)
