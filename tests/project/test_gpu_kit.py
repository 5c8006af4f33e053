"""The GPU kit, and the benchmarks' runner. The GPU is the mock driver, which computes little."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from benchmarks.gpu import BENCHMARKS, run_each
from support import ROOT
from support.mlir import OnTheHost
from support.mock_driver import mock_environment
from support.toolkit import run
from xdsl_nv.runtime.compile.toolkit import find_program

ADD_TO = """func.func @add_to(%x: memref<?xi64, strided<[?]>>, %n: i64) {
  %i = arith.constant 1 : index
  %v = memref.load %x[%i] : memref<?xi64, strided<[?]>>
  %w = arith.addi %v, %n : i64
  memref.store %w, %x[%i] : memref<?xi64, strided<[?]>>
  return
}"""
PLANTED = """
import os
import numpy as np
import pytest
from support.mock_driver import ADD
from xdsl_nv.runtime import load

@pytest.mark.gpu
@pytest.mark.parametrize("step", ["first", "crash", "second", "fault", "third"])
def test(step):
    if step == "crash":
        os.abort()
    y = np.zeros(2 if step == "fault" else 4, "i4")
    load(ADD, "cuda")["add"](np.arange(4, dtype="i4"), y, 1, grid=4)
    assert y.tolist() == [1, 2, 3, 4]
"""


def test_a_recorded_answer_is_replayed_without_the_oracle_for_that_input_alone(
    tmp_path, monkeypatch
):
    def answer(n):
        OnTheHost(ADD_TO)["add_to"]((x := np.arange(4))[::2], n)
        return x.tolist()

    monkeypatch.setenv("XDSL_NV_RECORD_ORACLES", str(tmp_path))
    assert answer(10) == [0, 1, 12, 3]
    monkeypatch.setenv("XDSL_NV_REPLAY_ORACLES", str(tmp_path))
    monkeypatch.setenv("MLIR_PREFIX", str(tmp_path / "absent"))
    assert answer(10) == [0, 1, 12, 3]
    with pytest.raises(pytest.fail.Exception, match="no answer of MLIR was recorded"):
        answer(11)


@pytest.mark.long
def test_benchmarks_carry_on_in_a_new_process_after_an_error_a_crash_or_a_hang():
    process = ("builtins:eval", "{'process': __import__('os').getpid()}")
    benchmarks = {
        "first": process,
        "second": process,
        "error": ("absent_library:measure",),
        "third": process,
        "crash": ("builtins:eval", "__import__('os')._exit(1)"),
        "hang": ("signal:pause",),
        "last": process,
    }
    results = dict(run_each(benchmarks, seconds=600, longest=1))
    failed = [name for name, result in results.items() if result["outcome"] == "failed"]
    assert failed == ["error", "crash", "hang"]
    assert "absent_library" in results["error"]["message"]
    first, second, third, last = (
        r["figures"]["process"] for r in results.values() if "figures" in r
    )
    assert first == second != third != last
    assert list(dict(run_each({"hang": ("signal:pause",), "late": process}, seconds=1))) == ["hang"]


@pytest.fixture
def bare_python(tmp_path):
    """Python 3.12 without any package, not even pip."""
    python = shutil.which("python3.12")
    # A version manager's shim may be on the PATH with nothing behind it.
    if not python or subprocess.run([python, "-V"], capture_output=True, check=False).returncode:
        if not shutil.which("micromamba"):
            pytest.skip("needs python3.12 or micromamba")
        run(
            "micromamba",
            "create",
            "-qy",
            "-p",
            tmp_path / "base",
            "-c",
            "conda-forge",
            "python=3.12",
        )
        python = tmp_path / "base/bin/python"
    run(python, "-m", "venv", "--without-pip", tmp_path / "bare")
    return tmp_path / "bare/bin/python"


@pytest.mark.long
def test_the_kit_runs_in_a_bare_python_and_carries_on_past_failures(bare_python, tmp_path):
    if not (os.environ.get("MLIR_PREFIX") or shutil.which("mlir-opt")):
        pytest.skip("needs MLIR 21")
    kit = tmp_path / "kit"
    with_oracles = ["tests/upstream/test_gpu_dialect.py", "tests/runtime/test_tensor_cores.py"]
    needs_torch = "tests/runtime/test_repeats.py"
    run(sys.executable, ROOT / "scripts/gpu_kit/build.py", kit, *with_oracles, needs_torch)
    assert sum(path.stat().st_size for path in kit.rglob("*")) < 50 * 2**20
    (kit / "tests/test_planted.py").write_text(PLANTED)
    manifest = json.loads((kit / "manifest.json").read_text())
    planted = {
        f"tests/test_planted.py::test[{step}]": "failed" if step in ("crash", "fault") else "passed"
        for step in ("first", "crash", "second", "fault", "third")
    }
    manifest["tests"] += planted
    (kit / "manifest.json").write_text(json.dumps(manifest))

    # The wheels of the `dev` extra are laid out as a toolkit is.
    environment = {
        "CUDA_HOME": find_program("nvcc").parents[1],
        "LD_LIBRARY_PATH": mock_environment()["LD_LIBRARY_PATH"],
        "PATH": Path(shutil.which("g++")).parent,
    }
    run(bare_python, kit / "run.py", "--workers=1", cwd=tmp_path, env=environment, status=1)
    report = json.loads((tmp_path / "results/results.json").read_text())
    assert report["machine"]["gpu"] == "Mock of the driver"
    tests = report["tests"]["results"]
    assert list(tests) == manifest["tests"]
    assert {name: tests[name]["outcome"] for name in planted} == planted
    assert "GPU fault in @add" in tests["tests/test_planted.py::test[fault]"]["message"]
    for name, result in tests.items():
        if name.startswith(needs_torch):
            assert result["outcome"] == "not started"
        elif name not in planted and result["outcome"] != "passed":
            # It came as far as comparing, with a result that the mock has not computed.
            assert result["message"].startswith(("assert", "AssertionError")), name

    benchmarks = report["benchmarks"]["results"]
    assert list(benchmarks) == list(BENCHMARKS)
    # In the mock, a block takes a microsecond.
    assert benchmarks.pop("empty_kernel")["figures"]["seconds"]["xdsl-nv"] == pytest.approx(1e-6)
    assert all("No module named 'torch'" in result["message"] for result in benchmarks.values())
    log = (tmp_path / "results/log.txt").read_text()
    assert "test[fault] spoiled the CUDA context" in log
    assert "No module named 'torch'" in log
