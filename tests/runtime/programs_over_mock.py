"""Checks of whole programs on a GPU. test_gpu_programs.py runs them all in one mocked process."""

import gc
import json
import sys
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest

from support import simulated_gpu as gpu
from support.programs_on_tensors import (
    ACCUMULATED,
    CHECKED,
    DOUBLED,
    HOPS,
    KINDS,
    expected_sums,
    sums,
)
from support.simulated_gpu import captured, driver_log, new_stream
from xdsl_nv.runtime import ArgumentError, FaultKind, Kernel, KernelFault, time_kernel, unpack
from xdsl_nv.runtime.gpu.driver import Gpu, bindings
from xdsl_nv.runtime.launch.executor import Execution

PROGRAM = gpu.load_on_both(sums(3) + ACCUMULATED + DOUBLED + CHECKED + KINDS + HOPS)
CUPY, TORCH = gpu.cupy_library(), [gpu.torch_library()] if "torch" in sys.argv else []
X = np.arange(1, 6, dtype="i4")
SUMS = expected_sums(3, X, 2)


def fresh(name):
    """With no memory of earlier calls."""
    known = PROGRAM[name]
    return Kernel(known._library, known._code, known._globals)


def count(log, start):
    return sum(line.startswith(start) for line in log)


@contextmanager
def executions():
    with patch.object(Execution, "run", lambda *a, run=Execution.run: seen.append(1) or run(*a)):
        yield (seen := [])


def check_numpy_arrays_are_staged_once_and_results_come_back():
    main = fresh("main")
    for _ in range(3):
        with driver_log() as log:
            result = main(x := X.copy(), 2)
        assert (type(result), result.tolist(), x.tolist()) == (np.ndarray, SUMS, X.tolist())
        # One allocation has the two temporaries, one the result, and one the argument.
        assert (count(log, "allocate"), count(log, "free")) == (3, 3)
        steps = [line for line in log if not line.startswith(("allocate", "free"))]
        assert steps == ["copy in 20", *["launch on 0"] * 3, "copy out 20", "wait for 0"]
    assert main(X[:0], 2).tolist() == []


def check_memory_comes_from_the_library_on_the_calls_stream_and_nothing_waits():
    for library in *TORCH, CUPY:
        allocator, x = library.allocator, library.put(X)
        for stream in None, new_stream():
            live, own, allocator.requests = allocator.live, stream or allocator.stream, []
            with driver_log() as log:
                result = fresh("main")(x, 2, stream=stream)
            assert (type(result), result.tolist()) == (library.type, SUMS)
            assert log == [f"launch on {own}"] * 3
            assert [stream for _, stream in allocator.requests] == [own, own]
            assert allocator.live == live + 1
            del result


def check_results_of_every_kind_are_the_librarys():
    standard, unknown = gpu.array_api_library(), gpu.dlpack_library()
    unknown.type = np.ndarray
    for library in *TORCH, CUPY, unknown, standard:
        kinds = fresh("kinds")
        if library is standard:
            # NumPy, which stands in for it, cannot export bf16.
            with pytest.raises(ArgumentError, match="makes no result of bfloat16"):
                kinds(library.put(X))
            result = fresh("main")(library.put(X), 2)
            assert (type(result), result.tolist()) == (library.type, SUMS)
            continue
        for _ in range(3):
            floats, seven, none, nibbles, odd, n = kinds(library.put(X))
            assert {type(a) for a in (floats, seven, none, nibbles.data, odd)} == {library.type}
            assert (floats.tolist(), seven.tolist(), none.tolist()) == (X.tolist(), 7, [])
            packed = np.array(nibbles.data.tolist(), "u1")
            assert unpack(packed, nibbles.dtype)[:5].tolist() == X.tolist()
            assert (nibbles.shape, odd.tolist(), n) == ((5,), (X % 2 == 1).tolist(), 5)


def check_a_global_lasts_from_call_to_call():
    accumulated, x, y = fresh("accumulated"), CUPY.put(X), CUPY.put(X)
    first, _ = accumulated(X, on_host := X * 0)
    assert (first.tolist(), on_host.tolist()) == (115, [115] * 5)
    results = [accumulated(x, y) for _ in range(4)]
    assert [(total.tolist(), n) for total, n in results] == [(n, 5) for n in (130, 145, 160, 175)]
    assert y.tolist() == [175] * 5


def check_a_host_that_reads_is_never_replayed():
    doubled, x = fresh("doubled"), CUPY.put(X)
    for first, factor in (1, 8), (1, 8), (4, 2), (9, 1):
        x.array[0] = first
        assert doubled(x, 8).tolist() == (x.array * factor).tolist()
    with driver_log() as log:
        assert doubled(X, 8).tolist() == (X * 8).tolist()
    assert (count(log, "copy in"), count(log, "allocate")) == (1, count(log, "free"))


def check_an_assertion_on_shapes_comes_before_any_launch():
    accumulated, x = fresh("accumulated"), CUPY.put(X)
    accumulated(x, CUPY.put(X))
    for short in X[:4].copy(), CUPY.put(X[:4]):
        with driver_log() as log, pytest.raises(ArgumentError, match="the lengths differ"):
            accumulated(x, short)
        assert log == []


def check_memory_is_freed_after_an_error():
    def failing(*arguments):
        return bindings().CUresult.CUDA_ERROR_OUT_OF_MEMORY, 0

    main, x, live = fresh("main"), CUPY.put(X), CUPY.allocator.live
    with driver_log() as log:
        with patch.object(bindings(), "cuMemAlloc", failing), pytest.raises(RuntimeError):
            main(X, 2)
        with patch.object(main._module, "_launch", lambda *_: failing()[:1]):
            for argument in X, x:
                with pytest.raises(RuntimeError, match="cuLaunchKernel failed"):
                    main(argument, 2)
    assert (count(log, "allocate"), count(log, "free"), CUPY.allocator.live) == (5, 5, live)


def check_a_gpu_without_memory_pools_waits_before_it_frees():
    with patch.object(Gpu.open(0), "has_memory_pools", False), driver_log() as log:
        assert fresh("main")(X, 2).tolist() == SUMS
    assert (log.count("allocate"), log[-4:]) == (3, ["wait for 0", "free"] * 2)


def check_a_call_that_cannot_be_captured_leaves_no_launch_in_the_graph():
    calls = {
        "a host that reads a buffer": ("doubled", CUPY.put(X), 8),
        # CuPy would give the graph's memory to others.
        "a call that returns arrays of this library": ("main", CUPY.put(X), 2),
    }
    for reason, (name, *arguments) in calls.items():
        with (
            driver_log() as log,
            captured(stream := new_stream()),
            pytest.raises(ArgumentError, match=reason),
        ):
            fresh(name)(*arguments, stream=stream)
        assert (log[-1], count(log, "allocate")) == ("instantiate 0 nodes", count(log, "free"))


def check_a_program_can_be_timed():
    for x in X, CUPY.put(X):
        with driver_log() as log:
            seconds = time_kernel(fresh("main"), x, 2, rounds=1)
        # In the mock a block takes 1 us, or half of that once the cache is warm.
        assert seconds == pytest.approx(2e-6)
        assert (count(log, "copy out"), count(log, "allocate")) == (0, count(log, "free"))
    with pytest.raises(ArgumentError, match="since its host waits"):
        time_kernel(fresh("doubled"), X, 8)


def check_a_repeated_call_is_replayed_and_earlier_results_stay():
    for library in *TORCH, CUPY:
        main, stream, live = fresh("main"), library.allocator.stream, library.allocator.live
        with executions() as seen, driver_log() as log:
            kept = [main(library.put(X + n), 2) for n in range(3)]
        assert (len(seen), log) == (1, [f"launch on {stream}"] * 9)
        x, found = library.put(X), []
        with executions() as seen, driver_log() as log:
            for n in range(4):
                np.asarray(getattr(x, "array", x))[:] = X * n
                found.append(main(x, 2).tolist())
        assert (seen, log[3:]) == ([], ["instantiate 3 nodes", *[f"graph of 3 on {stream}"] * 3])
        assert found == [expected_sums(3, X * n, 2) for n in range(4)]
        assert [y.tolist() for y in kept] == [expected_sums(3, X + n, 2) for n in range(3)]
        del kept, x
        assert library.allocator.live == live
        with driver_log() as log, captured(stream):
            del main
            gc.collect()
        assert "destroy a graph" in log


def check_a_call_that_differs_is_executed():
    main, memory = fresh("main"), CUPY.put(np.arange(16, dtype="i4"))
    x = memory[:5]
    for _ in range(3):
        main(x, 2)
    calls = [(x, 3, {}), (memory[:6], 2, {}), (memory[1:6], 2, {}), (x, np.int32(2), {})]
    for array, by, options in (*calls, (x, 2, {"stream": new_stream()}), (x, 2, {"block": 32})):
        with executions() as seen:
            assert main(array, by, **options).tolist() == expected_sums(3, array.tolist(), by)
        assert len(seen) == 1
    with executions() as seen:
        ThreadPoolExecutor(1).submit(main, x, 2).result()
        with patch.object(CUPY.allocator, "skew", 4), suppress(ArgumentError):
            main(x, 2)
    assert len(seen) == 2


def check_overlap_is_judged_as_in_a_first_call():
    hops, memory = fresh("hops"), CUPY.put(np.zeros(32, "i4"))
    calls = [(0, 0, 8), (0, 0, 8), (4, 4, 12), (0, 4, 8), (0, 4, 8), (12, 4, 20), (0, 0, 8)]
    with executions() as seen:
        for starts in calls:
            memory.array[:] = expected = np.arange(32) * 10
            hops(*(memory[start : start + 4] for start in starts))
            x, y, z = (expected[start : start + 4] for start in starts)
            y[:], z[:] = x + 2, x + 3
            assert memory.tolist() == expected.tolist()
    assert len(seen) == 2
    with driver_log() as log, pytest.raises(ArgumentError, match="overlaps %x"):
        hops(memory[:4], memory[4:8], memory[4:8])
    assert log == []


def check_a_captured_graph_owns_its_temporaries_unless_pytorch_keeps_them():
    hops, (x, y, z) = fresh("hops"), (CUPY.put(X[:4]) for _ in range(3))
    for _ in range(3):
        hops(x, y, z)
    with driver_log() as log, captured(own := CUPY.allocator.stream) as graph:
        hops(x, y, z)
    assert [line.split()[0] for line in log[:-1]] == ["allocate", *["launch"] * 3, "free"]
    x.array += 10
    graph[0]()
    assert z.tolist() == (X[:4] + 13).tolist()
    for torch in TORCH:
        main, x, own = fresh("main"), torch.put(X), torch.allocator.stream
        for _ in range(3):
            main(x, 2)
        with driver_log() as log, captured(own) as graph:
            result = main(x, 2)
        assert log == [*[f"launch on {own}"] * 3, "instantiate 3 nodes"]
        x += 10
        graph[0]()
        assert result.tolist() == expected_sums(3, X + 10, 2)


def check_launches_go_on_if_no_graph_can_be_made():
    main, x = fresh("main"), CUPY.put(X)
    refusal = bindings().CUresult.CUDA_ERROR_NOT_SUPPORTED, None
    with patch.object(bindings(), "cuGraphInstantiate", lambda *_: refusal), driver_log() as log:
        assert [main(x, 2).tolist() for _ in range(3)] == [SUMS] * 3
    assert log == [f"launch on {CUPY.allocator.stream}"] * 9


def check_a_failed_assertion_raises_at_a_wait_or_else_at_the_next_call():
    def is_assertion(function, *arguments):
        with pytest.raises(KernelFault) as fault:
            function(*arguments)
        return fault.value.kind is FaultKind.ASSERTION

    checked, main, x = fresh("checked"), fresh("main"), CUPY.put(X)
    y, stream = CUPY.put(X), new_stream()
    assert is_assertion(checked, -X)
    gpu.forget_fault()
    for _ in range(3):
        main(x, 2)
    checked(CUPY.put(-X))
    with Gpu.open(0):
        bindings().cuCtxSynchronize()  # Only a wait makes the mock notice.
    assert is_assertion(main, x, 2)
    assert is_assertion(main, X, 2)
    assert is_assertion(checked, x)
    assert is_assertion(lambda: fresh("accumulated")(x, y, stream=stream))


if __name__ == "__main__":
    outcomes = {}
    for name, check in [pair for pair in globals().items() if pair[0].startswith("check_")]:
        try:
            outcomes[name] = check()
        except BaseException:
            outcomes[name] = traceback.format_exc()
        gpu.forget_fault()
    Path(sys.argv[1]).write_text(json.dumps(outcomes))
