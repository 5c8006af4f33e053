"""Five models of `transformers` with random weights, for the tests and the benchmarks."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import torch
import transformers

Inputs = dict[str, torch.Tensor]


@dataclass(frozen=True)
class Scale:
    layers: int
    """A ResNet has as many stages, up to four, and as many blocks in each, up to two."""
    width: int
    heads: int
    vocabulary: int
    """Or the classes of images."""
    batch: int
    length: int
    """Of a text, or of an image's side."""


TINY = Scale(layers=1, width=32, heads=4, vocabulary=50, batch=2, length=12)
REAL = {
    "gpt2": Scale(layers=12, width=768, heads=12, vocabulary=50257, batch=8, length=1024),
    "llama": Scale(layers=16, width=2048, heads=32, vocabulary=32000, batch=2, length=1024),
    "bert": Scale(layers=12, width=768, heads=12, vocabulary=30522, batch=16, length=512),
    "vit": Scale(layers=12, width=768, heads=12, vocabulary=1000, batch=32, length=224),
    "resnet": Scale(layers=4, width=64, heads=1, vocabulary=1000, batch=64, length=224),
}
"""GPT-2 small, a Llama of 1.1 billion weights, BERT base, ViT-B/16 and ResNet-18."""
SHALLOW = {name: replace(scale, layers=2) for name, scale in REAL.items()}


def _encoder(scale: Scale) -> dict[str, Any]:
    return {
        "num_hidden_layers": scale.layers,
        "hidden_size": scale.width,
        "num_attention_heads": scale.heads,
        "intermediate_size": 4 * scale.width,
    }


def _text(scale: Scale) -> dict[str, Any]:
    return {
        "vocab_size": scale.vocabulary,
        "max_position_embeddings": max(scale.length, 64),
        "use_cache": False,
        "bos_token_id": 1,
        "eos_token_id": 2,
    }


# Dropout is off, since our random numbers are not eager's.
_NO_DROPOUT = {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0}


def _gpt2(scale: Scale, **options: Any) -> torch.nn.Module:
    sizes = {"n_layer": scale.layers, "n_embd": scale.width, "n_head": scale.heads}
    dropout = dict.fromkeys(("resid_pdrop", "embd_pdrop", "attn_pdrop"), 0.0)
    config = transformers.GPT2Config(**sizes, **_text(scale), **dropout, **options)
    model = transformers.GPT2LMHeadModel(config)
    # Otherwise it logs a warning that it takes this loss, which breaks the graph.
    model.loss_type = "ForCausalLM"
    return model


def _llama(scale: Scale, **options: Any) -> torch.nn.Module:
    groups = max(scale.heads // 4, 2)
    config = transformers.LlamaConfig(
        **_encoder(scale), **_text(scale), num_key_value_heads=groups, **options
    )
    return transformers.LlamaForCausalLM(config)


def _bert(scale: Scale, **options: Any) -> torch.nn.Module:
    config = transformers.BertConfig(**_encoder(scale), **_text(scale), **_NO_DROPOUT, **options)
    return transformers.BertForMaskedLM(config)


def _vit(scale: Scale, **options: Any) -> torch.nn.Module:
    image = {"image_size": scale.length, "patch_size": min(scale.length // 3, 16)}
    config = transformers.ViTConfig(
        **_encoder(scale), **image, **_NO_DROPOUT, num_labels=scale.vocabulary, **options
    )
    return transformers.ViTForImageClassification(config)


def _resnet(scale: Scale, **options: Any) -> torch.nn.Module:
    stages = range(min(scale.layers, 4))
    config = transformers.ResNetConfig(
        embedding_size=scale.width,
        hidden_sizes=[scale.width << stage for stage in stages],
        depths=[max(len(stages) // 2, 1) for _ in stages],
        num_labels=scale.vocabulary,
        **{"layer_type": "basic", **options},
    )
    return transformers.ResNetForImageClassification(config)


MODELS: dict[str, Callable[..., torch.nn.Module]] = {
    "gpt2": _gpt2,
    "llama": _llama,
    "bert": _bert,
    "vit": _vit,
    "resnet": _resnet,
}
"""Each takes a scale, and any more fields of its configuration."""


def inputs_for(name: str, scale: Scale, labels: bool = False, padded: bool = False) -> Inputs:
    """With `padded`, each text is a token shorter than the one before it."""
    batch, length = scale.batch, scale.length
    if name in ("vit", "resnet"):
        inputs = {"pixel_values": torch.randn(batch, 3, length, length)}
        return inputs | ({"labels": torch.randint(scale.vocabulary, (batch,))} if labels else {})
    inputs = {"input_ids": torch.randint(scale.vocabulary, (batch, length))}
    is_token = torch.arange(length) < length - padded * torch.arange(batch)[:, None]
    if padded:
        inputs["attention_mask"] = is_token.long()
    if labels:
        inputs["labels"] = inputs["input_ids"].where(is_token, -100)
    return inputs


@dataclass(frozen=True)
class Workload:
    """Inference with weights in bf16, or a forward and a backward under bf16 autocast."""

    model: torch.nn.Module
    inputs: Inputs

    @classmethod
    def of(cls, name: str, scale: Scale, trains: bool, device: str = "cpu") -> "Workload":
        torch.manual_seed(0)
        with torch.device(device):
            model, inputs = MODELS[name](scale), inputs_for(name, scale, labels=trains)
        dtype = torch.float32 if trains else torch.bfloat16
        # This is how a GPU's convolutions reach the tensor cores without a transposition.
        form = {"dtype": dtype, "memory_format": torch.channels_last}
        inputs = {key: each.to(**form) if each.ndim == 4 else each for key, each in inputs.items()}
        return cls(model.to(**form).train(trains), inputs)

    def step(self, forward: Callable[..., Any]) -> list[torch.Tensor]:
        """Takes the model, compiled or not. Gives the logits, or else the gradients."""
        if not self.model.training:
            with torch.no_grad():
                return [forward(**self.inputs).logits]
        weights = [*self.model.parameters()]
        with torch.autocast(weights[0].device.type, torch.bfloat16):
            loss = forward(**self.inputs).loss
        return [*torch.autograd.grad(loss, weights)]
