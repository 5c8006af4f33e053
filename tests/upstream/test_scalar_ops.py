"""Every op of arith, math and complex on edge values, beside MLIR's own lowering."""

import re
from collections.abc import Callable
from typing import NamedTuple

import ml_dtypes
import numpy as np
import pytest

from support.mlir import OnTheHost, generic
from support.numbers import (
    NUMPY,
    cast_inputs,
    differences,
    edge_values,
    every_code,
    exact,
    mismatches,
    rounded,
)
from xdsl_nv.passes.convert.converter import RULES
from xdsl_nv.runtime import load

pytestmark = pytest.mark.sweep

INTEGERS = {"i1": 1, "i4": 4, "i8": 8, "i16": 16, "i32": 32, "i64": 64, "index": 64}
FLOATS = {"f16": 16, "bf16": 16, "f32": 32, "f64": 64}

words = str.split


class Case(NamedTuple):
    text: str
    """Computes %r0, ... from %x0, ..."""
    inputs: list[str]
    outputs: list[str]
    is_defined: Callable = lambda *operands: True
    is_exact: bool = True


def same(op, type, arity, **options):
    operands = ", ".join(f"%x{n}" for n in range(arity))
    return Case(f"%r0 = {op} {operands} : {type}", [type] * arity, [type], **options)


def conversion(op, source, target, mode="", **options):
    return Case(f"%r0 = {op} %x0 {mode} : {source} to {target}", [source], [target], **options)


def integer_cases(type):
    bits = INTEGERS[type]
    lowest, two = -(1 << bits - 1), [type] * 2

    def divides(a, b):
        return (b != 0) & ((a != lowest) | (b != -1))

    for name in words("addi subi muli andi ori xori minsi minui maxsi maxui"):
        yield same(f"arith.{name}", type, 2)
    for name in ["divsi", "remsi", "ceildivsi", "floordivsi"]:
        yield same(f"arith.{name}", type, 2, is_defined=divides)
    for name in ["divui", "remui", "ceildivui"]:
        yield same(f"arith.{name}", type, 2, is_defined=lambda a, b: b != 0)
    for name in ["shli", "shrsi", "shrui"]:
        yield same(f"arith.{name}", type, 2, is_defined=lambda a, b: (b >= 0) & (b < bits))
    for name in words("eq ne slt sle sgt sge ult ule ugt uge"):
        yield Case(f"%r0 = arith.cmpi {name}, %x0, %x1 : {type}", two, ["i1"])
    yield Case(f"%r0 = arith.select %x0, %x1, %x2 : {type}", ["i1", *two], [type])
    if type == "index":
        return
    yield Case(f"%r0, %r1 = arith.addui_extended %x0, %x1 : {type}, i1", two, [type, "i1"])
    for name in "mulsi_extended", "mului_extended":
        yield Case(f"%r0, %r1 = arith.{name} %x0, %x1 : {type}", two, two)
    for name in ["absi", "ctlz", "cttz", "ctpop"]:
        yield same(f"math.{name}", type, 1)
    if bits > 1:
        yield same("math.ipowi", type, 2, is_defined=lambda a, b: (a != 0) | (b >= 0))
    for name in "index_cast", "index_castui":
        yield from (conversion(f"arith.{name}", *p) for p in ((type, "index"), ("index", type)))
    for other, width in INTEGERS.items():
        names = ("extsi", "extui") if width > bits else ("trunci",) * (width < bits)
        yield from (conversion(f"arith.{n}", type, other) for n in names if other != "index")
    for other in FLOATS:
        # MLIR rounds twice on the way to bf16; `test_casts_round_once` has those.
        if other != "bf16" or bits <= 16:
            yield from (conversion(f"arith.{name}", type, other) for name in ("sitofp", "uitofp"))
        for name, low, high in (("fptosi", lowest, -lowest), ("fptoui", 0, 1 << bits)):

            def fits(x, low=low, high=high):
                return (np.trunc(exact(x)) >= low) & (np.trunc(exact(x)) < high)

            yield conversion(f"arith.{name}", other, type, is_defined=fits)


def float_cases(type):
    def not_two_zeros(a, b):
        return (a != 0) | (b != 0)

    for name in ["addf", "subf", "mulf", "divf", "remf", "maximumf", "minimumf"]:
        yield same(f"arith.{name}", type, 2)
    for name in "maxnumf", "minnumf":
        yield same(f"arith.{name}", type, 2, is_defined=not_two_zeros)
    for name in words("false oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno true"):
        yield Case(f"%r0 = arith.cmpf {name}, %x0, %x1 : {type}", [type] * 2, ["i1"])
    yield same("arith.negf", type, 1)
    yield same("math.copysign", type, 2)
    if type in ("f32", "f64"):
        yield same("math.fma", type, 3)
    for name in ["absf", "ceil", "floor", "round", "roundeven", "trunc", "sqrt"]:
        yield same(f"math.{name}", type, 1)
    for name in "isfinite", "isnan":
        yield Case(f"%r0 = math.{name} %x0 : {type}", [type], ["i1"])
    for name in words(
        "acos acosh asin asinh atan atanh cbrt cos cosh erf erfc exp exp2 log log10 log2 "
        "rsqrt sin sinh tan tanh"
    ):
        yield same(f"math.{name}", type, 1, is_exact=False)
    # MLIR spells these as exp(x) - 1 and log(1 + x), which lose what is small.
    for name in "expm1", "log1p":
        yield same(f"math.{name}", type, 1, is_defined=lambda x: ~(abs(x) < 0.5), is_exact=False)
    for name in "atan2", "powf":
        yield same(f"math.{name}", type, 2, is_exact=False)
    yield Case(
        f"%r0 = math.fpowi %x0, %x1 : {type}, i32",
        [type, "i32"],
        [type],
        lambda x, n: (n >= -2) & (n <= 3) & ~(abs(np.log2(abs(exact(x)))) > 4),
        is_exact=False,
    )
    yield conversion("arith.bitcast", type, f"i{FLOATS[type]}", is_defined=lambda x: x == x)
    for other, width in FLOATS.items():
        if width != FLOATS[type] and (type, other) != ("f64", "bf16"):
            yield conversion("arith.extf" if width > FLOATS[type] else "arith.truncf", type, other)


def complex_cases(part):
    type = f"complex<{part}>"

    def is_moderate(*operands):
        """Away from branch cuts, and from -1, near which MLIR's log1p loses digits."""
        return np.all(
            [
                (abs(z) > 0.01) & (abs(z + 1) > 0.01) & (abs(z) < 20) & (z.imag != 0)
                for z in operands
            ],
            axis=0,
        )

    loosely = {"is_defined": is_moderate, "is_exact": False}
    yield from (same(f"complex.{name}", type, 2) for name in ("add", "sub"))
    yield from (same(f"complex.{name}", type, 1) for name in ("neg", "conj"))
    yield from (same(f"complex.{name}", type, 2, **loosely) for name in ("mul", "div", "pow"))
    yield same(
        "complex.atan2",
        type,
        2,
        is_defined=lambda a, b: is_moderate(a, b, a * a + b * b) & ((a / b).real != 0),
        is_exact=False,
    )
    for name in words("cos sin tan tanh exp expm1 log log1p sqrt rsqrt sign"):
        yield same(f"complex.{name}", type, 1, **loosely)
    for name in ["re", "im", "abs", "angle"]:
        options = loosely if len(name) > 2 else {}
        yield Case(f"%r0 = complex.{name} %x0 : {type}", [type], [part], **options)
    for name in "eq", "neq":
        yield Case(f"%r0 = complex.{name} %x0, %x1 : {type}", [type] * 2, ["i1"])
    yield Case(f"%r0 = complex.create %x0, %x1 : {type}", [part] * 2, [type])


SUITES = {
    **{type: list(integer_cases(type)) for type in INTEGERS},
    **{type: list(float_cases(type)) for type in FLOATS},
    **{f"complex<{part}>": list(complex_cases(part)) for part in ("f32", "f64")},
}


def held(type):
    """MLIR and nv lay out the narrowest integers differently, so these travel as bytes."""
    return "i8" if type in ("i1", "i4") else type


def function(name, case, lanes=None):
    def shaped(type):
        return f"vector<{lanes}x{type}>" if lanes else type

    def access(kind, buffer, type):
        place = f"%{buffer}[%i] : memref<?x{held(type)}>"
        return (
            (f"vector.{kind}", f"{place}, {shaped(held(type))}")
            if lanes
            else (f"memref.{kind}", place)
        )

    lines = []
    for n, type in enumerate(case.inputs):
        op, place = access("load", f"in{n}", type)
        lines.append(f"%{'x' if held(type) == type else 'byte'}{n} = {op} {place}")
        if held(type) != type:
            lines.append(f"%x{n} = arith.trunci %byte{n} : {shaped('i8')} to {shaped(type)}")
    operation, _, types = case.text.partition(" : ")
    lines.append(f"{operation} : " + re.sub(r"\b(?!to)\w+", lambda type: shaped(type[0]), types))
    for n, type in enumerate(case.outputs):
        op, place = access("store", f"out{n}", type)
        if held(type) != type:
            lines.append(f"%wide{n} = arith.extsi %r{n} : {shaped(type)} to {shaped('i8')}")
        lines.append(f"{op} %{'r' if held(type) == type else 'wide'}{n}, {place}")
    arguments = [f"%in{n}: memref<?x{held(type)}>" for n, type in enumerate(case.inputs)]
    arguments += [f"%out{n}: memref<?x{held(type)}>" for n, type in enumerate(case.outputs)]
    body = "\n".join(lines)
    return f"""func.func @{name}({", ".join(arguments)}) {{
      %c0 = arith.constant 0 : index
      %step = arith.constant {lanes or 1} : index
      %n = memref.dim %out0, %c0 : memref<?x{held(case.outputs[0])}>
      scf.parallel (%i) = (%c0) to (%n) step (%step) {{ {body} }}
      return
    }}\n"""


def values_of(type):
    if held(type) != type:
        return np.arange(-(1 << INTEGERS[type] - 1), 1 << INTEGERS[type] - 1, dtype="i1")
    return edge_values(NUMPY[type])


@np.errstate(all="ignore")
def operands_of(case):
    grids = [grid.ravel() for grid in np.meshgrid(*map(values_of, case.inputs))]
    kept = np.flatnonzero(np.broadcast_to(case.is_defined(*grids), len(grids[0])))
    return [grid[np.resize(kept, -(-len(kept) // 4) * 4)] for grid in grids]


@np.errstate(all="ignore")
def too_far(found, expected):
    info, is_complex = ml_dtypes.finfo(found.dtype), found.dtype.kind == "c"
    a, b = (x.astype(np.clongdouble) if is_complex else exact(x) for x in (found, expected))
    units = 256 if is_complex else 2 if found.itemsize == 2 else 12
    allowed = units * (
        float(info.eps) * np.fmax(abs(b), is_complex) + float(info.smallest_subnormal)
    )
    return ~((a == b) | (np.isnan(a) & np.isnan(b)) | (abs(a - b) <= allowed))


def disagreements(cases, device, lanes=None):
    text = "".join(function(f"f{n}", case, lanes) for n, case in enumerate(cases))
    # As plain loops in one thread, which compile several times sooner.
    serial = generic(
        text.replace(
            "scf.parallel (%i) = (%c0) to (%n) step (%step)", "scf.for %i = %c0 to %n step %step"
        )
    )
    kernels = "".join(caller(f"f{n}", case) for n, case in enumerate(cases))
    start = serial.index("\n", serial.index('"builtin.module"')) + 1
    ours, theirs = (
        load(serial[:start] + kernels + serial[start:], device, fmad=False),
        OnTheHost(text),
    )
    wrong = {}
    for n, case in enumerate(cases):
        operands = operands_of(case)
        found, expected = (
            [np.zeros(len(operands[0]), NUMPY[held(t)]) for t in case.outputs] for _ in "ab"
        )
        ours[f"run_f{n}"](*operands, *found)
        theirs[f"f{n}"](*operands, *expected)
        for a, b in zip(found, expected, strict=True):
            if rows := mismatches(
                (differences if case.is_exact else too_far)(a, b), *operands, a, b
            ):
                wrong[case.text] = rows
    return wrong


def caller(name, case):
    types = [f"memref<?x{held(type)}>" for type in (*case.inputs, *case.outputs)]
    names = [f"%a{n}" for n in range(len(types))]
    return f"""nv.kernel @run_{name}({", ".join(map("{}: {}".format, names, types))}) {{
      func.call @{name}({", ".join(names)}) : ({", ".join(types)}) -> ()
    }}\n"""


@pytest.mark.parametrize("type", SUITES)
def test_each_op_gives_what_mlir_does(type, device):
    assert disagreements(SUITES[type], device) == {}


@pytest.mark.parametrize(
    "type", [*(pytest.param(t, marks=pytest.mark.long) for t in ("i1", "i8")), "f16"]
)
def test_and_so_on_vectors(type, device):
    cases = [case for case in SUITES[type] if "select" not in case.text and case.is_exact]
    assert disagreements(cases, device, lanes=4) == {}


def test_no_op_is_left_out():
    tested = {case.text.split(" = ")[1].split()[0] for cases in SUITES.values() for case in cases}
    converted = {name for name in RULES if name.startswith(("arith", "math", "complex"))}
    elsewhere = "arith.constant complex.constant complex.bitcast math.isinf math.isnormal"
    assert converted - tested == {*words(elsewhere), "arith.scaling_extf", "arith.scaling_truncf"}


def run_one(device, case, *operands):
    found = np.zeros(len(operands[0]), NUMPY[held(case.outputs[0])])
    load(generic(function("f", case)), device)["f"](*operands, found)
    return found


@pytest.mark.parametrize(
    ("op", "source", "target"),
    [
        ("sitofp", "i64", "bf16"),
        ("truncf", "f64", "bf16"),
        ("truncf", "f32", "f8E4M3FN"),
        ("truncf", "f32", "f8E5M2"),
        ("truncf", "f16", "f8E4M3FNUZ"),
    ],
)
def test_casts_round_once_and_do_not_saturate(op, source, target, device):
    """Where MLIR's lowering is no oracle, exact arithmetic is."""
    x = cast_inputs(NUMPY[source])
    found = run_one(device, conversion(f"arith.{op}", source, target), x)
    expected = rounded(exact(x), NUMPY[target], saturate=False)
    assert mismatches(differences(found, expected), x, found, expected) == []


@pytest.mark.parametrize("mode", ["downward", "upward", "toward_zero", "to_nearest_away"])
def test_truncf_rounds_as_it_is_told(mode, device):
    x = cast_inputs(NUMPY["f32"])
    x = x[abs(x) <= 65504]
    steps = np.unique(exact(every_code(NUMPY["f16"])))
    below, above = steps[np.searchsorted(steps, x, "right") - 1], steps[np.searchsorted(steps, x)]
    inner, outer = np.where(x < 0, above, below), np.where(x < 0, below, above)
    away = np.where(abs(outer - x) <= abs(inner - x), outer, inner)
    expected = {"downward": below, "upward": above, "toward_zero": inner}.get(mode, away)
    assert (
        exact(run_one(device, conversion("arith.truncf", "f32", "f16", mode), x)) == expected
    ).all()


@pytest.mark.parametrize("type", FLOATS)
def test_the_classes_that_mlir_cannot_lower(type, device):
    x = edge_values(NUMPY[type])
    is_normal = np.isfinite(x) & (abs(x) >= ml_dtypes.finfo(x.dtype).smallest_normal)
    for name, expected in ("isinf", np.isinf(x)), ("isnormal", is_normal):
        case = Case(f"%r0 = math.{name} %x0 : {type}", [type], ["i1"])
        assert (-run_one(device, case, x) == expected).all()


def test_a_complex_number_is_the_bits_of_its_parts(device):
    z = edge_values(NUMPY["complex<f32>"])
    assert (
        run_one(device, conversion("complex.bitcast", "complex<f32>", "i64"), z) == z.view("i8")
    ).all()


def test_scaling_takes_the_exponent_of_the_scale(device):
    x, scale = np.float32([1.5, -6, 448]), np.float32([4, 0.5, 3])
    types = "f32, f32 to f8E4M3FN"
    small = run_one(
        device,
        Case(f"%r0 = arith.scaling_truncf %x0, %x1 : {types}", ["f32"] * 2, ["f8E4M3FN"]),
        x,
        scale,
    )
    assert exact(small).tolist() == [0.375, -12, 224]
    text = "%r0 = arith.scaling_extf %x0, %x1 : f8E4M3FN, f32 to f32"
    assert (run_one(device, Case(text, ["f8E4M3FN", "f32"], ["f32"]), small, scale) == x).all()
