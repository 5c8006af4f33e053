"""Properties of the source as a whole, and of the ABI that goes with it."""

import os
import re
import sys

import pytest

from support import EXAMPLES, ROOT, cuda, lowered, op_kernel
from support.toolkit import run
from xdsl_nv.dialect import NegOp, OpError
from xdsl_nv.dialect.numerics.dtypes import F16
from xdsl_nv.lowering import CudaOptions, emit_cuda
from xdsl_nv.runtime import CompileError, compile_cubin
from xdsl_nv.runtime.compile.source import read


def test_the_source_does_not_depend_on_hashing():
    text = "// -----\n".join(path.read_text() for path in EXAMPLES)
    outputs = {
        run(
            "xdsl-opt",
            "--split-input-file",
            "-p",
            "lower-nv-to-cuda",
            input=text,
            env=os.environ | seed,
        ).stdout
        for seed in ({"PYTHONHASHSEED": "1"}, {"PYTHONHASHSEED": "2"})
    }
    assert len(outputs) == 1


def test_a_long_chain_is_broken_into_lines():
    chain = "".join(f"%{n + 1} = nv.mul %{n}, %x : f32\n" for n in range(3000))
    source = cuda(f"func.func @f(%0: f32, %x: f32) -> f32 {{\n{chain} func.return %3000 : f32 }}")
    assert source.count("* x") == 3000
    assert max(map(len, source.splitlines())) <= 100


def test_the_emitter_names_the_missing_pass():
    module = read(op_kernel(NegOp, F16, lanes=2)[1]).module
    with pytest.raises(OpError, match="run nv-legalize first"):
        emit_cuda(list(module.ops), CudaOptions())


def test_every_name_in_the_source_can_also_name_a_value():
    text = (ROOT / "examples/quantize.mlir").read_text()
    names = sorted(set(re.findall(r"[A-Za-z_]\w*", cuda(text))) - {"x", "y", "scale", "c1", "c16"})
    names = [name for name in names if f"%{name}" not in text]
    arguments = "".join(f", %{name}: f32" for name in names)
    assert compile_cubin(text.replace("%scale: f32", "%scale: f32" + arguments)).registers > 0


ARGUMENTS = """nv.kernel @k(%a: i8, %b: memref<?x?xf16, strided<[?, 1]>>, %c: index, %d: f8E5M2,
    %e: complex<f64>, %f: memref<4xf32> {nv.restrict}, %g: vector<3xf16>, %h: vector<4xf32>,
    %s: !nv.struct<a: i8, b: !nv.ptr<f32>, c: !nv.array<3 x i16>>) launch_bounds(64) {
  %tile = nv.alloc : memref<8xf32, #nv.memory<shared>>
  %more = nv.alloc dynamic : memref<100xf32, #nv.memory<shared>>
  %v = nv.load %b[%c, %c] : memref<?x?xf16, strided<[?, 1]>>, vector<4xf16>
  %w = nv.cast %v : vector<4xf16> to vector<4xf32>
  nv.store %w, %f[%c] : memref<4xf32>, vector<4xf32>
}"""


@pytest.mark.parametrize("index_bits", [32, 64])
def test_the_abi_lays_parameters_out_as_ptx_does(index_bits):
    cubin = compile_cubin(ARGUMENTS, index_bits=index_bits)
    offsets, end = [], 0
    pattern = r"\.param (?:\.align (\d+) )?\.[a-z](\d+).*k_param_\d+(?:\[(\d+)\])?"
    for alignment, bits, count in re.findall(pattern, cubin.ptx):
        end += -end % int(alignment or int(bits) // 8)
        offsets.append(end)
        end += int(bits) // 8 * int(count or 1)
    del offsets[2:5]  # The two sizes and the stride of %b.
    abi = cubin.abi["k"]
    assert [argument.offset for argument in abi.arguments] == offsets
    assert abi.parameter_bytes == end


def test_the_abi_says_what_a_launch_must_honour():
    abi = lowered(ARGUMENTS).abi["k"]
    b, f = abi.arguments[1], abi.arguments[5]
    assert (b.name, b.alignment, b.written, b.restrict) == ("b", 8, False, False)
    assert (f.name, f.alignment, f.written, f.restrict) == ("f", 16, True, True)
    assert (abi.max_threads, abi.static_shared_bytes, abi.dynamic_shared_bytes) == (64, 32, 400)
    assert abi.lowest_arch == "sm_75"


@pytest.mark.parametrize("path", sorted((ROOT / "tests/stored").glob("*.mlir")), ids=str)
def test_a_stored_lowering_opens_whole(path):
    assert str(read(path).module) + "\n" == path.read_text()
    assert compile_cubin(path).abi["quantize"].arguments[2].offset == 32


def test_stored_source_is_refused_on_an_architecture_that_lacks_its_instructions():
    with pytest.raises(CompileError, match="instructions of sm_89, which sm_80 lacks"):
        compile_cubin(ROOT / "tests/stored/quantize.mlir", "sm_80")


def test_the_embedding_example_lowers_its_own_op_and_type():
    source = run(sys.executable, ROOT / "examples/embedding.py").stdout
    assert "void amplify(int16_t* samples, nvfuser_index_t samples_size0, int16_t gain)" in source
    assert "samples[i] = multiplyQ15(samples[i], gain);" in source
    assert re.search(r"// [1-9]\d* registers", source)
    assert source.endswith("is [0.     0.0625 0.25  ]\n")


@pytest.mark.parametrize("option", [{"index_bits": 32}, {"fast_math": True}, {"namespace": "n"}])
def test_stored_source_refuses_an_option_that_it_would_ignore(option):
    with pytest.raises(CompileError, match=r"is already lowered, so .* cannot apply"):
        compile_cubin(ROOT / "tests/stored/quantize.mlir", **option)
