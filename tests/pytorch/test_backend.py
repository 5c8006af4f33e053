"""The back end as a whole: options, fallbacks, views, strides, dynamic shapes and training."""

import subprocess
import sys

import pytest
import torch
import torch.nn.functional as F
from torch._dynamo.exc import BackendCompilerFailed
from torch._dynamo.utils import counters

from support.compiled import assert_matches_eager, assert_same, compiled
from xdsl_nv.runtime import compile_cubin, load

pytestmark = pytest.mark.sweep
long = pytest.mark.long


def randn(*shape, **options):
    return torch.randn(shape, generator=torch.Generator().manual_seed(sum(shape)), **options)


def block(x, weight, bias):
    return (x + F.gelu(F.linear(F.layer_norm(x, bias.shape), weight, bias))).log_softmax(-1)


def block_arguments(*batch):
    return [each.requires_grad_() for each in (randn(*batch, 12), randn(12, 12), randn(12))]


def test_training_matches_eager_at_every_size_with_one_compile():
    ours, before = compiled(block, dynamic=True), counters["stats"]["unique_graphs"]
    for batch in ((3, 5), (2, 7), (4, 4)):
        assert_matches_eager(block, *block_arguments(*batch), ours=ours)
    assert counters["stats"]["unique_graphs"] == before + 1


@long
def test_training_from_the_ptx():
    assert_matches_eager(block, *block_arguments(3, 5), ours=compiled(block, device="ptx"))


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs PyTorch built for CUDA")
@pytest.mark.parametrize("dynamic", [False, True])
def test_training_on_a_gpu_with_a_scalar_from_the_cpu(dynamic):
    def scaled(x, weight, bias, scale):
        return block(x, weight, bias) * (scale + 1)

    ours = compiled(scaled, dynamic)
    for batch in ((3, 5), (3, 5), (3, 5), (512, 64)):
        arguments = [each.detach().cuda().requires_grad_() for each in block_arguments(*batch)]
        assert_matches_eager(scaled, *arguments, randn(), ours=ours, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("dynamic", [False, pytest.param(True, marks=long)])
def test_strided_inputs_give_eagers_strides(dynamic):
    def function(image, gaps, repeated, turned):
        normed = F.group_norm(image, 2)
        return image + 1, normed, gaps.sum(1), gaps * 2, repeated * 2, turned.exp(), turned.clone()

    image = randn(2, 4, 3, 5).to(memory_format=torch.channels_last)
    arguments = (
        image,
        randn(7, 9)[1::2, ::3],
        randn(1, 4).expand(3, 4),
        randn(2, 3, 4).movedim(0, 2),
    )
    assert_matches_eager(function, *arguments, ours=compiled(function, dynamic))


def test_results_alias_as_in_eager_mode():
    def function(x):
        y = x + 1
        return x[1:], y, y.t()[::2], y.clone(), x.clone()

    of_input, base, view, copy, other = compiled(function)(x := torch.zeros(4, 6))
    x += 5
    base += 2
    assert [each.unique().tolist() for each in (of_input, view, copy, other)] == [
        [5],
        [3],
        [1],
        [0],
    ]


@pytest.mark.parametrize("dynamic", [False, pytest.param(True, marks=long)])
def test_updates_in_place_reach_the_inputs(dynamic):
    def function(x, y, gaps):
        old = x.clone()
        x.copy_(y.t())
        y.copy_(old.t())
        gaps[1:] += old.sum()
        return x * 2

    arguments = randn(4, 6), randn(4, 6, 1).squeeze(2).t() + 1, randn(9)[::2]
    assert_matches_eager(function, *arguments, ours=compiled(function, dynamic))


@long
def test_an_input_is_updated_beside_another_view_of_its_memory():
    def function(x):
        x += x.unfold(0, 3, 1).sum(0).sum() + x.as_strided((2, 2), (3, 1)).sum()
        return x + 1

    assert_matches_eager(function, randn(8))


@long
def test_a_result_that_needs_a_gradient_can_be_updated_in_place():
    ours = compiled(inner := lambda x: (x * 3).t() + 1)
    outer = lambda f: lambda x: f(x).mul_(2)  # noqa: E731
    assert_matches_eager(outer(inner), randn(3, 4, requires_grad=True), ours=outer(ours))


@long
def test_autocast_rounds_as_eager_mode_does():
    def function(x, weight, bias):
        with torch.autocast("cpu", torch.bfloat16):
            return F.linear(x, weight, bias).relu(), block(x, weight, bias)

    assert_matches_eager(function, *block_arguments(5), rtol=0.03, atol=0.1)


@long
@pytest.mark.parametrize("dynamic", [False, True])
def test_numbers_and_sizes_as_operands(dynamic):
    def function(x, scale, steps):
        rows, columns = x.shape
        ramp = torch.arange(rows * columns).view(rows, columns) % (columns - 1)
        return x * scale / columns**0.5 + ramp + steps, x[-(rows // 2) :], x.reshape(-1)[1::2] * 2

    ours = compiled(function, dynamic)
    for shape, scale, steps in (((5, 3), 0.5, 2), ((8, 7), 1.5, -3)):
        assert_matches_eager(function, randn(*shape), scale, steps, ours=ours)


@long
def test_the_branches_of_cond_are_compiled_too(tmp_path):
    def function(x):
        return torch.cond(x.sum() > 0, lambda x: x.sin(), lambda x: x * 2, (x,))

    ours = compiled(function, debug=tmp_path)
    for x in (torch.ones(5), -torch.ones(5)):
        assert_matches_eager(function, x, ours=ours)
    assert any("math.sin" in path.read_text() for path in tmp_path.glob("*/*.mlir"))


@long
def test_an_optimizer_step():
    def trained(compile):
        weights = [randn(4, 3, requires_grad=True), randn(5, requires_grad=True)]
        optimizer = torch.optim.AdamW(weights, lr=0.1, foreach=True)
        step = compile(optimizer.step)
        for _ in range(2):
            for weight in weights:
                weight.grad = weight.detach().sin()
            step()
        return weights

    torch.compiler.reset()
    ours = lambda f: torch.compile(f, backend="xdsl_nv", options={"fallback": False})  # noqa: E731
    assert_same(trained(ours), trained(lambda f: f))


def spectrum(x):
    return torch.fft.rfft(x.exp()).abs().sqrt()


def test_an_op_that_we_lack_runs_in_pytorch_and_debug_lists_it(tmp_path, capsys):
    ours = compiled(spectrum, fallback=True, debug=tmp_path)
    assert_matches_eager(spectrum, randn(2, 8), ours=ours)
    (folder,) = tmp_path.iterdir()
    first, second = (folder / "fallbacks.txt").read_text().splitlines()
    assert first.startswith("aten._fft_r2c.default: ")
    assert f"line {spectrum.__code__.co_firstlineno + 1}, in spectrum" in first
    assert second.startswith("aten.abs.default: it has torch.complex64")
    assert "in PyTorch: aten._fft_r2c.default, aten.abs.default" in capsys.readouterr().err

    (exponential,) = (path for path in folder.glob("*.mlir") if "math.exp" in path.read_text())
    assert_same(load(exponential, "cpu")["main"](x := randn(2, 8)), x.exp())
    assert len(cuda := [path.read_text() for path in folder.glob("*.cu")]) == 2
    assert all('extern "C" __global__' in text for text in cuda)
    assert compile_cubin(exponential)


def test_without_fallback_the_error_names_each_op_and_its_line():
    with pytest.raises(BackendCompilerFailed, match=r"(?s)_fft_r2c.*in spectrum.*aten\.abs"):
        compiled(spectrum)(randn(8))


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"options": {"falback": False}}, "no option 'falback'; it has .*fallback"),
        ({"options": {"fallback": "no"}}, "fallback must be True or False"),
        ({"options": {"device": "gpu"}}, "device must be .*cuda"),
        ({"options": {"device": "cuda"}}, "the tensors are on cpu"),
        ({"mode": "fast"}, "mode must be .*max-autotune"),
    ],
    ids=["name", "flag", "device", "other device", "mode"],
)
def test_a_wrong_option_is_refused(keywords, message):
    torch.compiler.reset()
    with pytest.raises(BackendCompilerFailed, match=message):
        torch.compile(lambda x: x + 1, backend="xdsl_nv", **keywords)(torch.ones(2))


@long
def test_a_new_process_finds_the_back_end_and_warns_once():
    code = """
import torch, warnings
warnings.simplefilter("always")
for f in (torch.sin, torch.cos):
    ours = torch.compile(lambda x: f(x).sum(), backend="xdsl_nv")
    ours(torch.ones(3, requires_grad=True)).backward()
"""
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert run.stderr.count("simulator, which is for checking results and is slow") == 1
