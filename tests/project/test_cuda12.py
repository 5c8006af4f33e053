"""The `cuda12` extra, installed beside what a PyTorch for CUDA 12 pins."""

import shutil
import sys

import pytest

from support import EXAMPLES, LAYERS, ROOT
from support.mock_driver import mocked
from support.toolkit import run

SCRIPT = f"""
from ml_dtypes import bfloat16
from xdsl_nv.runtime import compile_cubin, time_kernel

add(x, y, 10, grid=4)
print("=", y, round(time_kernel(add, x, y, 1, grid=4) * 1e6))
with capture(stream := new_stream()):
    add(OnGpu(x), OnGpu(y), 1, grid=4, stream=stream)
load(EXAMPLES / "tma_copy.mlir")["tma_copy"](*np.zeros((2, 8, 64), bfloat16))
for example in {[str(path) for path in EXAMPLES]!r}:
    for arch in "sm_90a", "sm_100a":
        cubin = compile_cubin(Path(example), arch)
        assert cubin.resources.keys() == cubin.abi.keys()
attempt(compile_cubin, EXAMPLES / "quantize.mlir", "sm_110")
"""


@pytest.mark.long
@pytest.mark.parametrize("nvrtc", ["12.8", "12.9"])
def test_the_examples_compile_and_launch_on_a_cuda_12_driver(nvrtc, tmp_path):
    project, python = tmp_path / "project", tmp_path / "venv/bin/python"
    for name in LAYERS:
        shutil.copytree(ROOT / name, project / name)
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, project)
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv")
    pins = "cuda-bindings==12.9.4", f"nvidia-cuda-nvrtc-cu12=={nvrtc}.*"
    install = [sys.executable, "-m", "pip", "--python", python, "install", "--no-compile"]
    run(*install, f"{project}[cuda12]", *pins)
    lines = mocked(SCRIPT, python, version=12080)
    assert {"= [10 11 12 13] 4", "captured CUDA_SUCCESS"} <= set(lines)
    assert any(line.startswith("launch 1 of 1 on 0 with 64x8 by 128") for line in lines)
    assert lines[-1] == f"MissingDependency NVRTC {nvrtc} cannot compile for sm_110"
