"""The C++ program of docs/exported-model.md."""

import shutil

import numpy as np
import pytest

from support import ROOT
from support.launchers import TOOLS, build_launchers, compile_cpp, link_with_mock
from support.toolkit import nvcc, run
from xdsl_nv.runtime.gpu.driver import Gpu

EXAMPLE = ROOT / "examples/programs"
PYTORCH = [0.3621, 0.2885, 0.3494, 0.2936, 0.3284, 0.3780]


@pytest.fixture
def caller(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    build_launchers((EXAMPLE / "classifier.mlir").read_text())
    shutil.copy("kernels.h", "classifier.h")
    return compile_cpp(EXAMPLE / "classify.cpp")


@pytest.mark.long
def test_it_links_and_makes_three_launches(caller):
    link_with_mock(caller, compile_cpp(TOOLS / "mock_runtime.cuh"))
    output = run("./program").stdout
    assert [output.count(f"main_kernel{n}") for n in range(4)] == [1, 1, 1, 0]


@pytest.mark.gpu
def test_it_prints_what_pytorch_gives(caller):
    nvcc(f"-arch={Gpu.open(None).target}", "kernels.cu", caller, "-o", "program")
    np.testing.assert_allclose([*map(float, run("./program").stdout.split())], PYTORCH, atol=2e-4)
