"""What the tests share."""

from pathlib import Path

import numpy as np
import pytest

from xdsl_nv.dialect import DTYPES, NV, Constant, Kind, ScalarOp
from xdsl_nv.dialect.types.constants import Unspecified
from xdsl_nv.lowering import CudaOptions
from xdsl_nv.runtime import pack, unpack
from xdsl_nv.runtime.compile.compiler import lower
from xdsl_nv.runtime.compile.source import read

from .numbers import bits, width

ROOT = Path(__file__).parents[2]
LAYERS = ["dialect", "analysis", "syntax", "lowering", "passes", "runtime", "frontend", "tools"]
# Lowering all 256 variants of the one left out would take too long.
EXAMPLES = sorted(
    {*ROOT.glob("examples/*.mlir"), *ROOT.glob("examples/parallel/*.mlir")}
    - {ROOT / "examples/nearest.mlir"}
)
SCALAR_OPS = [op for op in NV.operations if issubclass(op, ScalarOp)]
VALUE_DTYPES = [dtype for dtype in DTYPES if dtype.kind is not Kind.ADDRESS]
ARITHMETIC_DTYPES = [dtype for dtype in DTYPES if any(op.spelling(dtype) for op in SCALAR_OPS)]
# One architecture on each side of every step at which instructions arrive.
ARCH_STEPS = ["sm_75", "sm_80", "sm_89", "sm_90", "sm_100a", "sm_120a"]

CAST_SPELLINGS = {
    (source, target): spelling
    for source, target, spelling in (
        line.split("\t") for line in (ROOT / "tests/data/casts.tsv").read_text().splitlines()[1:]
    )
}
WIDE_FLOATS = ["f16", "bf16", "f32", "f64"]
INTEGERS = ["i8", "i16", "i32", "i64", "ui8", "ui16", "ui32", "ui64", "index"]
PACKED_FLOATS = ["f8E4M3FNUZ", "f8E5M2FNUZ", "f8E8M0FNU", "f6E2M3FN", "f6E3M2FN", "f4E2M1FN"]
_PARTNERS = dict.fromkeys(PACKED_FLOATS, WIDE_FLOATS) | {
    "i4": [*WIDE_FLOATS, *INTEGERS, "ui4"],
    "ui4": [*WIDE_FLOATS, *INTEGERS],
}
PACKED_CASTS = [p for a, others in _PARTNERS.items() for b in others for p in ((a, b), (b, a))]
CASTS = [*CAST_SPELLINGS, *PACKED_CASTS]


def long_after(count, cases):
    """Parameters, of which `make test` runs only the first `count`."""
    values = [case if isinstance(case, tuple) else (case,) for case in cases]
    return [pytest.param(*v, marks=[pytest.mark.long] * (n >= count)) for n, v in enumerate(values)]


def launch(kernel, *arrays, **shape):
    """Packs the sub-byte arrays on the way in, and unpacks them again."""
    passed = [pack(array) if width(array.dtype) < 8 else array for array in arrays]
    kernel(*passed, **shape)
    for array, packed in zip(arrays, passed, strict=True):
        if packed is not array:
            array[...] = unpack(packed)


def folded(function, type, operands, dtype):
    """A function of constants, on each row of arrays: its results, and where it gives one."""
    found, is_folded = np.zeros(len(operands[0]), dtype), np.ones(len(operands[0]), bool)

    def codes(array):
        return bits(array.view(array.real.dtype)).reshape(len(array), -1)

    for n, row in enumerate(zip(*(codes(array).tolist() for array in operands), strict=True)):
        try:
            result = function(*(Constant(type, tuple(operand)) for operand in row))
            found.view(codes(found[:1]).dtype).reshape(len(found), -1)[n] = result.codes
        except Unspecified:
            is_folded[n] = False
    return found, is_folded


def lowered(source, **options):
    return lower(read(source), CudaOptions(**options))


def cuda(source, **options):
    return lowered(source, **options).text.data


def identifier(*parts):
    return "_".join("".join(c for c in str(part) if c.isalnum()) for part in parts)


def map_kernel(name, inputs, output, statement, lanes=None):
    """A kernel in which each thread computes `%r` from its own `%x0`, `%x1`, ... or vectors."""

    def access(type):
        return f"memref<?x{type}>" + (f", vector<{lanes}x{type}>" if lanes else "")

    arguments = "".join(f"%in{n}: memref<?x{type}>, " for n, type in enumerate(inputs))
    loads = "".join(
        f"%x{n} = nv.load %in{n}[%i] : {access(type)}\n" for n, type in enumerate(inputs)
    )
    return f"""
    nv.kernel @{name}({arguments}%out: memref<?x{output}>) {{
      %block = nv.id BIDx
      %lanes = nv.constant {lanes or 1} : index
      %i = nv.mul %block, %lanes : index
      {loads}
      {"" if "%r =" in statement else "%r = "}{statement}
      nv.store %r, %out[%i] : {access(output)}
    }}"""


def shared(shape):
    return f"memref<{shape}, #nv.memory<shared>>"


def kernel(arguments, body):
    """@k, whose body starts on line 2, with %t, %b, %c0, %c1 and %first (%t is 0) defined."""
    ids = "%t = nv.id TIDx %b = nv.id BIDx %c0 = nv.constant 0 : index %c1 = nv.constant 1 : index"
    return f"nv.kernel @k({arguments}) {{ {ids} %first = nv.eq %t, %c0 : index{body}\n}}\n"


def shaped(type, lanes):
    return f"vector<{lanes}x{type}>" if lanes else str(type)


def cast_kernel(source, target, mode="", lanes=None):
    statement = f"nv.cast {mode} %x0 : {shaped(source, lanes)} to {shaped(target, lanes)}"
    name = identifier("cast", source, target, mode, lanes or "")
    return name, map_kernel(name, [source], target, statement, lanes)


def op_kernel(op, dtype, lanes=None):
    operands = ", ".join(f"%x{n}" for n in range(op.arity()))
    name = identifier(op.name, dtype, lanes or "")
    statement = f"{op.name} {operands} : {shaped(dtype, lanes)}"
    return name, map_kernel(
        name, [dtype] * op.arity(), op.result_type(dtype.type), statement, lanes
    )
