"""Whole programs and their results: over the mock driver, on the simulator, and on a real GPU."""

import os
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from ml_dtypes import bfloat16
from xdsl.dialects.builtin import f64

from support.mock_driver import over_mock, run_checks
from support.programs_on_tensors import CHECKED, DOUBLED, KINDS, expected_sums, sums
from support.toolkit import run
from xdsl_nv.runtime import ArgumentError, load, time_kernel, unpack
from xdsl_nv.runtime.launch.libraries import Arrays
from xdsl_nv.runtime.launch.views import HOST

SCRIPT = Path(__file__).with_name("programs_over_mock.py")
X = np.arange(1, 6, dtype="i4")
needs_torch = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs PyTorch for CUDA")


@pytest.mark.parametrize("library", ["cupy", pytest.param("torch", marks=pytest.mark.long)])
def test_the_checks_over_the_mock_pass(library, tmp_path):
    run_checks(SCRIPT, tmp_path / "report", library, log=1)


@pytest.mark.long
@pytest.mark.parametrize("name", ["gpt2", "jax_heat", "jax_train", "xent"])
def test_an_exported_program_matches_its_framework_when_replayed_over_the_mock(name):
    if not (data := os.environ.get("XDSL_NV_TEST_DATA")):
        pytest.skip("needs XDSL_NV_TEST_DATA")
    script = f"""
from pathlib import Path
from support.simulated_gpu import *
path, cupy = Path({data!r}, "programs/{name}.mlir"), cupy_library()
main, arrays = load_on_both(path)["main"], np.load(path.with_suffix(".npz"))
given = [arrays[f"arr_{{n}}"] for n in range(len(main.abi.arguments))]
on_gpu = [*map(cupy.put, given)]
for arguments in given, *[on_gpu] * 4:
    results = main(*arguments)
    for n, result in enumerate(results if isinstance(results, tuple) else [results]):
        found = getattr(result, "array", result)
        np.testing.assert_allclose(found, arrays[f"out{{n}}"], rtol=1e-3, atol=1e-4)
    del results, result, found
"""
    assert "graph of" in over_mock("-c", script, log=1).stdout


class Standard:
    """An array of the array API. Like JAX, its library narrows 64 bits silently."""

    device = "host"

    def __init__(self, array):
        self.array = array
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__

    def __array_namespace__(self):
        def asarray(array, dtype, device):
            assert device == "host"
            return Standard(array.astype("f4") if dtype == "f8" else array)

        return SimpleNamespace(asarray=asarray)


def test_results_are_numpys_for_numpy_arrays(device):
    floats, seven, none, nibbles, odd, n = load(KINDS, device)["kinds"](X)
    expected = X.astype(bfloat16), np.array(7, "i4"), np.zeros((0, 3)), X % 2 == 1
    for found, array in zip((floats, seven, none, odd), expected, strict=True):
        np.testing.assert_array_equal(found, array, strict=True)
    assert (unpack(nibbles).tolist(), n) == (X.tolist(), 5)


@pytest.mark.parametrize("on", ["cpu", pytest.param("cuda", marks=[pytest.mark.gpu, needs_torch])])
def test_results_are_pytorchs_for_its_tensors(on):
    kinds = load(KINDS, on)["kinds"]
    for size in 5, 5, 5, 0:
        x = torch.from_numpy(X[:size]).to(on)
        floats, seven, none, nibbles, odd, _ = kinds(x)
        expected = x.bfloat16(), x.new_tensor(7), x.new_zeros(0, 3).double(), x % 2 == 1
        torch.testing.assert_close((floats, seven, none, odd), expected, rtol=0, atol=0)
        assert unpack(nibbles.data.cpu(), nibbles.dtype)[:size].tolist() == x.tolist()


def test_results_are_those_of_an_array_api_library_if_it_has_their_dtype():
    kinds = load(KINDS.replace("bf16", "f16").replace("f64", "f32"), "cpu")["kinds"]
    floats, seven, none, nibbles, odd, _ = kinds(Standard(X))
    assert (floats.array.tolist(), seven.array.tolist()) == (X.tolist(), 7)
    assert (none.array.shape, nibbles.data.array.shape, odd.array.dtype) == ((0, 3), (3,), bool)
    with pytest.raises(ArgumentError, match="gives float32 for a result of float64"):
        Arrays([Standard(X)], HOST, None).typed(np.zeros(16, "u1"), 16, (2,), f64, 64)


@pytest.mark.long
def test_a_host_reads_what_its_kernels_wrote(device):
    assert load(DOUBLED, device)["doubled"](X, 8).tolist() == (X * 8).tolist()


def replay_and_compare(put):
    main, kept = load(sums(3), "cuda")["main"], []
    for n in range(40):
        result = main(put(X + n), 2)
        kept += [(n, result)] * (n % 8 == 0)
        assert result.tolist() == expected_sums(3, X + n, 2)
    assert [y.tolist() for _, y in kept] == [expected_sums(3, X + n, 2) for n, _ in kept]
    assert 0 < time_kernel(main, put(X), 2) < 0.01
    return main._replays


@pytest.mark.gpu
@needs_torch
def test_a_program_is_replayed_on_pytorchs_tensors_and_keeps_no_memory():
    before = torch.cuda.memory_allocated()
    replays = replay_and_compare(lambda x: torch.from_numpy(x).cuda())
    assert (replays._has_graphs, len(replays._records)) == (True, 1)
    assert torch.cuda.memory_allocated() == before


@pytest.mark.gpu
@pytest.mark.parametrize("library", ["numpy", "cupy", "jax.numpy"])
def test_a_program_runs_again_and_again_on_other_libraries_arrays(library):
    replay_and_compare(pytest.importorskip(library).asarray)


@pytest.mark.gpu
@needs_torch
def test_pytorch_can_capture_a_program():
    main, x = load(sums(3), "cuda")["main"], torch.from_numpy(X).cuda()
    for _ in range(3):
        main(x, 2)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        y = main(x, 2)
    x += 10
    graph.replay()
    assert y.tolist() == expected_sums(3, X + 10, 2)


@pytest.mark.gpu
def test_a_failed_assertion_on_a_gpu_raises():
    # In a process of its own, since it spoils the context.
    script = f"""import numpy as np; from xdsl_nv.runtime import load
load({CHECKED!r}, "cuda")["checked"](np.int32([1, -1]))"""
    assert "failed assertion in @checked" in run(sys.executable, "-c", script, status=1).stderr
