"""Pooling, resampling, padding and distances, with their gradients, against eager mode."""

import random
from functools import partial
from math import inf, nan

import pytest
import torch
import torch.nn.functional as F

from support.compiled import assert_matches_eager, compiled

pytestmark = [pytest.mark.long, pytest.mark.sweep]


def normal(*shape, dtype=torch.float32):
    generator = torch.Generator().manual_seed(sum(shape))
    return torch.randn(shape, generator=generator).to(dtype).requires_grad_()


def assert_all_match(cases, **tolerances):
    """Each case is a function and its arguments. They share one compile."""

    def run(*arguments):
        return [case[0](*each) for case, each in zip(cases, arguments, strict=True)]

    assert_matches_eager(run, *(case[1:] for case in cases), **tolerances)


def assert_any_size(function, *shapes):
    ours = compiled(function, dynamic=True)
    assert_matches_eager(function, normal(*shapes[0]), ours=ours)
    with torch.compiler.set_stance("fail_on_recompile"):
        for shape in shapes[1:]:
            assert_matches_eager(function, normal(*shape), ours=ours)


def random_pool(rng, kind):
    rank = rng.choice([2, 2, 3])
    x = normal(*[2] * rng.randint(1, 2), *(rng.randint(7, 9) for _ in range(rank)))
    pool = getattr(F, f"{kind}_pool{rank}d")
    pool = partial(pool, return_indices=True) if "max" in kind else pool
    if "adaptive" in kind:
        return partial(pool, output_size=[rng.randint(1, 12) for _ in range(rank)]), x
    size = [rng.randint(1, 4) for _ in range(rank)]
    options = {
        "kernel_size": size,
        "stride": [rng.randint(1, 3) for _ in size],
        "padding": [rng.randint(0, each // 2) for each in size],
        "ceil_mode": rng.random() < 0.6,
    }
    if kind == "max":
        return partial(pool, dilation=[rng.randint(1, 2) for _ in size], **options), x
    options |= {"count_include_pad": rng.random() < 0.5}
    return partial(pool, divisor_override=rng.choice([None, None, 5]), **options), x


@pytest.mark.parametrize("kind", ["avg", "max", "adaptive_avg", "adaptive_max"])
def test_random_pools(kind):
    rng = random.Random(kind)
    assert_all_match([random_pool(rng, kind) for _ in range(7)])


def test_ties_nans_and_windows_with_nothing_above_the_lowest_value():
    x = normal(3, 6, 6).detach().round()
    x[0, :4], x[1, 1, 1:3], x[2, 3, 3] = -inf, nan, inf
    pools = [
        partial(F.max_pool2d, kernel_size=3, stride=2, padding=1),
        partial(F.max_pool2d, kernel_size=2, stride=1, padding=1, dilation=2),
        partial(F.adaptive_max_pool2d, output_size=4),
    ]
    cases = [(partial(pool, return_indices=True), x.clone().requires_grad_()) for pool in pools]
    assert_all_match(cases)


def test_other_dtypes_layouts_and_large_windows():
    x = normal(2, 3, 16, 16).detach()
    last = x.to(memory_format=torch.channels_last).requires_grad_()
    assert_all_match(
        [
            (partial(F.max_pool2d, kernel_size=3, stride=2, padding=1), last),
            (partial(F.max_pool2d, kernel_size=2), normal(1, 2, 5, 5, dtype=torch.bfloat16)),
            (partial(F.max_pool2d, kernel_size=2, padding=1), (x * 9).long()),
            (partial(F.max_pool2d, kernel_size=2, padding=1), (x * 90).abs().byte()),
            (partial(F.avg_pool2d, kernel_size=2), (x * 9).long()),
            (partial(F.avg_pool2d, kernel_size=9, padding=2), x.double().requires_grad_()),
            (partial(F.adaptive_avg_pool2d, output_size=(2, 1)), x.clone().requires_grad_()),
            (partial(F.avg_pool2d, kernel_size=2), normal(0, 2, 4, 4)),
        ]
    )


def test_pools_of_any_size_with_one_compile():
    def pool(x):
        averages = (
            F.avg_pool2d(x, 3, 2, 1, count_include_pad=False),
            F.adaptive_avg_pool2d(x, (3, 1)),
        )
        return F.max_pool2d(x, 3, 2, 1), F.adaptive_max_pool2d(x, 2), *averages

    assert_any_size(pool, (2, 3, 9, 8), (4, 2, 6, 13))


def test_pads_and_columns_of_any_size_with_one_compile():
    def rearrange(x):
        window = {"kernel_size": (2, 3), "dilation": (2, 1), "padding": 1, "stride": (1, 2)}
        columns = F.unfold(x, **window)
        pads = [F.pad(x, (2, 3, -1, 1), "replicate"), F.pad(x, (2, 0, 1, 3), "reflect")]
        return columns, F.fold(columns * 2, x.shape[2:], **window), *pads

    assert_any_size(rearrange, (2, 3, 9, 8), (4, 2, 6, 13))


def test_resampling():
    x, grid = normal(2, 2, 5, 6), normal(2, 3, 4, 2)
    modes = ("nearest", "nearest-exact", "bilinear", "bicubic")
    assert_all_match(
        [
            *((partial(F.interpolate, size=(7, 4), mode=mode), x) for mode in modes),
            (partial(F.interpolate, scale_factor=2, mode="trilinear"), normal(1, 2, 2, 3, 2)),
            (partial(F.pad, pad=(3, 1), mode="replicate"), normal(2, 1)),
            (partial(F.pad, pad=(1, 0, 0, 2, 1, -1), mode="replicate"), normal(1, 3, 2, 3)),
            (partial(F.grid_sample, align_corners=False), x.detach(), grid.detach()),
        ],
        atol=1e-4,
        rtol=1e-4,
    )


def test_distances():
    a, b = normal(2, 1, 4, 11), normal(3, 5, 11)
    with torch.no_grad():
        b[0, 0], b[0, 1, :3] = a[0, 0, 0], a[0, 0, 1, :3]
    powers = (0, 0.5, 1, 2, 3, inf)
    cases = [(partial(torch.cdist, p=p), a, b) for p in powers]
    cases += [
        (partial(F.pdist, p=p), normal(rows, 3))
        for p, rows in ((2, 40), (1.5, 2), (inf, 5), (2, 1))
    ]
    assert_all_match(cases, atol=1e-4, rtol=1e-4)
