"""Terms on tiles against NumPy: each expression is written once, and given to both."""

from types import SimpleNamespace

import ml_dtypes
import numpy as np
import pytest
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    MemRefType,
    ModuleOp,
    bf16,
    f8E4M3FN,
    f8E5M2,
    f16,
    f32,
    f64,
    i1,
    i8,
    i16,
    i32,
    i64,
)

from xdsl_nv import dialect as nv
from xdsl_nv.dialect import builder as b
from xdsl_nv.dialect.numerics.dtypes import INDEX, UI8
from xdsl_nv.runtime import ir_type, load

pytestmark = pytest.mark.sweep


def run(build, *arrays, **schedule):
    types = {f"p{n}": MemRefType(ir_type(a.dtype), a.shape) for n, a in enumerate(arrays)}
    with b.KernelBuilder("k", restrict=types, **types) as k:
        k.set_schedule(**schedule)
        build(k, *k.args)
    load(ModuleOp([k.op]), "cpu")["k"](*arrays)


def agree(expressions, array):
    expected = [np.asarray(expression(np, array)) for expression in expressions]
    found = [np.zeros(each.shape or 1, each.dtype) for each in expected]

    def build(_, x, *outputs):
        tile = b.load(x, [0] * array.ndim, x.shape)
        for expression, output, wanted in zip(expressions, outputs, expected, strict=True):
            result = expression(b, tile)
            assert result.shape == wanted.shape
            output[(0,) * len(output.shape)] = result

    run(build, array, *found, warps=1)
    for n, (one, other) in enumerate(zip(found, expected, strict=True)):
        np.testing.assert_array_equal(one.reshape(other.shape), other, f"expression {n}")


def test_shapes_and_broadcasting():
    expressions = [
        lambda m, x: x[0] * x[1, :, :1] - x[1, 2, 3] + m.arange(8),
        lambda m, x: x.T[4:, None, -1],
        lambda m, x: x.transpose(1, -1, 0)[..., 1:].reshape(-1, 2),
        lambda m, x: m.where(m.arange(4)[:, None] >= m.arange(8), x, -1),
        lambda m, x: m.where(x[0, 0] > 0, 2, 3),
        lambda m, x: m.concatenate([x[:, :1], x[:, 3:], x[:, :2]], axis=-2),
        lambda m, x: m.broadcast_to(x[0, :, :1], (2, 4, 2)) // -3 % 4,
        lambda m, x: m.maximum(x[1], m.full((4, 1), 2)) + m.zeros(8),
    ]
    agree(expressions, np.random.default_rng(0).integers(-9, 9, (2, 4, 8), np.int32))


def test_reductions_and_scans():
    expressions = [
        lambda _, x: x.sum(),
        lambda _, x: x.sum((0, -1), keepdims=True),
        lambda _, x: x[:, :2].prod(1),
        lambda _, x: x.max(0) - x.min(keepdims=True)[0],
        lambda _, x: (x > 100).any(2),
        lambda _, x: (x & 6).all(1),
        lambda _, x: (x > 0).sum(1),
        lambda _, x: x.cumsum(1),
        lambda _, x: x[0].cumsum(),
        lambda _, x: (x > 0).argmax(2),
    ]
    agree(expressions, np.random.default_rng(1).integers(-128, 128, (2, 4, 8), np.int8))


def test_argmax_takes_the_first_nan_and_then_the_first_of_equals():
    x = np.random.default_rng(2).integers(-1, 2, (8, 16)).astype(np.float32)
    x[1, [5, 9]], x[2, 0], x[3, [2, 15]] = np.nan, np.nan, [np.inf, np.nan]
    x[4], x[5] = -np.inf, [-0.0, 0.0] * 8
    expressions = [
        lambda _, x: x.argmax(1),
        lambda _, x: x.argmin(-1, keepdims=True),
        lambda _, x: x.argmax(0),
        lambda _, x: x[4:].argmin(),
        lambda _, x: x.argmax(keepdims=True),
        lambda _, x: x.max(1),
    ]
    agree(expressions, x)


def test_narrow_floats_are_summed_in_f32():
    x, y = np.ones(8, ml_dtypes.bfloat16), np.zeros(9, np.float32)
    x[0] = 256  # From here on, bf16 has only even numbers.

    def build(_, x, y):
        tile = b.load(x, 0, 8)
        y[0], y[8] = tile.cumsum(), tile.sum()

    run(build, x, y, warps=1)
    assert y.tolist() == [256, 256, 258, 260, 260, 260, 262, 264, 264]


def test_variables_accesses_and_combiners():
    rng = np.random.default_rng(3)
    x, rows = rng.integers(-3, 4, (5, 11)).astype(np.float32), np.int32([4, 0, 7, 2])
    gram, picked, totals, state = (np.zeros(s, np.float32) for s in ((5, 5), (4, 11), 8, (2, 8)))

    def build(k, x, rows, gram, picked, totals, state):
        total = k.variable(b.zeros((8, 8)))
        with k.loop(0, x.shape[1], 4) as first:
            part = b.load(x, (0, first), (8, 4))
            with k.if_(first != 4):
                total.set(b.dot(part, part.T, total))
            with k.else_():
                total -= 1
        b.store(gram, (0, 0), total, mask=b.arange(8) != 1)
        at, columns = b.load(rows, 0, 4), b.arange(16)
        found = b.gather(x, (at[:, None], columns), mask=columns > 0, fill=9)
        b.scatter(picked, (3 - b.arange(4)[:, None], columns), found)
        b.atomic("add", totals, at // 4, at)
        scale, shift = (b.load(x, (row, 0), 8) for row in (0, 1))
        state[0, 0] = b.scan([scale, shift], 0, lambda p, q: (p[0] * q[0], p[1] * q[0] + q[1]))[1]
        state[1, 0] = b.reduce(abs(scale), None, b.maximum)

    run(build, x, rows, gram, picked, totals, state, warps=1)
    kept = np.delete(x, range(4, 8), axis=1)
    np.testing.assert_array_equal(gram, (kept @ kept.T - 1) * (np.arange(5) != 1))
    wanted = np.stack([x[2], np.full(11, 9), x[0], x[4]])
    np.testing.assert_array_equal(picked, np.where(np.arange(11) > 0, wanted, 9))
    assert totals.tolist() == [2, 11, 0, 0, 0, 0, 0, 0]
    value = 0
    assert state[0].tolist() == [value := value * a + c for a, c in x[:2, :8].T]
    assert state[1, 0] == abs(x[0, :8]).max()


HALVES = nv.GenericType("T", [f16, bf16])


@pytest.mark.parametrize(
    ("first", "second", "expression", "expected"),
    [
        (f16, i32, lambda x, y: x * 2.5 + y, f16),
        (i8, i8, lambda x, _: x + 1, i8),
        (i8, i8, lambda x, _: x * 0.5, f32),
        (i8, UI8.type, lambda x, y: x / y, f32),
        (f16, bf16, lambda x, y: x + y[0, 0], f32),
        (f64, i8, lambda x, y: x < y, i1),
        (f16, f16, lambda x, _: x.sum(0), f16),
        (f8E4M3FN, f16, lambda x, _: x.sum(0), f32),
        (f8E4M3FN, f16, lambda x, _: x.max(0), f8E4M3FN),
        (i1, i1, lambda x, _: x.sum(0), i32),
        (f32, f32, lambda x, _: x.argmin(), INDEX.type),
        (f8E4M3FN, f8E5M2, b.dot, f32),
        (i8, UI8.type, b.dot, i32),
        (i16, i8, b.dot, i32),
        (i64, i8, b.dot, i64),
        (f16, f64, b.dot, f64),
        (f16, f64, lambda x, y: b.dot(x, x, y), f64),
        (HALVES, HALVES, b.dot, f32),
        (HALVES, HALVES, lambda x, y: (x * 2 + y).sum(0), HALVES),
    ],
)
def test_result_types(first, second, expression, expected):
    with b.KernelBuilder("k", x=MemRefType(first, [4, 4]), y=MemRefType(second, [4, 4])) as k:
        assert expression(*(b.load(array, (0, 0), (4, 4)) for array in k.args)).dtype == expected


def test_an_arrays_shape_has_terms_for_what_is_dynamic():
    with b.KernelBuilder("k", x=MemRefType(f16, [3, DYNAMIC_INDEX])) as k:
        rows, columns = k.args[0].shape
        assert (rows, columns.value.owner.dimension.data, columns.shape) == (3, 1, ())
        assert k.variable(b.arange(8), f32).type == nv.TileType([8], f32)
        k.set_schedule(warps=8)
        k.set_schedule(stages=2)
    assert k.op.choices == nv.Schedule(warps=8, stages=2)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda s: s.t + s.t.T, r"shapes \(4, 8\) and \(8, 4\) cannot be broadcast"),
        (lambda s: b.broadcast_to(s.t, 8), r"shape \(4, 8\) cannot be broadcast to \(8,\)"),
        (lambda s: s.t + b.vector([1.0, 2.0]), "cannot be combined with vector<2xf32>"),
        (lambda s: s.t.sum(2), "has no axis 2"),
        (lambda s: s.t.sum((0, -2)), "names an axis twice"),
        (lambda s: s.t[0, 0, 0], "too many subscripts"),
        (lambda s: s.t[4], "4 is outside a side of 4"),
        (lambda s: s.t[1:3], "a multiple of that length, unlike 1:3:1"),
        (lambda s: s.t[s.n], "subscripts are Python integers"),
        (lambda s: s.t.reshape(4, 4), "must have the same number of elements"),
        (lambda s: s.n.sum(), "expected a tile, not index"),
        (lambda s: b.arange(s.n), "sides and axes are Python integers"),
        (lambda s: b.arange(6), "powers of two"),
        (lambda s: b.concatenate([s.t, s.t, s.t]), r"sides of \[4, 4, 4\] do not make"),
        (lambda s: b.concatenate([s.t, s.t[0]]), "tiles of one rank"),
        (lambda s: b.concatenate([]), "at least one tile"),
        (lambda s: s.x[b.arange(8)], "`gather` and `scatter` take tiles"),
        (lambda s: b.gather(s.x, s.t), "an index must be an integer"),
        (lambda s: b.gather(s.x, s.n), "gather needs a tile among its operands"),
        (lambda s: b.load(s.t, 0, 8), "expected an array"),
        (lambda s: b.load(s.x, 0, 8, mask=b.arange(8)), "a mask holds booleans"),
        (lambda s: b.load(s.x, 0, 8, fill=s.t), "expected f32, not !nv.tile<4x8xf32>"),
        (lambda s: s.x.store(0, s.t[0], "cs"), "a tile takes no hint"),
        (lambda s: s.k.if_(s.t > 0).__enter__(), "expected i1, not .*; reduce it, or use `where`"),
        (lambda s: s.k.variable(0.0).set(s.t), "expected f32, not !nv.tile"),
        (lambda s: b.reduce([s.t, s.t], 0, lambda p, _: p[:1]), "must give 2 values, not 1"),
    ],
)
def test_a_mistake_is_explained(mistake, message):
    with b.KernelBuilder("k", x=MemRefType(f32, [8]), n=INDEX.type) as k:
        scope = SimpleNamespace(k=k, x=k.args[0], n=k.args[1], t=b.zeros((4, 8)))
        with pytest.raises(Exception, match=message):
            mistake(scope)
        for op in reversed(k.op.body.block.ops):
            k.op.body.block.erase_op(op)
