"""A matmul keeps a wgmma in flight, however its accumulator is written."""

import re

import numpy as np
import pytest

from benchmarks.disassembly import machine_code
from xdsl_nv.frontend import language as nv
from xdsl_nv.runtime import compile_cubin, plan_tiles


@nv.kernel
def accumulate(x, w, y, PLUS: nv.Const, K: nv.Const = 64):
    sums = nv.load(y, (0, 0), (128, 128))
    for k in range(0, x.shape[1], K):
        a, b = nv.load(x, (0, k), (128, K)), nv.load(w, (k, 0), (K, 128))
        sums = sums + a @ b if PLUS else nv.dot(a, b, sums)
    nv.store(y, (0, 0), sums)


def arrays():
    rng = np.random.default_rng(0)
    x, w = (rng.integers(-3, 4, shape).astype(np.float16) for shape in ((100, 328), (328, 104)))
    return x, w, rng.integers(-3, 4, (100, 104)).astype(np.float32)


@pytest.mark.long
@pytest.mark.parametrize("plus", [False, True])
def test_a_loaded_accumulator_stays_in_flight(plus):
    x, w, y = arrays()
    cubin = compile_cubin(accumulate.module(x, w, y, PLUS=plus), "sm_90a", variant=0)
    (code,) = machine_code(cubin.data).values()
    assert re.findall(r"DEPBAR.LE gsb0, 0x(\d)", str(code)) == ["1", "0"]
    expected = y + x.astype(np.float32) @ w
    for device in ("cpu", "ptx"):
        accumulate(x, w, found := y.copy(), PLUS=plus, device=device, arch="sm_90a")
        np.testing.assert_array_equal(found, expected)


def test_a_plan_has_the_stages_that_fit():
    """A stage of 512 along K would take 256 KiB, one of 256 half of that, and so on."""
    for depth, stages in ((256, 1), (128, 3)):
        schedule = plan_tiles(accumulate.module(*arrays(), PLUS=False, K=depth))[
            "accumulate_fast"
        ].schedule
        assert (schedule.stages, schedule.producer) == (stages, stages > 1)
