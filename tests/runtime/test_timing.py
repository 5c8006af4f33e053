"""In the mock, a block takes 1 us with a cold L2 cache, and a launch 500 us on the host."""

import numpy as np
import pytest

from support import ROOT
from support.mock_driver import ADD, mocked
from support.specialized import SCALE
from xdsl_nv.runtime import ArgumentError, load, time_kernel


def timed(script):
    return mocked(f"from xdsl_nv.runtime import time_kernel\n{script}")


def microseconds(line):
    return pytest.approx(float(line) * 1e6)


def test_only_the_gpus_time_with_a_cold_cache_is_counted_and_numpy_arrays_are_copied_once():
    *log, seconds, after = timed(
        "print(time_kernel(add, x, y, 1, grid=40, rounds=5), y, sep='\\n')"
    )
    assert (microseconds(seconds), after) == (40, "[0 0 0 0]")
    assert [line for line in log if line.startswith("copy")] == ["copy in 16"] * 2
    assert log.count("allocate") == log.count("free") == 3


def test_gpu_arrays_are_used_in_place_on_the_given_stream():
    *log, seconds, after = timed("""
print(time_kernel(add, OnGpu(x), OnGpu(y), 5, grid=7, stream=new_stream()), y, sep="\\n")
""")
    assert (microseconds(seconds), after) == (7, "[5 6 7 8]")
    assert {line.split()[-1] for line in log if line.startswith(("launch", "set", "rec"))} == {
        "101"
    }


def test_all_launches_of_a_call_are_timed_and_a_variant_is_chosen():
    two_launches = """nv.kernel @k(%y: memref<?xi32>, %n: index, %v: index) {
      nv.for Stream %i = %v to %n step %v {
        %w = nv.cast %i : index to i32
        nv.store %w, %y[%i] : memref<?xi32>
      }
    }"""
    lines = timed(f"""
print("took", time_kernel(load({two_launches!r})["k"], y, 3, 1, rounds=1))
print("took", time_kernel(load({SCALE!r})["scale"], np.ones(99, "f4"), 2.0, 8, rounds=1))
""")
    # The second launch of the loop finds the cache warm.
    assert [microseconds(line[5:]) for line in lines if line.startswith("took")] == [1.5, 1]


def test_what_cannot_be_timed_is_explained():
    lines = timed("""
from xdsl_nv.runtime.timing import time_launches
attempt(time_kernel, add, x, y, 1, grid=4, rounds=0)
attempt(time_kernel, add, x, y, 1)
with capture(stream := new_stream()):
    attempt(time_kernel, add, x, y, 1, grid=4, stream=stream)
attempt(time_launches, Gpu.open(0), 0, [lambda: add(x, y, 1, grid=4)])
attempt(time_kernel, add, x, y[:2], 1, grid=4)
""")
    found = [line for line in lines if line[0].isupper() or line.startswith("captured")]
    expected = [
        "ArgumentError @add: rounds must be at least 1",
        "ArgumentError @add: needs grid=",
        "ArgumentError @add cannot be timed on a stream that is being captured",
        "captured CUDA_SUCCESS",
        "RuntimeError the host does not get ahead of the GPU",
        "KernelFault error: GPU fault in @add",
    ]
    assert [(a, b) for a, b in zip(expected, found, strict=True) if not b.startswith(a)] == []


def test_a_kernel_on_the_cpu_is_refused_and_not_run():
    x, y = np.ones(4, "i4"), np.zeros(4, "i4")
    with pytest.raises(ArgumentError, match=r'@add is simulated on the CPU.*device="cuda"'):
        time_kernel(load(ADD, "cpu")["add"], x, y, 1, grid=4)
    assert not y.any()


@pytest.mark.gpu
def test_far_more_data_takes_longer_but_less_than_its_copy_to_the_gpu():
    sum_all = load(ROOT / "examples/parallel/sum_all.mlir", "cuda")["sum_all"]
    x, total = np.ones(1 << 27, "f4"), np.zeros((), "f4")
    few, many = (time_kernel(sum_all, part, total) for part in (x[:1024], x))
    # No GPU reads faster than 20 TB/s, and PCIe 5 carries at most 64 GB/s.
    assert 0 < few < many
    assert x.nbytes / 20e12 < many < x.nbytes / 64e9
