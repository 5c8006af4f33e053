"""Programs that test what the tile passes assume. NumPy gives each expected value."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from xdsl_nv.frontend import language as nv

pytestmark = [pytest.mark.long, pytest.mark.sweep]

HOPPER = {"device": "cpu", "arch": "sm_90a"}


def numbers(*shape, dtype=np.float32, most=4):
    """Small integers, whose sums are exact, at an address that gets the aligned variant."""
    size = np.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + 16, np.uint8)
    array = memory[-memory.ctypes.data % 16 :][:size].view(dtype).reshape(shape)
    array[...] = np.random.default_rng(shape).integers(-most, most + 1, shape)
    return array


def product(a, b):
    return a.astype(np.float32) @ b.astype(np.float32)


@pytest.mark.parametrize(("arch", "rows"), [("sm_80", 16), ("sm_90a", 64)])
def test_an_operand_with_several_panels_both_ways(arch, rows):
    @nv.kernel(device="cpu", arch=arch)
    def deep(a, b, c):
        nv.store(c, (0, 0), nv.load(a, (0, 0), (rows, 512)) @ nv.load(b, (0, 0), (512, 128)))

    a, b = numbers(rows, 512, dtype=np.float16), numbers(512, 128, dtype=np.float16)
    deep(a, b, c := numbers(rows, 128))
    assert_array_equal(c, product(a, b))


@pytest.mark.parametrize("dtype", [nv.f16, nv.f32])
def test_factors_that_are_formulas(dtype):
    @nv.kernel(**HOPPER)
    def sums(x, y):
        i = nv.arange(64)
        upper = (i[:, None] <= i[None, :]).to(dtype)
        nv.store(y, (0, 0), upper.T @ (nv.load(x, (0, 0), (64, 64)).to(dtype) @ upper).to(dtype))

    sums(x := numbers(64, 64), y := numbers(64, 64))
    assert_array_equal(y, x.cumsum(0).cumsum(1))


def test_a_scan_down_the_rows_of_many_warps():
    @nv.kernel(**HOPPER)
    def down(x, y):
        nv.store(y, (0, 0), nv.load(x, (0, 0), (64, 128)).cumsum(0))

    down(x := numbers(64, 128), y := numbers(64, 128))
    assert_array_equal(y, x.cumsum(0))


def test_the_column_sums_of_a_wide_product():
    @nv.kernel(**HOPPER)
    def columns(a, b, y):
        nv.store(y, 0, (nv.load(a, (0, 0), (128, 16)) @ nv.load(b, (0, 0), (16, 256))).sum(0))

    a, b = numbers(128, 16, dtype=np.float16), numbers(16, 256, dtype=np.float16)
    columns(a, b, y := numbers(256))
    assert_array_equal(y, product(a, b).sum(0))


def test_all_threads_agree_on_an_item_when_the_combiner_leaves_a_tie_open():
    def larger(a, b):
        return a if a[0] >= b[0] else b

    @nv.kernel(**HOPPER)
    def pick(scores, x, y):
        _, row = nv.reduce((nv.load(scores, 0, (32,)), nv.arange(32)), 0, larger)
        nv.store(y, 0, nv.load(x, (row, 0), (64,)))

    x = np.arange(32 * 64, dtype=np.float32).reshape(32, 64)
    pick(np.ones(32, np.float32), x, y := numbers(64))
    assert y.tolist() in x.tolist()


@pytest.mark.parametrize("bits", [32, 64])
def test_comparisons_at_the_ends_of_the_index_range(bits):
    @nv.kernel(device="cpu", index_bits=bits)
    def below(start, limit, y):
        nv.store(y, 0, start + nv.arange(64) < limit)

    low, high = -(2 ** (bits - 1)), 2 ** (bits - 1) - 1
    for start in (low, -3, high - 63):
        for limit in (low, low + 9, 0, high - 9, high):
            below(start, limit, y := np.zeros(64, bool))
            assert y.tolist() == [start + n < limit for n in range(64)]


def test_an_unrolled_loop_of_products_reuses_shared_memory():
    @nv.kernel(**HOPPER)
    def unrolled(a, b, c):
        total = nv.zeros((64, 64), nv.f32)
        for k in nv.static_range(0, 1024, 128):
            total = nv.dot(nv.load(a, (0, k), (64, 128)), nv.load(b, (k, 0), (128, 64)), total)
        nv.store(c, (0, 0), total)

    a, b = numbers(64, 1024, dtype=np.float16), numbers(1024, 64, dtype=np.float16)
    unrolled(a, b, c := numbers(64, 64))
    assert_array_equal(c, product(a, b))


@pytest.mark.parametrize("arch", ["sm_80", "sm_90a"])
def test_one_factor_starts_early_and_the_other_follows_a_carried_index(arch):
    @nv.kernel(device="cpu", arch=arch)
    def chase(a, b, links, c):
        total, at = nv.zeros((64, 64), nv.f32), 0
        for k in range(0, a.shape[1], 32):
            total = nv.dot(nv.load(a, (0, k), (64, 32)), nv.load(b, (at, 0), (32, 64)), total)
            at = int(links[at // 32])
        nv.store(c, (0, 0), total)

    a, b = numbers(64, 128, dtype=np.float16), numbers(128, 64, dtype=np.float16)
    chase(a, b, np.array([64, 0, 96, 32]), c := numbers(64, 64))
    assert_array_equal(c, product(a, np.concatenate([b[n : n + 32] for n in (0, 64, 96, 32)])))


@pytest.mark.parametrize("arch", ["sm_80", "sm_90a"])
def test_one_factor_starts_early_and_the_other_is_rewritten(arch):
    @nv.kernel(device="cpu", arch=arch, restrict=["a"])
    def recur(a, state):
        for k in range(0, a.shape[1], 64):
            nv.store(
                state, (0, 0), nv.load(a, (0, k), (64, 64)) @ nv.load(state, (0, 0), (64, 64)) % 3
            )

    a, state = numbers(64, 192, dtype=np.float16), numbers(64, 64, dtype=np.float16)
    expected = state.copy()
    for k in range(0, 192, 64):
        expected = product(a[:, k : k + 64], expected) % 3
    recur(a, state)
    assert_array_equal(state, expected)


def test_combiners_with_a_loop_and_with_outer_values():
    def gcd(a, b):
        while b != 0:
            a, b = b, a % b
        return a

    @nv.kernel(**HOPPER)
    def f(x, y, m):
        t = nv.load(x, 0, (256,))
        cap = t.max() + m
        nv.store(y, (0, 0), nv.scan(t, 0, gcd))
        nv.store(y, (1, 0), nv.scan(t, 0, lambda a, b: min(a + b, cap), reverse=True))

    x = (abs(numbers(256, dtype=np.int32)) + 1) * 6
    f(x, y := numbers(2, 256, dtype=np.int32), 500)
    assert_array_equal(y[0], np.gcd.accumulate(x))
    assert_array_equal(y[1], np.minimum(x[::-1].cumsum()[::-1], 530))


@pytest.mark.parametrize("fold", [True, False])
def test_carried_tiles_that_swap_and_repeat_in_nested_loops(fold):
    @nv.kernel(**HOPPER, fold=fold)
    def f(x, y, n):
        a = nv.load(x, (0, 0), (16, 16))
        b = a.T
        c = a
        i = 0
        while a.max() < 100 and i < n:
            old = a
            for j in range(i):
                a, b = nv.dot(b, b, b) % 3, a + old.T
                if j == 1:
                    c, a = a, c
            c = c + c.T + old[:1, :]
            i += 1
        nv.store(y, (0, 0), a + 2 * b + 3 * c)

    x = numbers(16, 16)
    a = x
    b = a.T
    c = a
    i = 0
    while a.max() < 100 and i < 4:
        old = a
        for j in range(i):
            a, b = (b @ b + b) % 3, a + old.T
            if j == 1:
                c, a = a, c
        c = c + c.T + old[:1]
        i += 1
    f(x, y := numbers(16, 16), 4)
    assert_array_equal(y, a + 2 * b + 3 * c)


@pytest.mark.parametrize("block", [None, (1, 64), (16, 2, 2)])
def test_tiles_and_scalars_that_update_one_array_in_place(block):
    @nv.kernel(**HOPPER, block_size=block)
    def f(x, n):
        for _ in range(n):
            nv.store(x, (0, 0), nv.load(x, (0, 0), (32, 32)).T + 1)
            x[1, 2] = x[30, 3] + nv.load(x, (5, 0), (32,)).sum()

    x = numbers(32, 32)
    e = x.copy()
    for _ in range(3):
        e = e.T + 1
        e[1, 2] = e[30, 3] + e[5].sum()
    f(x, 3)
    assert_array_equal(x, e)


@pytest.mark.parametrize("block", [(8, 4, 2), (1, 64), (32, 4)])
def test_a_block_of_several_axes(block):
    @nv.kernel(**HOPPER, block_size=block)
    def f(a, c, n):
        for r in nv.range(2, bind="BIDx"):
            total = nv.zeros((64, 64), nv.f32)
            for k in range(0, a.shape[1], 32):
                t = nv.load(a, (0, k), (64, 32))
                total = nv.dot(t, t.T, total)
            nv.store(c, (r, 0, 0), total.cumsum(1))
            nv.atomic_add(n, 0, total.sum())

    a = numbers(64, 128, dtype=np.float16, most=1)
    f(a, c := numbers(2, 64, 64), n := np.zeros(1, np.float32))
    assert_array_equal(c[1], product(a, a.T).cumsum(1))
    assert n[0] == 2 * product(a, a.T).sum()


def test_tiles_of_one_element_and_of_eight_axes():
    @nv.kernel(**HOPPER)
    def f(x, y, z):
        t = nv.load(x, 0, (256,)).reshape((2,) * 8).transpose((7, 2, 5, 0, 3, 6, 1, 4))
        nv.store(y, 0, (t.cumsum(3) + t.sum(6, keepdims=True)).reshape((256,)))
        o = nv.load(x, 3, (1,)).reshape((1, 1))
        nv.store(z, 0, (o @ o).cumsum(0).reshape((1,)) + nv.atomic_add(z, nv.arange(1) + 1, 2.0))

    f(x := numbers(256), y := numbers(256), z := np.ones(2, np.float32))
    t = x.reshape((2,) * 8).transpose((7, 2, 5, 0, 3, 6, 1, 4))
    assert_array_equal(y, (t.cumsum(3) + t.sum(6, keepdims=True)).ravel())
    assert_array_equal(z, [x[3] ** 2 + 1, 3])


@pytest.mark.parametrize("arch", ["sm_80", "sm_90a"])
def test_staged_loops_of_any_length_in_one_block(arch):
    @nv.kernel(device="cpu", arch=arch)
    def f(a, b, c, counts):
        for r in nv.range(len(counts), bind="BIDx"):
            total = nv.zeros((64, 64), nv.f32)
            other = nv.zeros((64, 64), nv.f32)
            for j in range(2):
                q = nv.load(b, (64 * j, 0), (64, 64))
                for k in range(counts[r]):
                    t = nv.load(a, (0, 64 * k), (64, 64))
                    total = nv.dot(t, q, total)
                    if k % 2 == 1:
                        other = nv.dot(t, t, other)
                for k in range(counts[r] - 1):
                    other = nv.dot(q.T, nv.load(a, (0, 64 * k), (64, 64)), other)
                total = nv.dot(q, q, total)
            nv.store(c, (r, 0, 0), total + 2 * other)

    a, b = numbers(64, 320, dtype=np.float16), numbers(128, 64, dtype=np.float16)
    counts = np.array([0, 1, 5, 2])
    f(a, b, c := numbers(4, 64, 64), counts, grid=1)
    for r, n in enumerate(counts):
        e = 0
        for q in (b[:64], b[64:]):
            for k in range(n):
                t = a[:, 64 * k : 64 * k + 64]
                e = (
                    e
                    + product(t, q)
                    + 2 * (k % 2) * product(t, t)
                    + 2 * (k < n - 1) * product(q.T, t)
                )
            e = e + product(q, q)
        assert_array_equal(c[r], e)


def test_several_products_in_one_staged_loop():
    @nv.kernel(**HOPPER)
    def f(a, c):
        x = nv.zeros((64, 64), nv.f32)
        y = x
        z = x
        for k in range(0, a.shape[1], 64):
            t = nv.load(a, (0, k), (64, 64))
            x = nv.dot(t, t, x)
            w = nv.dot(t.T, t)
            y = nv.dot((w % 2).to(nv.f16), t, y)
            z = nv.dot(t, t.T, z * 0.5 + w)
        nv.store(c, (0, 0), x + 2 * y + 4 * z)

    a = numbers(64, 320, dtype=np.float16)
    f(a, c := numbers(64, 64))
    x = y = z = 0
    for k in range(0, 320, 64):
        t = a[:, k : k + 64]
        x = x + product(t, t)
        w = product(t.T, t)
        y = y + product(w % 2, t)
        z = product(t, t.T) + z * 0.5 + w
    assert_array_equal(c, x + 2 * y + 4 * z)
    f(a[:, :0], c)
    assert not c.any()


@pytest.mark.parametrize("bits", [32, 64])
def test_a_factor_gathered_from_rows_far_outside(bits):
    @nv.kernel(**HOPPER, index_bits=bits)
    def f(a, rows, b, c):
        total = nv.zeros((64, 64), nv.f32)
        r = nv.load(rows, 0, (64,))
        for k in range(0, 128, 32):
            t = nv.gather(a, (r[:, None], k + nv.arange(32)[None, :]), mask=(r != 3)[:, None])
            total = nv.dot(t, nv.load(b, (k, 0), (32, 64), fill=-0.0), total)
        nv.store(c, (0, 0), total)

    a, b = numbers(8, 128, dtype=np.float16), numbers(128, 64, dtype=np.float16)
    rows = np.resize(
        np.array(
            [
                0,
                3,
                7,
                8,
                -1,
                2 ** (bits - 1) - 1,
                -(2 ** (bits - 1)),
                (2**32 + 1) % (2 ** (bits - 1)),
            ]
        ),
        64,
    )
    f(a, rows, b, c := numbers(64, 64))
    assert_array_equal(
        c, product(np.array([a[r] * (r != 3) if 0 <= r < 8 else a[0] * 0 for r in rows]), b)
    )


def test_threads_that_hold_copies_make_each_atomic_once():
    @nv.kernel(**HOPPER, schedule=nv.Schedule(warps=4))
    def f(counts, y, z):
        old = nv.atomic_add(counts, nv.arange(8) % 2, 1, mask=nv.arange(8) < 6)
        nv.store(y, (0, 0), old[:, None] + nv.zeros((8, 64), nv.i32))
        z[nv.arange(8) // 8] = nv.arange(8) * 0 + 5
        nv.atomic_add(counts, 2, old.sum())

    f(c := np.zeros(3, np.int32), y := numbers(8, 64, dtype=np.int32), z := numbers(4))
    assert c.tolist() == [3, 3, 6]
    assert (y == y[:, :1]).all()
    assert sorted(y[:, 0]) == [0, 0, 0, 0, 1, 1, 2, 2]
    assert z[0] == 5


@pytest.mark.parametrize("waits", [False, True])
def test_no_load_starts_before_the_flag_that_announces_its_tile(waits):
    @nv.kernel(restrict=["flags"])
    def consume(a, flags, c):
        total = nv.zeros((64, 64), nv.f32)
        for k in range(len(flags)):
            if waits:
                while nv.atomic_add(flags, k, 0) == 0:
                    pass
                nv.fence()
            tile = nv.load(a, (0, 64 * k), (64, 64))
            total = nv.dot(tile, tile.T, total)
        nv.store(c, (0, 0), total)

    arrays = numbers(64, 256, dtype=np.float16), np.ones(4, np.int32), numbers(64, 64)
    assert ("refill_bound" in consume.source(*arrays, arch="sm_80")) == (not waits)


@pytest.mark.parametrize(
    ("shape", "axis", "warps"),
    [
        ((64, 128), 0, 8),
        ((128, 128), 0, 16),
        ((8, 8, 256), 1, 4),
        ((4, 2048), 1, 4),
        ((16, 4, 256), 0, 32),
    ],
)
def test_wide_scans_keep_their_order_and_reductions_their_layout(shape, axis, warps):
    @nv.kernel(**HOPPER, schedule=nv.Schedule(warps=warps))
    def latest(x, y, z):
        tile, corner = nv.load(x, (0,) * len(shape), shape), (0,) * len(shape)
        nv.store(y, corner, nv.scan(tile, axis, lambda a, b: b if b > 2 else a))
        nv.store(z, corner, tile - tile.sum(axis, keepdims=True) + tile.argmax(axis, keepdims=True))

    x, y, z = (numbers(*shape, dtype=np.int32) for _ in range(3))
    latest(x, y, z)
    at = np.maximum.accumulate(np.where(x > 2, np.indices(shape)[axis], 0), axis)
    assert_array_equal(y, np.take_along_axis(x, at, axis))
    assert_array_equal(z, x - x.sum(axis, keepdims=True) + x.argmax(axis, keepdims=True))


def test_code_grows_with_the_length_of_a_chain_that_uses_each_value_twice():
    @nv.kernel
    def squares(x, count: nv.Const):
        tile = nv.load(x, 0, (1024,))
        for _ in nv.static_range(count):
            tile = tile * tile
        nv.store(x, 0, tile)

    short, long = (squares.source(numbers(1024, dtype=np.float16), n) for n in (5, 10))
    assert len(long) < 2 * len(short)


def test_a_shared_buffer_is_not_reused_while_a_loop_still_reads_it():
    @nv.kernel(**HOPPER)
    def f(a, c, n):
        p = nv.load(a, (0, 0), (64, 64))
        pt = p.T
        t = nv.zeros((64, 64))
        for i in range(n):
            u = (nv.dot(pt, p, t) % 3).to(nv.f16)
            t = u.T @ u if i % 2 else nv.load(a, (0, 64), (64, 64)) @ u
            v = (t % 3).to(nv.f16)
            t = v @ v.T
        q = nv.load(a, (0, 64), (64, 64))
        nv.store(c, (0, 0), nv.dot(q, q, t))

    a = numbers(64, 128, dtype=np.float16)
    f(a, c := numbers(64, 64), 3)
    p, q = a[:, :64], a[:, 64:]
    t = 0
    for i in range(3):
        u = (product(p.T, p) + t) % 3
        v = (u.T @ u if i % 2 else product(q, u)) % 3
        t = v @ v.T
    assert_array_equal(c, product(q, q) + t)
