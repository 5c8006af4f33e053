"""Autotuning over the mock driver, and what it offers without a GPU."""

import re
import warnings
from pathlib import Path

import numpy as np
import pytest
from ml_dtypes import bfloat16
from xdsl.dialects.builtin import ComplexType, MemRefType, bf16, f32, f64, i32

from support import ROOT
from support.mock_driver import over_mock, run_checks
from support.tuned import BUMP, LAYERS, bump
from xdsl_nv.dialect import ArgumentAbi, Schedule
from xdsl_nv.frontend import language as nv
from xdsl_nv.runtime import ArgumentError, CompileError, load, plan_tiles
from xdsl_nv.runtime.launch.buffers import Buffer, extent_of
from xdsl_nv.runtime.tuning.agreement import agree, tolerance_for
from xdsl_nv.runtime.tuning.neighbours import Climb

SCRIPT = Path(__file__).with_name("tuning_over_mock.py")


@pytest.mark.long
@pytest.mark.parametrize("library", ["cupy", "torch"])
def test_the_checks_over_the_mock_pass(library, tmp_path):
    run_checks(SCRIPT, tmp_path / "report", library)


SIMULATED = """
import warnings
from ml_dtypes import bfloat16
from support import ROOT
from support.simulated_gpu import *
from support.tuned import LAYERS
from xdsl_nv.runtime.tuning import trials

warnings.simplefilter("error", UserWarning)
trials._MOST_ROUNDS, random = 1, np.random.default_rng(0)
# Only twice the heuristic's warps gain anything.
simulate_all(lambda name, warps: 1000 if warps == 8 else 9000)
"""


@pytest.mark.long
def test_each_kernel_of_a_program_is_tuned_on_what_the_one_before_wrote():
    script = """
x, w = random.integers(-1, 2, (2, 128, 128)).astype("f2")
layers = load(LAYERS.replace("PIN", ""), "cuda", autotune=9999)["layers"]
cupy = cupy_library()
for given in (x, w), *[(cupy.put(x), cupy.put(w))] * 3:
    assert layers(*given).tolist() == (x.astype("f4") @ w @ w).tolist()
print(layers.schedules_for(x, w))
"""
    done = over_mock("-c", SIMULATED + script, arch=80)
    assert len(re.findall("warps = 8.*, tuned, ", done.stdout)) == done.stderr.count("tuning @") > 0


@pytest.mark.long
@pytest.mark.parametrize(("rows", "length"), [(100, 64), (2, 20_000)])
def test_the_candidates_for_a_scheduled_variant_agree(rows, length):
    script = f"""
x = random.normal(size=({rows}, {length})).astype(bfloat16)
source = (ROOT / "examples/parallel/softmax.mlir").read_text()
# With a schedule, even small arrays take a variant.
pin = "attributes {{nv.schedule = #nv.schedule<stages = 1>}}"
source = source.replace("%y: !matrix)", "%y: !matrix) " + pin)
softmax = load(source, "cuda", autotune=9999)["softmax"]
softmax(x, y := np.zeros_like(x))
weights = np.exp(x.astype("f8"))
np.testing.assert_allclose(y.astype("f8"), weights / weights.sum(1, keepdims=True), rtol=2**-7)
print(softmax.schedules_for(x, y))
"""
    done = over_mock("-c", SIMULATED + script, arch=80)
    assert re.search("warps = 8.*, tuned, ", done.stdout)
    assert len({*re.findall(r"tile = .*]", done.stderr)}) > 1


def test_a_climb_goes_on_while_it_wins_and_leaves_pinned_fields_alone():
    first = Schedule(4, 3, True, False, 1, True, (64, 64), 2)
    climb, tried = Climb(Schedule(warps=4, producer=True), first), []
    for pins in climb:
        tried.append(str(pins).removeprefix("warps = 4, ").replace("producer = true, ", ""))
        if pins.tile in [(128, 64), (256, 64)] and not (
            pins.split or pins.stages or pins.persistent
        ):
            climb.accept(pins, Schedule(**first.given | pins.given))
    tiles = [
        f"tile = [{m}, {n}]" for m, n in [(128, 64), (256, 64), (512, 64), (256, 128), (256, 32)]
    ]
    assert tried == [
        *tiles,
        *(f"tile = [256, 64], split = {n}" for n in (4, 1)),
        *(f"stages = {n}, tile = [256, 64]" for n in (4, 2)),
        "persistent = true, tile = [256, 64]",
    ]


@pytest.mark.parametrize(
    ("element", "dtype", "near", "far"),
    [
        (bf16, bfloat16, 1 + 2**-7, 1.1),
        (f32, "f4", 1.0001, 1.01),
        (f64, "f8", 1 + 1e-12, 1 + 1e-7),
        (ComplexType(f32), "c8", 1 + 1e-4j, 1 + 0.01j),
        (i32, "i4", 1, 2),
    ],
)
def test_results_agree_within_the_rounding_of_their_type(element, dtype, near, far):
    size, argument = np.dtype(dtype).itemsize, ArgumentAbi("y", MemRefType(element, [3]), 0, 1)
    # Every other element, backwards. A huge value, such as a mask's, must not hide an error.
    buffer = Buffer(argument, 0, None, extent_of((3,), (-2,), 8 * size, (), 64), True)

    def agrees(value):
        expected, found = (np.array([1e9, 7, 1, 7, n]).astype(dtype).view("u1") for n in (1, value))
        return agree(buffer, expected, found, tolerance_for([buffer]), 64)

    assert (agrees(near), agrees(far)) == (True, False)


@pytest.mark.gpu
def test_on_a_gpu_every_candidate_of_a_program_agrees(capfd):
    x, w = np.random.default_rng(0).integers(-1, 2, (2, 128, 128)).astype("f2")
    layers = load(LAYERS.replace("PIN", ""), "cuda", autotune=True, cache=False)["layers"]
    with warnings.catch_warnings(action="error", category=UserWarning):
        assert layers(x, w).tolist() == (x.astype("f4") @ w @ w).tolist()
    assert capfd.readouterr().err.count(" us\n") > 2


def arrays():
    return np.ones((5, 512), "f4"), np.zeros(1, "i4")


def test_without_a_gpu_the_heuristic_runs_once(capfd):
    kernel, (y, count) = load(BUMP, "cpu", autotune=True)["bump"], arrays()
    kernel(y, count)
    assert (y.min(), y.max(), count[0], capfd.readouterr().err) == (2, 2, 5, "")
    assert [each.is_tuned for each in kernel.schedules_for(y, count)] == [False]
    assert count[0] == 5


@pytest.mark.parametrize("autotune", [0, -1.0, float("nan"), "10", None])
def test_a_budget_is_a_positive_number(autotune):
    with pytest.raises(ValueError, match="autotune must be True, False or seconds"):
        load(BUMP, "cpu", autotune=autotune)


def test_what_is_printed_for_a_program_pins_the_kernel_of_a_linalg_op():
    x = np.zeros((128, 128), "f2")

    def lines(pin):
        layers = load(LAYERS.replace("PIN", pin), "cpu")["layers"]
        return str(layers.schedules_for(x, x)).splitlines()

    heuristic, _, origin = lines("")[0].partition("  // ")
    assert origin.startswith("@layers_kernel0_fast, not tuned, <string>:8:")
    first, second = lines(pin := re.sub(r"warps = \d+", "warps = 2", heuristic))
    assert (first.startswith(pin), second.startswith(heuristic)) == (True, True)


@pytest.mark.long
def test_plans_list_scheduled_variants_and_the_kernels_of_programs():
    assert "layers_kernel0_fast" in plan_tiles(LAYERS.replace("PIN", ""))
    source = ROOT / "examples/parallel/softmax.mlir"
    x = np.zeros((4096, 104), bfloat16)
    (taken,) = load(source, "ptx", arch="sm_90a")["softmax"].schedules_for(x, x.copy())
    assert plan_tiles(source)[taken.kernel].schedule == taken.schedule
    assert taken.schedule.tile[-1] == 128


def test_without_a_gpu_the_first_config_that_compiles_is_used():
    configs = [nv.Config(ROWS=3), nv.Config(ROWS=2, STEP=5), nv.Config(ROWS=4)]
    kernel, (y, count) = nv.kernel(bump, tune=configs), arrays()
    kernel(y, count), kernel(y, count)
    assert (y.min(), y.max(), count[0], kernel.config_for(y, count)) == (11, 11, 10, configs[1])
    assert "2x512" in str(kernel.module(y, count))
    # What a call gives overrides them.
    assert "8x512" in str(kernel.module(y, count, 8))
    assert "8x512" in str(kernel.module(y, count, ROWS=8))
    with pytest.raises(CompileError, match="3"):
        kernel.with_options(tune=configs[:1])(y, count)
    with pytest.raises(ArgumentError, match="not to a call"):
        kernel(y, count, tune=configs)


def test_an_argument_after_a_tuned_constant_is_still_needed():
    @nv.kernel(tune=[nv.Config(N=2)])
    def fill(N: nv.Const, y):
        y[0] = N

    assert "2" in fill.source(y=np.zeros(1, "i4"))
    with pytest.raises(TypeError, match="missing a required argument: 'y'"):
        fill()


@pytest.mark.parametrize(
    ("configs", "message"),
    [
        ([], "a list of one or more"),
        ([{"ROWS": 1}], "a list of one or more"),
        ([nv.Config(ROWS=1, count=2)], "count, which must be a parameter that is annotated"),
        ([nv.Config(ROWS=1), nv.Config(STEP=2)], "lacks ROWS, which has no default"),
    ],
)
def test_configs_are_checked_when_the_kernel_is_defined(configs, message):
    with pytest.raises(ArgumentError, match=message):
        nv.kernel(bump, tune=configs)
