import math

import pytest
import torch

from support.compiled import assert_matches_eager, assert_same, compiled


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def with_specials(*shape):
    """Many ties, and infinities, zeros and NaNs of both signs."""
    x = torch.randint(-40, 40, shape) / 4
    for value in (math.inf, -math.inf, math.nan, -math.nan, 0.0, -0.0):
        x[torch.rand(shape) < 0.03] = value
    return x


def distinct(*shape):
    return torch.randperm(math.prod(shape)).reshape(shape) - 50.0


def test_one_program_sorts_short_rows_and_long_ones_stably():
    def function(x):
        return x.sort(stable=True)

    ours = compiled(function, dynamic=True)
    assert_matches_eager(function, with_specials(70, 37), ours=ours)
    with torch.compiler.set_stance("fail_on_recompile"):
        for shape in [(3, 2), (2, 4500)]:
            found, expected = ours(x := with_specials(*shape)), function(x)
            assert_same(found, expected)
            assert torch.equal(found.values.signbit(), expected.values.signbit())


@pytest.mark.long
def test_every_kind_of_key_sorts_both_ways():
    def function(*tensors):
        return [x.sort(dim=0, descending=n % 2 == 0, stable=True) for n, x in enumerate(tensors)]

    x, wide = with_specials(45, 3), torch.randint(-(2**63), 2**63 - 1, (2100,))
    wide[:40] = torch.tensor([2**63 - 1, -(2**63)]).repeat(20)
    integers = [wide[:99].to(dtype) for dtype in (torch.int8, torch.uint8, torch.int32)]
    floats = [x, x.double(), x.double(), x.half(), x.bfloat16()]
    assert_matches_eager(function, *floats, wide, wide.flip(0), *integers, x > 0)


@pytest.mark.long
def test_top_k_of_static_rows():
    def function(logits, scores):
        few = [scores.topk(2), scores.topk(1, 0, largest=False), scores.topk(8), scores.topk(0)]
        return logits.topk(50), logits[0, :5000].topk(2500), few

    assert_matches_eager(function, distinct(2, 9001), distinct(100, 8))


@pytest.mark.long
def test_top_k_of_dynamic_rows_with_a_dynamic_k():
    def function(x, k):
        return x.topk(k)

    ours = compiled(function, dynamic=True)
    assert_matches_eager(function, distinct(4, 30), 5, ours=ours)
    with torch.compiler.set_stance("fail_on_recompile"):
        for length, k in [(7, 7), (2048, 3), (2049, 33), (10300, 6), (6200, 2100)]:
            assert_matches_eager(function, distinct(2, length), k, ours=ours)


@pytest.mark.long
def test_order_statistics():
    def function(x, holes, one):
        degenerate = one.sort(), one.topk(1), one.kthvalue(1), one.median(0), x[:0].sort()
        medians = x.median(), x.median(0, keepdim=True), holes.median(1), holes.nanmedian(1)
        return degenerate, medians, x.kthvalue(3), x.argsort(0), x[:0].median()

    x = distinct(6, 9)
    holes = x.clone()
    holes[1, 4] = holes[2, 0] = math.nan
    assert_matches_eager(function, x, holes, torch.tensor(3.0))


@pytest.mark.long
def test_gradients_of_sorting():
    def function(x):
        return x.sort().values, x.topk(2, 0).values, x.kthvalue(2).values

    assert_matches_eager(function, distinct(5, 7).requires_grad_())


@pytest.mark.long
@pytest.mark.parametrize("dynamic", [False, True])
def test_sizes_that_depend_on_data(dynamic):
    def function(x, one):
        chosen = x.masked_select(x[0] > 1)
        later = chosen.cumsum(0), chosen.sort(stable=True), (chosen > 2).nonzero()
        return x.nonzero() + 1, later, one.nonzero()

    ours = compiled(function, dynamic=dynamic)
    for x, one in [(torch.randint(4, (5, 900)), 1), (torch.zeros(5, 900, dtype=torch.int64), 0)]:
        assert_matches_eager(function, x, torch.tensor(one), ours=ours)


@pytest.mark.long
@pytest.mark.parametrize("dynamic", [False, True])
def test_indexing_by_a_mask(dynamic):
    def function(x):
        return x[x > 0] * 2, x[:, x[0, :, 0] > 0].sum(1), x.detach()[x[..., 0] > 0, 1]

    ours, x = compiled(function, dynamic=dynamic), torch.randn(4, 6, 3)
    for each in (x, -x.abs()):
        assert_matches_eager(function, each.requires_grad_(), ours=ours)
