"""`nv.dot` against NumPy, with the instruction that each architecture should take."""

import re

import numpy as np
import pytest
from ml_dtypes import bfloat16, float8_e4m3fn, float8_e5m2

from xdsl_nv.runtime import compile_cubin, load

pytestmark = pytest.mark.sweep

DTYPES = {
    "f16": np.float16,
    "bf16": bfloat16,
    "f8E4M3FN": float8_e4m3fn,
    "f8E5M2": float8_e5m2,
    "i8": np.int8,
    "ui8": np.uint8,
    "f32": np.float32,
    "f64": np.float64,
    "i32": np.int32,
    "i64": np.int64,
}
ARCHS = ["sm_75", "sm_80", "sm_89", "sm_90", "sm_90a"]
M, N, K = 64, 16, 32

F16, BF16, TF32 = "m16n8k16 f32.f16.f16", "m16n8k16 f32.bf16.bf16", "m16n8k8 f32.tf32.tf32"
FP8, INT8, OLD_F16 = "m16n8k32 f32.e4m3.e5m2", "m16n8k32 s32.s8.u8", "m16n8k8 f32.f16.f16"
# A, B, the accumulator, and the matrix instruction on each of ARCHS.
FAMILIES = {
    "f16": ("f16", "f16", "f32", [OLD_F16, F16, F16, F16, "m64n16k16 f32.f16.f16"]),
    "bf16": ("bf16", "bf16", "f32", [None, BF16, BF16, BF16, "m64n16k16 f32.bf16.bf16"]),
    "fp8": ("f8E4M3FN", "f8E5M2", "f32", [OLD_F16, F16, FP8, FP8, "m64n16k32 f32.e4m3.e5m2"]),
    "int8": ("i8", "ui8", "i32", [None, INT8, INT8, INT8, "m64n16k32 s32.s8.u8"]),
    "tf32": ("f32", "f32", "f32", [None, TF32, TF32, TF32, "m64n16k8 f32.tf32.tf32"]),
    **{name: (name, name, name, [None] * 5) for name in ("f32", "f64", "i32", "i64")},
}
ONLY_ON = {"f32": "sm_90a", "f64": "sm_89", "i32": "sm_80", "i64": "sm_75"}


def matmul(a, b, c, flag="", schedule="", k=K):
    """`sums += x @ w`, for one tile of the result."""
    of_a, of_b, of_c = f"!nv.tile<{M}x{k}x{a}>", f"!nv.tile<{k}x{N}x{b}>", f"!nv.tile<{M}x{N}x{c}>"
    x, w, sums = (f"memref<?x?x{element}>" for element in (a, b, c))
    return f"""
    nv.kernel @k(%x: {x}, %w: {w}, %sums: {sums} {{nv.restrict}})
        attributes {{nv.schedule = #nv.schedule<{schedule}>}} {{
      %c0 = nv.constant 0 : index
      %step = nv.constant {k} : index
      %depth = nv.dim %x, 1 : {x}
      %first = nv.load %sums[%c0, %c0] : {sums}, {of_c}
      %last = nv.for %k = %c0 to %depth step %step iter_args(%c = %first) -> ({of_c}) {{
        %a = nv.load %x[%c0, %k] : {x}, {of_a}
        %b = nv.load %w[%k, %c0] : {w}, {of_b}
        %next = nv.dot {flag} %a, %b, %c : {of_a}, {of_b}, {of_c}
        nv.yield %next : {of_c}
      }}
      nv.store %last, %sums[%c0, %c0] : {sums}, {of_c}
    }}"""


def operands(family, rng, depth):
    """Integers whose sums are exact. Those of f32 and f64 would not fit the next type down."""
    a, b, c, _ = FAMILIES[family]
    most = {"f32": 2**14, "f64": 2**40, "i32": 2**20, "i64": 2**55, "int8": 128}.get(family, 8)
    x = rng.integers(-most, most, (M - 3, depth))
    w = rng.integers(*(0, 256) if b == "ui8" else (-2, 3), (depth, N))
    sums = rng.integers(-99, 100, (M - 3, N))
    return x.astype(DTYPES[a]), w.astype(DTYPES[b]), sums.astype(DTYPES[c]), x @ w + sums


@pytest.mark.parametrize(
    ("family", "arch"),
    [
        pytest.param(*case, marks=[] if case == ("fp8", "sm_90a") else [pytest.mark.long])
        for case in ((family, arch) for family in FAMILIES for arch in ARCHS)
        # These never take tensor cores, and the architectures differ only in their copies.
        if ONLY_ON.get(case[0], case[1]) == case[1]
    ],
)
def test_a_dot_is_exact_and_takes_the_best_instruction(family, arch):
    *elements, instructions = FAMILIES[family]
    source = matmul(*elements, "tf32" * (family == "tf32"))
    kernel = load(source, "ptx", arch=arch)["k"]
    *arrays, expected = operands(family, np.random.default_rng(0), 4 * K + 16)
    kernel(*arrays)
    np.testing.assert_array_equal(arrays[2].astype(np.int64), expected)
    ptx = compile_cubin(source, arch=arch, variant=kernel.variant_for(*arrays)).ptx
    found = re.findall(r"mma\S*\.(m\d+n\d+k\d+)(?:\.row\.col)?\.(\w+\.\w+\.\w+)", ptx)
    assert {*map(" ".join, found)} == {instructions[ARCHS.index(arch)]} - {None}
    if not found and elements[2] in ("f32", "f64"):
        assert f"fma.rn.{elements[2]}" in ptx


@pytest.mark.long
def test_promotion_keeps_a_long_sum_of_fp8_accurate():
    """All products are positive, so wgmma's truncations to 13 bits add up."""
    rng = np.random.default_rng(0)
    x, w = (rng.uniform(0.5, 2, shape).astype(float8_e4m3fn) for shape in ((M, 4096), (4096, N)))

    def error(schedule):
        source = matmul("f8E4M3FN", "f8E4M3FN", "f32", "", schedule, k=256)
        load(source, "ptx", arch="sm_90a")["k"](x, w, sums := np.zeros((M, N), np.float32))
        return abs(sums / (x.astype(float) @ w.astype(float)) - 1).max()

    promoted = error("")
    # A stretch of 128 has 4 instructions, each of which cuts 33 terms to 13 bits of the largest.
    assert promoted < 4 * 33 * 2**-13
    assert error("promote_fp8 = false") > 10 * promoted
