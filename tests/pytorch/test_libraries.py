"""Which ops stay with PyTorch's libraries: by their size, in pairs, and by their times."""

from types import SimpleNamespace

import pytest
import torch
import torch.nn.functional as F
from torch.utils.checkpoint import checkpoint

from support.compiled import assert_matches_eager, compiled
from support.graphs import partitions
from xdsl_nv.frontend.torch import trials
from xdsl_nv.frontend.torch.placement import UnsupportedOperator

aten = torch.ops.aten
LARGE = 'it is large, and "libraries" is True'


def ones(*shape):
    return torch.ones(shape, requires_grad=True)


def left_to_pytorch(function, *arguments, **options):
    found = partitions(function, *arguments, **options).values()
    return [
        (each.op.removeprefix("aten.").split(".")[0], each.reason)
        for one in found
        for each in one.fallbacks
    ]


def flash(x, **options):
    return aten._scaled_dot_product_flash_attention(x, x, x, 0.1, **options)[0]


def convolutions(x, weight):
    return F.conv2d(x, weight, stride=2), F.conv_transpose2d(x, weight, stride=2)


def test_a_convolution_is_large_by_its_products():
    """Transposed, this one makes four times as many."""
    found = left_to_pytorch(convolutions, ones(1, 32, 24, 24), ones(32, 32, 2, 2))
    assert found == [("convolution", LARGE), ("convolution_backward", LARGE)]


@pytest.mark.long
@pytest.mark.parametrize(
    ("length", "options", "count"),
    [(256, {}, 2), (16, {}, 0), (16, {"dynamic": True}, 2), (256, {"libraries": False}, 0)],
)
def test_attention_and_its_backward_go_by_one_size(length, options, count):
    found = left_to_pytorch(flash, ones(1, 2, length, 32), **options)
    assert [reason for _, reason in found] == [LARGE] * count


@pytest.mark.long
def test_a_checkpointed_attention_is_the_librarys_all_three_times():
    def attend(x):
        return checkpoint(flash, x, use_reentrant=False)

    *forwards, backward = left_to_pytorch(attend, ones(1, 2, 256, 32))
    assert (len(forwards), backward) == (2, ("_scaled_dot_product_flash_attention_backward", LARGE))


def test_a_backward_follows_a_forward_that_we_cannot_compile():
    found = left_to_pytorch(lambda x: flash(x, return_debug_mask=True), ones(1, 2, 4, 8))
    assert [reason for _, reason in found] == ["it returns its debug mask"] * 2


def test_a_seed_never_passes_between_us_and_pytorch():
    def forward(x):
        return aten._scaled_dot_product_efficient_attention(x, x, x, None, True, 0.1)

    def backward(x, rows, seed):
        op = aten._scaled_dot_product_efficient_attention_backward
        return op(x, x, x, x, None, x, rows, seed, seed, 0.1, [True] * 3 + [False])[0]

    x = torch.ones(1, 2, 32, 8)
    for function, *others in ((forward,), (backward, torch.ones(1, 2, 32), torch.tensor(0))):
        with pytest.raises(Exception, match="not traced together") as error:
            partitions(function, x, *others, fallback=False)
        assert isinstance(error.value.inner_exception, UnsupportedOperator)


def test_cpu_tensors_are_not_timed():
    x = torch.ones(128, 128)
    assert left_to_pytorch(lambda x: x @ x, x, autotune=True) == [("mm", LARGE)]


@pytest.fixture
def race(monkeypatch, tmp_path):
    """A pretended GPU. The trials run on the simulator, and take the `seconds` given here."""
    state = SimpleNamespace(name="A", target="sm_90", multiprocessors=132, seconds=None, trials=0)

    def seconds(gpu, device, calls):
        state.trials += 1
        return state.seconds

    monkeypatch.setenv("XDSL_NV_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(trials, "_gpu_of", lambda device: state)
    monkeypatch.setattr(trials, "_seconds", seconds)
    monkeypatch.setattr(trials, "_outcomes", {})
    return state


@pytest.mark.long
@pytest.mark.filterwarnings("ignore:xdsl_nv runs CPU tensors")
def test_the_faster_is_kept_for_each_gpu_and_class_of_sizes(race):
    def placed(rows):
        trials._outcomes.clear()
        x, weight = torch.ones(rows, 24), torch.ones(40, 24).T
        torch._dynamo.mark_dynamic(x, 0)
        return left_to_pytorch(lambda x, weight: x @ weight, x, weight, autotune=True)

    state, race.seconds = torch.get_rng_state(), [1.0, 2.0]
    assert (placed(20), race.trials) == ([], 1)
    assert torch.get_rng_state().equal(state)
    race.seconds, slower = [2.0, 1.0], [("mm", "it was timed, and PyTorch's library is faster")]
    assert (placed(30), race.trials) == ([], 1)
    assert (placed(50), race.trials) == (slower, 2)
    race.name = "B"
    assert (placed(20), race.trials) == (slower, 3)


@pytest.mark.long
@pytest.mark.filterwarnings("ignore:xdsl_nv runs CPU tensors")
def test_attention_is_timed_together_with_its_backward(race):
    x = ones(1, 2, 9, 8)
    torch._dynamo.mark_dynamic(x, 2)
    race.seconds = [1.0, 2.0]

    def attend(x):
        return F.scaled_dot_product_attention(x, x, x.sin(), is_causal=True)

    assert (left_to_pytorch(attend, x, autotune=True), race.trials) == ([], 1)
    race.name, race.seconds = "B", [2.0, 1.0]
    assert (len(left_to_pytorch(attend, x, autotune=True)), race.trials) == (2, 2)
    assert (len(left_to_pytorch(flash, x, autotune=True)), race.trials) == (2, 2)


@pytest.mark.long
def test_a_result_that_differs_is_not_taken(race, monkeypatch):
    def load_wrongly(programs):
        programs[0].function = lambda *_: torch.zeros(128, 128)

    monkeypatch.setattr(trials, "load_all", load_wrongly)
    with pytest.warns(UserWarning, match="our result differs"):
        found = left_to_pytorch(lambda x: x @ x, torch.ones(128, 128), autotune=True)
    assert ([op for op, _ in found], race.trials) == (["mm"], 0)


@pytest.mark.gpu
def test_timing_on_a_gpu():
    def layers(x, weight):
        y = F.conv2d(x, weight, padding=1)
        return F.scaled_dot_product_attention(y, y, y) @ y

    if not torch.cuda.is_available():
        pytest.skip("PyTorch is not built for CUDA")
    shapes = (4, 16, 64, 64), (16, 16, 3, 3)
    arguments = [(torch.randn(each) / 4).half().cuda().requires_grad_() for each in shapes]
    trials._outcomes.clear()
    state, ours = torch.cuda.get_rng_state(), compiled(layers, fallback=True, autotune=1)
    assert_matches_eager(layers, *arguments, ours=ours, atol=0.5, rtol=5e-2)
    assert len(trials._outcomes) >= 3
    assert "differs" not in trials._outcomes.values()
    assert torch.cuda.get_rng_state().equal(state)
