import re
from pathlib import Path

import pytest

from support import ROOT
from support.specialized import SCALE
from support.toolkit import INCLUDES, nvcc, run
from xdsl_nv.runtime.gpu.driver import Gpu
from xdsl_nv.tools.cli import main

HERE = Path(__file__).parent
EXAMPLES = ["row_power_sums", "parallel/sum_all", "quantize", "tma_copy"]
STRICT = ["-Werror=all-warnings", "-Xcompiler=-Wall,-Wno-unknown-pragmas,-Werror"]
SPREAD = """nv.kernel @spread(%y: memref<?xf32>, %n: index) {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  nv.for Stream %i = %c0 to %n step %c1 {
    %v = nv.cast %i : index to f32
    nv.store %v, %y[%i] : memref<?xf32>
  }
}
"""


@pytest.fixture(autouse=True)
def kernels(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    texts = [(ROOT / f"examples/{name}.mlir").read_text() for name in EXAMPLES]
    Path("kernels.mlir").write_text("".join([SCALE, SPREAD, *texts]))
    assert main(["build", "kernels.mlir", "-o", "kernels.cu", "--header", "kernels.h"]) == 0
    for name in ("caller", "gpu_caller", "mock_runtime"):
        run(
            "g++",
            "-std=c++17",
            "-c",
            "-Wall",
            "-Werror",
            "-I.",
            *INCLUDES,
            "-xc++",
            HERE / f"{name}.cuh",
        )


@pytest.mark.gpu
def test_a_cpp_program_gets_results_from_a_gpu():
    gpu = Gpu.open(None)
    if gpu.arch.number < 90:
        pytest.skip("needs sm_90")
    nvcc(f"-arch={gpu.target}", "kernels.cu", "gpu_caller.o", "-o", "program")
    assert run("./program").stdout.splitlines() == [str(130 * 2**3), str(90000 * 2), "copied"]


def test_a_cpp_program_links_with_the_launchers_and_calls_them():
    wrapped = re.findall(r"__wrap_(\w+)", (HERE / "mock_runtime.cuh").read_text())
    linker = ",".join(["--export-dynamic", *(f"--wrap={name}" for name in wrapped)])
    visible = "--device-entity-has-hidden-visibility=false"
    sources = ["kernels.cu", "caller.o", "mock_runtime.o"]
    nvcc("-arch=sm_90", *STRICT, visible, *sources, f"-Xlinker={linker}", "-o", "program")
    nvcc("-arch=sm_90", "-cubin", "kernels.cu")
    form = "in 64x128 of type 9, swizzle 128, fill 0 from 0"  # cuda.h gives bf16 the number 9.
    assert run("./program").stdout.splitlines() == [
        "row_power_sums_power3 50x1 of 32x1 on 101: 50 130",
        "cudaErrorInvalidValue: @row_power_sums: %power must be from 1 to 4",
        # Three blocks of 4096 elements leave three f32, and count themselves in one index.
        "set 12 bytes to 0",
        "set 8 bytes to 0",
        "sum_all 3x1 of 256x1 on 101: (12 bytes) 3 (8 bytes) 1",
        "free 12",
        "free 8",
        f"tma_copy 2x3 of 1x1 on 101: (72x300 by 144 {form}) (80x200 by 160 {form})",
        "cudaErrorInvalidValue: %x needs strides of multiples of 16 bytes for TMA",
        "cudaErrorInvalidValue: %y needs strides and rows of multiples of 16 bytes for TMA",
        "cudaErrorInvalidValue: TMA takes no array with a dimension past 2^31",
        "cudaErrorInvalidValue: the driver refused to make a tensor map",
        "scale_bf16_n8 1x1 of 16x1 on 101:",
        "scale_f32_any 1x1 of 32x1 on 101:",
        "cudaErrorInvalidValue: options.block is needed",
        "cudaErrorInvalidValue: %x must be aligned to 16 bytes",
        "quantize 2x1 of 128x1 on 101:",
        *["cudaErrorInvalidValue: "] * 2,
        *["set 12 bytes to 0", "set 8 bytes to 0", "sum_all 3x1 of 256x1 on 101:"],
        *["free 12", "free 8"],
        *["spread 1x1 of 1x1 on 102:", "spread 1x1 of 1x1 on 101:"],
    ]
