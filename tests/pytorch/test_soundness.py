"""Programs written against what the front end might wrongly assume, and random graphs."""

import random
import re

import pytest
import torch
from torch._subclasses import FakeTensorMode
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils._pytree import tree_leaves
from torch.utils.checkpoint import checkpoint

from support.compiled import assert_matches_eager, compiled, copied
from xdsl_nv.frontend.torch.backend import decompositions
from xdsl_nv.frontend.torch.options import Options
from xdsl_nv.frontend.torch.partition import Partition

pytestmark = pytest.mark.long
aten = torch.ops.aten


@torch.library.custom_op("soundness::negated", mutates_args=())
def negated(x: torch.Tensor) -> torch.Tensor:
    """An op that stays PyTorch's, whatever rules we come to have."""
    return -x.contiguous()


negated.register_fake(lambda x: x.new_empty(x.shape))
negated.register_autograd(lambda _, gradient: negated(gradient))


@pytest.fixture
def sizes_from_data():
    with torch._dynamo.config.patch(
        capture_scalar_outputs=True, capture_dynamic_output_shape_ops=True
    ):
        yield


# Numbers


def test_numbers_beyond_a_dtypes_range():
    def function(u, i, w):
        return (
            *(u < 300, u == -1, u + 300, u * -1, u // 300, 300 - u, u & -2, u**9),
            *(i >= -200, i - 200, i << 9, w < 2**40, w == 2**32, w * 2**33, w >> 40, w * 1e30),
        )

    assert_matches_eager(
        function,
        torch.tensor([0, 1, 44, 200, 255], dtype=torch.uint8),
        torch.tensor([-128, -1, 0, 44, 127], dtype=torch.int8),
        torch.tensor([-(2**31), -1, 0, 5, 2**31 - 1], dtype=torch.int32),
    )


def test_a_scale_without_dimensions_is_not_rounded_to_f16():
    x = torch.tensor([1e-3, -2e-4, 0, 0.5]).half()
    assert_matches_eager(lambda x, s: (x * s, x * 1024 / s), x, torch.tensor(65536.0))


@pytest.mark.parametrize("device", ["cpu", "ptx"])
def test_casts_to_fp8_overflow_as_in_eager_mode(device):
    def function(x):
        dtypes = torch.float8_e4m3fn, torch.float8_e5m2
        return [each.to(dtype).float() for each in (x, x.double(), x.half()) for dtype in dtypes]

    x = torch.tensor([1e5, -1e5, 460, 470, torch.inf, -torch.inf, torch.nan, 1e-9, 61440, 1e-3])
    assert_matches_eager(function, x, ours=compiled(function, device=device), rtol=0, atol=0)


def test_a_matmul_of_bytes_is_summed_in_32_bits():
    a = torch.arange(-128, 128).to(torch.int8).view(32, 8)
    assert_matches_eager(torch._int_mm, a, a.t().contiguous())


# Sizes


def test_a_number_that_is_dynamic_may_need_64_bits():
    def function(x, n):
        return x + x.shape[0] ** 4, x + n * n, x * (n % 7), x < n * 3

    ours = compiled(function, dynamic=True)
    for n in (70000, 2**31 + 5):
        assert_matches_eager(function, torch.arange(1000), n, ours=ours)


@pytest.mark.parametrize("select", [lambda x: x[x > 0], lambda x: x.unique()[1:]])
def test_a_size_from_data_that_tracing_took_for_another_is_checked(sizes_from_data, select):
    def function(x, y):
        return select(x) + y

    ours = compiled(function, dynamic=True, fallback=True)
    x, y = torch.tensor([0.0, 0, 0, 1, 2, 3]), torch.ones(3)
    assert_matches_eager(function, x, y, ours=ours)
    for other in ([0.0, 0, 4, 1, 2, 3], [0.0, 0, 0, 0, 2, 3]):
        with pytest.raises(RuntimeError, match=r"depends on data|Runtime assertion"):
            ours(torch.tensor(other), y)


def test_a_slice_may_end_at_a_number_from_the_data(sizes_from_data):
    def function(x, y, n):
        n = n.item()
        y[:n] += 1
        return (x * 2)[:n].sum(), x[n:] * 2, x[n] + 1

    ours = compiled(function)
    for n in (2, -2, 0, 1):
        assert_matches_eager(function, torch.arange(6.0), torch.ones(6), torch.tensor(n), ours=ours)


def test_a_size_from_data_may_be_0_or_1(sizes_from_data):
    def function(x):
        y = x[x[:, 0] > 0]
        return y.sum(0), y.cumsum(0), y.t() @ y, y.flip(0), torch.cat([y, x]), y.softmax(0)

    ours, x = compiled(function), torch.arange(1.0, 16).view(5, 3)
    for rows in (5, 1, 0):
        assert_matches_eager(function, torch.cat([x[:rows], -x[rows:]]), ours=ours, strides=False)


@torch.library.custom_op("soundness::odd_stride", mutates_args=())
def odd_stride(x: torch.Tensor) -> torch.Tensor:
    """Contiguous, as it says it will be, but with its own stride for the dimension of size 1."""
    return x.new_empty_strided((1, *x.shape), (2, x.shape[1], 1)).copy_(x)


odd_stride.register_fake(lambda x: x.new_empty(1, *x.shape))


def test_no_size_is_taken_from_the_stride_of_a_dimension_of_size_1():
    def function(x):
        return odd_stride(x).flatten() + 1

    ours = compiled(function, dynamic=True, fallback=True)
    assert_matches_eager(function, torch.arange(12.0).view(3, 4), ours=ours)


def test_the_median_of_nothing_is_nan_and_its_maximum_is_an_error(sizes_from_data):
    def median(x):
        return x[x > 0].median()

    ours, x = compiled(median), torch.tensor([3.0, 1, 2])
    for each in (x, -x):
        assert_matches_eager(median, each, ours=ours)
    with pytest.raises(Exception, match="at least one element"):
        compiled(lambda x: x[x > 0].max())(-x)


def indices(*shape):
    return torch.zeros(shape, dtype=torch.int64)


ones = torch.ones
MISFITS = [
    (torch.index_put, ones(5), [indices(3)], ones(2)),
    (torch.index_put, ones(5), [indices(3)], ones(2, 3)),
    (torch.index_put, ones(5, 5), [indices(3), indices(2)], ones(1)),
    (torch.index_put, ones(5), [indices(3), indices(3)], ones(3)),
    (torch.index_put, ones(5), [ones(3)], ones(3)),
    (torch.index_put, ones(5), [ones(1).bool()], ones(())),
    (torch.index_put, ones(5, 3), [ones(5).bool()], ones(5, 2)),
    (torch.index_add, ones(5, 3), 0, indices(3), ones(3, 2)),
    (torch.index_reduce, ones(5, 3), 0, indices(3), ones(2, 3), "prod"),
    (torch.index_select, ones(5), 0, indices(2, 2)),
    (torch.put, ones(5), indices(3), ones(2)),
    (torch.slice_scatter, ones(5), ones(3), 0, 0, 2),
    (torch.select_scatter, ones(5, 2), ones(2), 0, 7),
    (torch.diagonal_scatter, ones(3, 3), ones(2)),
    (torch.sort, ones(3), 2),
    (torch.mm, ones(2, 2), ones(2, 2).double()),
    (torch.bucketize, ones(3), ones(3, 3)),
]


@pytest.mark.filterwarnings("ignore:index_reduce")
@pytest.mark.parametrize("call", MISFITS, ids=lambda call: call[0].__name__)
def test_operands_that_tracing_lets_through_get_eagers_error(call):
    op, *arguments = call
    with pytest.raises((RuntimeError, IndexError)) as expected:
        op(*arguments)
    with pytest.raises(expected.type, match=re.escape(str(expected.value))):
        compiled(lambda *arguments: op(*arguments), fallback=True)(*arguments)


def test_dynamic_values_that_do_not_fit_their_indices_are_an_error():
    def function(x, i, values):
        x[i] = values

    ours, x, i = compiled(function, dynamic=True), torch.zeros(9), torch.tensor([4, 0, 2])
    with torch.fx.experimental._config.patch(use_duck_shape=False):
        assert_matches_eager(function, x, i, ones(3), ours=ours)
    for length in (2, 4):
        with pytest.raises(Exception, match="the values must have the shape"):
            ours(x, i, ones(length))
    assert not x.any()


# What only a GPU meets


def test_indices_from_the_cpu_are_moved_and_a_scalar_is_passed_as_a_number():
    def function(x, i, scale):
        return aten.index_put(x, [i], aten.index(x, [i]) * scale)

    with FakeTensorMode():
        arguments = torch.empty(4, device="cuda"), indices(2), ones(())
        graph = make_fx(function, decomposition_table=decompositions())(*arguments)
    partition = Partition(graph, Options(fallback=False))
    assert {str(each.device) for each in partition.programs} == {"cuda:0"}


@pytest.mark.parametrize("results", [slice(1, 2), slice(2)])
def test_the_fused_lstm_cell(results):
    def fused(x, h, c, w, u, b):
        return aten._thnn_fused_lstm_cell(x @ w.t(), h @ u.t(), c, b, b * 2)[results]

    def plain(x, h, c, w, u, b):
        return torch.lstm_cell(x, (h, c), w, u, b, b * 2)[results]

    torch.manual_seed(0)
    shapes = (2, 5), (2, 3), (2, 3), (12, 5), (12, 3), (12,)
    arguments = [torch.randn(shape, requires_grad=True) for shape in shapes]
    assert_matches_eager(plain, *arguments, ours=compiled(fused))


# The order of ops


@pytest.mark.parametrize("dynamic", [False, True])
def test_a_backward_computes_nothing_again_from_an_input_that_was_updated(dynamic):
    def function(w, a, b):
        y = (w * a.sin()).cos() * (b.t() * 2)
        a[0] += 1
        b.mul_(3)
        return y * a.exp()

    w, a, b = torch.linspace(-1, 1, 36).view(3, 3, 4).unbind()
    arguments = w.clone().requires_grad_(), a.clone(), b.t().repeat(1, 2)[:, ::2]
    assert_matches_eager(function, *arguments, ours=compiled(function, dynamic=dynamic))


def test_a_result_may_be_a_view_of_an_updated_input_with_gaps():
    def function(x, i, values):
        x[i] = values
        return x[:1].expand(x.shape), x.t()[x.shape[0] // 2 :]

    arguments = torch.arange(50.0).view(5, 10)[:, 1::2].t(), torch.tensor([2, 0]), -ones(2, 5)
    assert_matches_eager(function, *arguments, ours=compiled(function, dynamic=True))


def test_an_effect_without_a_result_comes_after_the_ops_before_it():
    events = []

    @torch.library.custom_op("soundness::mark", mutates_args=())
    def mark(number: int) -> None:
        events.append(float(watched[0]))

    mark.register_fake(lambda number: None)
    torch.fx.node.has_side_effect(torch.ops.soundness.mark.default)

    def function(x):
        x[0] += 1
        mark(0)

    compiled(function, fallback=True)(watched := torch.zeros(3))
    assert events == [1]


def test_a_backward_may_take_an_ops_results_far_apart():
    def block(x):
        variance, mean = torch.var_mean(x, 1, keepdim=True)
        return negated(negated(x * variance).sin() * mean).cos() * x.max(1, keepdim=True).values

    def function(x):
        return checkpoint(block, x, use_reentrant=False)

    x = torch.linspace(-1, 2, 12).view(3, 4).requires_grad_()
    assert_matches_eager(function, x, ours=compiled(function, fallback=True))


def test_a_long_chain_of_views():
    def function(x, i):
        x = x + 1
        for _ in range(300):
            x = x[1:].t()
        return x, x[i]

    assert_matches_eager(function, torch.arange(153.0 * 153).view(153, 153), torch.tensor([2, 0]))


# Random graphs. Every value is a matrix of small integers, so results are exact. Its shape is
# (n, n), which is dynamic for odd seeds.

VIEWS = [
    *("{a}.t()", "{a}[:]", "{a}[:1].expand(n, n)", "{a}[:, -1:].expand(n, n)", "big[1:, :-1]"),
    *("big[:-1, 1:].t()", "{a}.diagonal().expand(n, n)", "{a}.unsqueeze(1).select(1, 0)"),
]
VALUES = [
    *("{a} + {b}", "{a} - 2 * {b}", "torch.maximum({a}, {b} + 0.5).floor()", "{a}.clone()"),
    *("{a}.half().float()", "{a}.double().add({b}).float()", "{a}.t().contiguous()", "{a} * 1"),
    *("negated({a})", "negated({a}.half()).float()", "negated({a}) + {b}", "{a}.flip(0)"),
    *("{a} + {b}.sum(0)", "{a} - {b}.max(1, keepdim=True).values", "{a} + {b}.sum() % 5"),
    *("{a}[i]", "{a}[:, i].double().float()", "{a}.index_add(0, i, {b})", "{a} @ {b}.sign()"),
    *("torch.cat([{a}[2:], {b}[:2]])", "{a}.reshape(-1).roll(3).view(n, n)", "{a}.tril()"),
    *(
        "torch.where({a} > 0, {b}, n)",
        "{a}.cumsum(1)",
        "torch.zeros(n, n)",
        "{a} + torch.arange(n)",
    ),
    *("torch.nn.functional.pad({a}[1:, : n // 2], (n - n // 2, 0, 0, 1))", "{a}.repeat(2, 1)[::2]"),
]
UPDATES = [
    *("{w}.add_({a} + 1)", "{w}[1:].copy_({a}[:-1].clone())", "{w}[i[:2]] = {a}[i[1:3]]"),
    *("{w}[:, 0] = 7", "{w}.t()[-1] -= {a}.sum(0)", "{w}.copy_(negated({a}))", "{w}.clamp_(-4, 4)"),
    *("{w}.index_add_(1, i, {a}.clone())", "{w}[{a} > 0] = -3", "{w}.diagonal().neg_()"),
]


def random_graph(seed, is_training):
    """The function's text. In training its inputs are only read."""
    chance = random.Random(seed)
    values, writable = ["x", "y"], [] if is_training else ["x", "y", "big[1:, 1:]"]
    lines = ["def function(x, y, big, i):", "n = x.shape[0]"]
    for number in range(12):
        a, b = (chance.choice(values[-5:] if chance.random() < 0.7 else values) for _ in "ab")
        kind = chance.choices([VIEWS, VALUES, UPDATES], [2, 5, 3 * bool(writable)])[0]
        line = chance.choice(kind).format(a=a, b=b, w=writable and chance.choice(writable))
        if kind is not UPDATES:
            values.append(f"v{number}")
            writable += values[-1:] * (kind is VALUES)
        lines.append(line if kind is UPDATES else f"{values[-1]} = {line}")
    results = dict.fromkeys([*values[-3:], *chance.sample(values, 2)])
    return "\n    ".join([*lines, f"return {', '.join(results)}"])


def random_inputs(n, is_training):
    generator = torch.Generator().manual_seed(n)
    x, y, big = (
        torch.randint(-3, 4, shape, generator=generator).float()
        for shape in ((n, n), (n, 2 * n), (n + 1, n + 1))
    )
    tensors = [each.requires_grad_(is_training) for each in (x, y[:, 1::2].t(), big)]
    return *tensors, torch.randperm(n, generator=generator)


def sharing(function, arguments):
    """For each argument and result, the first that has the same memory."""
    arguments = [*map(copied, arguments)]
    tensors = tree_leaves((arguments, function(*arguments)))
    addresses = [each.untyped_storage().data_ptr() for each in tensors]
    return [*map(addresses.index, addresses)]


@pytest.mark.parametrize("seed", range(12))
def test_random_graphs(seed):
    is_dynamic, is_training = seed % 2 == 1, seed % 3 == 2
    exec(text := random_graph(seed, is_training), scope := {"torch": torch, "negated": negated})
    print(text)
    function = scope["function"]
    ours = compiled(function, dynamic=is_dynamic, fallback=True)
    for n in (5, 8) if is_dynamic else (5,):
        arguments = random_inputs(n, is_training)
        assert_matches_eager(function, *arguments, ours=ours, rtol=1e-4, atol=1e-3)
        assert sharing(ours, arguments) == sharing(function, arguments)
