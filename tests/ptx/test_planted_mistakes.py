"""A mistake in the branch of a helper that only a GPU takes fails the tests on PTX."""

from dataclasses import replace

import numpy as np
import pytest

from support import VALUE_DTYPES, cast_kernel, identifier, launch, op_kernel
from support.copies import matrix_kernel, tma_kernel
from support.cute import layouts
from support.numbers import NUMPY, cast, cast_inputs, differences, edge_values
from support.oracle import compute
from xdsl_nv.dialect import NV
from xdsl_nv.lowering.helpers import library
from xdsl_nv.runtime import KernelFault, load


def casts(source, target, mode="", lanes=None):
    def is_right(device):
        name, text = cast_kernel(source, target, mode, lanes)
        x = np.random.default_rng(0).choice(cast_inputs(NUMPY[source]), 2048)
        found = np.zeros(len(x), NUMPY[target])
        launch(load(text, device)[name], x, found, grid=len(x) // (lanes or 1))
        expected, specified = cast(x, found.dtype, mode)
        return not (differences(found, expected) & specified).any()

    return is_right


def computes(op, type, lanes=None):
    def is_right(device):
        (dtype,) = (dtype for dtype in VALUE_DTYPES if dtype.name == type)
        name, text = op_kernel(next(o for o in NV.operations if o.name == f"nv.{op}"), dtype, lanes)
        grids = np.meshgrid(*[edge_values(NUMPY[type])] * 2)
        a, b = (np.resize(grid, grid.size // 4 * 4) for grid in grids)
        load(text, device)[name](a, b, found := np.zeros_like(a), grid=len(a) // (lanes or 1))
        return not differences(found, compute(op, a, b)[0]).any()

    return is_right


def loads_fragments(device):
    rows, held = np.arange(256, dtype="u2").reshape(32, 8), np.zeros((32, 4), "u2")
    program = load(matrix_kernel("ldmatrix", 2, ""), device)
    program[identifier("ldmatrix", 2, "")](rows, held, block=32)
    return (held == layouts()["x2"][:, ::16] // 16).all()


def copies_a_tile(device):
    x, y = np.arange(64, dtype="f4"), np.zeros(64, "f4")
    try:
        load(tma_kernel("k", (64,), "f32", 256), device)["k"](x, y, 0, 0, block=1)
    except KernelFault:
        return False
    return (x == y).all()


LONG = pytest.mark.long
MISTAKES = [
    pytest.param("f16x2.f32 %0, %2, %1", "f16x2.f32 %0, %1, %2", casts("f32", "f16", "", 8)),
    pytest.param("cvt.rn.bf16.f32", "cvt.rz.bf16.f32", casts("f32", "bf16")),
    pytest.param("cvt.rzi.s32.f16", "cvt.rni.s32.f16", casts("f16", "i32"), marks=LONG),
    pytest.param("cvt.rn.f16.s64", "cvt.rm.f16.s64", casts("i64", "f16"), marks=LONG),
    pytest.param("e4m3x2.f32 %0, %2, %1", "e4m3x2.f32 %0, %1, %2", casts("f32", "f8E4M3FN", "", 8)),
    pytest.param(
        "e2m1x2.f32 b, %2, %1", "e2m1x2.f32 b, %1, %2", casts("f32", "f4E2M1FN", "", 8), marks=LONG
    ),
    pytest.param("rp.satfinite.ue8", "rz.satfinite.ue8", casts("f32", "f8E8M0FNU"), marks=LONG),
    pytest.param("sub.rn.f16x2 %0, %1, %2", "sub.rn.f16x2 %0, %2, %1", computes("sub", "f16", 4)),
    pytest.param("max.NaN.f32", "max.f32", computes("max", "f32"), marks=LONG),
    pytest.param("x2%3 {%0, %1}", "x2%3 {%1, %0}", loads_fragments, marks=LONG),
    pytest.param("bulk.wait_group %0", "wait_group %0", copies_a_tile, marks=LONG),
]


@pytest.mark.parametrize(("right", "wrong", "is_right"), MISTAKES, ids=[m[0][1] for m in MISTAKES])
def test_only_the_ptx_shows_it(right, wrong, is_right, monkeypatch):
    assert is_right("ptx:sm_100a")
    for name, pieces in [*library().pieces.items()]:
        if any(right in piece.source for piece in pieces):
            planted = [replace(p, source=p.source.replace(right, wrong)) for p in pieces]
            monkeypatch.setitem(library().pieces, name, planted)
    assert is_right("cpu")
    assert not is_right("ptx:sm_100a")
