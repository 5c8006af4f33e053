"""The launch formula `multiprocessors()`, on each kind of host."""

from pathlib import Path

import numpy as np
import pytest

from support.launchers import TOOLS, build_launchers, compile_cpp, link_with_mock
from support.mock_driver import mocked
from support.toolkit import run
from xdsl_nv.runtime import load
from xdsl_nv.runtime.gpu.driver import Gpu

COUNT = """nv.kernel @count(%y: memref<index>) block_size(1)
  attributes {nv.grid = ["2 * multiprocessors()", "1", "1"]} {
  %n = nv.extent BIDx
  nv.store %n, %y[] : memref<index>
}"""
CALLER = """#include "kernels.h"
int main() {
  static int64_t y;
  return launch_count(&y, nullptr);
}"""


def test_the_simulator_has_four():
    load(COUNT, "cpu", checks=False)["count"](y := np.zeros((), "i8"))
    assert y == 8


@pytest.mark.parametrize(
    ("arch", "sms"), [("sm_90a", 132), pytest.param("sm_80", 108, marks=pytest.mark.long)]
)
def test_a_profile_has_as_many_as_its_gpu(arch, sms):
    kernel = load(COUNT, "ptx", arch=arch, checks=False)["count"]
    assert kernel.profile(np.zeros((), "i8"))[0].grid == (2 * sms, 1, 1)


@pytest.mark.long
def test_the_driver_is_asked():
    script = f"k = load({COUNT!r})['count']\nfor _ in 1, 2: k(OnGpu(np.zeros((), 'i8')))"
    launches = [line.split()[1] for line in mocked(script, sms=7) if line.startswith("launch")]
    assert launches == ["14", "14"]


@pytest.mark.long
def test_a_cpp_launcher_asks_the_runtime(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MOCK_CUDA_SMS", "7")
    build_launchers(COUNT)
    Path("caller.cuh").write_text(CALLER)
    link_with_mock(compile_cpp("caller.cuh"), compile_cpp(TOOLS / "mock_runtime.cuh"))
    assert run("./program").stdout.startswith("count 14x1 of 1x1")


@pytest.mark.gpu
def test_a_gpu_has_as_many_as_pytorch_says():
    import torch

    load(COUNT, "cuda")["count"](y := np.zeros((), "i8"))
    assert y == 2 * torch.cuda.get_device_properties(Gpu.open(None).number).multi_processor_count
