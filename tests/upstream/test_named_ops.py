"""Named linalg ops mean what they do in MLIR."""

import zlib
from itertools import product

import numpy as np
import pytest
from xdsl.context import Context
from xdsl.dialects import get_all_dialects
from xdsl.parser import Parser

from support.mlir import OnTheHost, generic, mlir_opt
from support.reading import assert_read_alike, outline
from xdsl_nv.dialect.errors import name_of
from xdsl_nv.runtime import CompileError, load
from xdsl_nv.syntax.named_ops import MEMOIZED, NAMED_OPS
from xdsl_nv.syntax.parser import parse

ROWS = {name.removeprefix("linalg."): row for name, row in NAMED_OPS.items()}
UNARY = "exp log abs ceil floor negf reciprocal round sqrt rsqrt square tanh erf"
C32, C64 = "complex<f32>", "complex<f64>"
BINARY = {
    "add": f"f32 i32 i1 {C32}",
    "sub": f"f32 i8 {C32}",
    "mul": f"f32 i32 i1 {C32}",
    "div": f"f32 i32 {C32}",
    "div_unsigned": "i8",
    "max": "f32 i8 i1",
    "min": "f32 i8 i1",
    "powf": "f32",
}
KINDS = BINARY | {
    f"{name}_{sign}": "f32 i8" for name in ("max", "min") for sign in ("signed", "unsigned")
}
CASTS = [
    *product(["i1", "i8", "i32", "f16", "f32"], repeat=2),
    ("index", "i32"),
    (C32, C64),
    (C64, C32),
]
CASTS += [("f64", C32), ("i8", C32)]
DTYPES = {"i1": "?", "i8": "i1", "i32": "i4", "index": "i8", "f16": "f2", "f32": "f4", "f64": "f8"}
DTYPES |= {C32: "c8", C64: "c16"}
UNSIGNED = "{cast = #linalg.type_fn<cast_unsigned>}"
MAPS = ", ".join(f"affine_map<(m, n, k) -> ({each})>" for each in ("k, m", "k", "m, n"))


def shapes_of(row):
    """Neighbouring loops differ in size, so that MLIR refuses a row that mixes them up."""
    loops, _, operands = row.loops.partition(": ")
    sizes = {letter: 2 + n % 3 for n, letter in enumerate(loops)}
    first, *others = [[*each.strip("-")] for each in operands.split()]
    wide = [3 * (sizes[x] + sizes[x.upper()]) if x.upper() in sizes else sizes[x] for x in first]
    return [wide, *([sizes[x] for x in each] for each in others)], sum(map(str.isupper, loops))


def looped_cases(name, row):
    shapes, windows = shapes_of(row)
    window = ""
    if "strides" in row.inherent:
        steps = {"strides": [2, 1, 3], "dilations": [1, 3, 2]}
        window = ", ".join(
            f"{k} = dense<{v[:windows]}> : tensor<{windows}xi64>" for k, v in steps.items()
        )
        window = f"{{{window}}}"
    if row.body == "random":
        yield name, "", [(None, "f64"), (None, "f64"), (None, "i32"), (shapes[-1], "f32")]
    elif row.body == "quantized":
        types = ["i8", "i8", "i32", "i32", "i32"]
        yield (
            name,
            window,
            [(shape or None, type) for shape, type in zip(shapes, types, strict=True)],
        )
    else:
        pairs = [("i8", "i32"), *[("f16", "f32")] * ("unsigned" not in name)]
        pairs += [("i1", "i1"), (C32, C32), ("i8", "f32")] * (name in ("matmul", "pooling_nwc_sum"))
        for (source, target), attributes in zip(pairs, [window, *[""] * 4], strict=False):
            operands = [*zip(shapes, [source, source, target], strict=True)]
            yield name, attributes, operands
        if "cast" in row.inherent:
            yield name, UNSIGNED, [*zip(shapes, ["i8", "i8", "f32"], strict=True)]


def all_cases():
    """The op's name, what is written before its operands, and their shapes and element types."""

    def alike(*types):
        return [([3, 5], type) for type in types]

    for name, row in ROWS.items():
        yield from looped_cases(name, row) if row.loops else ()
    for kinds, is_named in ((BINARY, True), (KINDS, False)):
        signatures = [(name, ["f32"] * 2) for name in UNARY.split()] + [
            ("select", ["i1", *["f32"] * 3])
        ]
        signatures += [(name, [type] * 3) for name in kinds for type in kinds[name].split()]
        for name, types in signatures:
            if is_named:
                yield name, "", alike(*types)
            elif name not in ("max", "min"):
                yield "elementwise", f"kind=#linalg.elementwise_kind<{name}>", alike(*types)
    for pair in CASTS:
        yield from (("copy", cast, alike(*pair)) for cast in ("", UNSIGNED))
    yield "fill", "", [(None, "i32"), ([3, 5], "f16")]
    for name in ("matmul", "contract"):
        yield (
            name,
            f"indexing_maps = [{MAPS}] {UNSIGNED}",
            [([4, 2], "i8"), ([4], "i8"), ([2, 3], "i32")],
        )
    yield "transpose", "permutation = [2, 0, 1]", [([2, 3, 4], "f32"), ([4, 2, 3], "f32")]
    yield "broadcast", "dimensions = [0, 2]", [([3], "f32"), ([2, 3, 4], "f32")]


CASES = {f"{case[0]}_{n}": case for n, case in enumerate(all_cases())}


def function(label):
    name, written, operands = CASES[label]
    types = [t if s is None else f"memref<{''.join(f'{n}x' for n in s)}{t}>" for s, t in operands]
    *inputs, output = names = [f"%x{n}" for n in range(len(types))]
    # The oracle passes only arrays faithfully.
    loads = "".join(
        f"{x}_value = memref.load {x}[] : memref<{t}>\n"
        for x, t in zip(names, types, strict=True)
        if "memref" not in t
    )
    used = [x if "memref" in t else f"{x}_value" for x, t in zip(inputs, types, strict=False)]
    parts = [
        written,
        f"ins({', '.join(used)} : {', '.join(types[:-1])}) outs({output} : {types[-1]})",
    ]
    op = " ".join(parts[::-1] if name in ("transpose", "broadcast") else parts)
    arguments = ", ".join(
        f"{x}: {t if 'memref' in t else f'memref<{t}>'}" for x, t in zip(names, types, strict=True)
    )
    return f"func.func @{label}({arguments}) {{\n{loads}linalg.{name} {op}\nreturn\n}}\n"


EVERY_CASE = "".join(map(function, CASES))


def test_every_row_has_a_case():
    assert {name for name, _, _ in CASES.values()} == {*ROWS}


def test_all_printings_read_alike():
    assert_read_alike(generic(EVERY_CASE), mlir_opt(EVERY_CASE), EVERY_CASE)


def test_maps_and_bodies_are_mlirs():
    """In linalg.generic, which the reader takes as it is. MLIR moves constants out of the body."""

    def meanings(text):
        for op in parse(text, "").walk():
            if name_of(op) in (*NAMED_OPS, "linalg.generic"):
                maps = op.properties.get("indexing_maps", op.attributes.get(MEMOIZED))
                yield maps, computed(op.regions[0].block.last_op.operands[0])

    def computed(value):
        if not hasattr(op := value.owner, "operands"):
            return value.index
        return outline(op)[0][0::4], str(value.type), [*map(computed, op.operands)]

    expected = meanings(generic(EVERY_CASE, "--linalg-generalize-named-ops"))
    for label, (maps, body), theirs in zip(CASES, meanings(EVERY_CASE), expected, strict=True):
        assert maps in (None, theirs[0]), label
        # It also folds the casts of constants.
        assert body == theirs[1] or label.startswith("fill_rng"), label


def random_arguments(label):
    name, written, operands = CASES[label]
    rng = np.random.default_rng(zlib.crc32(label.encode()))
    # Out of range, a cast from a float is poison, and these functions are not finite.
    is_positive = any(word in name + written for word in ("log", "sqrt", "powf", "copy"))

    def array(shape, type):
        if type == "i1":
            return np.array(rng.random(shape) < (0.7 if len(operands[0][0]) == 2 else 0.5))
        sign = 1 if is_positive and type[0] != "i" else rng.choice([-1, 1], shape)
        numbers = rng.integers(1, 100, shape) * sign / (1 if type[0] == "i" else 8)
        numbers = (
            numbers / 16
            if name == "copy" and operands[1][1] == "i1" and type[0] == "f"
            else numbers
        )
        return np.array(numbers + 1j * numbers[::-1] if type[0] == "c" else numbers, DTYPES[type])

    return [array(shape or (), type) for shape, type in operands]


def check(labels, source=lambda text: text):
    text = "".join(map(function, labels))
    ours, theirs = load(source(text), "cpu"), OnTheHost(text)
    for label in labels:
        found, expected = random_arguments(label), random_arguments(label)
        ours[label](*found)
        theirs[label](*expected)
        assert (expected[-1] != random_arguments(label)[-1]).any(), label
        tolerance = 1e-5 if found[-1].dtype.kind in "fc" else 0
        np.testing.assert_allclose(found[-1], expected[-1], rtol=tolerance, err_msg=label)


def label_of(name, type):
    return next(label for label, case in CASES.items() if case[0] == name and case[2][0][1] == type)


def test_a_sample_agrees_with_mlir():
    check([label_of("matmul", "f16"), label_of("depthwise_conv_2d_nhwc_hwcm_q", "i8")])


RUN = [label for label, case in CASES.items() if not (case[0] == "copy" and case[2][1][1] == "i1")]


@pytest.mark.long
@pytest.mark.parametrize("part", range(8))
def test_all_agree_with_mlir(part):
    check(RUN[part::8])


def as_xdsl_reads(text):
    context = Context()
    for name, factory in get_all_dialects().items():
        context.register_dialect(name, factory)
    return Parser(context, text).parse_module()


def test_xdsls_own_classes_get_mlirs_bodies():
    check(
        [label_of("pooling_nchw_max", "i8"), label_of("add", "i1"), label_of("matmul", "f16")],
        as_xdsl_reads,
    )


@pytest.mark.parametrize(
    ("op", "message"),
    [
        ("exp ins(%n : !n) outs(%n : !n)", "has no exp of i32"),
        ("add ins(%n, %f : !n, !f) outs(%f : !f)", r"has no add of \(i32, f16\)"),
        ("add ins(%n, %n : !n, !n) outs(%f : !f)", "gives i32 for an output of f16"),
        ("copy ins(%f : !f) outs(%b : !b)", "has no cast from f16 to bf16"),
        ("matmul ins(%f : !f) outs(%f : !f)", "needs 3 operands, not 2"),
        ("contract ins(%f, %f : !f, !f) outs(%f : !f)", "needs indexing_maps"),
        (
            "pooling_nwc_sum {strides = 2} ins(%f, %f : !f, !f) outs(%f : !f)",
            "needs dense<.* for strides",
        ),
    ],
)
def test_operands_that_do_not_fit_are_refused(op, message):
    aliases = "!n = memref<4xi32> !f = memref<4xf16> !b = memref<4xbf16>"
    text = f"{aliases} func.func @f(%n: !n, %f: !f, %b: !b) {{\n  linalg.{op}\nreturn }}"
    with pytest.raises(CompileError, match=f":2:3: error: linalg.{op.split()[0]}: {message}"):
        load(text, "cpu")
