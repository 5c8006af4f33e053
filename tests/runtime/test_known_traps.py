"""Values on which other kernel compilers have gone wrong, each as a literal and as an argument."""

import math

import numpy as np
import pytest
from xdsl.transforms.common_subexpression_elimination import cse

from support.numbers import NUMPY, bits, differences
from xdsl_nv.runtime import load
from xdsl_nv.runtime.compile.source import read

INF, NAN = math.inf, math.nan
I32_MAX = 2**31 - 1

# The type of the inputs %a and %b, their values, the ops, and the result with its type.
# fmt: off
TRAPS = [
    ("f64", [1 + 2**-11 + 2**-40], "nv.cast %a : f64 to f16", "f16", 1.0009765625),
    ("f64", [1.0625 + 2**-30], "nv.cast %a : f64 to f8E4M3FN", "f8E4M3FN", 1.125),
    ("i64", [16842753], "nv.cast %a : i64 to bf16", "bf16", 16908288),
    ("f32", [465], "nv.cast %a : f32 to f8E4M3FN", "f8E4M3FN", 448),
    ("f32", [INF], "nv.cast %a : f32 to f8E5M2", "f8E5M2", 57344),
    *(("ui8", [code], "nv.bitcast %a : ui8 to f8E4M3FN; nv.cast %r0 : f8E4M3FN to f32",
       "f32", value) for code, value in ((0x01, 2**-9), (0x7F, NAN))),
    ("ui8", [0xFF], "nv.bitcast %a : ui8 to f8E8M0FNU; nv.cast %r0 : f8E8M0FNU to f32", "f32", NAN),
    *(("f32", [2.1e-22], f"nv.cast %a : f32 to {fp8}", fp8, 0)
      for fp8 in ("f8E4M3FN", "f8E5M2", "f8E4M3FNUZ", "f8E5M2FNUZ")),
    ("f32", [1.25], "nv.cast %a : f32 to f8E8M0FNU", "f8E8M0FNU", 2),
    ("f8E5M2", [INF], "nv.cast %a : f8E5M2 to f32; nv.cast %r0 : f32 to f8E5M2", "f8E5M2", 57344),
    ("bf16", [2**31], "nv.cast %a : bf16 to ui32; nv.cast %r0 : ui32 to ui64", "ui64", 2147483648),
    ("f8E4M3FN", [1.5], "nv.cast %a : f8E4M3FN to f32; nv.gt %r0, %r0 : f32;"
     "nv.cast %r0 : f32 to f8E4M3FN; nv.where %r1, %r2, %a : f8E4M3FN", "f8E4M3FN", 1.5),
    *((type, [value], f"nv.cast %a : {type} to i1", "i1", truth) for type in ("f32", "f16")
      for value, truth in ((0.5, True), (0, False), (-1, True), (NAN, True))),
    ("i32", [256], "nv.cast %a : i32 to i1", "i1", True),
    *((type, [0.0], f"nv.neg %a : {type}", type, -0.0) for type in ("f32", "bf16")),
    *(("f32", [-0.0], "nv.constant 0.0 : f32; nv.constant -0.0 : f32; nv.add %a, %r0 : f32;"
       f"nv.add %a, %r1 : f32; nv.cast %r{n} : f32 to f32", "f32", zero)
      for n, zero in ((2, 0.0), (3, -0.0))),
    *((type, [value], f"nv.cast %a : {type} to {type}", type, value) for type, value in (
        ("f64", math.pi), ("i64", -(2**63)), ("i32", -(2**31)), ("ui64", 2**64 - 1), ("f16", INF))),
    *((type, [65536, 65536], f"nv.mul %a, %b : {type}", type, 2**32) for type in ("i64", "index")),
    ("ui32", [2**32 - 1, 1], "nv.max %a, %b : ui32", "ui32", 2**32 - 1),
    ("ui64", [2**64 - 1, 2], "nv.ceildiv %a, %b : ui64", "ui64", 2**63),
    ("ui32", [2**32 - 1, 10], "nv.remainder %a, %b : ui32", "ui32", 5),
    ("ui64", [2**63 + 1], "nv.abs %a : ui64", "ui64", 2**63 + 1),
    ("i64", [2**53 + 1], "nv.relu %a : i64", "i64", 2**53 + 1),
    ("i32", [I32_MAX, 1], "nv.add %a, %b : i32; nv.lt %r0, %a : i32", "i1", True),
    ("i32", [300], "nv.cast %a : i32 to i8", "i8", 44),
    ("i32", [-4, 2], "nv.ceildiv %a, %b : i32", "i32", -2),
    ("i8", [-128, 7], "nv.ceildiv %a, %b : i8", "i8", -18),
    ("i32", [I32_MAX, 2], "nv.ceildiv %a, %b : i32", "i32", 2**30),
]
# fmt: on


def trap_kernel(number, is_literal):
    type, values, ops, result, _ = TRAPS[number]
    inputs = dict(zip("ab", values, strict=False))
    parameters = "" if is_literal else "".join(f", %{name}: {type}" for name in inputs)
    lines = [f"%{n} = nv.constant {v!r} : {type}" for n, v in inputs.items() if is_literal]
    lines += [f"%r{n} = {op}" for n, op in enumerate(ops.split(";"))]
    lines += [f"nv.store %r{ops.count(';')}, %y[] : memref<{result}>"]
    return f"nv.kernel @k{number}(%y: memref<{result}>{parameters}) {{ {' '.join(lines)} }}\n"


@pytest.mark.parametrize("form", ["folded", "literals", "arguments"])
def test_known_traps(form, device):
    is_literal = form != "arguments"
    module = read("".join(trap_kernel(n, is_literal) for n in range(len(TRAPS)))).module
    cse(module)
    program = load(module, device, fold=form != "literals")
    for number, (_, values, ops, result, value) in enumerate(TRAPS):
        found, expected = np.ones(1, NUMPY[result]), np.array([value]).astype(NUMPY[result])
        program[f"k{number}"](found.reshape(()), *([] if is_literal else values))
        assert not differences(found, expected)[0], (values, ops, found)


def test_nan_payloads_survive_constants_arguments_and_copies(device):
    text = """nv.kernel @k(%y: memref<vector<2xf16>>, %x: f16) {
      %literal = nv.constant 0xFD01 : f16
      %both = nv.construct %literal, %x : vector<2xf16>
      nv.store %both, %y[] : memref<vector<2xf16>>
    }"""
    load(text, device)["k"](y := np.zeros(2, "f2"), np.uint16(0x7C05).view("f2"))
    assert bits(y).tolist() == [0xFD01, 0x7C05]
