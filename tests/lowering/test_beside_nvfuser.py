"""With `helpers=false`, the source compiles beside nvFuser's runtime and keeps its meaning."""

import re
from pathlib import Path

import pytest

from examples import block_formats
from support import (
    ARITHMETIC_DTYPES,
    CASTS,
    EXAMPLES,
    SCALAR_OPS,
    cast_kernel,
    cuda,
    long_after,
    lowered,
    map_kernel,
    op_kernel,
)
from support.toolkit import machine_code, opcodes
from xdsl_nv.dialect import Kind
from xdsl_nv.lowering.helpers import library
from xdsl_nv.runtime.compile.nvrtc import compile_cuda

STAND_IN = Path(__file__).with_name("nvfuser_stand_in.cuh").read_text()
# nvFuser compiles with the first; the second leaves the stand-in's functions undefined.
OPTIONS = ["-default-device", "-rdc=true"]


def beside(text, arch="sm_90a", namespace="nvf", appendix=""):
    source = cuda(text, arch=arch, helpers=False, namespace=namespace)
    return compile_cuda(f"namespace nvf {{\n{STAND_IN}}}\n{source}{appendix}", arch, OPTIONS)


def instructions(compiled):
    return re.findall(r"^\t([a-z][\w.]+)", compiled.ptx, re.MULTILINE)


@pytest.mark.parametrize("dtype", ARITHMETIC_DTYPES, ids=str)
def test_every_op_compiles_to_what_it_does_alone(dtype):
    ops = [op for op in SCALAR_OPS if op.spelling(dtype) and op.name != "nv.frac"]
    text = "".join(op_kernel(op, dtype)[1] for op in ops if op.name != "nv.complex")
    compiled = beside(text)
    # The others call the stand-in's conversions or complex arithmetic.
    if dtype.kind not in Kind.HALF | Kind.COMPLEX:
        alone = compile_cuda(cuda(text, arch="sm_90a"), "sm_90a", OPTIONS)
        assert instructions(compiled) == instructions(alone) != []


@pytest.mark.parametrize("arch", long_after(1, ["sm_90a", "sm_75", "sm_100a"]))
def test_every_cast_compiles(arch):
    kernels = dict(cast_kernel(*pair) for pair in CASTS)
    paired = [pair for pair in CASTS if "f16" in pair and "complex" not in "".join(pair)]
    kernels |= dict(cast_kernel(*pair, lanes=4) for pair in paired)
    assert beside("".join(kernels.values()), arch).resources.keys() >= kernels.keys()


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_every_example_compiles(path):
    assert beside(path).resources.keys() >= lowered(path, arch="sm_90a").abi.keys()


@pytest.mark.parametrize("type", ["f16", "bf16", "f32", "f64"])
def test_atomics_shuffles_random_numbers_and_printing_compile(type):
    statement = f"""nv.atomic add %x0, %out[%i] : memref<?x{type}>
      %other = nv.shuffle xor %r, %i : {type}
      %seed = nv.cast %i : index to ui64
      %unit = nv.rng_uniform %seed, %seed, %i : {type}
      %within = nv.rng_uniform_range %seed, %seed, %i, %unit, %other : {type}
      %normal = nv.rng_normal_general %seed, %seed, %i, %within, %other : {type}
      nv.print %normal : {type}"""
    assert "vprintf" in beside(map_kernel("k", [type], type, statement)).ptx


def test_the_block_formats_compile_in_a_namespace_within_the_runtimes():
    assert ".entry" in beside(block_formats.build(), namespace="nvf::mine").ptx


def test_a_vector_still_moves_in_one_access():
    text = map_kernel("k", ["bf16"], "bf16", "nv.add %x0, %x0 : vector<8xbf16>", lanes=8)
    code = machine_code(beside(text).cubin)
    accesses = [op for op in opcodes(code["k"]) if op.startswith(("LDG", "STG"))]
    assert accesses == ["LDG.E.128", "STG.E.128"]


def test_the_hosts_code_passes_its_own_types():
    text = """func.func @twice(%x: vector<3xbf16>, %y: f16) -> bf16 {
      %sum = nv.add %x, %x : vector<3xbf16>
      %r = nv.extract %sum[1] : vector<3xbf16>
      func.return %r : bf16
    }"""
    caller = """__global__ void k(nvf::Array<nvf::__bfloat, 3>* x, nvf::__half y) {
      x[0][0] = nvf::twice(x[1], y);
    }"""
    assert "cvt.rn.bf16" in beside(text, appendix=caller).ptx


def test_arguments_lie_where_the_abi_says():
    text = """nv.kernel @k(%a: i8, %z: complex<f32>, %b: i8, %w: complex<f64>, %c: i8,
        %s: !nv.struct<max: i8, z: complex<f32>, scale: f8E8M0FNU>, %d: i8,
        %rows: !nv.array<2 x !nv.array<3 x f32>>, %e: i8,
        %pairs: !nv.array<2 x !nv.array<2 x f32>>, %y: memref<complex<f32>>) {
      nv.store %z, %y[] : memref<complex<f32>>
    }"""
    offsets, end = [], 0
    pattern = r"\.param (?:\.align (\d+) )?\.[a-z](\d+).*k_param_\d+(?:\[(\d+)\])?"
    for alignment, bits, count in re.findall(pattern, beside(text).ptx):
        end += -end % int(alignment or int(bits) // 8)
        offsets.append(end)
        end += int(bits) // 8 * int(count or 1)
    assert offsets == [argument.offset for argument in lowered(text).abi["k"].arguments]


def test_what_is_left_out_is_what_the_runtime_has_with_the_same_meaning():
    same = STAND_IN.partition("#define DIFFERS")[0]
    left_out = {name for name, pieces in library().pieces.items() if not pieces[0].is_own}
    named = {name.rpartition("::")[2] for name in left_out if "::complex" not in name}
    assert named <= set(re.findall(r"\w+", same))
