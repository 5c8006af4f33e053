import pickle

import pytest

from support import ROOT
from xdsl_nv.runtime import CompileError, compile_cubin
from xdsl_nv.runtime.compile.source import read

QUANTIZE = ROOT / "examples/quantize.mlir"


def test_text_a_path_and_a_module_give_the_same_cubin():
    module = read(QUANTIZE).module
    before = str(module)
    cubins = [compile_cubin(source) for source in (QUANTIZE, QUANTIZE.read_text(), module)]
    assert len({cubin.data for cubin in cubins}) == 1
    assert cubins[0].data.startswith(b"\x7fELF")
    assert str(module) == before


def test_spills_are_reported():
    # 256 lanes that are all live at once cannot fit the 32 registers that these bounds leave.
    cubin = compile_cubin("""nv.kernel @k(%x: memref<?xf32>) launch_bounds(1024, 2) {
      %i = nv.id TIDx
      %v = nv.load %x[%i] : memref<?xf32>, vector<256xf32>
      nv.barrier
      nv.store %v, %x[%i] : memref<?xf32>, vector<256xf32>
    }""")
    assert cubin.registers == 32
    assert cubin.resources["k"].spill_store_bytes >= (256 - 32) * 4


def test_fmad_decides_whether_a_multiply_and_an_add_fuse():
    text = """nv.kernel @k(%y: memref<f32>, %x: f32) {
      %square = nv.mul %x, %x : f32
      %sum = nv.add %square, %x : f32
      nv.store %sum, %y[] : memref<f32>
    }"""
    assert "fma.rn" in compile_cubin(text).ptx
    assert "fma.rn" not in compile_cubin(text, fmad=False).ptx


def test_bad_inline_ptx_is_shown_where_it_was_written():
    with pytest.raises(CompileError, match=r"^<string>:3:7: error: nv.inline_ptx: ptxas refused"):
        compile_cubin("""nv.kernel @k() {
      nv.inline_ptx "membar.gl;" () : () -> ()
      nv.inline_ptx "frobnicate;" () : () -> ()
    }""")


def test_a_file_name_as_text_is_explained():
    with pytest.raises(CompileError, match=r"pass Path\('k.mlir'\)"):
        compile_cubin("k.mlir")


def test_an_unknown_architecture_lists_the_known_ones():
    with pytest.raises(ValueError, match="unknown architecture 'sm_60'; use sm_75, sm_80"):
        compile_cubin(QUANTIZE, "sm_60")


def test_an_error_crosses_between_processes():
    with pytest.raises(CompileError) as caught:
        compile_cubin("nv.kernel @k( {}")
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


def test_bad_inline_ptx_names_each_op_that_it_could_be():
    with pytest.raises(CompileError, match=r"^<string>:2:7: .* here, or at <string>:3:7"):
        compile_cubin("""nv.kernel @k(%i: i32, %x: f64) {
      %0 = nv.inline_ptx "add.s32 %0, %1, 1;" (%i) : (i32) -> i32
      %1 = nv.inline_ptx "add.s32 %0, %1, 1;" (%x) : (f64) -> i32
    }""")
