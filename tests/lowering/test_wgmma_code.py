"""What ptxas makes of wgmma and setmaxnreg."""

import re
from itertools import cycle, pairwise

import numpy as np
import pytest
from ml_dtypes import bfloat16

from benchmarks.disassembly import machine_code, opcodes
from support import ROOT, cuda, shared
from support.toolkit import nvcc
from support.wgmma import CHAINED, FROM_REGISTERS, GEMM, dtype, registers
from xdsl_nv.lowering.helpers import library
from xdsl_nv.runtime import load
from xdsl_nv.runtime.compile.nvrtc import compile_cuda
from xdsl_nv.runtime.profile.resources import kernel_resources

NOTE = "Potential Performance Loss"


def compiled(source):
    return compile_cuda(cuda(source, arch="sm_90a"), "sm_90a")


def waits(code):
    return [int(text.split()[-1], 16) for text in code if text.startswith("WARPGROUP.DEPBAR")]


def test_a_gemms_step_is_four_hgmma_with_only_uniform_instructions_between():
    result = compiled(GEMM)
    (code,) = machine_code(result.cubin).values()
    assert NOTE not in result.log
    assert waits(code) == [1, 0]
    places = [n for n, text in enumerate(code) if text.startswith("HGMMA.64x256x16")]
    assert len(places) == 4
    for one, other in pairwise(places):
        between = opcodes(code[one + 1 : other])
        assert len(between) <= 6
        assert all(opcode.startswith("U") for opcode in between)
    used = kernel_resources(result.cubin)["gemm"]
    assert (used.stack_bytes, used.registers, used.changes_registers) == (0, 168, True)


@pytest.mark.parametrize(
    "source",
    [CHAINED, pytest.param(FROM_REGISTERS, marks=pytest.mark.long)],
    ids=["chained", "from_registers"],
)
def test_ptxas_adds_nothing_to_a_group_in_flight_over_a_back_edge(source):
    result = compiled(source)
    (code,) = machine_code(result.cubin).values()
    assert "(C75" not in result.log
    assert len(waits(code)) == result.ptx.count("wgmma.wait_group")
    places = [n for n, text in enumerate(code) if text.startswith("HGMMA")]
    moves = re.compile(r"(IMAD\.)?MOV\S* R\d+, (RZ, RZ, )?R\d+")
    assert not any(map(moves.match, code[places[0] : places[-1]]))


@pytest.mark.long
@pytest.mark.parametrize(
    ("type", "summed", "sizes"),
    [
        ("bf16", "f32", range(8, 257, 8)),
        ("f8E4M3FN", "f16", range(8, 257, 8)),
        ("i8", "i32", [8, 16, 24, *range(32, 257, 16)]),
    ],
)
def test_ptxas_takes_every_n(type, summed, sizes):
    k = 32 // dtype(type).itemsize
    tile, held = shared(f"256x{k}x{type}, #nv.swizzle<32>"), registers(f"{k // 2}x{type}")
    sources = cycle([("%tile[%c0, %c0]", tile), ("%held[%c0]", held)])
    kernels = []
    for n, (a, of_a) in zip(sizes, sources, strict=False):
        acc = registers(f"{n // 2}x{summed}")
        kernels.append(f"""nv.kernel @n{n}(%y: memref<1x{summed}>) {{
          %c0 = nv.constant 0 : index
          %tile = nv.alloc : {tile} %held = nv.alloc : {held} %acc = nv.alloc : {acc}
          nv.wgmma_fence
          nv.wgmma {n} {a}, %tile[%c0, %c0] to %acc[%c0] : {of_a}, {tile}, {acc}
          nv.wgmma_commit
          nv.wgmma_wait 0
          %sum = nv.load %acc[%c0] : {acc}
          nv.store %sum, %y[%c0] : memref<1x{summed}>
        }}""")
    result = compiled("\n".join(kernels))
    assert NOTE not in result.log
    code = machine_code(result.cubin)
    for n in sizes:
        assert f"GMMA.64x{n}x{k}." in " ".join(code[f"n{n}"])


@pytest.mark.parametrize(
    ("bounds", "most", "start"),
    [
        ("block_size(256)", 160, 160),
        ("block_size(384)", 240, 168),
        ("launch_bounds(256, 2)", 232, 128),
    ],
)
def test_setmaxnreg_takes_effect_from_the_count_that_the_cpu_assumes(bounds, most, start):
    source = f"""nv.kernel @k() {bounds} {{
      %t = nv.id TIDx %c128 = nv.constant 128 : index %is_first = nv.lt %t, %c128 : index
      nv.if %is_first {{ nv.set_max_registers decrease 24 }}
      else {{ nv.set_max_registers increase {most} }}
    }}"""
    used = kernel_resources(compiled(source).cubin)["k"]
    assert (used.changes_registers, used.registers) == (True, start)
    assert f"setMaxRegisters<24, false, {start}>" in cuda(source, arch="sm_90a")


@pytest.mark.long
def test_a_profile_finds_the_waits_that_ptxas_adds():
    check = '%ok = nv.ge %step, %least : index nv.assert %ok, "late"'
    source = FROM_REGISTERS.replace("nv.wgmma_commit", f"nv.wgmma_commit {check}")
    source = source.replace("%steps: index", "%steps: index, %least: index")
    assert NOTE in compiled(source).log
    x, y = np.zeros((4, 64, 64), np.float16), np.zeros((128, 32), np.float32)
    (launch,) = load(source, "ptx", arch="sm_90a")["k"].profile(x, y, 4, 0)
    (finding,) = (each for each in launch.findings if each.cause == "serialised wgmma")
    assert "16 waits to a warp's 16 wgmmas" in finding.message
    assert "nv.wgmma 64" in finding.position.text
    (launch,) = load(CHAINED, "ptx", arch="sm_90a")["k"].profile(x, y, 4)
    assert "serialised wgmma" not in [each.cause for each in launch.findings]


@pytest.mark.long
def test_a_profile_counts_a_gemm_and_finds_nothing_in_it():
    m, n, k = 12 * 128, 11 * 256, 1024
    x, w, y = np.zeros((m, k), bfloat16), np.zeros((n, k), bfloat16), np.zeros((m, n), np.float32)
    (launch,) = load(GEMM, "ptx", arch="sm_90a")["gemm"].profile(x, w, y, grid=(12, 11))
    assert launch.global_read_bytes == 12 * 11 * (128 + 256) * k * 2
    assert launch.global_written_bytes == y.nbytes
    assert launch.bytes_in_flight == 4 * (128 + 256) * 64 * 2
    assert launch.findings == ()


@pytest.mark.long
def test_nvcc_compiles_it_without_a_warning(tmp_path):
    sources = (
        cuda(text, arch="sm_90a", namespace=f"in{n}") for n, text in enumerate((GEMM, CHAINED))
    )
    (tmp_path / "both.cu").write_text("".join(sources))
    flags = "-gencode=arch=compute_90a,code=sm_90a", "-Werror=all-warnings"
    result = nvcc(*flags, "-c", tmp_path / "both.cu", "-o", tmp_path / "both.o")
    assert result.stdout + result.stderr == ""


def test_only_the_size_in_use_gets_a_helper_and_the_library_stays_as_it_was():
    """The library is part of the cache's key."""
    source = cuda(GEMM, arch="sm_90a")
    assert re.findall(r"void (wgmmaTo\w+)", source) == ["wgmmaTo128Floats"]
    assert not any("wgmmaTo" in name for name in library().pieces)


@pytest.mark.long
def test_it_compiles_beside_nvfusers_runtime():
    runtime = (ROOT / "tests/lowering/nvfuser_stand_in.cuh").read_text()
    source = cuda(GEMM, arch="sm_90a", helpers=False, namespace="nvf")
    options = ["-default-device", "-rdc=true"]
    result = compile_cuda(f"namespace nvf {{\n{runtime}}}\n{source}", "sm_90a", options)
    assert result.ptx.count("wgmma.mma_async.sync.aligned.m64n256k16") == 4
