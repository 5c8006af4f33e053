"""Each statistical check allows five standard deviations, and every seed is fixed."""

import math

import pytest
import torch
import torch.nn.functional as F
from torch.utils.checkpoint import checkpoint

from support.compiled import assert_same, compiled
from xdsl_nv.frontend.torch.options import Options
from xdsl_nv.frontend.torch.placement import Placement, UnsupportedOperator
from xdsl_nv.frontend.torch.seeds import seeded
from xdsl_nv.runtime import KernelFault

N = 20_000


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def assert_frequencies(categories, chances):
    chances = torch.as_tensor(chances, dtype=torch.float64)
    counts = torch.bincount(categories.flatten().long(), minlength=len(chances))
    expected = chances * categories.numel()
    assert ((counts - expected).abs() <= 5 * (expected * (1 - chances)).sqrt()).all()


def assert_uniform(x):
    assert_frequencies(x.double() * 16, [1 / 16] * 16)


def assert_independent(one, other):
    """Of two uniform samples."""
    assert_frequencies((one * 4).floor() * 4 + (other * 4).floor(), [1 / 16] * 16)


def test_numbers_are_uniform_and_independent_and_repeat_with_the_seed():
    def function(x):
        first = torch.rand_like(x)
        return first, torch.rand(x.shape), first.t() + 0, torch.rand_like(x, dtype=torch.bfloat16)

    ours, x = compiled(function, dynamic=True), torch.zeros(100, 200)
    (first, second, turned, narrow), later = ours(x), ours(x)
    for pair in [(first, second), (first, later[0]), (second, later[0]), (first[1:], first[:-1])]:
        assert_independent(*pair)
    assert torch.equal(turned, first.t())
    assert narrow.min() >= 0
    assert 0.99 < narrow.max() < 1
    torch.manual_seed(0)
    assert torch.equal(ours(x)[0], first)


@pytest.mark.long
def test_continuous_distributions():
    def function(x, means):
        def new(dtype=torch.float32):
            return torch.empty_like(x, dtype=dtype)

        units = torch.rand(N, dtype=torch.float64), torch.rand(N, dtype=torch.float16)
        normals = (
            torch.randn(N),
            torch.randn_like(x, dtype=torch.float64),
            (new().normal_(3, 2) - 3) / 2,
            (torch.normal(means, means + 1) - means) / (means + 1),
            (new().log_normal_(1, 0.5).log() - 1) * 2,
        )
        return units, normals, new().uniform_(-3, 5), new().exponential_(4), new().cauchy_(1, 2)

    units, normals, wide, waits, heavy = compiled(function)(torch.zeros(N), torch.arange(N) / 100)
    for each in (*units, *map(torch.special.ndtr, normals), (wide + 3) / 8, -(-4 * waits).expm1()):
        assert_uniform(each)
    assert_uniform(((heavy.double() - 1) / 2).atan() / math.pi + 0.5)
    assert waits.min() > 0


@pytest.mark.long
def test_discrete_distributions():
    random = torch.ops.aten.random.default

    def function(x, chances):
        integers = torch.randint(-3, 4, (N,)), torch.randint_like(x, 5), random(x.byte())
        wide = torch.randint(-(2**63), 2**63 - 1, (N,)), random(x.long())
        coins = chances.bernoulli(), x.clone().bernoulli_(0.3), x.clone().geometric_(0.5)
        return integers, wide, coins, torch.randperm(3000)

    chances = torch.tensor([0, 0.1, 1]).repeat(N, 1)
    integers, (wide, natural), coins, order = compiled(function)(torch.zeros(N), chances)
    for each, number in zip((integers[0] + 3, *integers[1:]), (7, 5, 256), strict=True):
        assert_frequencies(each, [1 / number] * number)
    for shift in range(0, 64, 4):
        assert_frequencies(wide >> shift & 15, [1 / 16] * 16)
    assert_uniform(natural.double() / 2**63)
    for column, p in zip([*coins[0].t(), coins[1]], (0, 0.1, 1, 0.3), strict=True):
        assert_frequencies(column, [1 - p, p])
    assert_frequencies(coins[2].clamp(max=4), [0, 1 / 2, 1 / 4, 1 / 8, 1 / 8])
    assert torch.equal(order.sort().values, torch.arange(3000))
    assert_independent(order / 3000, torch.arange(3000) / 3000)


@pytest.mark.long
def test_multinomial_follows_its_weights_and_checks_them():
    def function(weights):
        return weights.multinomial(2), weights[0].multinomial(4000, replacement=True)

    chances = torch.tensor([0, 0.5, 0.125, 0, 0.375, 0])
    pairs, many = (ours := compiled(function))(chances.repeat(2000, 1) * 3)
    assert_frequencies(pairs[:, 0], chances)
    assert_frequencies(pairs[pairs[:, 0] == 1, 1], [0, 0, 0.25, 0, 0.75, 0])
    assert_frequencies(many, chances)
    for bad, message in [(chances - 0.1, "negative"), (chances * 0, "all weights")]:
        with pytest.raises(KernelFault, match=message):
            ours(bad.repeat(2000, 1))


@pytest.mark.long
@pytest.mark.parametrize("is_checkpointed", [False, True])
def test_the_backward_sees_the_forwards_numbers(is_checkpointed):
    def layer(x, y, z):
        return F.dropout(x, 0.25), torch.native_dropout(y, 0.25, True)[0], z * torch.rand_like(z)

    def function(*inputs):
        return (
            checkpoint(layer, *inputs, use_reentrant=False) if is_checkpointed else layer(*inputs)
        )

    ours, masks = compiled(function, dynamic=True), []
    for rows in (50, 60):
        inputs = [torch.ones(rows, 99, requires_grad=True) for _ in range(3)]
        results = ours(*inputs)
        gradients = torch.autograd.grad([each.sum() for each in results], inputs)
        assert_same(gradients, tuple(each.detach() for each in results), strides=False)
        assert_uniform(results[2])
        for each in results[:2]:
            assert_same(each.detach().unique(), torch.tensor([0, 4 / 3]))
            masks.append(each[:50] > 0)
    for one, other in [masks[:2], masks[::2]]:
        assert_frequencies(one * 2 + other, [1 / 16, 3 / 16, 3 / 16, 9 / 16])


@pytest.mark.long
def test_rrelu_draws_slopes_only_in_training():
    def function(x):
        return F.rrelu(x, 0.25, 0.75, training=True), F.rrelu(x, 0.25, 0.75)

    x = torch.tensor([-1.0, 2.0]).repeat(N, 1).requires_grad_()
    trained, inferred = compiled(function)(x)
    assert_uniform(-2 * trained[:, 0] - 0.5)
    assert_same((trained[:, 1], inferred), (x[:, 1], function(x)[1]))
    assert_same(torch.autograd.grad(trained.sum(), x)[0], trained / x)


@pytest.mark.long
def test_equal_ops_differ_in_training():
    def function(x):
        return x * torch.randn_like(x), x * torch.randn_like(x) + 0

    normals = compiled(function)(torch.ones(N, requires_grad=True))
    assert_independent(*map(torch.special.ndtr, normals))


@pytest.mark.long
def test_dropout_at_its_limits_and_around_a_matmul():
    def function(x, eye):
        limits = [torch.native_dropout(x, *each) for each in [(0, True), (1, True), (0.5, False)]]
        before, kept = torch.native_dropout(x, 0.5, True)
        return limits, kept, torch.native_dropout(before @ eye, 0.5, True)

    x, eye = torch.randn(128, 128).half(), torch.eye(128).half()
    limits, kept, (result, kept_again) = compiled(function, libraries=False)(x, eye)
    assert_same(limits, function(x, eye)[0])
    assert_same(result, 4 * x * kept * kept_again)
    assert_frequencies(kept * 2 + kept_again, [1 / 4] * 4)


def test_an_op_with_a_generator_is_left_to_pytorch():
    graph = torch.fx.Graph()
    arguments = {"generator": torch.Generator()}
    node = graph.call_function(torch.ops.aten.rand.generator, ([3],), arguments)
    node.meta["val"] = torch.empty(3)
    with pytest.raises(UnsupportedOperator, match="it has a generator"):
        Placement(graph, Options.given(None, {"fallback": False}))


def test_a_seeded_op_that_pytorch_runs_repeats_and_leaves_the_generator_alone():
    state = torch.get_rng_state()
    found = seeded(torch.ops.aten.rand.default, torch.tensor(5), [9])
    assert torch.equal(found, torch.rand(9, generator=torch.Generator().manual_seed(5)))
    assert torch.equal(torch.get_rng_state(), state)
