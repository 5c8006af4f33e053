import numpy as np

from support.mlir import generic
from support.numbers import NUMPY
from xdsl_nv.runtime import load

# The type, the shape that it is given, the dimension, and the relative error.
CASES = [
    ("?x?xf32", (3, 300), 1, 1e-5),
    ("2x?x70xbf16", (2, 3, 70), 2, 2**-8),
    ("5x?x3xf64", (5, 9, 3), 1, 1e-14),
    ("40xf16", (40,), 0, 2**-10),
]


def test_softmax_is_numpys_and_takes_one_launch_for_rows(device):
    text = "".join(
        f"""func.func @f{n}(%x: memref<{type}>, %y: memref<{type}>) {{
          linalg.softmax dimension({axis}) ins(%x : memref<{type}>) outs(%y : memref<{type}>)
          return }}"""
        for n, (type, _, axis, _) in enumerate(CASES)
    )
    program = load(generic(text), device)
    for n, (type, shape, axis, error) in enumerate(CASES):
        x = np.random.default_rng(n).normal(200, 1, shape).astype(NUMPY[type.rpartition("x")[2]])
        assert axis < x.ndim - 1 or f"f{n}_part2" not in program.source
        x.flat[1] = -np.inf
        program[f"f{n}"](x, y := np.zeros_like(x))
        weights = np.exp(x.astype("f8") - 200)
        np.testing.assert_allclose(
            y.astype("f8"), weights / weights.sum(axis, keepdims=True), error
        )
