"""Random kernels give what the same function gives when Python runs it on NumPy arrays."""

from contextlib import suppress

import numpy as np
import pytest

from support.python_kernels import imported
from support.random_python import NUMPY_TILES, SIZE, random_module, sparse_function
from xdsl_nv.frontend import language as nv


def compare(folder, seeds, has_tiles, device):
    module = random_module(folder / "kernels.py", seeds, has_tiles)
    kernel, rows = nv.kernel(module.each, device=device, fmad=False), len(seeds)
    for draw in range(6):
        random = np.random.default_rng([seeds[0], draw])
        given = [
            random.integers(-20, 20, (rows, SIZE), np.int32),
            random.uniform(-5, 5, (rows, SIZE)),
            random.uniform(-5, 5, (rows, SIZE)).astype(np.float32),
            random.integers(-20, 20, (rows, 6, 11), np.int32),
            int(random.integers(-9, 9)),
            float(random.uniform(-2, 2)),
            np.zeros((rows, 11)),
        ]
        expected = [np.copy(each) if isinstance(each, np.ndarray) else each for each in given]
        module.nv = NUMPY_TILES
        module.each(*expected)
        module.nv = nv
        kernel(*given)
        for found, wanted in zip(given, expected, strict=True):
            np.testing.assert_array_equal(found, wanted)


@pytest.mark.sweep
def test_one_kernel(tmp_path):
    compare(tmp_path, range(1), False, "cpu")


@pytest.mark.long
@pytest.mark.sweep
@pytest.mark.parametrize(("first", "count", "on"), [(10, 6, "cpu"), (16, 6, "cpu"), (1, 2, "ptx")])
def test_scalars(tmp_path, first, count, on):
    compare(tmp_path, range(first, first + count), False, on)


@pytest.mark.long
@pytest.mark.sweep
@pytest.mark.parametrize(("first", "on"), [(100, "cpu"), (104, "cpu"), (105, "ptx")])
def test_tiles(tmp_path, first, on):
    compare(tmp_path, [first], True, on)


@nv.kernel
def run_each(functions: nv.Const, steps, out):
    for bits in range(out.shape[1]):
        for row, function in enumerate(functions):
            steps[0] = bits
            out[row, bits] = function(bits * 37, steps)


@pytest.mark.long
@pytest.mark.sweep
def test_what_is_not_refused_has_a_value_on_every_path(tmp_path):
    accepted, steps = [], np.zeros(1, np.int64)
    for seed in range(120):
        function = imported(tmp_path / f"sparse_{seed}.py", sparse_function(seed)).sparse
        with suppress(nv.CompileError):
            run_each.module([function], steps, np.zeros((1, 1)))
            accepted.append(function)
    assert 25 < len(accepted) < 95
    run_each(accepted, steps, found := np.zeros((len(accepted), 40)))
    run_each.function(accepted, steps, expected := np.zeros_like(found))
    np.testing.assert_array_equal(found, expected)
