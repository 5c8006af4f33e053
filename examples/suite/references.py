"""What the suite's kernels compute, in NumPy and in f64."""

import math

import numpy as np

Array = np.ndarray


def bias_gelu(x: Array, bias: Array) -> Array:
    # The sum is a bf16, so it has few distinct values.
    values, places = np.unique((x + bias).astype(float), return_inverse=True)
    gelu = [value / 2 * math.erfc(-value / math.sqrt(2)) for value in values]
    return np.array(gelu)[places].reshape(x.shape)


def swiglu(gate: Array, up: Array) -> Array:
    return gate.astype(float) / (1 + np.exp(-gate.astype(float))) * up.astype(float)


def rope(x: Array, position: Array, cos: Array, sin: Array) -> Array:
    first, second = np.split(x.astype(float), 2, axis=2)
    turned = (first + 1j * second) * (cos + 1j * sin)[position, None]
    return np.concatenate([turned.real, turned.imag], axis=2)


def softmax(x: Array) -> Array:
    weights = np.exp(x.astype(float))
    return weights / weights.sum(1, keepdims=True)


def residual_rms_norm(
    x: Array, residual: Array, weight: Array, epsilon: float
) -> tuple[Array, ...]:
    total = (x + residual).astype(float)
    deviation = np.sqrt((total**2).mean(1, keepdims=True) + epsilon)
    return total, total / deviation * weight.astype(float)


def layer_norm(x: Array, weight: Array, bias: Array, epsilon: float) -> Array:
    centred = x - x.mean(1, float, keepdims=True)
    return centred / np.sqrt(centred.var(1, keepdims=True) + epsilon) * weight + bias


def layer_norm_backward(
    dy: Array, x: Array, weight: Array, mean: Array, rstd: Array
) -> tuple[Array, ...]:
    unit, g = (x.astype(float) - mean[:, None]) * rstd[:, None], dy.astype(float) * weight
    fitted = g.mean(1, keepdims=True) + unit * (g * unit).mean(1, keepdims=True)
    return (g - fitted) * rstd[:, None], (dy * unit).sum(0), dy.sum(0, float)


def cross_entropy(logits: Array, target: Array) -> Array:
    return -np.log(softmax(logits)[np.arange(len(target)), target])


def stencil(u: Array) -> Array:
    wide = u.astype(float)
    around = sum(np.roll(wide, step, axis) for step in (-1, 1) for axis in range(3))
    return (around - 6 * wide)[1:-1, 1:-1, 1:-1]
