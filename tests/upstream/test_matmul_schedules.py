"""What fuses into a large matmul, and its tiles: thin shapes, split K, pins and tf32."""

import random

import numpy as np
import pytest

from benchmarks.main_loops import main_loops
from examples.tiles.check import FOLDER
from support.linalg_models import Model, check, ops_of
from xdsl_nv import dialect as nv
from xdsl_nv.runtime import CompileError, compile_cubin, load
from xdsl_nv.runtime.profile.sass import disassemble

pytestmark = pytest.mark.sweep
LONG = pytest.mark.long


def gated_layer(model, x, schedule=None):
    width = x.shape[-1]
    gate, up = (model.linear(x, 2 * width, schedule=schedule) for _ in range(2))
    hidden = model.apply("mulf", model.apply("maximumf", gate, model.argument(2 * width)), up)
    return model.apply("addf", model.linear(hidden, width, schedule=schedule), x)


def dequantised(model, outputs, depth, group):
    weight = model.cast(
        "sitofp", model.argument(outputs, depth // group, group, element="i8"), "f16"
    )
    scales, body = model.argument(outputs, depth // group), "%r = arith.mulf %x0, %x1 : f16"
    scaled = model.generic("ngk,ng->ngk", [weight, scales], body, lambda w, s: w * s[..., None])
    return model.collapse(scaled, 1)


def test_a_gated_layer_is_three_launches_that_move_rectangles_of_f16():
    model = Model(computes=False)
    text = model.text(gated_layer(model, model.argument(4, 256, 512)))
    launches, dots, loads, stores, gathers = ops_of(
        text, nv.LaunchOp, nv.DotOp, nv.TileLoadOp, nv.TileStoreOp, nv.GatherOp | nv.ScatterOp
    )
    assert (len(launches), len(dots), len(stores), gathers) == (3, 3, 3, [])
    assert {str(op.tile_type.element) for op in (*loads, *stores)} == {"f16"}
    assert all(isinstance(op.a.owner, nv.TileLoadOp) for op in dots)


def test_a_batch_of_few_rows_shares_its_weights():
    model = Model(computes=False)
    weights = model.broadcast(model.argument(512, 1024), 8)
    text = model.text(model.contract("bmk,bkn->bmn", model.argument(8, 1, 512), weights))
    ((dot,),) = ops_of(text, nv.DotOp)
    assert dot.tile_type.shape[0] == 8


@pytest.mark.parametrize(("weights", "factors"), [("i8", "bf16"), ("f16", "f32")])
def test_factors_of_two_types_take_the_narrowest_that_holds_both(weights, factors):
    model = Model(computes=False)
    a, b = model.argument(256, 256, element="bf16"), model.argument(256, 256, element=weights)
    ((dot,),) = ops_of(model.text(model.contract("mk,kn->mn", a, b)), nv.DotOp)
    assert str(dot.a.type.element) == factors


def test_a_pinned_tile_needs_three_sides():
    model = Model(computes=False)
    text = model.text(model.linear(model.argument(8, 8), 8, schedule="tile = [8, 8]"))
    with pytest.raises(CompileError, match=r"tile needs M, N and K, not \[8, 8\]"):
        load(text, "cpu")["main"]


def test_k_is_split_as_pinned_and_the_epilogue_runs_once():
    model = Model()
    y = model.linear(model.argument(3, 7, 150), 40, schedule="tile = [16, 32, 32], split = 3")
    kernel, _ = ops_of(model.text(y), nv.KernelOp)[0]
    assert str(kernel.choices) == "tile = [16, 32, 32], split = 3"
    check(model, y)
    (launch,) = load(model.text(y), "cpu")["main"].schedules_for(*model.arrays)
    assert launch.schedule.split == 3


def test_an_epilogue_passes_a_later_matmul_only_if_it_does_not_need_it():
    model = Model()
    x, bias = model.argument(2, 8, 16), model.argument(16, element="f32")
    rows, pin = model.collapse(x, 0), "tile = [16, 16, 16]"
    sums = [model.contract("mk,kn->mn", rows, model.argument(16, 16), "f32", pin) for _ in "qk"]
    q, k = (model.apply("addf", model.expand(each, 0, 2), bias) for each in sums)
    gap = model.apply("subf", q, k)
    launches, stores = ops_of(model.text(q, gap), nv.LaunchOp, nv.TileStoreOp | nv.ScatterOp)
    assert (len(launches), len(stores)) == (2, 2)
    check(model, q, gap)


@LONG
def test_a_split_batch_may_have_any_sizes():
    for shape in ((2, 5, 70, 19), (3, 17, 3, 9)):
        model, (batch, m, k, n) = Model(), shape
        a, b, c = (model.argument(batch, *each, element="f32") for each in ((m, k), (k, n), (m, n)))
        text = """!t = tensor<?x?x?xf32>
          func.func @main(%a: !t, %b: !t, %c: !t) -> !t {
            %r = linalg.batch_matmul {nv.schedule = #nv.schedule<tile = [8, 16, 8], split = 18>}
              ins(%a, %b : !t, !t) outs(%c : !t) -> !t
            return %r : !t
          }"""
        found = load(text, "cpu")["main"](*model.arrays)
        np.testing.assert_array_equal(found, a.array @ b.array + c.array)


@LONG
@pytest.mark.parametrize(
    ("shape", "element", "launches"),
    [((2, 130, 2100), "f16", 2), ((2100, 3, 128), "f32", 1), ((4, 5, 60000), "i8", 2)],
)
def test_a_thin_matmul_takes_tiles(shape, element, launches):
    model, (m, n, k) = Model(), shape
    a, b = model.argument(m, k, element=element), model.argument(n, k, element=element)
    y = model.contract("mk,nk->mn", a, b, "i32" if element == "i8" else "f32")
    assert [*map(len, ops_of(model.text(y), nv.DotOp, nv.LaunchOp))] == [1, launches]
    check(model, y)


@LONG
def test_the_host_takes_thin_tiles_for_few_rows_of_a_dynamic_batch():
    text = """!x = tensor<?x16384xi8>
      !w = tensor<16384x128xi8>
      !y = tensor<?x128xi32>
      func.func @main(%x: !x, %w: !w, %bias: !y) -> !y {
        %y = linalg.matmul ins(%x, %w : !x, !w) outs(%bias : !y) -> !y
        return %y : !y
      }"""
    main, rng = load(text, "cpu", checks=False)["main"], np.random.default_rng(0)
    w = rng.integers(-9, 9, (16384, 128), "i1")
    for rows in (0, 16, 17):
        x, bias = rng.integers(-9, 9, (rows, 16384), "i1"), rng.integers(-9, 9, (rows, 128), "i4")
        np.testing.assert_array_equal(main(x, w, bias), x.astype(float) @ w + bias)
    launches = [op.text for op in ops_of(text, nv.LaunchOp)[0]]
    assert launches == ["main_kernel0_thin", "main_kernel0_thin_join", "main_kernel0"]


@LONG
def test_a_thin_matmul_fills_the_gpu_and_reads_its_matrix_once():
    model = Model(computes=False)
    text = model.text(model.linear(model.argument(4, 4096), 4096))
    first, _ = load(text, "ptx", arch="sm_90a")["main"].profile(*model.arrays)
    assert np.prod(first.grid) >= 132
    assert first.global_read_bytes < 1.1 * model.arrays[1].nbytes
    assert 32 * first.global_sectors < 1.1 * first.global_read_bytes
    assert (first.bytes_in_flight >= 32 << 10, first.spill_bytes) == (True, 0)


@LONG
@pytest.mark.parametrize("group", [32, 24])
def test_weights_are_dequantised_in_the_matmul(group):
    """A step of K lies in one group of 32, but not of 24."""
    model = Model()
    weight = dequantised(model, 40, 96, group)
    y = model.linear(model.argument(2, 16, 96), 40, weight, "tile = [16, 32, 16]")
    assert len(ops_of(model.text(y), nv.LaunchOp)[0]) == 1
    check(model, y)


@LONG
@pytest.mark.parametrize(("points", "split"), [("%p, %q", 3), ("%zero, %q", 1), ("%p, %zero", 1)])
def test_integers_with_zero_points_use_tensor_cores(points, split):
    text = f"""!a = tensor<70x100xi8>
      !b = tensor<100x40xi8>
      !c = tensor<70x40xi32>
      func.func @main(%a: !a, %b: !b, %c: !c, %p: i32, %q: i32) -> !c {{
        %zero = arith.constant 0 : i32
        %r = linalg.quantized_matmul
          {{nv.schedule = #nv.schedule<tile = [64, 32, 64], split = {split}>}}
          ins(%a, %b, {points} : !a, !b, i32, i32) outs(%c : !c) -> !c
        return %r : !c
      }}"""
    ((dot,),) = ops_of(text, nv.DotOp)
    assert str(dot.a.type.element) == "i8"
    rng, (p, q) = np.random.default_rng(0), (-70001, 90007)
    a, b, c = (rng.integers(-128, 128, shape) for shape in ((70, 100), (100, 40), (70, 40)))
    expected = (a - p * ("%p" in points)) @ (b - q * ("%q" in points)) + c
    main = load(text, "cpu", arch="sm_90a")["main"]
    found = main(a.astype("i1"), b.astype("i1"), c.astype("i4"), p, q)
    np.testing.assert_array_equal(found, expected.astype("i4"))


@LONG
@pytest.mark.parametrize("seed", range(6))
def test_random_layers_match_numpy(seed):
    rng, model = random.Random(seed), Model(seed)
    x = model.argument(rng.choice([2, 3]), rng.choice([6, 16]), 12)
    values = [x]
    for _ in range(2):
        schedule = f"tile = [16, 16, 16], split = {rng.choice([1, 1, 2])}"
        values.append(model.linear(rng.choice(values), 12, schedule=schedule))
        for _ in range(rng.randint(1, 3)):
            y, way = rng.choice(values[-2:]), rng.choice(["join", "join", "heads", "halves"])
            if way == "join":
                y = model.apply(rng.choice(["subf", "maximumf"]), y, rng.choice(values))
            elif way == "heads":
                y = model.collapse(model.transpose(model.expand(y, 2, 3), (0, 1, 3, 2)), 2)
            values.append(model.swap_halves(y) if way == "halves" else y)
    turned = model.transpose(model.expand(values[-1], 2, 3), (0, 2, 1, 3))
    check(model, turned, *rng.sample(values[1:], 2))


@LONG
def test_f32_keeps_its_precision_unless_tf32_is_asked_for():
    model = Model()
    a, b = (model.argument(64, 64, element="f32") for _ in range(2))
    text = model.text(model.contract("mk,nk->mn", a, b, schedule="tile = [64, 64, 32]"))
    x, identity = np.full((64, 64), 1 + 2**-12, "f4"), np.eye(64, dtype="f4")
    for tf32 in (False, True):
        found = load(text, "cpu", tf32=tf32)["main"](x, identity)
        np.testing.assert_array_equal(found, np.ones_like(x) if tf32 else x)
        assert ("tf32" in compile_cubin(text, "sm_90a", tf32=tf32, variant=0).ptx) == tf32


@LONG
def test_a_large_linear_layer_is_one_launch_with_the_main_loop_of_the_tile_gemm():
    def main_loop(source):
        cubin = compile_cubin(source, "sm_90a", variant=0)
        (code,), (abi,) = disassemble(cubin.data).values(), cubin.abi.values()
        return main_loops(code, abi.max_threads // 32, 128 * 256 * 64, 5)

    model = Model(computes=False)
    text = model.text(model.linear(model.argument(4096, 4096), 4096))
    assert len(ops_of(text, nv.LaunchOp)[0]) == 1
    ours, theirs = main_loop(text), main_loop(FOLDER / "matmul.mlir")
    assert ours.instructions <= 1.1 * theirs.instructions
    assert not ours.is_serialized


@pytest.mark.parametrize(
    ("element", "steps", "width"), [("f16", 1, 256), ("f32", 1, 128), ("f16", 40, 128)]
)
def test_an_epilogue_that_needs_registers_narrows_the_tile_through_a_reshape(element, steps, width):
    model = Model(computes=False)
    y = model.linear(model.argument(8, 1024, 768), 768)
    y = y if element == "f16" else model.cast("extf", y, element)
    other = model.argument(8, 1024, 768, element=element)
    for _ in range(steps):
        y = model.apply("mulf", y, other)
    ((dot,),) = ops_of(model.text(y), nv.DotOp)
    assert tuple(dot.tile_type.shape) == (128, width)
