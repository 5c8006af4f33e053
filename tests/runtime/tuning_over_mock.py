"""Checks of autotuning. test_tuning.py runs them all in one mocked process.

NumPy stands in for each launch of a `bump`, and the checks say how long it takes.
"""

import ctypes
import io
import json
import os
import re
import struct
import sys
import tempfile
import traceback
import warnings
from contextlib import contextmanager, redirect_stderr
from itertools import count
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import pytest

from support import simulated_gpu as gpu
from support.tuned import BUMP, bump, pinned
from xdsl_nv.dialect.types.layout import given_strides, sizes_of
from xdsl_nv.frontend import language as nv
from xdsl_nv.runtime import KernelFault, load, time_kernel
from xdsl_nv.runtime.compile.rescheduling import Rescheduler
from xdsl_nv.runtime.gpu.module import GpuCode, GpuModule
from xdsl_nv.runtime.launch.executor import Execution
from xdsl_nv.runtime.tuning import trials, winners
from xdsl_nv.tools.cli import main

MOCK, ABIS, CUPY = ctypes.CDLL("libcuda.so.1"), {}, gpu.cupy_library()
TORCH = gpu.torch_library() if "torch" in sys.argv else None
FIELDS = "stages = 1, producer = false, persistent = false, group = 1, promote_fp8 = true"
model = SimpleNamespace()


def schedule(warps):
    return f"#nv.schedule<warps = {warps}, {FIELDS}>"


def add(module, units, add=GpuModule.add):
    add(module, units)
    ABIS.update(module.abi)


def array(argument, data, dtype):
    address, *numbers = struct.unpack_from("5q", data + bytes(40), argument.offset)
    numbers = iter(numbers)
    shape = [next(numbers) if n is None else n for n in sizes_of(argument.type)]
    strides = given_strides(argument.type) or [*shape[1:], 1]
    strides = [4 * (next(numbers) if n is None else n) for n in strides]
    form = {"data": (address, False), "shape": (*shape,), "strides": (*strides,), "typestr": dtype}
    return np.asarray(SimpleNamespace(__array_interface__=form))


@ctypes.CFUNCTYPE(
    ctypes.c_int, ctypes.c_char_p, ctypes.POINTER(ctypes.c_uint), ctypes.c_void_p, ctypes.c_size_t
)
def on_launch(name, shape, parameters, size):
    data, abi = ctypes.string_at(parameters, size), ABIS[name.decode()]
    y, counter = map(array, abi.arguments, [data] * 2, ["f4", "i4"])
    launch = SimpleNamespace(y=y, count=counter, blocks=shape[0], warps=shape[3] // 32)
    launch.found = int(counter[0])
    model.launches.append(launch)
    y += 1
    counter += len(y)
    MOCK.mockTakeLonger(ctypes.c_double(model.microseconds(launch)))
    return model.error(launch) or 0


def reset():
    """With a new scope for the winners on disk, and not for compiled code."""
    model.launches, model.error, model.scope = [], lambda launch: None, next(SCOPES)
    model.microseconds = lambda launch: {1: 50, 2: 100, 4: 200, 8: 300}[launch.warps]
    gpu.forget_fault()


@contextmanager
def watched():
    model.launches = []
    with redirect_stderr(io.StringIO()) as text:
        yield (seen := SimpleNamespace(launches=model.launches))
    seen.lines, seen.warps = text.getvalue().splitlines(), [each.warps for each in seen.launches]


def arrays(rows=4, put=lambda array: array):
    return put(np.ones((rows, 512), "f4")), put(np.array([7], "i4"))


def tuned(source=BUMP, autotune=True, **options):
    return load(source, "cuda", autotune=autotune, **options)["bump"]


def off_by(name, amount):
    def error(launch):
        if launch.warps == 2:
            getattr(launch, name).flat[-1] += amount

    return error


def check_it_climbs_to_the_fastest_and_reports_each_candidate():
    kernel, given = tuned(), arrays()
    assert str(kernel.schedules_for(*given)).startswith(f"{{nv.schedule = {schedule(4)}}}")
    with watched() as seen:
        kernel(*given)
    # Besides the model's time, each of the 4 blocks takes 1 us.
    assert seen.lines == [
        "tuning @bump_fast for sizes up to 4x512, 1, for at most 10 s",
        *(f"  {schedule(n)}: {us}.0 us" for n, us in [(4, 204), (8, 304), (2, 104), (1, 54)]),
        f"tuned @bump_fast: {schedule(1)}, 54.0 us against 204.0 us for the first",
    ]
    assert seen.warps[-1] == 1
    (taken,) = kernel.schedules_for(*given)
    assert (taken.kernel, taken.schedule.warps, taken.is_tuned) == ("bump_fast", 1, True)


def check_a_gain_that_may_be_noise_is_not_taken():
    model.microseconds = lambda launch: 1000 if launch.warps == 4 else 990
    with watched() as seen:
        tuned()(*arrays())
    assert seen.warps[-1] == 4


def check_the_callers_arrays_are_written_once_and_each_trial_starts_from_them():
    views = lambda a: a, lambda a: a[::2, 1::3], lambda a: a[::-1]
    for view, put in zip(views, (CUPY.put, CUPY.put, np.copy), strict=True):
        expected = np.arange(4 * 512, dtype="f4").reshape(4, 512)
        whole, counter = put(expected), put(np.array([7], "i4"))
        with watched() as seen:
            tuned()(view(whole), counter)
        view(expected)[...] += 1
        assert (whole.tolist(), counter.tolist()) == (expected.tolist(), [7 + len(view(expected))])
        assert len(seen.launches) > 20
        assert {each.found for each in seen.launches} == {7}
        reset()


def check_a_winner_holds_for_its_size_class_and_variant_also_in_a_new_process():
    model.microseconds = lambda launch: 99 * (launch.warps != (2 if len(launch.y) > 4 else 4))
    kernel = tuned()
    with watched():
        kernel(*arrays(4)), kernel(*arrays(8))
    with patch.object(Rescheduler, "__init__", None):
        for each in kernel, tuned():
            with watched() as seen:
                each(*arrays(3)), each(*arrays(5))
            assert (seen.lines, seen.warps) == ([], [4, 2])
    y, counter = arrays(4)
    for each, given in (kernel, (y[:, ::2], counter)), (tuned(cache=False), (y, counter)):
        with watched() as seen:
            each(*given)
        assert seen.lines[0].startswith("tuning @bump")


def check_other_results_drop_a_candidate_unless_floats_differ_by_rounding():
    for name, amount in ("count", 1), ("y", 0.01), ("y", np.nan):
        model.error = off_by(name, amount)
        message = re.escape(f"{schedule(2)} leaves other values in %{name}")
        with watched() as seen, pytest.warns(UserWarning, match=message):
            tuned()(*arrays())
        assert seen.warps[-1] == 4
        reset()
    model.error = off_by("y", 1e-6)
    with watched() as seen:
        tuned()(*arrays())
    assert seen.warps[-1] == 1


def check_the_budget_ends_the_search_and_a_larger_one_takes_it_up_again():
    with patch.object(trials, "monotonic", count().__next__):
        for budget, lines, warps in (2.5, 6, 2), (2.5, 0, 2), (9, 6, 1), (99, 0, 1):
            with watched() as seen:
                tuned(autotune=budget)(*arrays())
            assert (len(seen.lines), seen.warps[-1]) == (lines, warps)
            assert ("  the budget is spent" in seen.lines) == (lines > 0 and warps == 2)


def check_a_kernel_without_variants_a_specialised_one_and_a_hosts_are_tuned():
    marked = BUMP.replace("%y: !y", "%y: !y {nv.aligned, nv.restrict}").replace("?, ?]", "?, 1]")
    marked = marked.replace("memref<1xi32>)", "memref<1xi32> {nv.restrict})")
    specialised = BUMP.replace("xi32>)", "xi32>, %k: index {nv.specialize = #nv.range<1, 2>})")
    assert tuned(marked).variants == ("bump",)
    for source, more in (marked, ()), (specialised, (2,)):
        with watched() as seen:
            tuned(source)(*arrays(), *more)
        assert seen.warps[-1] == 1
    host = """
    nv.host @twice(%a: !y, %b: !y, %count: memref<1xi32>) {
      nv.launch @bump(%a, %count) : !y, memref<1xi32>
      nv.launch @bump(%b, %count) : !y, memref<1xi32>
      nv.host.return
    }"""
    twice, (a, counter) = load(BUMP + host, "cuda", autotune=True)["twice"], arrays(4)
    with watched() as seen:
        twice(a, b := arrays(8)[0], counter)
    # The second launch's trials start from what the first has written.
    assert {(len(each.y), each.found) for each in seen.launches} == {(4, 7), (8, 11)}
    assert (a.max(), b.max(), counter[0]) == (2, 2, 19)


def check_what_is_pinned_is_not_changed():
    with watched() as seen:
        tuned(pinned(BUMP, "warps = 8"))(*arrays())
    assert {*seen.warps} == {8}


def check_candidates_that_spill_or_do_not_fit_or_compile_are_skipped():
    def spilling(cubin, of=GpuCode.of):
        is_bad = any(kernel.block[0] == "64" for kernel in cubin.abi.values())
        return of(cubin)._replace(spills=dict.fromkeys(cubin.abi, 24 * is_bad))

    with watched() as seen, patch.object(GpuCode, "of", spilling):
        tuned(cache=False)(*arrays())
    assert f"  {schedule(2)}: skipped; it spills 24 bytes" in seen.lines
    assert {*seen.warps} == {4, 8}
    for source, options in (
        (BUMP, {"block": 128}),
        (BUMP.replace(">) {", ">) block_size(128) {"), {}),
    ):
        with watched() as seen:
            tuned(source)(*arrays(), **options)
        assert (sum("skipped" in line for line in seen.lines), {*seen.warps}) == (2, {4})


def check_a_capture_takes_the_heuristic_or_an_earlier_winner():
    kernel, stream, given = tuned(), gpu.new_stream(), arrays(put=CUPY.put)
    for warps in 4, 1:
        with watched() as seen:
            with gpu.captured(stream) as graph:
                kernel(*given, stream=stream)
            graph[0]()
        assert (seen.lines, seen.warps) == ([], [warps])
        with watched():
            kernel(*given, stream=stream)
        kernel = tuned()


def check_a_kernel_that_prints_and_empty_arrays_are_not_tuned():
    printing = BUMP.replace("  %rows =", '  nv.print "once"\n  %rows =')
    with watched() as seen:
        tuned(printing)(*arrays()), tuned()(*arrays(0))
    assert seen.lines == ["@bump_fast is not tuned, since it prints"]
    assert len([each for each in seen.launches if len(each.y)]) == 1


def check_without_room_the_heuristic_runs_and_a_fault_names_the_candidate():
    with (
        patch("xdsl_nv.runtime.gpu.stopwatch._LEAST_FLUSH_BYTES", 1 << 40),
        pytest.warns(UserWarning, match="not tuned, since cuMemAlloc failed"),
        watched() as seen,
    ):
        tuned()(*arrays())
    assert seen.warps == [4]
    model.error = lambda launch: 700 * (launch.warps == 8)
    with watched(), pytest.raises(KernelFault, match="warps = 8"):
        tuned()(*arrays())


def check_time_kernel_times_the_winner():
    given = arrays()
    with watched():
        assert time_kernel(tuned(), *given, rounds=1) == pytest.approx(54e-6)
    assert given[1].tolist() == [7]


def check_the_command_tunes_and_prints_the_schedule():
    with tempfile.TemporaryDirectory() as folder, watched() as seen:
        (file := Path(folder, "bump.mlir")).write_text(BUMP)
        arguments = ["--autotune", "--schedules", "zeros:4x512", "zeros", "-o", folder]
        main(["run", str(file), *arguments])
        assert np.load(Path(folder, "count.npy")).tolist() == [4]
    assert f"{{nv.schedule = {schedule(1)}}}  // @bump_fast, tuned, {file}:5:1" in seen.lines


CONFIGS = [nv.Config(ROWS=3), *(nv.Config(nv.Schedule(warps=n), ROWS=n) for n in (1, 2, 4))]


def by_rows(launch):
    """The more rows there are, the more a block should take."""
    return 99 * (launch.blocks != 4)


def check_a_python_kernel_takes_the_fastest_config_for_each_size_class():
    model.microseconds, kernel = by_rows, nv.kernel(bump, tune=CONFIGS, device="cuda")
    assert kernel.config_for(*arrays(16)) is CONFIGS[1]
    with watched() as seen:
        kernel(*(given := arrays(16))), kernel(*arrays(8))
    assert seen.lines[3] == "  nv.Config(nv.Schedule(warps=4), ROWS=4): 4.0 us"
    assert (given[0].max(), given[1].tolist()) == (2, [23])
    for each in kernel, kernel.with_options():
        with watched() as seen:
            each(*arrays(15)), each(*arrays(7)), each(*arrays(16), autotune=False)
        assert (seen.lines, seen.warps) == ([], [4, 2, 1])
    assert kernel.config_for(*arrays(16)) is CONFIGS[3]
    assert kernel.schedules_for(*arrays(16))[0].schedule.warps == 4


def check_a_config_that_disagrees_or_does_not_compile_is_dropped():
    model.microseconds, model.error = by_rows, off_by("y", 1)
    kernel = nv.kernel(bump, tune=[*CONFIGS[1:3], CONFIGS[0]], device="cuda")
    with watched() as seen, pytest.warns(UserWarning, match=r"ROWS=2\) leaves other values in %y"):
        kernel(*arrays(8))
    assert seen.lines[2].startswith("  nv.Config(ROWS=3): skipped; ")
    assert seen.warps[-1] == 1


def check_repeated_calls_on_pytorchs_tensors_skip_the_executor_but_not_after_a_capture():
    if TORCH is None:
        return
    python = nv.kernel(bump, tune=CONFIGS)
    for kernel, times, warps in (tuned(), model.microseconds, [1, 1]), (python, by_rows, [4, 2]):
        model.microseconds = times
        large, small = arrays(16, TORCH.put), arrays(8, TORCH.put)
        with gpu.captured(TORCH.allocator.stream):
            kernel(*large)
        with watched():
            kernel(*large), kernel(*small)
        with watched() as seen, patch.object(Execution, "run", None):
            for given in large, small, small, large:
                kernel(*given)
        assert seen.warps == [*warps, *warps[::-1]]


if __name__ == "__main__":
    warnings.simplefilter("error", UserWarning)
    MOCK.mockOnLaunch(on_launch)
    GpuModule.add, SCOPES, outcomes = add, count(), {}
    winners.nvrtc_version = lambda: f"{os.getpid()} {model.scope}"
    for name, check in [pair for pair in globals().items() if pair[0].startswith("check_")]:
        reset()
        try:
            outcomes[name] = check()
        except BaseException:
            outcomes[name] = traceback.format_exc()
    Path(sys.argv[1]).write_text(json.dumps(outcomes))
