import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from ml_dtypes import bfloat16, float8_e4m3fn

from support import ROOT, map_kernel
from support.toolkit import run
from xdsl_nv.runtime import CompileError, MissingDependency, load

NEGATE = map_kernel("negate", ["index"], "index", "nv.neg %x0 : index")


def test_without_a_gpu_cuda_says_so_in_a_line_and_auto_takes_the_cpu():
    script = f"""
from xdsl_nv.runtime import MissingDependency, load
program = load({NEGATE!r})
print(program.device, program.why_not_gpu in repr(program))
try:
    load({NEGATE!r}, "cuda")
except MissingDependency as error:
    print(error)
"""
    output = run(sys.executable, "-c", script, env=os.environ | {"CUDA_VISIBLE_DEVICES": ""}).stdout
    taken, message = output.splitlines()
    assert taken == "cpu True"
    assert "NVIDIA driver" in message
    assert message.endswith('device="cpu" runs without a GPU')


def test_a_missing_compiler_is_explained(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CXX", raising=False)
    with pytest.raises(MissingDependency, match=r"needs a C\+\+ compiler, but none was found"):
        load(NEGATE, "cpu")


def test_the_cache_follows_the_source_the_options_and_the_compiler(monkeypatch, tmp_path):
    load(NEGATE, "cpu")  # The simulator, which a process builds only once.
    monkeypatch.setenv("XDSL_NV_CACHE_DIR", str(tmp_path / "cache"))
    log = tmp_path / "log"

    def builds(source=NEGATE, version="1", **options):
        compiler = tmp_path / f"cxx{version}"
        compiler.write_text(
            f'#!/bin/sh\n[ "$1" = --version ] && exec echo {version}\n'
            f'echo >> "{log}"\nexec "{shutil.which("g++")}" "$@"\n'
        )
        compiler.chmod(0o755)
        monkeypatch.setenv("CXX", str(compiler))
        log.write_text("")
        load(source, "cpu", **options)
        return len(log.read_text())

    assert [builds(), builds(), builds("// moved down\n" + NEGATE, checks=False)] == [1, 0, 0]
    changes = [{"source": NEGATE.replace("neg ", "abs ")}, {"index_bits": 32}, {"version": "2"}]
    assert [builds(**change) for change in (*changes, {"cache": False})] == [1] * 4


def test_python_threads_share_a_program(device):
    negate = load(NEGATE, device)["negate"]
    x, y = np.arange(80_000).reshape(8, -1), np.zeros((8, 10_000), int)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: negate(x[n], y[n], grid=10_000), range(8)))
    np.testing.assert_array_equal(y, -x)


def test_unknown_names_list_the_known():
    with pytest.raises(KeyError, match="there is no kernel named neg; the program has negate"):
        load(NEGATE, "cpu")["neg"]
    with pytest.raises(ValueError, match='the device must be "auto", "cpu", "ptx", "cuda" or'):
        load(NEGATE, "gpu")


def test_stored_source_runs_only_as_ptx():
    stored = ROOT / "tests/stored/quantize.mlir"
    with pytest.raises(CompileError, match="holds inline PTX; load it with"):
        load(stored, "cpu")
    x, y = np.linspace(-200, 200, 1000).astype(bfloat16), np.zeros(1000, float8_e4m3fn)
    load(stored, "ptx")["quantize"](x, y, 2.0, grid=1, block=64)
    np.testing.assert_array_equal(y.astype("f4"), (2 * x.astype("f4")).astype(y.dtype).astype("f4"))


def test_the_embedding_example_runs(device, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")
    from embedding import build

    samples = np.array([-32768, -3, 1000, 32767], np.int16)
    load(build(), device)["amplify"](samples, -32768, grid=1, block=32)
    assert samples.tolist() == [32767, 3, -1000, -32767]


@pytest.mark.parametrize("dtype", ["i8", "i32", "i64", "ui32"])
def test_unspecified_results_do_not_crash(dtype, device):
    ops = ["div", "mod", "fmod", "remainder", "ceildiv", "gcd", "lshift", "rshift"]
    texts = (map_kernel(f"k_{op}", [dtype] * 2, dtype, f"nv.{op} %x0, %x1 : {dtype}") for op in ops)
    numpy = np.dtype(f"{dtype[0]}{int(dtype.lstrip('ui')) // 8}")
    a = np.array([np.iinfo(numpy).min] * 3 + [0], numpy)
    b = np.array([0, -1, 127, 1]).astype(numpy)
    for name, kernel in load("".join(texts), device).items():
        kernel(a, b, found := np.full(4, 9, numpy), grid=4)
        assert found[3] == (name == "k_gcd")
