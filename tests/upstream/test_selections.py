"""Argmax and its like, which threads share, against a serial loop in Python."""

import operator
import random

import numpy as np
import pytest

from xdsl_nv.passes import ConvertToHostPass
from xdsl_nv.runtime import ArgumentError, load
from xdsl_nv.syntax.parser import parse

pytestmark = pytest.mark.sweep

# The totals are %K, %I and %P, and an element offers %k, %i and %p. It yields a, b, d.
FORMS = {
    "first": "c = cmpf ogt k K; a = select c k K; b = select c i I; d = select c p P",
    "last": "c = cmpf ole k K; a = select c k K; b = select c i I; d = select c p P",
    "jax": """g = cmpf ogt K k; n = cmpf une K K; c = ori g n; e = cmpf oeq K k; l = cmpi slt I i;
        t = andi e l; w = ori c t; a = select c K k; b = select w I i; d = select w P p""",
    "torch": "c = cmpf ogt k K; a = maximumf k K; b = select c i I; d = select c p P",
    "last_nan": """l = cmpf olt k K; n = cmpf uno k k; c = ori l n;
        a = select c k K; b = select c i I; d = select c p P""",
    "reset_by_nan": "c = cmpf oge K k; a = select c K k; b = select c I i; d = select c P p",
    "two_keys": """g = cmpf ogt k K; e = cmpf oeq k K; l = cmpi ugt p P; t = andi e l; c = ori g t;
        a = select c k K; b = select c i I; d = select c p P""",
    "beside_a_sum": "c = cmpf olt k K; a = select c k K; b = select c i I; d = addi p P",
    "by_an_integer": "c = cmpi ule p P; a = select c k K; b = select c i I; d = minui p P",
}
SERIAL_FORMS = {
    "last_change": "c = cmpf one k K; a = select c k K; b = select c i I; d = select c p P",
    "against_a_sum": "c = cmpi sgt p P; a = select c k K; b = select c i I; d = addi p P",
    "runner_up": "c = cmpf ogt k K; a = select c k K; b = select c i I; d = select c I P",
    "both_better": """g = cmpf ogt k K; l = cmpi sgt p P; c = andi g l;
        a = select c k K; b = select c i I; d = select c p P""",
    "two_signs": """g = cmpi sgt p P; l = cmpi ugt p P; c = ori g l;
        a = select c k K; b = select c i I; d = select c p P""",
}
FLOAT_TESTS = [sign + name for sign in "ou" for name in ("eq", "ne", "gt", "ge", "lt", "le")]


def lines_of(form):
    return [line.replace("=", "").split() for line in form.split(";")]


def function(name, form, shape, reduced, key="f32"):
    """%i counts along the last reduced axis."""
    types, body = dict(zip("kipKIP", [key, "i32", "i32"] * 2, strict=True)), []
    for result, op, *rest in lines_of(form):
        test = f"{rest.pop(0)}, " if op.startswith("cmp") else ""
        types[result] = "i1" if test else types[rest[-1]]
        operands = ", ".join(f"%{each}" for each in rest)
        body.append(f"%{result} = arith.{op} {test}{operands} : {types[rest[-1]]}")
    axes = range(len(shape))
    kept = [n for n in axes if n not in reduced]

    def tensors(own, elements):
        return ", ".join(f"tensor<{''.join(f'{shape[n]}x' for n in own)}{e}>" for e in elements)

    def map_of(own):
        before, after = (", ".join(f"d{n}" for n in each) for each in (axes, own))
        return f"affine_map<({before}) -> ({after})>"

    ins, outs = tensors(axes, [key, "i32"]), tensors(kept, [key, "i32", "i32"])
    pairs = zip(["x", "y", "top", "at", "load"], f"{ins}, {outs}".split(", "), strict=True)
    kinds = ", ".join('"reduction"' if n in reduced else '"parallel"' for n in axes)
    return f"""func.func @{name}({", ".join(f"%{n}: {t}" for n, t in pairs)}) -> ({outs}) {{
      %r:3 = linalg.generic {{
          indexing_maps = [{", ".join([map_of(axes)] * 2 + [map_of(kept)] * 3)}],
          iterator_types = [{kinds}]}} ins(%x, %y : {ins}) outs(%top, %at, %load : {outs}) {{
      ^bb0(%k: {key}, %p: i32, %K: {key}, %I: i32, %P: i32):
        %counter = linalg.index {reduced[-1]} : index
        %i = arith.index_cast %counter : index to i32
        {chr(10).join(body)}
        linalg.yield %a, %b, %d : {key}, i32, i32
      }} -> ({outs})
      return %r#0, %r#1, %r#2 : {outs}
    }}"""


def evaluated(op, *operands):
    """On arrays, with an element for each row."""
    if op in ("cmpf", "cmpi"):
        test, a, b = operands
        if op == "cmpi":
            a, b = (each.view("u4" if test[0] == "u" else "i4") for each in (a, b))
            return getattr(operator, test[-2:])(a, b)
        by_value = False if test == "uno" else getattr(operator, test[1:])(a, b)
        return np.where(np.isnan(a) | np.isnan(b), test[0] == "u", by_value)
    a, b = operands[:2]
    if op == "maximumf":
        return np.where((a == 0) & (b == 0), a + b, np.maximum(a, b))
    if op == "minui":
        return np.minimum(a.view("u4"), b.view("u4")).view("i4")
    others = {"select": np.where, "ori": np.logical_or, "andi": np.logical_and, "addi": np.add}
    return others[op](*operands)


def serial(form, x, y, totals, reduced):
    x, y = (np.moveaxis(each, reduced, range(len(reduced))) for each in (x, y))
    for at in np.ndindex(x.shape[: len(reduced)]):
        offered = x[*at, ...], np.full_like(totals[1], at[-1]), y[*at, ...]
        values = dict(zip("kipKIP", [*offered, *totals], strict=True))
        for result, op, *rest in lines_of(form):
            values[result] = np.asarray(evaluated(op, *(values.get(n, n) for n in rest)))
        totals = [values[name] for name in "abd"]
    return totals


def arrays(shape, reduced, key, rng):
    """Each row draws from a few values, so it has ties. Some have no NaN, and some only NaN."""
    rows = [size for n, size in enumerate(shape) if n not in reduced]
    pool = np.array([np.nan, -np.inf, -1, -0.0, 0.0, 1, np.inf], key)
    x = np.zeros(shape, key)
    for at in np.ndindex(*rows):
        row = np.moveaxis(x, reduced, range(-len(reduced), 0))[at]
        own = rng.choice(pool, rng.integers(1, 4))
        row[...] = rng.choice(own, row.shape)
        if row.size:
            row.flat[rng.integers(0, row.size, 2)] = (
                rng.choice(pool, 2) if rng.random() < 0.5 else own[0]
            )
    integers = np.int32([-(2**31), -1, 0, 1, 2**31 - 1])
    totals = [
        np.array(rng.choice(each, rows)) for each in (pool, np.int32([-5, 0, 7, 999]), integers)
    ]
    return x, rng.choice(integers, shape), totals


def check(kernel, form, shape, reduced, key="f4", seed=0):
    x, y, totals = arrays(shape, reduced, key, np.random.default_rng(seed))
    with np.errstate(invalid="ignore"):
        expected = serial(form, x, y, totals, reduced)
    found = kernel(x, y, *totals)
    for one, other in zip(found, expected, strict=True):
        np.testing.assert_array_equal(one, other)
    assert (np.signbit(found[0]) == np.signbit(expected[0]))[~np.isnan(expected[0])].all()


def is_shared(text):
    ConvertToHostPass().run(module := parse(text, "text"))
    return "nv.combine" in str(module)


def test_only_a_selection_by_an_order_is_shared():
    for name, form in (FORMS | SERIAL_FORMS).items():
        assert is_shared(function("main", form, (4, 100), [1])) == (name in FORMS), name


@pytest.mark.parametrize(
    "name",
    [
        name if name in ("jax", "torch") else pytest.param(name, marks=pytest.mark.long)
        for name in FORMS
    ],
)
def test_rows_have_the_serial_result(name):
    main = load(function("main", FORMS[name], "??", [1]), "cpu")["main"]
    for shape in ((150, 37), (24, 600), (3, 0)):
        check(main, FORMS[name], shape, [1])


def test_a_row_that_its_index_cannot_count_is_refused():
    main = load(function("main", FORMS["jax"], "??", [1]), "cpu")["main"]
    dtypes = ["f4", "i4", "f4", "i4", "i4"]
    shapes = [(0, 2**31)] * 2 + [0] * 3
    with pytest.raises(ArgumentError, match=r"fewer than 2\^31 elements"):
        main(*map(np.zeros, shapes, dtypes))


@pytest.mark.long
@pytest.mark.parametrize(
    ("name", "shape", "reduced"),
    [
        ("jax", (60, 50), [1]),
        ("jax", (40, 70), [0]),
        ("torch", (600, 33), [0]),
        ("jax", (9, 40, 7), [0, 2]),
        ("torch", (5, 40, 9), [0, 2]),
        ("torch", (5, 33000), [1]),
        ("last_nan", (33000,), [0]),
    ],
)
def test_every_schedule_has_the_serial_result(name, shape, reduced):
    main = load(function("main", FORMS[name], shape, reduced, "f16"), "cpu")["main"]
    check(main, FORMS[name], shape, reduced, "f2")


@pytest.mark.long
@pytest.mark.parametrize("seed", range(2))
def test_random_bodies_have_the_serial_result(seed):
    """Whatever is proved must be true."""
    rng, forms = random.Random(seed), []

    def test():
        if rng.random() < 0.3:
            return f"cmpi {rng.choice(['slt', 'sge', 'ugt', 'eq'])} {rng.choice(['i I', 'P p'])}"
        return f"cmpf {rng.choice(FLOAT_TESTS)} {rng.choice(['k K', 'K k', 'k K', 'K K', 'k k'])}"

    while len(forms) < 5:
        ends = (f"{r} = select {rng.choice('cw')} {v} {v.upper()}" for r, v in ("ak", "bi", "dp"))
        form = f"g = {test()}; e = {test()}; l = {test()}; c = ori g e; t = andi e l; w = ori g t; "
        form += "; ".join(ends)
        forms += [form] * is_shared(function("main", form, (120, 19), [1]))
    texts = (function(f"form{n}", form, (120, 19), [1]) for n, form in enumerate(forms))
    program = load("\n".join(texts), "cpu")
    for n, form in enumerate(forms):
        check(program[f"form{n}"], form, (120, 19), [1], seed=n)
