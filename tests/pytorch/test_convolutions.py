"""Convolutions and their gradients, against eager mode."""

import random

import pytest
import torch
import torch.nn.functional as F

from support.compiled import assert_matches_eager, compiled
from support.graphs import launched_dots, partitions

pytestmark = pytest.mark.sweep

CLOSE = {"atol": 1e-4, "rtol": 1e-4}


def normal(*shape, dtype=torch.float32):
    generator = torch.Generator().manual_seed(sum(shape))
    return torch.randn(shape, generator=generator).to(dtype).requires_grad_()


def whole(*shape, dtype, channels_last=False):
    """Of -1, 0 and 1, so that sums are exact in any order."""
    x = (normal(*shape) / 2).detach().round().clamp(-1, 1).to(dtype)
    return (x.to(memory_format=torch.channels_last) if channels_last else x).requires_grad_()


def random_case(rng):
    rank, groups, is_transposed = rng.choice([1, 2, 2, 3]), rng.randint(1, 3), rng.random() < 0.5
    size, stride, dilation = ([rng.randint(1, n) for _ in range(rank)] for n in (4, 3, 2))
    padding = [rng.randint(0, 3) for _ in range(rank)]
    extra = [
        rng.randrange(max(each)) * is_transposed for each in zip(stride, dilation, strict=True)
    ]
    lengths = [rng.randint(7, 9) for _ in range(rank)]
    inner, outer = rng.randint(1, 2), rng.randint(1, 2)
    x = normal(rng.randint(1, 2), groups * inner, *lengths)
    weight = normal(*((groups * inner, outer) if is_transposed else (groups * outer, inner)), *size)
    bias = normal(groups * outer) if rng.random() < 0.5 else None
    return (x, weight, bias), (stride, padding, dilation, is_transposed, extra, groups)


@pytest.mark.long
@pytest.mark.parametrize("seed", range(3))
def test_random_convolutions(seed):
    rng = random.Random(seed)
    tensors, options = zip(*(random_case(rng) for _ in range(6)), strict=True)

    def convolve(*tensors):
        return [torch.convolution(*a, *b) for a, b in zip(tensors, options, strict=True)]

    assert_matches_eager(convolve, *tensors, **CLOSE)


@pytest.mark.long
def test_any_sizes_with_one_compile():
    def convolve(x, weight, stride):
        y = F.conv2d(x, weight, stride=2, padding=1, groups=2)
        return F.conv_transpose2d(y, weight, stride=2, groups=2), F.conv2d(
            x, weight, None, stride, groups=2
        )

    ours = compiled(convolve, dynamic=True)
    assert_matches_eager(convolve, normal(7, 4, 11, 12), normal(6, 2, 3, 5), 3, ours=ours, **CLOSE)
    with torch.compiler.set_stance("fail_on_recompile"):
        x, weight = normal(2, 6, 14, 13), normal(8, 3, 4, 2)
        assert_matches_eager(convolve, x, weight, 4, ours=ours, **CLOSE)


@pytest.mark.long
def test_empty_batches_integers_doubles_and_infinities():
    def convolve(empty, weight, integers, spike):
        spread = F.conv_transpose1d(spike, weight.detach().double(), stride=2)
        return F.conv1d(empty, weight), F.conv1d(integers, integers[..., :2], padding=1), spread

    spike = normal(1, 2, 5, dtype=torch.float64).detach()
    spike[0, 0, 2] = torch.inf
    integers = torch.arange(-9, 9).view(2, 3, 3) * (1 << 26)
    assert_matches_eager(convolve, normal(0, 2, 5), normal(2, 2, 3), integers, spike)


def strided(x, weight):
    return F.conv2d(x, weight, stride=2, padding=1)


@pytest.mark.long
@pytest.mark.parametrize(
    ("dtype", "channels", "channels_last"),
    [(torch.float16, 32, True), (torch.bfloat16, 24, False), (torch.float16, 19, False)],
)
def test_large_ones_and_both_gradients_use_tensor_cores(dtype, channels, channels_last):
    x = whole(2, channels, 29, 30, dtype=dtype, channels_last=channels_last)
    weight = whole(32, channels, 3, 3, dtype=dtype, channels_last=channels_last)
    name = "f16" if dtype is torch.float16 else "bf16"
    found = partitions(strided, x, weight, fallback=False)
    forward, backward = (launched_dots(found[kind]) for kind in ("forward", "backward"))
    assert [*filter(None, forward)] == [[name]]
    assert [*filter(None, backward)] == [[name], [name]]
    assert len(forward) == 1 or not channels_last

    gradient = whole(2, 32, 15, 15, dtype=dtype).detach()
    y, exact = compiled(strided)(x, weight), strided(x.double(), weight.double())
    assert y.stride() == strided(x, weight).stride()
    found, expected = (
        [each, *torch.autograd.grad(each, (x, weight), gradient.to(each))] for each in (y, exact)
    )
    torch.testing.assert_close(found, [each.to(dtype) for each in expected], atol=0, rtol=0)


@pytest.mark.long
def test_a_depthwise_gradient_that_many_threads_sum():
    def convolve(x, weight):
        return F.conv2d(x, weight, padding=1, groups=3)

    assert_matches_eager(convolve, normal(4, 3, 30, 31), normal(6, 1, 3, 3), atol=1e-3, rtol=1e-4)


def test_a_large_channels_last_convolution_is_one_launch():
    shapes = (2, 32, 29, 30), (32, 32, 3, 3)
    tensors = [whole(*each, dtype=torch.float16, channels_last=True).detach() for each in shapes]
    assert launched_dots(partitions(strided, *tensors, fallback=False)["inference"]) == [["f16"]]
