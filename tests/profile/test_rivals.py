"""The benchmarks' Triton rivals compute what the examples do, by NumPy's account."""

from functools import partial

import numpy as np
import pytest
from ml_dtypes import bfloat16, float8_e4m3fn

from benchmarks.measure import try_each
from benchmarks.rivals.by_name import RIVALS
from benchmarks.workloads import WORKLOADS, arch_of
from examples import pipelines
from examples.parallel.check import CHECKS as PARALLEL
from examples.parallel.check import assert_close, normal
from support import ROOT


def quantize(launch, rows, cols):
    x = (300 * normal(rows * cols)).astype(bfloat16)
    launch(x, y := np.zeros(len(x), float8_e4m3fn), 0.5)
    assert y.tobytes() == np.clip(x.astype("f4") / 2, -448, 448).astype(y.dtype).tobytes()


def block_sum(launch, rows, cols):
    launch(x := normal(rows * cols), total := np.ones((), np.float32))
    assert_close(total, 1 + x.sum(dtype=float), 1e-5, 1e-3)


def row_power_sums(launch, rows, cols):
    launch(x := normal(rows, cols), sums := np.ones(rows, np.float32), 3)
    assert_close(sums, (x.astype(float) ** 3).sum(1), 1e-5, 1e-3)


def transpose(launch, rows, cols):
    launch(x := normal(32, 32), y := np.zeros_like(x))
    assert (y == x.T).all()


CHECKS = {c.__name__: c for c in (*PARALLEL, quantize, block_sum, row_power_sums, transpose)} | {
    "tma_copy": pipelines.check_copy,
    "gemm_sm80": partial(pipelines.check_gemm, k=208),
    "gemm_sm90": partial(pipelines.check_gemm, k=208),
}


@pytest.mark.parametrize(
    "name", [n if n == "softmax" else pytest.param(n, marks=pytest.mark.long) for n in RIVALS]
)
def test_a_rival_matches_numpy(name):
    def launch(*arguments):
        RIVALS[name](*arguments).simulated(arch_of(name)).run()

    # Multiples of 16, as in the benchmarks, that fill no tile. A long row takes several warps.
    CHECKS[name](launch, *((144, 272) if "gemm" in name else (144, 2064)))


def test_every_example_with_a_kernel_is_benchmarked():
    paths = [*ROOT.glob("examples/*.mlir"), *ROOT.glob("examples/parallel/*.mlir")]
    assert set(WORKLOADS) == {path.stem for path in paths if "nv.kernel" in path.read_text()}
    assert set(WORKLOADS) - set(RIVALS) == {"nearest"}


def test_a_failure_does_not_stop_the_rest(capsys):
    with pytest.raises(SystemExit, match=r"These failed: x$"):
        try_each("1x2", lambda text: print(int(text)))
    shown = capsys.readouterr()
    assert shown.out == "1\n2\n"
    assert "ValueError" in shown.err
