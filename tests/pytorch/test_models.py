"""Models of transformers beside eager mode, and the example and benchmarks that use them."""

from copy import deepcopy
from dataclasses import replace

import pytest
import torch

from support.compiled import assert_same, compiled

long = pytest.mark.long
on_both = pytest.mark.parametrize(
    "place", [pytest.param("cpu", marks=long), pytest.param("cuda", marks=pytest.mark.gpu)]
)
IMAGES = {"vit": {"length": 12}, "resnet": {"length": 32, "width": 8, "layers": 2}}


@pytest.fixture
def models(monkeypatch):
    pytest.importorskip("transformers")
    from examples.pytorch import models

    torch.manual_seed(0)
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    return models


def scale_of(models, name, **changes):
    return replace(models.TINY, **IMAGES.get(name, {}) | changes)


def built(models, name, scale, **config):
    """No bias or scale stays at 0 or 1, and the weights are so large that attention varies."""
    model = models.MODELS[name](scale, **config)
    with torch.no_grad():
        for each in (*model.parameters(), *(model.buffers() if name == "resnet" else ())):
            if each.is_floating_point():
                each += 0.1 * torch.randn_like(each) * min(1, (32 / scale.width) ** 0.5)
    return model


def outcome(model, forward, inputs, dtype=None):
    """Outputs, gradients and buffers by name. With a dtype, the forward is under autocast."""
    weights, place = dict(model.named_parameters()), model.device.type
    with torch.set_grad_enabled(model.training), torch.autocast(place, dtype, dtype is not None):
        outputs = dict(forward(**inputs))
    gradients = {}
    if model.training:
        found = torch.autograd.grad(outputs["loss"], [*weights.values()])
        gradients = dict(zip(weights, found, strict=True))
    return outputs, gradients, dict(model.named_buffers())


class Pair:
    """A model, and a compiled copy."""

    def __init__(self, model, **options):
        self.eager, self.own = model, deepcopy(model)
        self.forward = compiled(self.own, **options)

    def outcomes(self, inputs, dtype=None):
        inputs = {key: each.to(self.own.device) for key, each in inputs.items()}
        pairs = (self.own, self.forward), (self.eager, self.eager)
        return [outcome(*pair, inputs, dtype) for pair in pairs]

    def assert_agrees(self, inputs):
        (outputs, gradients, buffers), expected = self.outcomes(inputs)
        assert_same((outputs, buffers), expected[::2], rtol=1e-4, atol=2e-5)
        assert gradients.keys() == expected[1].keys()
        for key, wanted in expected[1].items():
            # Some are zero but for rounding, as that of the keys' bias is.
            assert (gradients[key] - wanted).norm() <= 1e-4 * wanted.norm() + 1e-6, key


@long
def test_gpt2_gives_eagers_logits(models):
    model = built(models, "gpt2", models.TINY).eval()
    Pair(model).assert_agrees(models.inputs_for("gpt2", models.TINY))


@on_both
@pytest.mark.parametrize(
    ("name", "attention", "padded"),
    [
        ("gpt2", "eager", True),
        ("llama", "sdpa", False),
        ("bert", "sdpa", True),
        ("vit", "sdpa", False),
        ("resnet", "eager", False),
    ],
)
def test_training_gives_eagers_loss_gradients_and_statistics(
    models, place, name, attention, padded
):
    scale = scale_of(models, name, layers=2)
    model = built(models, name, scale, attn_implementation=attention).to(place).train()
    Pair(model).assert_agrees(models.inputs_for(name, scale, labels=True, padded=padded))


@on_both
@pytest.mark.parametrize(
    ("name", "attention"),
    [("llama", "sdpa"), ("bert", "eager"), ("vit", "eager"), ("resnet", "eager")],
)
def test_inference_gives_eagers_logits(models, place, name, attention):
    scale = scale_of(models, name)
    config = {"layer_type": "bottleneck"} if name == "resnet" else {}
    model = built(models, name, scale, attn_implementation=attention, **config).to(place).eval()
    Pair(model).assert_agrees(models.inputs_for(name, scale, padded=True))


@on_both
@pytest.mark.parametrize("name", ["gpt2", "vit"])
def test_under_autocast_it_is_as_near_to_f32_as_eager_mode(models, place, name):
    scale = scale_of(models, name)
    model = built(models, name, scale).to(place).train()
    inputs = {key: x.to(place) for key, x in models.inputs_for(name, scale, labels=True).items()}
    exact, ours, eager = (
        {"logits": outputs["logits"], **gradients}
        for outputs, gradients, _ in (
            outcome(model, model, inputs),
            *Pair(model).outcomes(inputs, torch.bfloat16),
        )
    )
    assert ours["logits"].dtype is torch.bfloat16
    for key, wanted in exact.items():
        own, theirs = ((each[key] - wanted).norm() for each in (ours, eager))
        assert ours[key].dtype is eager[key].dtype
        assert own <= 2 * theirs + 2**-8 * wanted.norm() + 1e-4, key


@on_both
@pytest.mark.parametrize(("name", "trains"), [("llama", True), ("gpt2", False)])
def test_another_batch_and_length_compile_nothing(models, place, name, trains):
    pair = Pair(built(models, name, models.TINY).to(place).train(trains), dynamic=True)
    for stance, batch, length in ("default", 3, 11), ("fail_on_recompile", 5, 18):
        scale = replace(models.TINY, batch=batch, length=length)
        with torch.compiler.set_stance(stance):
            pair.assert_agrees(models.inputs_for(name, scale, labels=trains, padded=True))


@on_both
def test_a_resnet_trains_in_channels_last(models, place):
    scale = scale_of(models, "resnet", layers=1)
    model = built(models, "resnet", scale).to(place, memory_format=torch.channels_last).train()
    inputs = models.inputs_for("resnet", scale, labels=True)
    inputs["pixel_values"] = inputs["pixel_values"].contiguous(memory_format=torch.channels_last)
    Pair(model).assert_agrees(inputs)


@on_both
def test_by_default_pytorch_takes_the_large_matmuls_and_nothing_else(models, place, tmp_path):
    scale = replace(models.TINY, width=128, length=64)
    model = built(models, "gpt2", scale).to(place).train()
    pair = Pair(model, fallback=True, debug=tmp_path)
    pair.assert_agrees(models.inputs_for("gpt2", scale, labels=True))
    forward, backward = (path.read_text() for path in sorted(tmp_path.glob("*/fallbacks.txt")))
    assert "aten.addmm" in forward
    assert "aten.mm" in backward
    assert all("it is large" in line for line in (forward + backward).splitlines())


@long
def test_llama_runs_from_its_ptx(models):
    model = built(models, "llama", models.TINY, attn_implementation="eager").eval()
    Pair(model, device="ptx").assert_agrees(models.inputs_for("llama", models.TINY, labels=True))


@long
def test_the_example_generates_eagers_tokens_without_compiling_for_each(capsys):
    from examples.pytorch import generate

    torch.compiler.reset()
    with torch._dynamo.config.patch(recompile_limit=2):
        generate.main("A compiler is", tokens=4)
    text, verdict = capsys.readouterr().out.rstrip().rsplit("\n", 1)
    assert text.startswith("A compiler is ")
    assert verdict.startswith("These are eager mode's tokens")


@long
def test_the_benchmark_counts_alike_with_the_cache_and_without(models):
    from benchmarks.torch_models import cold_and_cached

    cold, cached = cold_and_cached("gpt2", replace(models.TINY, width=256, length=64), False, {})
    for key in ("launches", "in_pytorch", "eager", "spills"):
        assert cold[key] == cached[key]
    # A layer's attention and four matmuls are large enough for PyTorch, and the rest is fused.
    assert cold["in_pytorch"] == 5
    assert 0 < cold["launches"] + cold["in_pytorch"] < cold["eager"]


@long
def test_the_gpu_benchmark_runs_all_but_its_timer(models):
    from benchmarks.gpu import BENCHMARKS
    from benchmarks.gpu_torch_models import COMPILERS, compare

    def timer(steps):
        assert all(len(step()) == len([*workload.model.parameters()]) for step in steps.values())
        return dict.fromkeys(steps, 1.0)

    assert all(f"models/{name}_training" in BENCHMARKS for name in models.REAL)
    workload = models.Workload.of("gpt2", models.TINY, trains=True)
    figures = compare(workload, timer)
    assert [*figures["seconds"]] == ["eager", *COMPILERS]
    assert [*figures["compile_seconds"]] == [*COMPILERS]

    def negating(module, inputs):
        return lambda *arguments: [-each for each in module(*arguments)]

    with pytest.raises(AssertionError, match="wrong differs from eager mode"):
        compare(workload, timer, {"wrong": {"backend": negating}})


@long
def test_a_weight_may_start_at_any_byte_as_in_a_mapped_file():
    weight = torch.frombuffer(bytearray(41), dtype=torch.float32, offset=1).copy_(torch.randn(10))
    assert weight.data_ptr() % 4
    assert_same(compiled(lambda x: x * 2)(weight), weight * 2)
