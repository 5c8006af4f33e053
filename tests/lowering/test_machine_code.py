"""Our casts and accesses, as sm_90 machine code, beside those of NVIDIA's headers."""

import re
from collections import Counter

import pytest

from benchmarks import packed_instructions
from examples import block_formats as formats
from support import CAST_SPELLINGS, PACKED_CASTS, ROOT, cast_kernel, long_after, map_kernel
from support.toolkit import INCLUDES, machine_code, opcodes
from xdsl_nv.dialect import traits_of
from xdsl_nv.runtime import compile_cubin
from xdsl_nv.runtime.compile.nvrtc import compile_cuda

HEADERS = "".join(
    f"#include <{name}>\n"
    for name in ("cuda_fp16.h", "cuda_bf16.h", "cuda_fp8.h", "cuda/std/complex")
)
# fmt: off
THEIR_TYPES = {
    "i1": "bool", "i8": "signed char", "i16": "short", "i32": "int", "i64": "long long",
    "ui8": "unsigned char", "ui16": "unsigned short", "ui32": "unsigned",
    "ui64": "unsigned long long", "index": "long long", "f16": "__half", "bf16": "__nv_bfloat16",
    "f32": "float", "f64": "double", "f8E4M3FN": "__nv_fp8_e4m3", "f8E5M2": "__nv_fp8_e5m2",
    "complex<f32>": "cuda::std::complex<float>", "complex<f64>": "cuda::std::complex<double>",
}
THEIR_PAIRS = {
    "f16": "__half2", "bf16": "__nv_bfloat162", "f32": "float2",
    "f8E4M3FN": "__nv_fp8x2_e4m3", "f8E5M2": "__nv_fp8x2_e5m2",
}
# fmt: on
NARROW = ["f16", "bf16", "f8E4M3FN", "f8E5M2"]


def their_kernel(name, source, target, expression):
    return f"""extern "C" __global__ void {name}(
        const {source}* in, long long, {target}* out, long long) {{
      const {source} x = in[blockIdx.x];
      out[blockIdx.x] = {expression};
    }}"""


def their_cast(source, target):
    value = "x.real()" if "complex" in source and "complex" not in target else "x"
    if "complex" in target and "complex" not in source:
        value = f"({THEIR_TYPES[target[8:-1]]})x"
    if source in ("i8", "ui8") and target in ("f16", "bf16"):
        value = "(int)x"
    return f"({THEIR_TYPES[target]})({value})"


def compile_theirs(kernels):
    return machine_code(compile_cuda(HEADERS + "\n".join(kernels), "sm_90", INCLUDES).cubin)


def conversions(instructions):
    return sorted(op for op in opcodes(instructions) if re.match(r"F2F|F2I|I2F|HADD2\.F32", op))


def means_the_same(source, target):
    # The headers clamp to narrow integers, where we leave out-of-range values unspecified.
    clamps = source in ("f16", "bf16") and target in ("i8", "i16", "ui8", "ui16")
    # They have no instruction for these, and take the long way in software or through f32.
    has_no_instruction = (source == "f64" and "f8" in target) or (target == "i1" and "16" in source)
    # They widen through f32, where we take the hardware's one instruction.
    takes_two_steps = source in NARROW and "f64" in target
    return not (clamps or has_no_instruction or takes_two_steps)


@pytest.mark.long
def test_no_cast_takes_more_instructions_than_through_nvidias_headers():
    kernels = {pair: cast_kernel(*pair) for pair in CAST_SPELLINGS}
    ours = machine_code(compile_cubin("".join(text for _, text in kernels.values())).data)
    theirs = compile_theirs(
        their_kernel(name, THEIR_TYPES[source], THEIR_TYPES[target], their_cast(source, target))
        for (source, target), (name, _) in kernels.items()
    )
    assert len(ours) == len(theirs) == 256
    longer = {n: (len(ours[n]), len(theirs[n])) for n in ours if len(ours[n]) > len(theirs[n])}
    assert longer == {}
    different = {
        name: (conversions(ours[name]), conversions(theirs[name]))
        for pair, (name, _) in kernels.items()
        if means_the_same(*pair) and conversions(ours[name]) != conversions(theirs[name])
    }
    assert different == {}


PAIRED = {
    ("f32", "f16"): "__float22half2_rn(x)",
    ("f32", "bf16"): "__float22bfloat162_rn(x)",
    ("f32", "f8E4M3FN"): "__nv_fp8x2_e4m3(x)",
    ("f32", "f8E5M2"): "__nv_fp8x2_e5m2(x)",
    ("f16", "f8E4M3FN"): "__nv_fp8x2_e4m3(x)",
    ("f16", "f8E5M2"): "__nv_fp8x2_e5m2(x)",
    ("f8E4M3FN", "f16"): "(__half2)x",
    ("f8E5M2", "f16"): "(__half2)x",
    ("f16", "f32"): "__half22float2(x)",
}


def lane_order(instructions):
    """Each conversion, with its registers numbered from the load's and the store's first one."""
    text = "\n".join(instructions).replace(".reuse", "")
    loaded = int(re.search(r"LDG\S* R(\d+)", text)[1])
    stored = int(re.search(r"STG.*, R(\d+)", text)[1])
    return sorted(
        (op, int(result) - stored, re.sub(r"R(\d+)", lambda r: f"in{int(r[1]) - loaded}", inputs))
        for op, result, inputs in re.findall(r"((?:F2FP|HADD2)\S*) R(\d+), (.*)", text)
    )


def test_pairs_convert_in_the_same_lane_order_as_nvidias():
    kernels = {pair: cast_kernel(*pair, lanes=2) for pair in PAIRED}
    ours = machine_code(compile_cubin("".join(text for _, text in kernels.values())).data)
    theirs = compile_theirs(
        their_kernel(name, THEIR_PAIRS[source], THEIR_PAIRS[target], PAIRED[source, target])
        for (source, target), (name, _) in kernels.items()
    )
    for name, _ in kernels.values():
        assert lane_order(ours[name]) == lane_order(theirs[name]) != [], name


@pytest.mark.parametrize("lanes", [8, 7])
def test_vector_casts_use_only_paired_instructions(lanes):
    pairs = [p for p in CAST_SPELLINGS if set(p) <= {"f32", *NARROW} and p[1] != "f32"]
    kernels = {pair: cast_kernel(*pair, lanes=lanes) for pair in pairs}
    cubin = compile_cubin("".join(text for _, text in kernels.values()))
    code = machine_code(cubin.data)
    for (source, target), (name, _) in kernels.items():
        steps = 2 if "f8" in source and target == "bf16" else 1
        used = Counter(op.split(".")[0] for op in opcodes(code[name]))
        assert used["F2FP"] + used["F2F"] == 4 * steps, name
        assert cubin.resources[name].stack_bytes == 0


def accesses(instructions):
    return Counter(op for op in opcodes(instructions) if re.match(r"(LD|ST)[GSL]?\b", op))


@pytest.mark.parametrize("arch", ["sm_75", "sm_80", "sm_90", "sm_120a"])
def test_quantize_moves_128_bits_at_a_time_in_registers(arch):
    cubin = compile_cubin(ROOT / "examples/quantize.mlir", arch)
    used = accesses(machine_code(cubin.data)["quantize"]).elements()
    widths = Counter((op[:3], re.search(r"128|U16|U8|$", op)[0]) for op in used)
    assert widths == {("LDG", "128"): 2, ("STG", "128"): 1, ("LDG", "U16"): 1, ("STG", "U8"): 1}
    assert cubin.resources["quantize"].stack_bytes == cubin.spill_bytes == 0


@pytest.mark.parametrize(
    ("source", "target", "statement"),
    [
        ("16xi8", "16xi8", "nv.add %x, %x : vector<16xi8>"),
        ("16xi1", "16xi1", "nv.logical_not %x : vector<16xi1>"),
        ("8xf16", "8xf16", "nv.cast %x : vector<8xf16> to vector<8xf16>"),
        ("16xui8", "4xf32", "nv.bitcast %x : vector<16xui8> to vector<4xf32>"),
        ("2xf64", "8xbf16", "nv.bitcast %x : vector<2xf64> to vector<8xbf16>"),
        ("8xbf16", "8xbf16", "nv.shuffle xor %x, %i : vector<8xbf16>"),
    ],
)
@pytest.mark.parametrize(("hint", "suffix"), [("", ""), ("cs", ".EF")])
def test_sixteen_bytes_move_in_one_access(source, target, statement, hint, suffix):
    x, y = (f"memref<?x{vector.partition('x')[2]}>" for vector in (source, target))
    cubin = compile_cubin(f"""nv.kernel @k(%in: {x}, %out: {y}, %i: index) {{
      %x = nv.load {hint} %in[%i] : {x}, vector<{source}>
      %r = {statement}
      nv.store {hint} %r, %out[%i] : {y}, vector<{target}>
    }}""")
    code = machine_code(cubin.data)["k"]
    assert accesses(code) == {f"LDG.E{suffix}.128": 1, f"STG.E{suffix}.128": 1}
    if "cast" in statement or "shuffle" in statement:
        assert "PRMT" not in opcodes(code)


def test_fast_exp2_has_no_fix_up_for_subnormals():
    kernel = """nv.kernel @k(%x: f32, %y: memref<f32>) {
      %power = nv.exp2 %x : f32
      nv.store %power, %y[] : memref<f32>
    }"""
    for is_fast in (False, True):
        code = machine_code(compile_cubin(kernel, fast_math=is_fast).data)["k"]
        assert ("FMUL" in opcodes(code)) != is_fast


def test_fast_math_takes_the_approximate_instructions():
    kernel = map_kernel("k", ["f32", "f32"], "f32", "nv.div %x0, %x1 : f32")
    exact, fast = (
        machine_code(compile_cubin(kernel, fast_math=f).data)["k"] for f in (False, True)
    )
    assert "FCHK" in opcodes(exact)
    assert "FCHK" not in opcodes(fast)


@pytest.mark.parametrize("arch", long_after(1, ["sm_90", "sm_75", "sm_100a"]))
def test_block_formats_move_their_bulk_in_128_bits_without_local_memory(arch):
    cubin = compile_cubin(formats.build(), arch)
    code = machine_code(cubin.data)
    for name, instructions in code.items():
        (format,) = (f for f in (*formats.FLOAT_FORMATS, formats.INT4) if f.name in name)
        wide = [op for op in accesses(instructions).elements() if re.match(r"..G.*128", op)]
        bits = 16 + traits_of(format.element).bits
        assert len(wide) * 128 == format.per_thread * bits, name
        assert cubin.resources[name].stack_bytes == 0
    assert len(code) == 9


@pytest.mark.long
def test_fp4_and_fp6_take_no_more_instructions_than_through_nvidias_headers():
    counts = packed_instructions.count()
    assert len(counts) == 18
    assert {pair: (ours, theirs) for pair, (ours, theirs) in counts.items() if ours > theirs} == {}


@pytest.mark.parametrize("arch", ["sm_75", "sm_100", "sm_100a", "sm_120a"])
def test_packed_conversions_never_branch_and_use_the_hardware_where_it_has_them(arch):
    pairs = [p for p in PACKED_CASTS if "f32" in p]
    kernels = {pair: cast_kernel(*pair, lanes=16) for pair in pairs}
    code = machine_code(compile_cubin("".join(text for _, text in kernels.values()), arch).data)
    for pair, (name, _) in kernels.items():
        used = " ".join(opcodes(code[name]))
        assert "BRA" not in used, name
        if word := re.search("E2M1|E2M3|E3M2", "".join(pair)):
            assert used.count(word[0]) == (8 if arch.endswith("a") else 0), name
