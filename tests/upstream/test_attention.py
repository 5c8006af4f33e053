"""A matmul, a softmax and a matmul in linalg, which become one kernel."""

from dataclasses import replace

import numpy as np
import pytest

from support.attention import Case
from xdsl_nv import dialect as nv
from xdsl_nv.passes.host.passes import make_host_programs
from xdsl_nv.runtime import load
from xdsl_nv.syntax.parser import parse

pytestmark = pytest.mark.sweep

TOLERANCES = {"f16": 4e-3, "bf16": 4e-2, "f32": 2e-5}
WHOLE = "affine_map<(b, h, i, j) -> (b, h, i, j)>"
ANY_LENGTH = Case(heads=1, depth=40, width=24, dynamic="bij", mask="bias")


def made_of(source):
    module = parse(source, "attention.mlir")
    assert not make_host_programs(module, 64)
    return list(module.walk())


def fused_dots(source):
    """The element types of the dots in a loop that has two."""
    dots = [op for op in made_of(source) if isinstance(op, nv.DotOp)]
    return [
        str(a.a.type.element) for a in dots for b in dots if a is not b and a.parent is b.parent
    ]


def launches(source):
    return sum(isinstance(op, nv.LaunchOp) for op in made_of(source))


def check(main, case, arrays):
    found, tolerance = main(*arrays).astype(float), TOLERANCES[case.element]
    np.testing.assert_allclose(found, case.reference(*arrays)[2], tolerance, tolerance)
    return found


def with_holes(case):
    """Rows that start with, end with or consist of -inf; a huge mask; and NaN in each input."""
    q, k, v, bias = case.arrays()
    bias[1, :-1] = bias[2, 1:] = bias[3] = bias[4, :-3] = -np.inf
    bias[4, 0] = q[0, 0, 5, 0] = k[1, 0, 70, 3] = v[0, 0, 9, 2] = np.nan
    bias[6, 66], bias[7, :-2] = np.inf, -60000
    return q, k, v, bias


@pytest.mark.parametrize("softmax", ["safe", pytest.param("op", marks=pytest.mark.long)])
def test_any_lengths_and_any_numbers(softmax, device):
    case = replace(ANY_LENGTH, style="torch", softmax=softmax)
    assert fused_dots(case.source) == ["f16", "f16"]
    main = load(case.source, device)["main"]
    for queries, keys in ((130, 65), (1, 1), (3, 0), (0, 3)):
        sized = replace(case, batch=1, queries=queries, keys=keys)
        check(main, sized, sized.arrays())
    sized = replace(case, queries=9, keys=131)
    found = check(main, sized, with_holes(sized))
    assert np.isfinite(found[0, 0, [1, 2, 7], 3:]).all()
    assert np.isnan(found[0, 0, 4:7]).all()
    assert (found[0, 0, 3, 3:] == 0).all() == (softmax == "safe")


CASES = {
    "packed": Case(layout="packed", queries=97, keys=150, depth=40, mask="causal"),
    "f32": Case("f32", queries=150, keys=70, depth=80, mask="keep", softmax="late"),
    "grouped": Case("bf16", 1, 4, 70, 130, 128, group=2, style="torch", mask="causal_sum"),
    "narrow": Case(layout="positions", queries=100, keys=90, style="narrow", width=256),
}
LONG_ONES = [("f32", "cpu"), ("grouped", "ptx:sm_90a"), ("narrow", "ptx:sm_80")]
LONG_ONES += [("packed", "ptx:sm_90a")]


@pytest.mark.parametrize(
    ("name", "where"),
    [("packed", "cpu"), *(pytest.param(*each, marks=pytest.mark.long) for each in LONG_ONES)],
)
def test_it_matches_numpy(name, where):
    case = CASES[name]
    assert launches(case.source) == 1
    assert fused_dots(case.source)
    check(load(case.source, where)["main"], case, case.arrays())


@pytest.mark.long
@pytest.mark.parametrize(
    ("arch", "element", "depth", "style"),
    [("sm_90a", "bf16", 128, "torch"), ("sm_80", "f16", 128, "eager")],
)
def test_2048_positions_are_one_launch_that_writes_only_the_result(arch, element, depth, style):
    case = Case(element, 1, 16, 2048, 2048, depth, style=style, mask="causal_sum", softmax="safe")
    q, k, v = case.arrays()
    (launch,) = load(case.source, "ptx", arch=arch)["main"].profile(q, k, v)
    assert launch.global_written_bytes == q.nbytes
    assert launch.spill_bytes == 0
    assert launch.global_read_bytes <= q.nbytes + 2048 // 128 * (k.nbytes + v.nbytes)


def test_2048_positions_need_no_temporary():
    ops = made_of(Case("bf16", 2, 8, 2048, 2048, style="torch", softmax="safe").source)
    (result,) = (op for op in ops if isinstance(op, nv.HostAllocOp))
    assert result.results[0].type.get_shape() == (2, 8, 2048, 64)
    assert sum(isinstance(op, nv.LaunchOp) for op in ops) == 1


@pytest.mark.parametrize(
    ("sizes", "is_fused"),
    [
        ({"heads": 1}, True),
        ({"heads": 1, "keys": 127}, False),
        ({"queries": 16, "keys": 1024}, True),
        ({"queries": 15, "keys": 2048}, False),
        ({"depth": 256}, True),
        ({"width": 257}, False),
        ({"dynamic": "bijde"}, False),
    ],
    ids=str,
)
def test_the_sizes_that_are_worth_it(sizes, is_fused):
    assert bool(fused_dots(Case(softmax="op", **sizes).source)) == is_fused


def test_weights_keep_their_precision_for_a_result_in_f32():
    w, *_, wide, _ = Case(style="torch").write()
    assert fused_dots(w.finish(wide)) == ["f16", "f32"]


@pytest.mark.parametrize("needed", [0, 1], ids=["scores", "weights"])
def test_what_is_needed_elsewhere_is_still_stored(needed):
    w, *steps, out = Case().write()
    assert not fused_dots(w.finish(out, steps[needed]))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("math.exp", "math.tanh"),
        ("arith.subf %a, %b", "arith.subf %b, %a"),
        ("arith.maximumf", "arith.minimumf"),
        ("arith.divf %a, %b", "arith.divf %b, %a"),
        ("arith.divf %a, %b", "arith.addf %a, %b"),
        ("arith.cmpf une", "arith.cmpf one"),
        ("arith.ori", "arith.andi"),
        ("arith.select %b, %a, %zero", "arith.select %b, %zero, %a"),
        ("%zero = arith.constant 0.0", "%zero = arith.constant 1.0"),
        (f"(b, h, i)>, {WHOLE}]", f"(b, h, j)>, {WHOLE}]"),
    ],
)
def test_what_only_looks_like_attention_is_left(old, new):
    source = Case(softmax="safe").source
    assert old in source
    assert not fused_dots(source.replace(old, new))
