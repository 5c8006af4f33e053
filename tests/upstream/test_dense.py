"""Constant tensors keep every bit, however they are written."""

import time

import ml_dtypes
import numpy as np
import pytest
from xdsl.context import Context
from xdsl.dialects.builtin import Builtin
from xdsl.parser import Parser

from support.mlir import mlir_opt
from xdsl_nv.passes.convert.dense import dense_bytes, splat_of
from xdsl_nv.passes.convert.properties import Unsupported
from xdsl_nv.runtime import CompileError
from xdsl_nv.runtime.compile.source import read

WIDTHS = {"i1": 1, "i4": 4, "f4E2M1FN": 4, "f8E4M3FN": 8, "i8": 8, "bf16": 16, "f16": 16}
WIDTHS |= {"f32": 32, "i32": 32, "f64": 64, "index": 64, "complex<f32>": 64}


def constants(text):
    return [
        (op.properties["value"], op.results[0].type.element_type) for op in read(text).module.ops
    ]


def constant(literal, type, rest=""):
    return constants(f"%0 = arith.constant {literal} : tensor<{type}>{rest}")[0]


def resource(data):
    return f'\n{{-# dialect_resources: {{ builtin: {{ w: "0x10000000{data.hex()}" }} }} #-}}'


def test_random_bits_survive_every_printing():
    """mlir-opt lists a short tensor in decimal, and writes a long one in hexadecimal."""
    rng, lines, expected = np.random.default_rng(0), [], []
    for type, width in WIDTHS.items():
        for count in 21, 203:
            bits = rng.integers(0, 2, (count, width), "u1")
            packed = np.packbits(bits, bitorder="little").tobytes()
            each = np.packbits(bits, axis=1, bitorder="little").tobytes()
            text = (packed if width == 1 else each).hex()
            lines.append(f'arith.constant dense<"0x{text}"> : tensor<{count // 7}x7x{type}>')
            expected.append(bits.tobytes() if width == 1 else packed)
    text = "\n".join(lines)
    ours = str(read(text).module)
    for printing in (
        text,
        mlir_opt(text),
        mlir_opt(text, "--mlir-print-op-generic"),
        ours,
        mlir_opt(ours),
    ):
        assert [dense_bytes(*each, 64) for each in constants(printing)] == expected


@pytest.mark.parametrize(
    ("literal", "type", "expected"),
    [
        ("[0.0, -0.0]", "2xf32", np.array([0.0, -0.0], "f4")),
        ("16777216.0", "3xf32", np.full(3, 2**24, "f4")),
        ("[[0.1], [1.0e9]]", "2x1xf16", np.array([0.1, np.inf], "f2")),
        ("[0.1, 3]", "2xbf16", np.array([0.1, 3], ml_dtypes.bfloat16)),
        ("[255, -1, 0x7f]", "3xi8", np.array([-1, -1, 127], "i1")),
        ("[1, // one\n 2]", "2xi64", np.array([1, 2])),
        ("true", "3xi1", np.ones(3, "?")),
        ("-1", "3xi4", np.array([0xFF, 0x0F], "u1")),
        ("(1.0, 2.0)", "2xcomplex<f64>", np.full(2, 1 + 2j)),
        ("", "0x4xf32", np.zeros(0)),
    ],
)
def test_literals(literal, type, expected):
    found = dense_bytes(*constant(f"dense<{literal}>", type), 64)
    assert found == expected.tobytes()


def test_index_has_the_width_that_is_asked_for():
    assert (
        dense_bytes(*constant("dense<[1, -2]>", "2xindex"), 32) == np.array([1, -2], "i4").tobytes()
    )
    with pytest.raises(Unsupported, match="does not fit 32 bits"):
        dense_bytes(*constant("dense<4294967296>", "2xindex"), 32)


def test_a_splat_is_one_bit_pattern_and_takes_no_room():
    assert splat_of(*constant("dense<2.5>", "1000000x1000000xf32")).value == 2.5
    assert splat_of(*constant("dense<[3, 3]>", "2xi32")).value == 3
    assert splat_of(*constant("dense<[0.0, -0.0]>", "2xf32")) is None


def test_an_alias_keeps_hexadecimal_floats():
    (found,) = constants("#w = dense<[0xFF800000, 1.0]> : tensor<2xf32>\n%0 = arith.constant #w")
    assert dense_bytes(*found, 64) == np.array([-np.inf, 1], "f4").tobytes()


def test_a_resource_that_is_left_out_has_no_data():
    found = constant("dense_resource<__elided__>", "2xf32", resource(bytes(8)))
    assert (dense_bytes(*found, 64), splat_of(*found)) == (None, None)


def test_xdsls_own_attributes():
    (context := Context()).load_dialect(Builtin)
    data = np.array([1.5, -2], "f4").tobytes()
    entries = "a = dense<[1.5, -2.0]> : !t, b = dense_resource<own_w> : !t, c = dense<4.0> : !t"
    text = f"!t = tensor<2xf32> module attributes {{{entries}}} {{}}"
    found = (
        Parser(context, text + resource(data).replace(" w:", " own_w:")).parse_module().attributes
    )
    f32 = found["a"].type.element_type
    assert [dense_bytes(found[key], f32, 64) for key in "ab"] == [data, data]
    assert (splat_of(found["a"], f32), splat_of(found["c"], f32).value) == (None, 4)


def test_megabytes_are_read_quickly():
    weights = np.random.default_rng(0).standard_normal(2_000_000, "f4")
    data, listed = weights.tobytes(), str(weights[:200_000].tolist()).replace("e-0", "E-0")
    start = time.process_time()
    found = [
        constant(f'dense<"0x{data.hex()}">', "2000000xf32"),
        constant("dense_resource<w>", "2000000xf32", resource(data)),
        constant(f"dense<{listed}>", "200000xf32"),
    ]
    assert [dense_bytes(*each, 64) for each in found] == [data, data, data[:800_000]]
    assert time.process_time() - start < 3  # A token for each element would take a minute.


@pytest.mark.parametrize(
    ("literal", "type", "message"),
    [
        ("dense<[1, 2]>", "3xi32", "takes 3 elements, not 2"),
        ("dense<[1, 256]>", "2xi8", "more bits than i8"),
        ("dense<[1.5, 2]>", "2xi32", "needs an integer"),
        ("dense<[1,, 2]>", "2xi32", "expected a number"),
        ('dense<"0x123">', "2xi8", "pairs of hexadecimal digits"),
        ("dense<1>", "?xi8", "needs a static shape"),
        ("dense_resource<w>", "3xi32", "in the resource w: .* takes 3 elements, not 2"),
    ],
)
def test_a_bad_constant_is_refused(literal, type, message):
    with pytest.raises(
        CompileError, match=f"^<string>:1:[0-9]+: error: arith.constant: .*{message}"
    ):
        constant(literal, type, resource(bytes(8)))
