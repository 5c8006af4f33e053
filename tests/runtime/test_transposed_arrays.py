"""Tile kernels on arrays whose stride of 1 is not the last, and on views, against NumPy."""

import numpy as np
import pytest

from examples.kernels.attention import forward
from examples.kernels.gemm import gemm
from support.variants import aligned
from xdsl_nv.frontend import language as nv
from xdsl_nv.passes import LowerNvToCudaPass
from xdsl_nv.runtime import load
from xdsl_nv.syntax.parser import make_context

long = pytest.mark.long


def array(shape, order, dtype="f2", shift=0):
    """Small whole numbers. `order` lists the dimensions from the widest stride to that of 1."""
    memory = aligned(np.prod(shape) + shift, dtype)[shift:]
    memory[:] = np.random.default_rng(shape).integers(-3, 4, memory.size)
    return memory.reshape([shape[n] for n in order]).transpose(np.argsort(order))


def matrices(m, n, k, orders):
    shapes, dtypes = ((m, k), (k, n), (m, n)), ("f2", "f2", "f4")
    orders = [(0, 1) if order == "n" else (1, 0) for order in orders]
    return [*map(array, shapes, orders, dtypes)]


@nv.kernel
def transposes_tiles(x, w, y, orders: nv.Const):
    """The gemm of examples/kernels, for row-major arrays that hold the transposes."""
    for top in nv.range(0, y.shape[0], 64, bind="BIDy"):
        for left in nv.range(0, y.shape[1], 128, bind="BIDx"):
            sums = nv.zeros((64, 128))
            for k in range(0, x.shape[orders[0] == "n"], 32):
                a = (
                    nv.load(x, (top, k), (64, 32))
                    if orders[0] == "n"
                    else nv.load(x, (k, top), (32, 64)).T
                )
                b = (
                    nv.load(w, (k, left), (32, 128))
                    if orders[1] == "n"
                    else nv.load(w, (left, k), (128, 32)).T
                )
                sums = nv.dot(a, b, sums)
            nv.store(y, (top, left), sums)


@long
@pytest.mark.sweep
@pytest.mark.parametrize(
    ("orders", "arch"), [("ntn", "sm_90a"), ("tnn", "sm_90a"), ("ttn", "sm_80")]
)
def test_a_view_costs_what_transposing_the_tile_does(orders, arch):
    # With padded rows, both kernels take the strides as parameters.
    x, w, y = (each[:-8, :-8] for each in matrices(80, 144, 208, orders))
    stored = [each.T if order == "t" else each for each, order in zip((x, w), orders, strict=False)]
    by_view = load(gemm.module(x, w, y, 64, 128, 32), "ptx", arch=arch)
    (found,) = by_view["gemm"].profile(x, w, y, sample=False)
    assert np.array_equal(y, x.astype("f4") @ w)
    by_tile = load(transposes_tiles.module(*stored, y, orders), "ptx", arch=arch)
    (wanted,) = by_tile["transposes_tiles"].profile(*stored, y, sample=False)
    for count in "global_sectors", "shared_wavefronts", "instructions", "shared_bytes":
        assert getattr(found, count) == getattr(wanted, count), count
    assert ("cp.async.bulk.tensor" if arch == "sm_90a" else "cp.async.cg") in by_view.source


@long
@pytest.mark.sweep
@pytest.mark.parametrize(("orders", "arch"), [("ntt", "sm_90a"), ("tnt", "sm_80")])
def test_each_variant_of_a_matmul(orders, arch):
    kernel = load(gemm.module(*matrices(8, 8, 8, orders), 64, 64, 32), "cpu", arch=arch)["gemm"]
    for sizes, variant in ((72, 80, 104), "fast"), ((67, 69, 35), "transposed"):
        x, w, y = matrices(*sizes, orders)
        assert kernel.variant_for(x, w, y) == f"gemm_{variant}"
        kernel(x, w, y)
        assert np.array_equal(y, x.astype("f4") @ w)


@nv.kernel
def uses_all(x, picks, y, counts):
    tile = nv.load(x, (1, -2, 3), (8, 16), mask=nv.arange(8)[:, None] != 4, fill=9)
    nv.store(y, (0, 0, 0), tile + x.shape[1] + x[1, 2, 0], mask=nv.arange(16) != 5)
    nv.store(y, (1, 0, 0), nv.load(x, (0, 0, 0), (2, 4, 8)))
    columns = nv.load(picks, 0, (4,))
    y[3, nv.arange(8)[:, None], columns] = x[0, nv.arange(8)[:, None], columns]
    nv.store(y, (4, 1, 0), nv.load(x, (1, 3, 0), (16,)))
    y[4, 0, 2] = 77
    nv.atomic_add(counts, (nv.arange(4)[:, None], columns), 2)
    nv.atomic_add(counts, (3, 1), 5)


@pytest.mark.parametrize(
    ("order", "shift", "variant"),
    [
        ((0, 2, 1), 0, "fast"),
        pytest.param((1, 2, 0), 0, "fast", marks=long),
        pytest.param((2, 0, 1), 1, "transposed", marks=long),
    ],
)
def test_every_kind_of_use(order, shift, variant):
    x, y = array((4, 12, 20), order, "i4", shift), array((8, 8, 16), order, "i4")
    picks, counts = np.array([7, 0, 15, 3], "i4"), array((4, 16), (1, 0), "i4")
    wanted, counted = y.copy(), counts.copy()
    tile = np.full((8, 16), 9)
    tile[2:], tile[4] = x[1, :6, 3:19], 9
    wanted[0] = np.where(np.arange(16) != 5, tile + 12 + x[1, 2, 0], y[0])
    wanted[1:3, :4, :8] = x[:2, :4, :8]
    wanted[3][:, picks] = x[0, :8][:, picks]
    wanted[4, 1], wanted[4, 0, 2] = x[1, 3, :16], 77
    counted[:, picks] += 2
    counted[3, 1] += 5
    kernel = load(uses_all.module(x, picks, y, counts), "cpu")["uses_all"]
    assert kernel.variant_for(x, picks, y, counts) == (name := f"uses_all_{variant}")
    kernel(x, picks, y, counts)
    assert np.array_equal(y, wanted)
    assert np.array_equal(counts, counted)
    swap = (2, 1, 0) if order[-1] == 0 else (0, 2, 1)
    assert [each.transposed for each in kernel.abi_of(name).given] == [swap, (), swap, (1, 0)]


def test_heads_between_the_rows_need_no_transpose():
    q, k, v, out = (array((3, 40, 64), (1, 0, 2)) for _ in range(4))
    arguments = q, k, v, out, np.zeros((3, 40), "f4"), 0.125
    kernel = load(forward.module(*arguments, 64), "cpu")["forward"]
    assert kernel.variants == ("forward_fast", "forward_aligned", "forward")
    assert kernel.variant_for(*arguments) == "forward_fast"


WINDOWS = """
#swap = affine_map<(a, b) -> (b, a)>
!all = memref<12x20xi32>
!part = memref<5x6xi32, strided<[20, 2], offset: 43>>
!turned = memref<20x12xi32, strided<[1, 20]>>
!row = memref<6xi32, strided<[1], offset: 221>>
!tile = !nv.tile<8x8xi32>
nv.kernel @windows(%x: !all, %y: !all, %z: !all, %i: index) {
  %c0 = nv.constant 0 : index
  %nine = nv.constant 9 : i32
  %from = memref.subview %x[2, 3] [5, 6] [1, 2] : !all to !part
  %to = memref.subview %y[2, 3] [5, 6] [1, 2] : !all to !part
  %turned = "memref.transpose"(%z) <{permutation = #swap}> : (!all) -> !turned
  %row = memref.subview %y[11, 1] [1, 6] [1, 1] : !all to !row
  %tile = nv.load %from[%i, %i] else %nine : !part, !tile
  nv.store %tile, %turned[%c0, %c0] : !turned, !tile
  %zeros = nv.constant 0 : !tile
  %is_positive = nv.gt %tile, %zeros : !tile
  nv.store %tile, %to[%c0, %i] mask %is_positive : !part, !tile
  %places = nv.iota axis 0 : !nv.tile<8xindex>
  %ones = nv.constant 1 : !nv.tile<8xi32>
  %old = nv.atomic add %ones, %row[%places] : !row, !nv.tile<8xi32>
}
"""


def test_tiles_are_clipped_at_the_edges_of_a_view():
    x, y, z = (array((12, 20), (0, 1), "i4") + n for n in range(3))
    wanted, turned, tile = y.copy(), z.copy(), np.full((8, 8), 9)
    tile[1:6, 1:7] = x[2:7, 3:15:2]
    turned[:8, :8] = tile.T
    np.copyto(wanted[2:7, 3:15:2], tile[:5, 1:7], where=tile[:5, 1:7] > 0)
    wanted[11, 1:7] += 1
    load(WINDOWS, "cpu")["windows"](x, y, z, -1)
    assert np.array_equal(y, wanted)
    assert np.array_equal(z, turned)


@nv.kernel
def copies(x, y):
    nv.store(y, (0, 0), nv.load(x, (0, 0), (8, 64)))


@long
def test_stored_source_takes_the_views_too():
    x, y = array((8, 64), (1, 0), "f4"), array((8, 64), (1, 0), "f4") * 0
    module = copies.module(x, y).clone()
    LowerNvToCudaPass().apply(make_context(), module)
    kernel = load(str(module), "ptx")["copies"]
    for rows, variant in (8, "copies_fast"), (7, "copies_transposed"):
        y[:] = 0
        assert kernel.variant_for(x[:rows], y[:rows]) == variant
        kernel(x[:rows], y[:rows])
        assert np.array_equal(y[:rows], x[:rows])
        assert not y[rows:].any()
