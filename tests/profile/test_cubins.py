"""What is read from a cubin, beside what ptxas reported as it made it."""

import re

import pytest

from support import ARCH_STEPS
from xdsl_nv.runtime import MissingDependency
from xdsl_nv.runtime.compile.nvrtc import compile_cuda
from xdsl_nv.runtime.profile.resources import kernel_resources
from xdsl_nv.runtime.profile.sass import disassemble

SOURCE = """
extern "C" __global__ void spills(volatile float* x, int n) {
  __shared__ float tile[100];
  float kept[48];
  _Pragma("unroll") for (int i = 0; i < 48; i++) kept[i] = x[i];
  tile[threadIdx.x] = kept[0];
  asm volatile("bar.sync 3, 64;");
  _Pragma("unroll") for (int i = 0; i < 48; i++) x[i] = kept[47 - i] + tile[n];
}
extern "C" __global__ void array(float* x, int n) {
  float indexed[64];
  _Pragma("unroll 1") for (int i = 0; i < n; i++) indexed[i] = x[i];
  x[0] = 1 / indexed[n / 2];
}
extern "C" __global__ void dynamic(float* x, int n) {
  extern __shared__ float sized[];
  sized[n] = 1;
  __syncthreads();
  x[0] = sized[0];
}
extern "C" __global__ void empty() {}
"""
ARCHS = [
    a if a in ("sm_80", "sm_90") else pytest.param(a, marks=pytest.mark.long) for a in ARCH_STEPS
]


@pytest.mark.parametrize("arch", ARCHS)
def test_resources_are_those_that_ptxas_reported(arch):
    compiled = compile_cuda(SOURCE, arch, ["-lineinfo", "-maxrregcount=32"])
    found, code = kernel_resources(compiled.cubin), disassemble(compiled.cubin)
    assert set(found) == set(code) == {"spills", "array", "dynamic", "empty"}
    for name, reported in compiled.resources.items():
        used = re.search(rf"properties for {name}\n.*\n(.*)", compiled.log)[1]
        assert found[name].registers == reported.registers
        assert found[name].stack_bytes == reported.stack_bytes
        assert f"used {found[name].barriers} barriers" in used
        assert found[name].static_shared_bytes == (400 if name == "spills" else 0)
        spilled = sum(each.access_bytes for each in code[name] if each.is_spill)
        assert spilled == reported.spill_store_bytes + reported.spill_load_bytes
        assert (spilled > 0) == (name == "spills")


def test_instructions_name_their_lines_of_the_ptx():
    compiled = compile_cuda(SOURCE, "sm_90", ["-lineinfo"])
    lines = ["", *compiled.ptx.split("\n")]
    spellings = {"LDG": r"ld.*\.global", "STG": r"st.*\.global", "BAR": r"bar\.sync"}
    code = [each for kernel in disassemble(compiled.cubin).values() for each in kernel]
    for name, spelling in spellings.items():
        origins = [lines[each.ptx_line] for each in code if each.name == name]
        assert origins
        assert [line for line in origins if not re.search(spelling, line)] == []


def test_a_cubin_that_nvdisasm_refuses_says_what_to_install():
    with pytest.raises(MissingDependency, match=r"cannot read the cubin .* nvidia-cuda-nvdisasm"):
        disassemble(b"from a later release")
