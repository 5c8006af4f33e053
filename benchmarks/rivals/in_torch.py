"""The cases of examples/suite in PyTorch, for torch.compile. Each takes the inputs alone."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional


def rope(x: Tensor, position: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    (a, b), c, s = x.float().chunk(2, dim=2), cos[position, None], sin[position, None]
    return torch.cat([a * c - b * s, b * c + a * s], dim=2).to(x.dtype)


def residual_rms_norm(
    x: Tensor, residual: Tensor, weight: Tensor, epsilon: float
) -> tuple[Tensor, ...]:
    total = x + residual
    return total, functional.rms_norm(total, weight.shape, weight, epsilon)


def layer_norm_backward(
    dy: Tensor, x: Tensor, weight: Tensor, mean: Tensor, rstd: Tensor
) -> tuple[Tensor, ...]:
    saved, wanted = (mean[:, None], rstd[:, None]), [True] * 3
    # Of the bias, only the shape matters.
    backward = torch.ops.aten.native_layer_norm_backward
    return tuple(backward(dy, x, weight.shape, *saved, weight, weight, wanted))


def stencil(u: Tensor) -> Tensor:
    around = u[:-2, 1:-1, 1:-1] + u[2:, 1:-1, 1:-1] + u[1:-1, :-2, 1:-1] + u[1:-1, 2:, 1:-1]
    return around + u[1:-1, 1:-1, :-2] + u[1:-1, 1:-1, 2:] - 6 * u[1:-1, 1:-1, 1:-1]


def cross_entropy(logits: Tensor, target: Tensor) -> Tensor:
    return functional.cross_entropy(logits.float(), target.long(), reduction="none")


def _step(exponents: Tensor, unit: float) -> Tensor:
    return (exponents << 23).clamp(min=1 << 22).view(torch.float32)[:, None] * unit


def mxfp8_quantize(x: Tensor, unit: float) -> tuple[Tensor, ...]:
    blocks = x.float().view(-1, 32)
    exponents = ((blocks.abs().amax(1) / (448 * unit)).view(torch.int32) + 0x7FFFFF) >> 23
    codes = (blocks / _step(exponents, unit)).clamp(-448, 448).to(torch.float8_e4m3fn)
    return codes.view(-1), exponents.to(torch.uint8).view(torch.float8_e8m0fnu)


def mxfp8_dequantize(codes: Tensor, scales: Tensor, unit: float) -> Tensor:
    steps = _step(scales.view(torch.uint8).int(), unit)
    return (codes.float().view(-1, 32) * steps).bfloat16().view(-1)


def int4_dequantize(codes: Tensor, scales: Tensor, unit: float) -> Tensor:
    pairs = codes.view(torch.int8)
    values = torch.stack([(pairs << 4) >> 4, pairs >> 4], dim=1).view(len(scales), -1)
    return (values.float() * (scales.float()[:, None] * unit)).half().view(-1)


# PyTorch has no cast to or from fp4 and fp6.
IN_TORCH: dict[str, Callable[..., Tensor | tuple[Tensor, ...]]] = {
    "bias_gelu": lambda x, bias: functional.gelu(x + bias),
    "swiglu": lambda gate, up: (functional.silu(gate.float()) * up).to(gate.dtype),
    **{f"softmax_{cols}": lambda x: x.softmax(1) for cols in (128, 4096, 131072)},
    "layer_norm": lambda x, weight, *rest: functional.layer_norm(x, weight.shape, weight, *rest),
    **{f"cross_entropy_{cols}": cross_entropy for cols in (50257, 32000)},
    "column_sums": lambda x: x.sum(0),
    "sum_all": lambda x: x.sum(),
    "argmax": lambda x: x.argmax(1).int(),
    "transpose": lambda x: x.T.contiguous(),
    "permute_heads": lambda x: x.transpose(1, 2).contiguous(),
    **{each.__name__: each for each in (rope, residual_rms_norm, layer_norm_backward, stencil)},
    **{each.__name__: each for each in (mxfp8_quantize, mxfp8_dequantize, int4_dequantize)},
}
