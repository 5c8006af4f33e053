"""Every op on every dtype: the legal pairs compile, and the others are refused."""

import re

import pytest

from support import (
    ARCH_STEPS,
    ARITHMETIC_DTYPES,
    CAST_SPELLINGS,
    CASTS,
    INTEGERS,
    PACKED_CASTS,
    SCALAR_OPS,
    VALUE_DTYPES,
    WIDE_FLOATS,
    cast_kernel,
    cuda,
    identifier,
    long_after,
    map_kernel,
    op_kernel,
)
from xdsl_nv.dialect import ARCHS, DTYPES, Kind
from xdsl_nv.dialect.numerics.cast_rules import cast_via
from xdsl_nv.dialect.numerics.dtypes import F64
from xdsl_nv.dialect.ops.memory.atomics import ATOMIC_DTYPES
from xdsl_nv.runtime import CompileError
from xdsl_nv.runtime.compile.nvrtc import compile_cuda
from xdsl_nv.runtime.compile.source import read

BOOL = ["i1"]
INTEGER, FLOAT = INTEGERS, WIDE_FLOATS
COMPLEX = ["complex<f32>", "complex<f64>"]
NUMBER = INTEGER + FLOAT + COMPLEX

# The specification, restated apart from the dialect's own tables.
SPECIFIED = {
    "acos acosh asin asinh atan atanh cosh sinh tan exp2 expm1 log10 log1p log2 rsqrt erf erfc "
    "erfinv erfcinv lgamma ceil floor trunc atan2": FLOAT,
    "cbrt round frac sigmoid silu gelu lerp fmax fmin": FLOAT,
    "cos sin tanh exp log sqrt reciprocal": FLOAT + COMPLEX,
    "nextafter complex fma": ["f32", "f64"],
    "relu signbit remainder clamp threshold fmod ceildiv lt le gt ge": INTEGER + FLOAT,
    "abs pow isfinite isinf isnan isneginf isposinf isreal neg add sub mul div eq ne": NUMBER,
    "mod lshift rshift gcd popcount clz": INTEGER,
    "max min": BOOL + INTEGER + FLOAT,
    "bitwise_not bitwise_and bitwise_or bitwise_xor": BOOL + INTEGER,
    "logical_not logical_and logical_or": BOOL,
    "real imag": COMPLEX,
}


def assert_compiles(kernels, arch="sm_90", **options):
    """All kernels at once, with no warning."""
    compiled = compile_cuda(cuda("".join(kernels.values()), arch=arch, **options), arch)
    assert "warning" not in compiled.log, compiled.log
    assert compiled.resources.keys() == kernels.keys()


def test_the_tables_allow_what_the_specification_does():
    expected = {f"nv.{op}": set(types) for ops, types in SPECIFIED.items() for op in ops.split()}
    found = {op.name: {d.name for d in DTYPES if op.spelling(d)} for op in SCALAR_OPS}
    assert found == expected


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_op_compiles_or_is_refused(dtype):
    legal = [op for op in SCALAR_OPS if op.spelling(dtype)]
    kernels = dict(op_kernel(op, dtype) for op in legal)
    if dtype.kind in Kind.LANE:
        kernels |= dict(op_kernel(op, dtype, 2) for op in legal if op.name != "nv.complex")
    if kernels:
        assert_compiles(kernels)
    for op in set(SCALAR_OPS) - set(legal):
        with pytest.raises(CompileError, match=f"{op.name}: does not take {re.escape(dtype.name)}"):
            read(op_kernel(op, dtype)[1])


@pytest.mark.parametrize(
    "dtype", long_after(4, [d for d in ARITHMETIC_DTYPES[::-1] if d.kind not in Kind.HALF]), ids=str
)
def test_each_op_alone_gets_every_overload_that_it_calls(dtype):
    # In one module, an op could lean on a helper that only its neighbour asked for. In a namespace
    # of its own, a missing overload shows as an error or as other instructions.
    sources = [
        cuda(op_kernel(op, dtype)[1], namespace=identifier("alone", op.name))
        for op in SCALAR_OPS
        if op.spelling(dtype)
    ]
    together = cuda("".join(op_kernel(op, dtype)[1] for op in SCALAR_OPS if op.spelling(dtype)))
    alone = instructions(compile_cuda("".join(sources), "sm_90").ptx)
    assert alone == instructions(compile_cuda(together, "sm_90").ptx) != []


def instructions(ptx):
    return re.findall(r"^\t([a-z][\w.]+)", ptx, re.MULTILINE)


def test_every_cast_has_its_spelling_or_names_the_two_casts_to_write():
    refused = 0
    tabled = [dtype for dtype in VALUE_DTYPES if (dtype.name, "f64") in CAST_SPELLINGS] + [F64]
    for source in tabled:
        for target in tabled:
            text = f"""func.func @f(%x: {source}) -> {target} {{
              %r = nv.cast %x : {source} to {target}
              func.return %r : {target}
            }}"""
            spelling = CAST_SPELLINGS.get((source.name, target.name))
            if source is target:
                assert "return x;" in cuda(text)
            elif spelling is None:
                advice = f"cast {source} to f32, then f32 to {target}"
                with pytest.raises(CompileError, match=re.escape(advice)):
                    read(text)
                refused += 1
            else:
                narrowed = source.kind is Kind.HALF and target.name in ("i8", "i16", "ui8", "ui16")
                outer = f"({target.cuda})" if narrowed else ""
                assert f"return {outer}{spelling}(x);" in cuda(text)
    assert (len(CAST_SPELLINGS), refused) == (256, 50)


def test_the_packed_types_have_the_casts_that_the_specification_gives():
    pairs = {(a.name, b.name) for a in VALUE_DTYPES for b in VALUE_DTYPES if not cast_via(a, b)}
    assert {(a, b) for a, b in pairs if a != b} == set(CASTS)
    assert "__float2e2m1(" in cuda(cast_kernel("f32", "f4E2M1FN")[1])
    assert "__e8m02bfloat(" in cuda(cast_kernel("f8E8M0FNU", "bf16")[1])


@pytest.mark.parametrize("arch", ["sm_75", "sm_90", "sm_100a", "sm_120a"])
def test_vector_casts_of_packed_types_compile(arch):
    pairs = [pair for pair in PACKED_CASTS if {"f32", "bf16", "f16"} & set(pair)]
    assert_compiles(dict(cast_kernel(*pair, lanes=4) for pair in pairs), arch)


@pytest.mark.parametrize("arch", long_after(1, ARCH_STEPS[::-1]))
def test_every_cast_compiles_alone(arch):
    kernels = dict(cast_kernel(*pair) for pair in CASTS)
    sources = [cuda(text, arch=arch, namespace=f"for_{name}") for name, text in kernels.items()]
    compiled = compile_cuda("".join(sources), arch)
    assert "warning" not in compiled.log
    assert compiled.resources.keys() == kernels.keys()


@pytest.mark.parametrize("arch", sorted(set(ARCHS) - set(ARCH_STEPS)))
def test_narrow_casts_compile_on_the_other_architectures(arch):
    floats = {"f64", "f32", "f16", "bf16", "f8E4M3FN"}
    assert_compiles(dict(cast_kernel(*p, lanes=2) for p in CAST_SPELLINGS if set(p) < floats), arch)


@pytest.mark.parametrize(("arch", "index_bits"), [("sm_75", 32), ("sm_90", 64)])
def test_vector_saturating_and_ieee_casts_compile(arch, index_bits):
    kernels = {}
    for source, target in CAST_SPELLINGS:
        if "complex" not in source + target and {source, target} - set(BOOL + INTEGER):
            kernels.update([cast_kernel(source, target, lanes=3)])
        if target in INTEGER:
            kernels.update([cast_kernel(source, target, "saturate")])
        if "f8" in target:
            kernels.update([cast_kernel(source, target, "ieee", 4)])
    assert_compiles(kernels, arch, index_bits=index_bits)


@pytest.mark.parametrize("arch", ["sm_75", "sm_90"])
def test_memory_and_warp_ops_compile_for_every_dtype(arch):
    kernels = {}

    def add(dtype, statement, label):
        name = identifier("k", dtype, label)
        kernels[name] = map_kernel(name, [dtype], dtype, statement)

    for dtype in DTYPES:
        buffer = f"%out[%i] : memref<?x{dtype}>"
        add(dtype, f"nv.shuffle down %x0, %i : {dtype}", "shuffle")
        add(dtype, f"nv.load {buffer}\n nv.print %x0 : {dtype}", "print")
        if not dtype.is_sub_byte:
            add(dtype, f"nv.load nc {buffer}\n nv.store wt %x0, {buffer}", "hints")
            add(dtype, f"nv.load volatile {buffer}", "volatile")
        choice = f"""%y = nv.load {buffer}
            %c = nv.lt %i, %lanes : index
            %r = nv.where %c, %x0, %y : {dtype}"""
        add(dtype, choice, "where")
        for kind, legal in ATOMIC_DTYPES.items():
            statement = f"nv.atomic {kind} %x0, {buffer}"
            if dtype in legal:
                add(dtype, statement, kind)
            else:
                with pytest.raises(CompileError, match=f"{kind} does not take"):
                    read(map_kernel("k", [dtype], dtype, statement))
        if dtype in ATOMIC_DTYPES["exchange"]:
            add(dtype, f"nv.atomic_cas %x0, %x0, {buffer}", "cas")
    assert_compiles(kernels, arch)
