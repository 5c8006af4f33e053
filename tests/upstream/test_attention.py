"""A matmul, a softmax and a matmul in linalg, which become one kernel."""

from dataclasses import replace

import numpy as np
import pytest

from support import ROOT
from support.attention import Case, Writer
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


def test_any_lengths_and_any_numbers(device):
    case = replace(ANY_LENGTH, style="torch", softmax="safe")
    assert fused_dots(case.source) == ["f16", "f16"]
    main = load(case.source, device)["main"]
    for queries, keys in ((130, 65), (1, 1), (3, 0), (0, 3)):
        sized = replace(case, batch=1, queries=queries, keys=keys)
        check(main, sized, sized.arrays())
    sized = replace(case, queries=9, keys=131)
    found = check(main, sized, with_holes(sized))
    assert np.isfinite(found[0, 0, [1, 2, 7], 3:]).all()
    assert np.isnan(found[0, 0, 4:7]).all()
    assert (found[0, 0, 3, 3:] == 0).all()


@pytest.mark.long
@pytest.mark.parametrize("softmax", ["op", "late", "numbers", "guarded", "zeroed"])
def test_each_way_to_write_a_softmax_keeps_its_own_nans(softmax):
    case = replace(ANY_LENGTH, element="f32", softmax=softmax, queries=9, keys=131)
    assert fused_dots(case.source)
    q, k, v, bias = with_holes(case)
    check(load(case.source, "cpu")["main"], case, (q, k, v, bias))


@pytest.mark.long
def test_a_gathered_bias_a_computed_key_and_an_epilogue():
    w = Writer({"i": 70, "j": 90, "d": 16, "t": 160}, dynamic="ij")
    shapes = {"q": "id", "k": "jd", "gain": "j", "table": "t", "x": "id"}
    q, k, gain, _, x = (w.argument(name, axes, "f32") for name, axes in shapes.items())
    body = """%i = linalg.index @i : index; %j = linalg.index @j : index;
      %at = arith.addi %i, %j : index; %bias = tensor.extract %table[%at] : tensor<160xf32>;
      %capped = math.tanh %a : f32; arith.addf %capped, %bias : f32"""
    s = w.matmul(q, w.map("arith.mulf", k, gain), "ij", "f32")
    bias = w.generic([w.empty("ij", "f32", "0.5")], "ij", "f32", body)
    out = w.matmul(w.softmax(w.map("arith.addf", w.map("math.tanh", s), bias)), k, "id", "f32")
    source = w.finish(w.moved(w.map("arith.addf", w.map("math.exp", out), x), "di"))
    assert launches(source) == 1
    rng = np.random.default_rng(0)
    arrays = [rng.standard_normal([w.sizes[a] for a in axes], "f") for axes in shapes.values()]
    q, k, gain, table, x = (each.astype(float) for each in arrays)
    p = np.exp(np.tanh(q @ (k.T * gain)) + table[np.add.outer(range(70), range(90))])
    expected = (np.exp(p / p.sum(1, keepdims=True) @ k) + x).T
    np.testing.assert_allclose(load(source, "cpu")["main"](*arrays), expected, atol=1e-5)


@pytest.mark.long
@pytest.mark.parametrize(("dynamic", "is_key_sliced"), [("i", False), ("itjn", True)])
def test_weights_that_are_sliced_off_still_count_in_the_total(dynamic, is_key_sliced):
    w = Writer({"i": 20, "t": 50, "j": 40, "n": 24, "d": 16}, dynamic)
    q, k, _, v = (w.argument(a, f"{a}d", "f32") for a in "itjn")
    if is_key_sliced:
        s = w.matmul(q, w.start_of(k, "jd"), "ij", "f32")
    else:
        s = w.start_of(w.matmul(q, k, "it", "f32"), "ij")
    source = w.finish(w.matmul(w.start_of(w.softmax(s), "in"), v, "id", "f32"))
    rng = np.random.default_rng(0)
    q, k, _, v = arrays = [rng.standard_normal((w.sizes[a], 16), "f") for a in "itjn"]
    p = np.exp(q.astype(float) @ k[:40].T)
    expected = (p / p.sum(1, keepdims=True))[:, :24] @ v
    np.testing.assert_allclose(load(source, "cpu")["main"](*arrays), expected, atol=1e-5)


def test_a_slice_of_the_scores_is_fused():
    w = Writer({"i": 20, "t": 50, "j": 40, "d": 16}, "i")
    q, k, v = (w.argument(a, f"{a}d", "f32") for a in "itj")
    s = w.start_of(w.matmul(q, k, "it", "f32"), "ij")
    assert launches(w.finish(w.matmul(w.softmax(s), v, "id", "f32"))) == 1


def test_layers_that_share_a_mask_each_compute_it():
    w = Writer({"i": 512, "j": 512, "d": 16})
    x, k = w.argument("x", "id", "f32"), w.argument("k", "jd", "f32")
    body = "%j = linalg.index @j : index; %n = arith.index_cast %j : index to i32;"
    mask = w.generic([], "ij", "f32", body + "arith.sitofp %n : i32 to f32")
    for _ in range(3):
        s = w.map("arith.addf", w.matmul(x, k, "ij", "f32"), mask)
        x = w.matmul(w.softmax(s), k, "id", "f32")
    assert launches(w.finish(x)) == 3


ON_MEMREFS = """
!x = memref<512x16xf32>
!s = memref<512x512xf32>
func.func @main(%q: !x, %k: memref<16x512xf32>, %v: !x, %out: !x) {{
  %zero = arith.constant 0.0 : f32
  %s = memref.alloc() : !s
  linalg.fill ins(%zero : f32) outs(%s : !s)
  linalg.matmul ins(%q, %k : !x, memref<16x512xf32>) outs(%s : !s)
  linalg.softmax dimension(1) ins(%s : !s) outs(%s : !s)
  {between}
  linalg.matmul ins(%s, %v : !s, !x) outs({out} : !x)
  return
}}"""


@pytest.mark.parametrize(
    ("between", "out", "is_fused"),
    [
        ("", "%out", True),
        ("linalg.fill ins(%zero : f32) outs(%q : !x)", "%out", False),
        ("", "%q", False),
    ],
    ids=["apart", "overwritten", "in_place"],
)
def test_an_input_must_last_until_the_end(between, out, is_fused):
    assert bool(fused_dots(ON_MEMREFS.format(between=between, out=out))) == is_fused


def test_a_schedule_gives_the_tile():
    source = ON_MEMREFS.format(between="", out="%out")
    pinned = source.replace("matmul ins(%q", "matmul {nv.schedule = #nv.schedule<T>} ins(%q")
    ops = made_of(pinned.replace("<T>", "<tile = [16, 128]>"))
    assert next(op for op in ops if isinstance(op, nv.DotOp)).tile_type.shape == (16, 128)
    with pytest.raises(nv.OpError, match="must give queries and keys"):
        made_of(pinned.replace("<T>", "<tile = [64, 64, 32]>"))


@pytest.mark.long
def test_tiles_that_a_mask_hides_are_left_out():
    case = Case("f16", 6, 1, 262, 270, 16, dynamic="ij", mask="band", softmax="safe")
    main, (q, k, v, _) = load(case.source, "ptx:sm_90a")["main"], case.arrays()
    ahead = np.int64([0, 1, -129, 65, 2**40, 2**63 - 5])
    found = check(main, case, (q, k, v, ahead))
    # This is the one way in which it shows.
    v[0, 0, -1, 0] = v[0, 0, 0, 1] = np.nan
    changed = main(q, k, v, ahead)[0, 0]
    assert (changed[0, 0], changed[-1, 1]) == (found[0, 0, 0, 0], found[0, 0, -1, 1])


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


@pytest.mark.long
def test_the_example_reads_little_more_than_half_of_the_keys():
    main = load(ROOT / "examples/programs/attention.mlir", "ptx", arch="sm_90a")["main"]
    case = Case(batch=1, heads=8, queries=150, keys=150, mask="causal")
    arrays = case.arrays()
    found = main(*(each[0] for each in arrays))
    np.testing.assert_allclose(found, case.reference(*arrays)[2][0], atol=TOLERANCES["f16"])
    q = np.zeros((8, 2048, 64), np.float16)
    (launch,) = main.profile(q, q, q)
    assert launch.global_read_bytes < 0.6 * 2048 // 128 * 2 * q.nbytes
    assert launch.spill_bytes == 0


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


def test_a_late_division_follows_its_rows_through_reshapes():
    assert launches(CASES["f32"].source) == 1


def test_weights_keep_their_precision_for_a_result_in_f32():
    w, *_, wide, _ = Case(style="torch").write()
    assert fused_dots(w.finish(wide)) == ["f16", "f32"]


@pytest.mark.parametrize("needed", [0, 1], ids=["scores", "weights"])
def test_what_is_needed_elsewhere_is_still_stored(needed):
    w, *steps, out = Case().write()
    assert not fused_dots(w.finish(out, steps[needed]))


def test_the_statistics_of_rows_are_stored_by_the_same_launch():
    w, *_, out = Case(layout="positions").write()
    source = w.finish(out, *w.reductions)
    assert (fused_dots(source), launches(source)) == (["f16", "f16"], 1)


def test_a_store_by_one_thread_does_not_share_the_kernel():
    w = Writer(Case().sizes)
    counter = w.map("math.exp", w.argument("counter", "", "f32"))
    w, *_, out = Case().write(w)
    assert fused_dots(w.finish(out, counter)) == ["f16", "f16"]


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
