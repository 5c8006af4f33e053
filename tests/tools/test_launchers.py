import re

import pytest

from support import ROOT
from support.launchers import TOOLS, build_launchers, compile_cpp, link_with_mock
from support.specialized import SCALE
from support.toolkit import nvcc, run
from xdsl_nv.runtime.gpu.driver import Gpu

EXAMPLES = ["row_power_sums", "parallel/sum_all", "quantize", "tma_copy"]
SPREAD = """nv.kernel @spread(%y: memref<?xf32>, %n: index) {
  %c0 = nv.constant 0 : index
  %c1 = nv.constant 1 : index
  nv.for Stream %i = %c0 to %n step %c1 {
    %v = nv.cast %i : index to f32
    nv.store %v, %y[%i] : memref<?xf32>
  }
}
"""


@pytest.fixture
def kernels(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    paths = [*(ROOT / f"examples/{name}.mlir" for name in EXAMPLES), TOOLS / "program.mlir"]
    build_launchers("".join([SCALE, SPREAD, *(path.read_text() for path in paths)]))


@pytest.mark.gpu
def test_a_cpp_program_gets_results_from_a_gpu(kernels):
    gpu = Gpu.open(None)
    if gpu.arch.number < 90:
        pytest.skip("needs sm_90")
    nvcc(
        f"-arch={gpu.target}", "kernels.cu", compile_cpp(TOOLS / "gpu_caller.cuh"), "-o", "program"
    )
    assert run("./program").stdout.splitlines() == [str(130 * 2**3), str(90000 * 2), "copied"]


def test_a_cpp_program_links_with_the_launchers_and_calls_them(kernels):
    sources = "caller", "program_caller", "mock_runtime"
    link_with_mock(*(compile_cpp(TOOLS / f"{name}.cuh") for name in sources))
    compile_cpp(TOOLS / "gpu_caller.cuh", "-fsyntax-only")
    launchers, _, programs = run("./program", timeout=20).stdout.partition("# loop\n")
    form = "in 64x128 of type 9, swizzle 128, fill 0 from 0"  # cuda.h gives bf16 the number 9.
    assert launchers.splitlines() == [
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
        "cudaErrorInvalidValue: %x has no memory",
        "scale_bf16_n8 1x1 of 16x1 on 101:",
        "scale_f32_any 1x1 of 32x1 on 101:",
        "cudaErrorInvalidValue: options.block is needed",
        "cudaErrorInvalidValue: %x must be aligned to 16 bytes",
        "quantize 2x1 of 128x1 on 101:",
        f"cudaErrorInvalidValue: the GPU lacks {228 * 1024} bytes of shared memory",
        "cudaErrorInvalidValue: block.x must be from 1 to 1024, not 2048",
        *["set 12 bytes to 0", "set 8 bytes to 0", "sum_all 3x1 of 256x1 on 101:"],
        *["free 12", "free 8"],
        *["spread 1x1 of 1x1 on 102:", "spread 1x1 of 1x1 on 101:"],
    ]
    programs = re.sub(
        r" \dx1 of .*|cudaErrorInvalidValue: |(?<=mlir):\d+:\d+|(?<=0x)\w+", "", programs
    )
    assert programs.splitlines() == [
        # The global is uploaded once. Five steps take turns in two buffers, and one is the result.
        *["set 16 bytes to 0", "upload 12", *["add"] * 5, "free 32", "-100 to -93, 8 of them"],
        *["# a result as the argument", "copy 28", "free 32", "-100 to -94, 7 of them"],
        *["# refusals", "free 32", "free 32", "kernels.mlir: assertion failed: too many steps"],
        "-100 to -94, 7 of them",
        "kernels.mlir: the index 4 is outside dimension 0 of %amounts, of size 4",
        "a size is negative: %x has -1",
        *["free 32", "cudaErrorMemoryAllocation: "],
        *["# allocator", "add", "add", "free 28", "2 to 9, 8 of them", "1 live", "0 live"],
        # Each element has 1, 2 and 4 added to it.
        *["# swaps", "add", "add", "add"],
        "Unranked Memref base@ = 0x rank = 1 offset = 3 sizes = [2] strides = [-2] data = ",
        *["[10,  8]", "copy 32", "cannot copy the shape [8] to [7]"],
        "kernels.mlir: this view reaches outside its buffer",
        *["# overlap", "%x is marked nv.restrict, but overlaps %y; pass a copy"],
        *["interleaved", "%y is marked nv.restrict, but overlaps %x; pass a copy"],
        "1 live",  # The global.
    ]
