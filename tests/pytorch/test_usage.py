"""What users do around `torch.compile`: training loops, stock layers, odd calls and mistakes."""

import copy
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch._dynamo.exc import BackendCompilerFailed
from torch.autograd import forward_ad
from torch.testing._internal.two_tensor import TwoTensor

from support.compiled import assert_matches_eager, assert_same, compiled
from xdsl_nv.frontend import language as nv
from xdsl_nv.runtime import KernelFault

pytestmark = [pytest.mark.sweep, pytest.mark.filterwarnings("ignore:xdsl_nv runs CPU tensors")]
long = pytest.mark.long


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@nv.kernel
def scale(x, y, factor):
    for i in nv.range(x.shape[0], bind="BIDx"):
        y[i] = x[i] * factor


def with_breaks(function):
    return torch.compile(function, backend="xdsl_nv", options={"fallback": False})


@long
def test_a_training_loop_with_a_schedule_follows_eager_mode():
    def loss(model, x, y):
        return F.cross_entropy(model(x), y, label_smoothing=0.1, ignore_index=1)

    def step(model, optimizer):
        nn.utils.clip_grad_norm_(model.parameters(), 0.1)
        optimizer.step()

    def trained(model, loss, step):
        optimizer = torch.optim.AdamW(model.parameters(), lr=0.01, eps=1e-3)
        schedule = torch.optim.lr_scheduler.StepLR(optimizer, 1, 0.5)
        for batches in data:
            for x in batches:
                loss(model, x, labels).backward()
            step(model, optimizer)
            optimizer.zero_grad()
            schedule.step()
        with torch.inference_mode():
            return model.state_dict(), loss(model.eval(), data[0, 0], labels)

    torch.compiler.reset()
    data, labels = torch.randn(3, 2, 5, 6), torch.tensor([0, 1, 2, 2, 0])
    model = nn.Sequential(nn.Linear(6, 3, bias=False), nn.BatchNorm1d(3))
    expected = trained(copy.deepcopy(model), loss, step)
    assert_same(trained(model, with_breaks(loss), with_breaks(step)), expected)


@long
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_updates_with_a_factor_compile(dtype):
    def function(x, y, z, factor):
        return x.addcmul_(y, z, value=0.5), y.addcdiv_(z, z + 1, value=-2), z.add_(x, alpha=factor)

    x, y, z = (torch.randint(1, 8, (5,)).to(dtype) for _ in range(3))
    assert_matches_eager(function, x, y + 20, z, torch.tensor(0.25))


@long
@pytest.mark.parametrize(
    ("layer", "masks", "dynamic"),
    [
        ({}, (), False),
        ({"norm_first": True, "activation": "gelu"}, ("src_key_padding_mask",), True),
        ({}, ("src_mask", "src_key_padding_mask"), False),
    ],
    ids=["plain", "padded", "both masks"],
)
def test_an_encoder_layer_compiles_in_inference(layer, masks, dynamic):
    model = nn.TransformerEncoderLayer(8, 2, 12, batch_first=True, **layer).eval()
    for parameter in model.parameters():
        nn.init.normal_(parameter, std=0.5)
    given = {
        "src_mask": nn.Transformer.generate_square_subsequent_mask(5) != 0,
        "src_key_padding_mask": torch.arange(5) >= torch.tensor([[5], [2], [0]]),
    }
    x, keywords = torch.randn(3, 5, 8), {name: given[name] for name in masks}
    with torch.no_grad():
        assert_same(compiled(model, dynamic)(x, **keywords), model(x, **keywords))


@long
def test_weight_norm_trains():
    def function(v, g, h, w):
        return torch._weight_norm(v, g, 0), torch._weight_norm(w, h, 2)

    shapes = (3, 4), (3, 1), (1, 1, 4), (2, 3, 4)
    assert_matches_eager(function, *(torch.randn(each, requires_grad=True) for each in shapes))


@long
def test_a_gradient_may_have_no_elements_in_memory():
    ours, x = compiled(lambda x: x * 2), torch.ones(1, requires_grad=True)
    negated = torch.tensor([3j]).conj().imag
    assert negated.is_neg()
    assert torch.autograd.grad(ours(x), x, negated)[0].item() == -6
    assert torch.autograd.grad(ours(x).sgn(), x)[0].item() == 0


def updated(x, y):
    return x.add_(1) * y


@long
def test_inputs_may_overlap_only_in_a_later_call():
    ours = compiled(updated, fallback=True)
    ours(torch.randn(4), torch.randn(4))
    found, expected = torch.arange(8.0), torch.arange(8.0)
    assert_same(ours(found[:4], found[4:]), updated(expected[:4], expected[4:]))
    with pytest.warns(UserWarning, match="overlaps another"):
        assert_same(ours(found[:4], found[2:6]), updated(expected[:4], expected[2:6]))
    assert_same(found, expected)


@long
def test_a_new_overlap_is_refused_without_fallback():
    ours, x = compiled(updated), torch.zeros(8)
    ours(x[:4], x[4:])
    with pytest.raises(NotImplementedError, match=r"overlaps another.*pass a clone"):
        ours(x[:4], x[2:6])
    assert x.tolist() == [1] * 4 + [0] * 4


@long
def test_an_overlap_that_was_traced_is_compiled():
    ours, found, expected = compiled(updated), torch.arange(8.0), torch.arange(8.0)
    for _ in range(2):
        assert_same(ours(found[:4], found[2:6]), updated(expected[:4], expected[2:6]))


@long
def test_a_tangent_is_not_dropped():
    ours, x, tangent = compiled(lambda x: x.sin(), fallback=True), torch.randn(3), torch.randn(3)
    with forward_ad.dual_level(), pytest.warns(UserWarning, match="tangent"):
        found = forward_ad.unpack_dual(ours(forward_ad.make_dual(x, tangent)))
    assert_same(tuple(found), (x.sin(), x.cos() * tangent))


@long
def test_a_fault_names_the_users_line_and_its_program(tmp_path):
    def function(x, rows, labels):
        picked = x[rows].sin()
        return F.cross_entropy(picked, labels)

    ours, good, bad = compiled(function, debug=tmp_path / "é 日本"), [1], [4]
    for line, indices in enumerate(
        [(bad, good), (good, bad)], function.__code__.co_firstlineno + 1
    ):
        with pytest.raises(KernelFault, match="index is out of range") as fault:
            ours(torch.ones(4, 3), *map(torch.tensor, indices))
        (program,) = tmp_path.glob("é 日本/*/*.mlir")
        op, file = fault.value.__notes__
        assert f"line {line}, in function" in op
        assert program.name in file


@pytest.mark.parametrize(
    ("name", "value"),
    [("tf32", "no"), ("variants", 7), ("debug", 3), ("debug", __file__), ("arch", 90)],
    ids=["tf32", "variants", "debug", "debug to a file", "arch"],
)
def test_a_wrong_value_names_its_option(name, value):
    with pytest.raises(BackendCompilerFailed, match=f"xdsl_nv: (the option )?{name} (must|needs)"):
        compiled(lambda x: x + 1, **{name: value})(torch.ones(2))


@long
def test_a_kernel_of_ours_runs_between_programs():
    def function(x, factor):
        y = torch.zeros(2, x.shape[0])
        scale(x.sin(), y[1], factor)
        return y + 1

    ours = compiled(function, dynamic=True)
    for size, factor in (4, 2.0), (7, 0.1):
        x = torch.randn(size)
        assert_same(ours(x, factor), torch.stack([torch.zeros(size), x.sin() * factor]) + 1)


@long
def test_threads_share_a_compiled_function():
    ours = compiled(lambda x: x.softmax(0), dynamic=True)
    rows = [torch.randn(50 + 37 * number) for number in range(16)]
    with ThreadPoolExecutor(4) as pool:
        assert_same([*pool.map(ours, rows)], [row.softmax(0) for row in rows])


@long
def test_function_transforms_compile():
    def loss(weight, x):
        return (x @ weight).tanh().sum()

    def function(weight, x):
        per_sample = torch.vmap(torch.func.grad(loss), (None, 0))(weight, x)
        return per_sample, torch.func.jvp(lambda each: loss(each, x), (weight,), (weight,))

    assert_matches_eager(function, torch.randn(4, 3), torch.randn(5, 4))


@long
def test_a_tensor_subclass_is_updated():
    x, y = torch.randn(2, 4)
    pair = TwoTensor(x.clone(), y.clone())
    found = compiled(updated)(pair, torch.full((4,), 2.0))
    assert_same((pair.a, pair.b, found.a, found.b), (x + 1, y + 1, 2 * x + 2, 2 * y + 2))
