import math

import pytest
import torch

from support.compiled import assert_matches_eager, compiled


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def with_specials(*shape):
    """Many ties, and a few infinities, NaNs and negative zeros."""
    x = torch.randint(-4, 5, shape).float()
    for value in (math.inf, -math.inf, math.nan, -0.0):
        x[torch.rand(shape) < 0.02] = value
    return x


def test_one_program_sums_short_rows_and_long_ones():
    def function(x):
        return x.cumsum(1)

    ours = compiled(function, dynamic=True)
    assert_matches_eager(function, torch.randint(-9, 9, (70, 10)), ours=ours)
    with torch.compiler.set_stance("fail_on_recompile"):
        for shape in [(300, 2), (3, 1792), (2, 3585), (2, 9000)]:
            assert_matches_eager(function, torch.randint(-9, 9, shape), ours=ours)


@pytest.mark.long
@pytest.mark.parametrize("dynamic", [False, True])
def test_scans_along_each_axis(dynamic):
    def function(x, tall):
        scans = [x.cumsum(0), x.cummax(1), x.cummin(-1), x.permute(2, 0, 1).logcumsumexp(1)]
        return scans, tall.cummax(0), tall.nan_to_num(0, 0, 0).cumsum(0)

    ours = compiled(function, dynamic=dynamic)
    tall = with_specials(4001, 3).nan_to_num(1, 2, -math.inf) + torch.arange(4001)[:, None] // 99
    assert_matches_eager(function, with_specials(5, 130, 37), tall, ours=ours)


@pytest.mark.long
def test_dtypes_and_degenerate_shapes():
    def function(flags, small, narrow, one, none):
        return (
            (flags.cumsum(0), flags.cummax(0), small.cumsum(0, dtype=torch.uint8), small.cummin(0)),
            (small.cumprod(0), narrow.cumsum(0), narrow.cummax(0)),
            (one.cumsum(0), one.cummax(-1), one[None].cumprod(0), none.cumsum(1), none.cummin(0)),
        )

    # In bf16, a sum of ones would stop at 256.
    narrow = torch.ones(700, dtype=torch.bfloat16)
    small = torch.randint(1, 256, (9,), dtype=torch.uint8)
    arguments = torch.rand(50) < 0.1, small, narrow, torch.tensor(2.5).double(), torch.ones(3, 0)
    assert_matches_eager(function, *arguments, rtol=0, atol=0)


@pytest.mark.long
def test_gradients():
    def function(x):
        return x.cumsum(0), x.cummax(1).values, x.logcumsumexp(1), x.cumprod(1)

    assert_matches_eager(function, torch.randn(4, 9, dtype=torch.float64, requires_grad=True))
