"""Ops that stand for a whole layer of `torch.nn`, and that PyTorch has no decomposition for."""

import math
from typing import Any

import torch
from torch.nn import functional

from ..linalg.types import computed_in
from .table import aten, rewrites

_PADDING_MASK = 1


@rewrites(aten._transformer_encoder_layer_fwd)
def encoder_layer(x: Any, width: int, heads: int, *arguments: Any) -> torch.Tensor:
    """What `nn.TransformerEncoderLayer` calls in inference."""
    qkv, projection = arguments[0:2], arguments[2:4]
    use_gelu, norm_first, eps = arguments[4:7]
    first_norm, second_norm, up, down = (arguments[n : n + 2] for n in range(7, 15, 2))

    def attention(x: Any) -> Any:
        packed = aten.unflatten(functional.linear(x, *qkv), -1, (3, heads, width // heads))
        attended = _masked_attention(packed.permute(2, 0, 3, 1, 4).unbind(), *arguments[15:])
        return functional.linear(attended.transpose(1, 2).flatten(2), *projection)

    def feed_forward(x: Any) -> Any:
        activation = functional.gelu if use_gelu else functional.relu
        return functional.linear(activation(functional.linear(x, *up)), *down)

    for block, (weight, bias) in ((attention, first_norm), (feed_forward, second_norm)):
        if norm_first:
            x = x + block(functional.layer_norm(x, (width,), weight, bias, eps))
        else:
            x = functional.layer_norm(x + block(x), (width,), weight, bias, eps)
    return x


def _masked_attention(qkv: Any, mask: Any = None, mask_type: int | None = None) -> Any:
    """Any element of the mask but zero hides its key, and a query that sees no key gives NaN."""
    if mask is None:
        return functional.scaled_dot_product_attention(*qkv)
    hidden = (mask[:, None, None] if mask_type == _PADDING_MASK else mask) != 0
    attended = functional.scaled_dot_product_attention(*qkv, attn_mask=~hidden)
    return attended.masked_fill(hidden.all(-1, keepdim=True), math.nan)


def _widened(x: Any) -> Any:
    return x.to(computed_in(x.dtype))


@rewrites(aten._weight_norm_interface_backward)
def weight_norm_backward(gradient: Any, v: Any, g: Any, norms: Any, dim: int) -> Any:
    """Of `v * g / norms`."""
    gradient, direction = _widened(gradient), _widened(v) / norms
    others = [axis for axis in range(v.dim()) if axis != dim]
    along = gradient * direction
    along = along.sum(others, keepdim=True) if others else along
    across = (gradient - direction * along) * (_widened(g) / norms)
    return across.to(v.dtype), along.to(g.dtype)


@rewrites(aten._thnn_fused_lstm_cell.default)
def lstm_cell(of_input: Any, of_hidden: Any, cell: Any, *biases: Any) -> Any:
    """What `nn.LSTMCell` calls on a GPU. The third result is the activated gates."""
    terms = [_widened(each) for each in (of_input, of_hidden, *biases) if each is not None]
    total: Any = sum(terms[1:], terms[0])
    i, f, g, o = total.unflatten(1, (4, -1)).unbind(1)
    i, f, g, o = gates = [i.sigmoid(), f.sigmoid(), g.tanh(), o.sigmoid()]
    new = f * _widened(cell) + i * g
    return tuple(each.to(cell.dtype) for each in (o * new.tanh(), new, torch.cat(gates, 1)))


@rewrites(aten._thnn_fused_lstm_cell_backward_impl.default)
def lstm_cell_backward(
    of_hidden: Any, of_new: Any, cell: Any, new: Any, gates: Any, has_bias: bool
) -> Any:
    if of_hidden is None and of_new is None:
        return None, None, None
    of_hidden, of_new = (0 if each is None else _widened(each) for each in (of_hidden, of_new))
    i, f, g, o = _widened(gates).unflatten(1, (4, -1)).unbind(1)
    squashed = _widened(new).tanh()
    of_new = of_new + of_hidden * o * (1 - squashed * squashed)
    parts: list[Any] = [
        of_new * g * i * (1 - i),
        of_new * _widened(cell) * f * (1 - f),
        of_new * i * (1 - g * g),
        of_hidden * squashed * o * (1 - o),
    ]
    of_gates = torch.cat(parts, 1).to(cell.dtype)
    return of_gates, (of_new * f).to(cell.dtype), of_gates.sum(0) if has_bias else None
