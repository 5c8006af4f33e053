"""wgmma against NumPy. The operands are small integers, whose sums are exact in any order."""

from itertools import cycle, product

import numpy as np
import pytest
from ml_dtypes import bfloat16

from support.wgmma import CHAINED, FROM_REGISTERS, GEMM, STEPS, Form, dtype, held_by_threads
from xdsl_nv.runtime import CompileError, load

E4M3, E5M2 = "f8E4M3FN", "f8E5M2"
SAMPLE = [
    Form("bf16", "bf16", "f32", 24, 128),
    Form("f16", "f16", "f16", 80, 64, "trans", "trans"),
    Form("i8", "ui8", "i32", 8, 32, "registers"),
]
TYPES = [
    *(("f16", "f16", "f32"), ("f16", "f16", "f16"), ("bf16", "bf16", "f32"), ("f32",) * 3),
    *product((E4M3, E5M2), (E4M3, E5M2), ("f32", "f16")),
    *product(("i8", "ui8"), ("i8", "ui8"), ["i32"]),
]
SPANS, SOURCES = (32, 64, 128), ("plain", "registers")
EACH_TYPE = [
    Form(*types, 16, span, of_a)
    for types, span, of_a in zip(TYPES, cycle(SPANS), cycle((*SOURCES, *SOURCES[::-1])))
]
EACH_LAYOUT = [
    Form("bf16", "bf16", "f32", n, span, *hows)
    for n, (span, *hows) in zip(
        cycle((8, 72, 40, 32, 136)), product(SPANS, (*SOURCES, "trans"), ("plain", "trans"))
    )
]
ON_CPU_AND_PTX = ["cpu", pytest.param("ptx", marks=pytest.mark.long)]


@pytest.fixture(
    scope="module", params=[*ON_CPU_AND_PTX, pytest.param("cuda", marks=pytest.mark.gpu)]
)
def on_hopper(request):
    def loaded(source):
        try:
            return load(source, request.param, arch=None if request.param == "cuda" else "sm_90a")
        except CompileError as error:
            if request.param == "cuda" and "needs sm_90a" in error.message:
                pytest.skip("needs a Hopper GPU")
            raise

    return loaded


def integers(rng, shape, type, limit=3):
    low, high = {"i8": (-128, 127), "ui8": (0, 255)}.get(type, (-limit, limit))
    return rng.integers(low, high, shape, endpoint=True).astype(dtype(type))


@pytest.mark.parametrize(
    "forms",
    [
        pytest.param(SAMPLE, id="sample"),
        pytest.param(EACH_TYPE, id="types", marks=pytest.mark.long),
        pytest.param(EACH_LAYOUT, id="layouts", marks=pytest.mark.long),
    ],
)
def test_it_adds_the_product_to_the_accumulator_or_overwrites_it(on_hopper, forms):
    program, rng = on_hopper("\n".join(map(Form.kernel, forms))), np.random.default_rng(0)
    for form, adds in product(forms, (True, False)):
        a = integers(rng, (64, STEPS * form.k), form.a)
        b = integers(rng, (form.n, STEPS * form.k), form.b)
        c = integers(rng, (64, form.n), form.c, 100)
        held = held_by_threads(c)
        program[str(form)](form.stored(a, form.of_a), form.stored(b, form.of_b), held, adds)
        expected = a.astype(float) @ b.astype(float).T + adds * c
        np.testing.assert_array_equal(held, held_by_threads(expected), str(form))


@pytest.mark.long
def test_f32_operands_lose_their_last_13_bits(on_hopper):
    form, rng = Form("f32", "f32", "f32", 32), np.random.default_rng(1)
    a, b = rng.standard_normal((64, 32), np.float32), np.eye(32, dtype=np.float32)
    held = np.zeros((128, 16), np.float32)
    kernel = on_hopper(form.kernel())[str(form)]
    kernel(form.stored(a, "plain"), form.stored(b, "plain"), held, False)
    truncated = (a.view(np.uint32) >> 13 << 13).view(np.float32)
    np.testing.assert_array_equal(held, held_by_threads(truncated))


def test_a_warp_specialised_gemm(on_hopper):
    """K takes the ring of four stages round more than once, and ends inside a tile."""
    rng = np.random.default_rng(2)
    x, w = (rng.integers(-3, 4, (rows, 360)).astype(bfloat16) for rows in (256, 256))
    y = np.zeros((256, 256), np.float32)
    on_hopper(GEMM)["gemm"](x, w, y, grid=(2, 1))
    np.testing.assert_array_equal(y, x.astype(float) @ w.astype(float).T)


@pytest.mark.long
def test_groups_stay_in_flight_over_a_back_edge(on_hopper):
    x = integers(np.random.default_rng(3), (4, 64, 64), "f16", 1)
    wide, y = x.astype(float), np.zeros((128, 32), np.float32)
    for source, step in (
        (CHAINED, lambda acc, tile: acc / 2 + wide[0] @ tile.T @ tile),
        (FROM_REGISTERS, lambda acc, tile: acc + tile @ tile.T),
    ):
        kernel, expected = on_hopper(source)["k"], np.zeros((64, 64))
        for steps in range(6):
            kernel(x, y, steps)
            np.testing.assert_array_equal(y, held_by_threads(expected))
            expected = step(expected, wide[steps % 4])


@pytest.mark.long
def test_the_compiler_places_the_barriers_around_a_tile_that_is_refilled(on_hopper):
    """Two warpgroups read the tile, so the second must have waited before the first refills it."""
    source = """!tile = memref<128x16xf16, #nv.swizzle<32>, #nv.memory<shared>>
    !acc = memref<4xf32, #nv.memory<register>>
    nv.kernel @k(%x: memref<3x128x16xf16>, %y: memref<256x4xf32>)
        block_size(256) synchronization(auto) {
      %t = nv.id TIDx %c0 = nv.constant 0 : index %c1 = nv.constant 1 : index
      %c3 = nv.constant 3 : index %c2 = nv.constant 2 : index %c8 = nv.constant 8 : index
      %c64 = nv.constant 64 : index %c128 = nv.constant 128 : index
      %row = nv.div %t, %c2 : index %side = nv.mod %t, %c2 : index %col = nv.mul %side, %c8 : index
      %group = nv.div %t, %c128 : index %top = nv.mul %group, %c64 : index
      %tile = nv.alloc : !tile %acc = nv.alloc : !acc
      nv.for %step = %c0 to %c3 step %c1 {
        %eight = nv.load %x[%step, %row, %col] : memref<3x128x16xf16>, vector<8xf16>
        nv.store %eight, %tile[%row, %col] : !tile, vector<8xf16>
        nv.proxy_fence shared
        nv.wgmma_fence
        %adds = nv.gt %step, %c0 : index
        nv.wgmma 8 %tile[%top, %c0], %tile[%c0, %c0] to %acc[%c0] accumulate %adds
          : !tile, !tile, !acc
        nv.wgmma_commit
        nv.wgmma_wait 0
      }
      %sums = nv.load %acc[%c0] : !acc, vector<4xf32>
      nv.store %sums, %y[%t, %c0] : memref<256x4xf32>, vector<4xf32>
    }"""
    x, y = integers(np.random.default_rng(4), (3, 128, 16), "f16"), np.zeros((256, 4), np.float32)
    on_hopper(source)["k"](x, y)
    expected = np.einsum("smk,snk->mn", x.astype(float), x[:, :8].astype(float))
    np.testing.assert_array_equal(y, np.vstack([*map(held_by_threads, np.split(expected, 2))]))
