"""The source as part of a user's own CUDA program."""

import pytest

from support import EXAMPLES, ROOT, SCALAR_OPS, VALUE_DTYPES, cuda, op_kernel
from support.toolkit import nvcc

STRICT = ["-arch=sm_90", "-Werror=all-warnings", "-Xcompiler=-Wall,-Wno-unknown-pragmas,-Werror"]
HEADERS = "".join(
    f"#include <{name}>\n" for name in ("cuda_fp16.h", "cuda_bf16.h", "cuda_fp8.h", "complex")
)


@pytest.mark.long
@pytest.mark.parametrize("before", ["", HEADERS], ids=["alone", "after_headers"])
def test_compiles_without_a_warning(before, tmp_path):
    ops = [
        op_kernel(op, dtype)[1]
        for op in SCALAR_OPS
        for dtype in VALUE_DTYPES
        if op.spelling(dtype) and dtype.name in ("i64", "f16", "complex<f64>")
    ]
    files = [*EXAMPLES, ROOT / "tests/filecheck/lowering/structure.mlir"]
    sources = [cuda(file, namespace=f"in_{file.stem}") for file in files]
    (tmp_path / "all.cu").write_text("".join([before, cuda("".join(ops)), *sources]))
    result = nvcc(*STRICT, "-c", tmp_path / "all.cu", "-o", tmp_path / "all.o")
    assert result.stdout + result.stderr == ""


@pytest.mark.long
def test_wgmma_compiles_though_nvcc_also_targets_plain_sm_90(tmp_path):
    (tmp_path / "a.cu").write_text(cuda(ROOT / "examples/tiles/matmul.mlir", arch="sm_90a"))
    nvcc("-arch=sm_90a", "-c", tmp_path / "a.cu", "-o", tmp_path / "a.o")
    nvcc("-arch=sm_90a", "-ptx", tmp_path / "a.cu", "-o", tmp_path / "a.ptx")
    assert "wgmma.mma_async" in (tmp_path / "a.ptx").read_text()


@pytest.mark.parametrize("options", [[], ["-rdc=true"]], ids=["whole", "relocatable"])
def test_two_modules_link_into_one_program(options, tmp_path):
    text = (ROOT / "examples/quantize.mlir").read_text() + (ROOT / "examples/cast.mlir").read_text()
    (tmp_path / "a.cu").write_text(cuda(text))
    (tmp_path / "b.cu").write_text(cuda(text.replace("@quantize", "@again")) + "int main() {}\n")
    program = tmp_path / "program"
    nvcc(*STRICT, *options, tmp_path / "a.cu", tmp_path / "b.cu", "-o", program)
    assert b".text.quantize" in program.read_bytes()
    assert b".text.again" in program.read_bytes()
