"""Every legal op and dtype pair, on all combinations of edge values."""

import ml_dtypes
import numpy as np
import pytest

from support import ARITHMETIC_DTYPES, SCALAR_OPS, VALUE_DTYPES, folded, op_kernel
from support.numbers import NUMPY, differences, edge_values, exact, mismatches
from support.oracle import compute, is_exact
from xdsl_nv.runtime import load

pytestmark = pytest.mark.sweep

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


@pytest.mark.parametrize("dtype", ARITHMETIC_DTYPES, ids=str)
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


@pytest.mark.parametrize("dtype", ARITHMETIC_DTYPES, ids=str)
def test_the_folder_gives_the_bits_that_the_kernel_does(dtype, device):
    kernels = {op: op_kernel(op, dtype) for op in SCALAR_OPS if op.spelling(dtype)}
    program = load("".join(text for _, text in kernels.values()), device, fmad=False)
    values, wrong = edge_values(NUMPY[dtype.name]), {}
    if dtype.name == "index":
        values = values[abs(values.astype(float)) < 2**30]
    for op, (kernel, _) in kernels.items():
        name, grids = op.name[3:], np.meshgrid(*[values] * op.arity())
        rows = np.random.default_rng(0).permutation(grids[0].size)[:1200]
        operands = [grid.ravel()[rows] for grid in grids]
        run = np.zeros(len(rows), NUMPY[str(op.result_type(dtype.type))])
        program[kernel](*operands, run, grid=len(run))
        found, is_folded = folded(op.evaluate, dtype.type, operands, run.dtype)
        should_fold = is_exact(name, values.dtype) or name in ("lerp", "mul")
        should_fold &= (name, dtype.name) != ("clz", "index")  # It depends on the width.
        assert is_folded.any() == should_fold, name
        specified = compute(name, *operands)[1]
        assert not (is_folded & ~specified).any(), name
        # A NaN's sign and an index past its width are unspecified too.
        if should_fold and dtype.name != "index":
            has_nan = np.any([operand != operand for operand in operands], axis=0)
            assert (is_folded | has_nan | ~specified).all(), name
        wrong[name] = mismatches(is_folded & differences(found, run), *operands, found, run)
    assert {name: rows for name, rows in wrong.items() if rows} == {}
