"""The functions of `nv`, against NumPy."""

import ast
import math
from pathlib import Path

import numpy as np
import pytest

from support import SCALAR_OPS
from xdsl_nv.dialect.numerics.dtypes import F32
from xdsl_nv.dialect.numerics.philox import uniform
from xdsl_nv.frontend import language as nv

OPERATORS = "add sub mul div mod eq ne lt le gt ge neg lshift rshift max min".split()  # noqa: SIM905


def test_every_scalar_op_is_an_operator_or_a_function():
    names = {op.name.removeprefix("nv.") for op in SCALAR_OPS}
    assert {n for n in names - {*nv.__all__, *OPERATORS} if not n.startswith("bitwise_")} == set()


def test_an_editor_finds_a_docstring_for_each_name():
    documented = {"Schedule", "Term", "ArgumentError", "CompileError", "KernelFault"}
    for path in Path(nv.__file__).parent.glob("*.py"):
        body = ast.parse(path.read_text()).body
        for node, following in zip(body, [*body[1:], None], strict=True):
            if isinstance(node, ast.FunctionDef | ast.ClassDef) and ast.get_docstring(node):
                documented.add(node.name)
            elif isinstance(node, ast.Assign | ast.AnnAssign) and isinstance(following, ast.Expr):
                documented.add(ast.unparse(getattr(node, "target", None) or node.targets[0]))
    assert set(nv.__all__) <= documented


def test_weak_numbers_take_the_other_operands_type():
    @nv.kernel
    def kernel(h, k, n, s):
        tile, i = nv.load(h, 0, 8), len(h)
        assert (tile * s).dtype == (n * h[0]).dtype == nv.where(tile > s, tile, s).dtype == nv.f16
        assert (k[0] + n).dtype == (i - k[0]).dtype == nv.maximum(k[0], n).dtype == nv.i16
        assert (k[0] * s).dtype == (k[0] / n).dtype == nv.where(tile > 0, s, 0).dtype == nv.f32
        assert (nv.arange(8) + s).dtype == nv.full(8, s).dtype == nv.f32
        assert (
            (math.sqrt(n) * h[0]).dtype
            == (nv.sqrt(n) * h[0]).dtype
            == (i / n * h[0]).dtype
            == nv.f16
        )
        assert nv.dot(tile[:, None], tile[None, :]).dtype == nv.f32
        assert nv.zeros(nv.ceildiv(15, nv.maximum(2, 1))).shape == (8,)
        k[0] = 1

    assert "nv.store" in str(kernel.module(np.zeros(8, np.float16), np.zeros(8, np.int16), 1, 1.0))


@nv.kernel(block_size=32)
def warp(x, out, totals, seed):
    lane = nv.thread_id("TIDx")
    tile, own = nv.shared((2, 32), x.dtype), nv.registers(2, nv.i32)
    tile[1][lane] = value = x[lane]
    own[lane % 2], own[1 - lane % 2] = 5, 6
    anyone = nv.barrier_any(value == 9)
    results = (
        *(tile[-1, 31 - lane], own[0], anyone, nv.extent("TIDx"), nv.ballot(value % 2)),
        *(nv.shuffle(value, 3, width=8), nv.shuffle_up(value, 1), nv.shuffle_down(lane, 2)),
        *(nv.shuffle_xor(value, lane % 1 + 1), nv.warp_any(value > 90), nv.warp_all(value >= 0)),
        nv.uniform(seed, lane, 2),
    )
    for row, result in enumerate(results):
        out[row, lane] = result
    nv.warp_barrier()
    nv.barrier()
    nv.fence()
    updates = nv.atomic_add, nv.atomic_min, nv.atomic_max, nv.atomic_and, nv.atomic_or
    for n, update in enumerate((*updates, nv.atomic_xor)):
        update(totals, n, value, mask=lane > 0)
    if lane == 4:
        nv.atomic_cas(totals, 7, 15, nv.atomic_exchange(totals, 6, value) + 1)


@pytest.mark.sweep
def test_threads_warps_and_atomics(device):
    lanes = np.arange(32)
    x, out, totals = lanes.astype(np.int32) * 3, np.zeros((12, 32)), np.full(8, 15, np.int32)
    warp(x, out, totals, 7, device=device)
    expected = [
        *(x[::-1], 5 + lanes % 2, 1, 32, 0xAAAAAAAA, x[lanes // 8 * 8 + 3]),
        *(x[np.maximum(lanes - 1, 0)], np.where(lanes < 30, lanes + 2, lanes), x[lanes ^ 1], 1, 1),
        np.array([uniform(7, 2, lane, F32, 0.0, 1.0) for lane in range(32)], np.uint32).view("f"),
    ]
    np.testing.assert_array_equal(out, np.broadcast_arrays(*expected))
    updates = np.add, np.minimum, np.maximum, np.bitwise_and, np.bitwise_or, np.bitwise_xor
    assert totals.tolist() == [*(each.reduce([15, *x[1:]]) for each in updates), 12, 16]


@nv.kernel
def tiles(x, order, out, counts, n):
    columns = nv.arange(8)
    tile = nv.load(x, (-1, 0), (4, 8), mask=columns < n, fill=0.5)
    sums = 0
    for row in range(len(x)):
        sums += nv.load(x[row], 0, 8)
    largest, where = nv.reduce((tile, columns), 1, lambda a, b: a if a[0] > b[0] else b)
    rows = (
        sums,
        x[2, order[columns]],
        nv.gather(x, (0, columns * 2), fill=n),
        nv.concatenate([largest, where.astype(np.float32)]),
        nv.scan(sums, 0, lambda earlier, later: max(earlier, later)),
        (tile.T @ (tile * 0 + nv.broadcast_to(n, (4, 8))) + nv.dot(tile.T, tile, 1)).sum(0),
        nv.normal(1, columns) - nv.normal(1, columns + 0 * n),
    )
    for number, row in enumerate(rows):
        nv.store(out, (number, 0), row)
    out[7, order[columns]] = sums
    nv.scatter(out, (8, columns), n, mask=columns % 2 == 0)
    nv.atomic_add(counts, columns % 3, 2)


@pytest.mark.long
@pytest.mark.sweep
def test_tiles(simulated):
    random = np.random.default_rng(0)
    x, order = random.permutation(30).reshape(3, 10).astype(np.float32) + 1, random.permutation(8)
    tiles(x, order, out := np.zeros((9, 8)), counts := np.zeros(3, np.int32), 6, device=simulated)
    tile, sums = np.full((4, 8), 0.5), x[:, :8].sum(0)
    tile[1:, :6] = x[:, :6]
    out[3, 4] = 0  # The first row is all ties.
    expected = [
        *(sums, x[2, order], [*x[0, ::2], 6, 6, 6], [*tile.max(1), *tile.argmax(1)]),
        *(np.maximum.accumulate(sums), (tile.T @ (tile + 6) + 1).sum(0), [0] * 8),
        *(sums[np.argsort(order)], [6, 0] * 4),
    ]
    np.testing.assert_array_equal(out, expected)
    assert counts.tolist() == [6, 6, 4]


@nv.kernel
def reductions(x, out):
    for row in nv.range(len(x) - 1, -1, -1, bind="BIDx"):
        total, largest, count, is_any = 0, -math.inf, 0, False
        for start in nv.range(0, x.shape[1], 4, bind="TIDx"):
            for value in (x[row, start + k] if start + k < x.shape[1] else 0 for k in range(2)):
                largest = max(largest, value)
            for i in range(start, min(start + 4, x.shape[1])):
                is_any |= math.isnan(x[row, i])
                if math.isnan(x[row, i]):
                    continue
                total += x[row, i]
                count += 1
        out[row, 0], out[row, 1], out[row, 2], out[row, 3] = total, largest, count, is_any


@pytest.mark.long
@pytest.mark.sweep
def test_a_parallel_loop_reduces_as_python_does(device):
    x = np.random.default_rng(0).integers(-50, 50, (3, 301)).astype(np.float32)
    x[1, 8] = np.nan
    reductions(x, found := np.zeros((3, 4)), device=device)
    reductions.function(x, expected := np.zeros((3, 4)))
    np.testing.assert_array_equal(found, expected)


@nv.kernel
def draws(out, seed, first: nv.Const, size: nv.Const):
    for start in nv.range(0, len(out), size, bind="BIDx"):
        nv.store(out, start, nv.uniform(seed, first + start + nv.arange(size)))


@pytest.mark.parametrize("first", [8, 3])
def test_a_tile_draws_the_numbers_of_its_elements(first):
    out = np.zeros(1024, np.float32)
    draws(out, 7, first, 512, device="cpu")
    assert out.view(np.uint32).tolist() == [
        uniform(7, 0, first + n, F32, 0, 1) for n in range(1024)
    ]


def test_four_neighbours_share_a_round_of_philox():
    schedule = nv.Schedule(warps=4)
    one, four = (
        draws.profile(np.zeros(size, np.float32), 7, 0, size, schedule=schedule)[0].instructions
        for size in (128, 512)
    )
    assert four < 1.5 * one
