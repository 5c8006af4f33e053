"""Programs that fusion could get wrong by moving an op, a temporary or a store."""

from dataclasses import replace

import numpy as np
import pytest

from support.attention import Case, Writer
from support.linalg_models import ops_of
from support.random_graphs import RandomGraph
from xdsl_nv import dialect as nv
from xdsl_nv.dialect.numerics.dtypes import F32
from xdsl_nv.dialect.numerics.philox import uniform
from xdsl_nv.runtime import load

pytestmark = pytest.mark.sweep

APART = """!m = memref<6x40xf32>
func.func @main(%x: !m, %y: !m {marks}, %other: memref<50xf32> {marks}, %z: !m {marks}) {{
  linalg.negf {first} ins(%x : !m) outs(%y : !m)
  linalg.abs ins(%other : memref<50xf32>) outs(%other : memref<50xf32>)
  linalg.square {last} ins(%x : !m) outs(%z : !m)
  return
}}"""


def pin(warps):
    return f"{{nv.schedule = #nv.schedule<warps = {warps}>}}" if warps else ""


def warps_of(text):
    (kernels,) = ops_of(text, nv.KernelOp)
    return [kernel.choices.warps for kernel in kernels]


def test_ops_in_launches_of_their_own_still_take_one_array_twice():
    x, other = np.arange(240, dtype="f").reshape(6, 40), -np.ones(50, "f")
    main = load(APART.format(marks="", first="", last=""), "cpu")["main"]
    main(both := x.copy(), y := np.zeros_like(x), other, both)
    np.testing.assert_array_equal([y, both], [-x, x * x])


@pytest.mark.parametrize(
    ("first", "last", "expected"),
    [(0, 0, [None, None]), (2, 0, [2, None]), (0, 4, [None, None, 4]), (2, 4, [2, None, 4])],
)
def test_a_pinned_op_joins_no_earlier_launch(first, last, expected):
    text = APART.format(marks="{nv.restrict}", first=pin(first), last=pin(last))
    assert warps_of(text) == expected


def test_pins_that_differ_do_not_clash_once_the_op_between_them_has_moved():
    text = f"""!m = tensor<6x40xf32>
    !v = tensor<50xf32>
    func.func @main(%x: !m, %u: !v) -> (!m, !v, !m, !v) {{
      %a = linalg.exp ins(%x : !m) outs(%x : !m) -> !m
      %b = linalg.exp {pin(2)} ins(%u : !v) outs(%u : !v) -> !v
      %c = linalg.log ins(%x : !m) outs(%x : !m) -> !m
      %d = linalg.log {pin(4)} ins(%u : !v) outs(%u : !v) -> !v
      return %a, %b, %c, %d : !m, !v, !m, !v
    }}"""
    assert warps_of(text) == [None, 2, 4]


def turned_copy():
    """A temporary that lives in the result that is its transposed copy."""
    w = Writer({"i": 3, "j": 20})
    t = w.map("arith.negf", w.argument("x", "ij", "f32"))
    return w, t, w.moved(t, "ji"), w.reduce("arith.addf", w.map("math.absf", t), "j", "0.0")


def test_a_pinned_copy_is_kept():
    w, _, turned, sums = turned_copy()
    own = int(turned.name[2:])
    w.lines[own] = w.lines[own].replace("]}", f"], {pin(2)[1:]}", 1)
    assert 2 in warps_of(w.finish(turned, sums))


def test_a_scalar_op_gathers_from_a_temporary_that_has_moved():
    w, t, turned, _ = turned_copy()
    body = f"""%i = arith.constant 2 : index; %j = arith.constant 7 : index;
      %v = tensor.extract {t.name}[%i, %j] : {w.type(t)}; arith.addf %a, %v : f32"""
    picked = w.generic([w.argument("y", "", "f32")], "", "f32", body)
    text = w.finish(turned, w.map("math.absf", picked), w.map("arith.negf", picked))
    x = np.arange(60, dtype="f").reshape(3, 20)
    found = load(text, "cpu")["main"](x, np.array(5, "f"))
    assert [each.tolist() for each in found] == [(-x.T).tolist(), x[2, 7] - 5, x[2, 7] - 5]


@pytest.mark.parametrize("element", ["i1", "index", "complex<f32>", "vector<2x2xf32>", "f8E5M2"])
def test_a_shared_result_may_have_any_element(element):
    w = Writer({"i": 3, "j": 20})
    operands = [
        w.argument(name, "ij", each)
        for name, each in zip("xyz", ["i1", element, element], strict=True)
    ]
    chosen = w.generic(operands, "ij", element, f"arith.select %a, %b, %c : {element}")
    (launches,) = ops_of(w.finish(w.moved(chosen, "ji"), w.moved(chosen, "ji")), nv.LaunchOp)
    assert len(launches) == 1


BEFORE_A_MATMUL = """!m = memref<128x128xf32>
!own = memref<1xf32, 5>
func.func @main(%x: !m, %y: !m, %scale: f32) {
  %c0 = arith.constant 0 : index
  %own = memref.alloca() : !own
  memref.store %scale, %own[%c0] : !own
  linalg.generic {
      indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>,
                       affine_map<(m, n, k) -> (m, n)>],
      iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%x, %x : !m, !m) outs(%y : !m) {
  ^bb0(%a: f32, %b: f32, %sum: f32):
    %product = arith.mulf %a, %b : f32
    %more = arith.addf %sum, %product : f32
    linalg.yield %more : f32
  }
  linalg.generic {indexing_maps = [affine_map<(m, n) -> (m, n)>],
      iterator_types = ["parallel", "parallel"]} outs(%y : !m) {
  ^bb0(%sum: f32):
    %factor = memref.load %own[%c0] : !own
    %scaled = arith.mulf %sum, %factor : f32
    linalg.yield %scaled : f32
  }
  return
}"""


@pytest.mark.long
def test_a_private_buffer_stays_in_the_kernel_of_the_matmul_that_reads_it():
    x = np.random.default_rng(0).integers(-2, 3, (128, 128)).astype("f")
    load(BEFORE_A_MATMUL, "cpu")["main"](x, y := np.ones_like(x), 3.0)
    np.testing.assert_array_equal(y, 3 * (1 + x @ x))


def noise(w, axes):
    """Each row has a seed of its own."""
    body = """%j = linalg.index @j : index; %offset = arith.constant 4 : i64;
      nv.rng_uniform %a, %offset, %j : f32"""
    return w.generic([w.argument("seeds", "i", "i64")], axes, "f32", body)


def expected_noise(rows, columns):
    codes = [[uniform(i, 4, j, F32, 0.0, 1.0) for j in range(columns)] for i in range(rows)]
    return np.uint32(codes).view("f")


@pytest.mark.long
@pytest.mark.parametrize("after", ["nothing", "matmul", "softmax"])
def test_each_row_may_have_its_own_seed(after):
    w = Writer({"i": 32, "j": 64, "d": 16}, dynamic="ij")
    q, k = w.argument("q", "id", "f32"), w.argument("k", "jd", "f32")
    out = noise(w, "ij")
    rng = np.random.default_rng(0)
    x, y = (rng.standard_normal((n, 16), "f") for n in (32, 64))
    expected = expected_noise(32, 64)
    if after != "nothing":
        out, expected = w.map("arith.addf", w.matmul(q, k, "ij", "f32"), out), x @ y.T + expected
    if after == "softmax":
        out, p = w.matmul(w.softmax(out), k, "id", "f32"), np.exp(expected)
        expected = p / p.sum(1, keepdims=True) @ y
    found = load(w.finish(out), "cpu")["main"](x, y, np.arange(32))
    np.testing.assert_allclose(found, expected, atol=2e-5)


@pytest.mark.long
@pytest.mark.parametrize(
    ("softmax", "mask", "where"),
    [("steps", "bias", "cpu"), ("safe", "bias", "ptx"), ("guarded", "causal", "cpu")],
)
def test_the_statistics_of_attention_match_numpy(softmax, mask, where):
    sizes = {"depth": 16, "width": 24, "queries": 70, "keys": 75, "dynamic": "bij"}
    case = Case("f32", **sizes, layout="positions", softmax=softmax, mask=mask)
    w, *_, out = case.write()
    text = w.finish(out, *w.reductions)
    assert len(*ops_of(text, nv.LaunchOp)) == 1
    main, whole = load(text, where)["main"], case.arrays()
    if mask == "bias":
        bias = whole[3]
        bias[1, :-1] = bias[2, 1:] = bias[3] = -np.inf
        bias[4, 70], bias[5, 0] = np.nan, np.inf
    for queries, keys in (70, 75), (1, 1), (3, 0), (0, 3):
        q, k, v = whole[0][:, :queries], whole[1][:, :keys], whole[2][:, :keys]
        arrays = [x.copy() for x in (q, k, v, *(x[:queries, :keys] for x in whole[3:]))]
        s, _, result = replace(case, queries=queries, keys=keys).reference(*arrays)
        largest = s.max(3, initial=-np.inf)
        with np.errstate(invalid="ignore"):
            expected = [result, largest, np.exp(s - largest[..., None]).sum(3)]
        expected += [(s != -np.inf).any(3)] * (softmax == "safe")
        for one, other in zip(main(*arrays), expected, strict=True):
            np.testing.assert_allclose(one, other, 2e-5, 2e-5)


@pytest.mark.long
@pytest.mark.parametrize("axes", ["ij", "j", "i"])
def test_dropout_leaves_the_total_of_the_weights(axes):
    w = Writer({"i": 70, "j": 75, "d": 16}, dynamic="ij")
    q, k, keep = (
        w.argument("q", "id", "f32"),
        w.argument("k", "jd", "f32"),
        w.argument("keep", axes, "i1"),
    )
    body = "%flag = arith.uitofp %b : i1 to f32; arith.mulf %flag, %a : f32"
    kept = w.generic([w.softmax(w.matmul(q, k, "ij", "f32")), keep], "ij", "f32", body)
    text = w.finish(w.matmul(w.scaled(kept, 2.0), k, "id", "f32"))
    assert len(*ops_of(text, nv.LaunchOp)) == 1
    rng = np.random.default_rng(0)
    q, k = (rng.standard_normal((n, 16), "f") for n in (70, 75))
    keep, p = rng.random([w.sizes[axis] for axis in axes]) < 0.5, np.exp(q.astype(float) @ k.T)
    expected = p / p.sum(1, keepdims=True) * (keep[:, None] if axes == "i" else keep) * 2 @ k
    np.testing.assert_allclose(load(text, "cpu")["main"](q, k, keep), expected, atol=2e-5)


@pytest.mark.long
@pytest.mark.parametrize("seed", [1, 6, 8, 42, 43, 66, 71, 89])
def test_random_graphs_on_buffers_match_numpy(seed):
    graph = RandomGraph(seed)
    graph.check(load(graph.text, "cpu")["main"])
