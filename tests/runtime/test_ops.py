"""Every legal op and dtype pair, on all combinations of edge values."""

import ml_dtypes
import numpy as np
import pytest

from support import SCALAR_OPS, VALUE_DTYPES, op_kernel
from support.numbers import NUMPY, differences, edge_values, exact, mismatches
from support.oracle import compute, is_exact
from xdsl_nv.runtime import load

# CUDA documents up to 8 units in the last place for these functions, and the oracles have theirs.
UNITS = 12


@np.errstate(all="ignore")
def too_far(found, expected, floor):
    """Where they differ by more than UNITS of the result's size, or of `floor` if that is more."""
    info = ml_dtypes.finfo(found.dtype)
    units = 1 if found.itemsize == 2 else UNITS
    a, b = (
        x.astype(np.clongdouble) if x.dtype.kind == "c" else exact(x) for x in (found, expected)
    )
    allowed = units * (float(info.eps) * np.fmax(abs(b), floor) + float(info.smallest_subnormal))
    return ~((a == b) | (np.isnan(a) & np.isnan(b)) | (np.isfinite(b) & (abs(a - b) <= allowed)))


@np.errstate(all="ignore")
def wrong_results(name, operands, found):
    dtype = operands[0].dtype
    expected, specified = compute(name, *operands)
    assert found.dtype == expected.dtype
    if is_exact(name, dtype):
        wrong = differences(found, expected)
        if name in ("relu", "clamp", "frac") and dtype.kind not in "iu":
            wrong &= found != expected  # PyTorch's own zeros differ between its code paths.
    else:
        floor = 0
        if name in ("lerp", "gelu", "lgamma"):  # These cancel.
            floor = np.fmax.reduce([abs(exact(operand)) for operand in operands[:2]])
        elif name == "pow" and dtype.kind == "c":  # It magnifies the error in the logarithm.
            floor = abs(expected) * abs(operands[1]) * (1 + abs(np.log(operands[0])))
        wrong = too_far(found, expected, floor)
        if name == "erfcinv":  # Its oracle halves the operand, which then underflows.
            specified = abs(exact(operands[0])) != ml_dtypes.finfo(dtype).smallest_subnormal
        if name == "lerp":  # PyTorch fuses its product, which then cannot overflow.
            start, end, weight = map(exact, operands)
            specified = ~(abs(end - start) * (1 + abs(weight)) > ml_dtypes.finfo(dtype).max)
        if dtype.kind == "c":
            specified = np.isfinite(operands).all(axis=0) & np.isfinite(expected)
    return mismatches(wrong & specified, *operands, found, expected)


@pytest.mark.parametrize("dtype", [d for d in VALUE_DTYPES if "f8" not in d.name], ids=str)
def test_each_op_gives_what_its_oracle_does(dtype, device):
    shapes = [None] if dtype.part else [None, 4]
    legal = [op for op in SCALAR_OPS if op.spelling(dtype)]
    kernels = {
        (op, lanes): op_kernel(op, dtype, lanes)
        for op in legal
        for lanes in ([None] if op.name == "nv.complex" else shapes)
    }
    program = load("".join(text for _, text in kernels.values()), device, fmad=False)
    values = edge_values(NUMPY[dtype.name])
    if dtype.name == "index":  # Its overflow is undefined.
        values = values[abs(values.astype(float)) < 2**30]
    wrong = {}
    for (op, lanes), (name, _) in kernels.items():
        grids = np.meshgrid(*[values] * op.arity())
        operands = [np.resize(grid, -(-grid.size // 4) * 4) for grid in grids]
        found = np.zeros(len(operands[0]), NUMPY[str(op.result_type(dtype.type))])
        program[name](*operands, found, grid=len(found) // (lanes or 1))
        wrong[name] = wrong_results(op.name.removeprefix("nv."), operands, found)
    assert {name: rows for name, rows in wrong.items() if rows} == {}


def test_fast_math_stays_close(device):
    ops = [op for op in SCALAR_OPS if op.name[3:] in ("exp", "log", "log2", "log10", "div", "silu")]
    (f32,) = (dtype for dtype in VALUE_DTYPES if dtype.name == "f32")
    kernels = {op: op_kernel(op, f32) for op in ops}
    program = load("".join(text for _, text in kernels.values()), device, fast_math=True)
    x = np.linspace(2, 20, 100, dtype="f4")
    for op, (name, _) in kernels.items():
        operands, found = [x, x[::-1].copy()][: op.arity()], np.zeros_like(x)
        program[name](*operands, found, grid=len(x))
        np.testing.assert_allclose(found, compute(op.name[3:], *operands)[0], rtol=1e-5)
