"""IR that a release saved between passes still gives its source's results."""

import numpy as np
import pytest

from support import ROOT
from xdsl_nv.runtime import load

FILES = sorted((ROOT / "tests/stored/between_passes").glob("*.mlir"))


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_it_gives_the_results_of_its_source(path):
    program = load(path, "cpu")
    x = np.random.default_rng(0).integers(-99, 99, 352, "i4")

    program["elementwise"](mirrored := x.copy(), y := np.zeros_like(x), block=40)
    assert (y == x * x + x).all()
    assert (mirrored == y[::-1]).all()

    program["below_max"](x, y, -1000)
    assert (y == x - x.max()).all()

    program["by_hand"](x, sums := np.ones(3, "i4"), grid=3)
    assert (sums == x.sum() + 1).all()

    program["staged"](x, y)
    assert (y == x.reshape(-1, 32)[:, ::-1].ravel()).all()
