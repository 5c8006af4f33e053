"""The fused ops of attention. Those for CUDA tensors are traced on CPU tensors, and run as ours."""

from functools import partial
from math import inf

import pytest
import torch
import torch.nn.functional as F
from torch.utils.checkpoint import checkpoint

from support.compiled import assert_matches_eager, assert_same, compiled, outcome
from support.graphs import launched_dots, partitions

pytestmark = pytest.mark.sweep

aten = torch.ops.aten
CLOSE = {"atol": 1e-4, "rtol": 1e-4}


def operands(queries, keys, size=8, heads=2, groups=2, dtype=torch.float32):
    generator = torch.Generator().manual_seed(0)
    shapes = [(2, heads, queries, size), *[(2, groups, keys, size)] * 2]
    return [torch.randn(each, generator=generator).to(dtype).requires_grad_() for each in shapes]


def reference(q, k, v, bias=0, diagonal=None, scale=None, kept=1):
    """The result and the logsumexp, in f64. `diagonal` is the last that a causal mask shows."""
    q, k, v = (x.double().repeat_interleave(q.shape[1] // x.shape[1], 1) for x in (q, k, v))
    scores = q @ k.mT * (scale or q.shape[-1] ** -0.5) + bias
    if diagonal is not None:
        scores = scores.masked_fill(torch.ones_like(scores).tril(diagonal) == 0, -inf)
    is_masked = (scores == -inf).all(-1, keepdim=True)
    weights = scores.masked_fill(is_masked, 0).softmax(-1) * ~is_masked
    return (weights * kept) @ v, scores.logsumexp(-1).detach().float()


def flash(q, k, v, dropout=0.0, is_causal=True):
    return aten._scaled_dot_product_flash_attention(q, k, v, dropout, is_causal)[:2]


def efficient(q, k, v, dropout=0.0, is_causal=True, bias=None):
    return aten._scaled_dot_product_efficient_attention(q, k, v, bias, True, dropout, is_causal)[:2]


def cudnn(q, k, v, dropout=0.0, is_causal=True, bias=None):
    return aten._scaled_dot_product_cudnn_attention(q, k, v, bias, True, dropout, is_causal)[:2]


def assert_matches(ours, expected, arguments, **tolerances):
    found, wanted = (outcome(each, arguments) for each in (ours, expected))
    assert_same(found[::2], wanted[::2], strides=False, check_dtype=False, **tolerances)


def with_holes(*shape):
    bias = torch.randn(shape, generator=torch.Generator().manual_seed(1))
    bias[..., 1, :], bias[..., 2, :-1] = -inf, -inf
    return bias


@pytest.mark.long
def test_masks_scales_and_grouped_heads():
    def attend(q, k, v, bias):
        options = {"attn_mask": bias}, {"attn_mask": bias > 0, "scale": 0.3}, {"is_causal": True}
        return [F.scaled_dot_product_attention(q, k, v, enable_gqa=True, **x) for x in options]

    assert_matches_eager(attend, *operands(5, 7, 8, 6, 3), with_holes(5, 7), **CLOSE)


@pytest.mark.long
def test_any_number_and_size_of_heads_with_one_compile():
    def attend(q, k, v):
        return F.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True)

    ours = compiled(attend, dynamic=True)
    with torch.no_grad():
        assert_matches_eager(attend, *operands(5, 7, 8, 6, 3), ours=ours, **CLOSE)
        with torch.compiler.set_stance("fail_on_recompile"):
            assert_matches_eager(attend, *operands(9, 4, 5, 6, 2), ours=ours, **CLOSE)


@pytest.mark.long
def test_each_cuda_op_has_its_own_diagonal_and_logsumexp():
    def attend(q, k, v, bias, few):
        biased = efficient(q, k, v, is_causal=False, bias=bias.expand(2, 2, 5, 7))
        results = flash(q, k, v), flash(k, few, few), efficient(q, k, v), biased
        return *results, cudnn(q, k, v, bias=bias.detach() * 0.5)

    def expected(q, k, v, bias, few):
        def finished(results, if_masked, padding=0):
            logsumexp = results[1].masked_fill(results[1] == -inf, if_masked)
            return results[0], F.pad(logsumexp, (0, padding), value=inf)

        output, logsumexp = reference(q, k, v, bias.detach() * 0.5, diagonal=0)
        return (
            reference(q, k, v, diagonal=2),
            finished(reference(k, few, few, diagonal=-4), inf),
            finished(reference(q, k, v, diagonal=0), 0, 27),
            finished(reference(q, k, v, bias), 0, 27),
            (output, logsumexp[..., None]),
        )

    arguments = (
        *operands(5, 7),
        with_holes(1, 2, 5, 7).requires_grad_(),
        operands(3, 3, groups=1)[1],
    )
    assert_matches(compiled(attend), expected, arguments, **CLOSE)


def checkpointed(*arguments, **options):
    return checkpoint(efficient, *arguments, use_reentrant=False, **options)


@pytest.mark.long
@pytest.mark.parametrize(
    ("op", "length"), [(flash, 64), (efficient, 16), (cudnn, 16), (checkpointed, 16)]
)
def test_the_backward_drops_what_the_forward_dropped(op, length):
    """With the identity as the values, the result shows which weights were kept."""
    q, k, _ = operands(2 * length, length, length, heads=4, groups=4)
    v = torch.eye(length).repeat(2, 4, 1, 1).requires_grad_()
    ours = compiled(lambda *x: op(*x, dropout=0.25, is_causal=False)[0])
    torch.manual_seed(0)
    found = outcome(ours, (q, k, v))
    kept = found[0] != 0
    assert abs(kept.float().mean() - 0.75) < 0.03
    assert not kept[0, 0].equal(kept[0, 1])
    assert not kept.equal(ours(q, k, v) != 0)
    wanted = outcome(lambda *x: reference(*x, kept=kept / 0.75)[0], (q, k, v))
    assert_same(found[::2], wanted[::2], strides=False, check_dtype=False, **CLOSE)


def of_any_length(*tensors):
    for each in tensors:
        torch._dynamo.mark_dynamic(each, 2)
    return tensors


def test_a_large_forward_for_training_is_one_launch():
    arguments = of_any_length(*operands(70, 90, 64, 4, 2, torch.bfloat16))
    forward = partitions(flash, *arguments, fallback=False)["forward"]
    assert launched_dots(forward) == [["bf16", "bf16"]]


@pytest.mark.long
@pytest.mark.parametrize(
    ("op", "most_launches"),
    [
        (partial(F.scaled_dot_product_attention, is_causal=True), 1),
        (cudnn, 1),
        (efficient, 2),
        (partial(flash, dropout=0.1), 2),
    ],
)
def test_no_large_forward_stores_its_scores(op, most_launches):
    arguments = of_any_length(*operands(70, 90, 64, dtype=torch.float16))
    found = partitions(lambda *x: op(*x), *arguments, fallback=False)
    forward = launched_dots(found["forward"])
    assert [*filter(None, forward)] == [["f16", "f16"]]
    assert len(forward) <= most_launches
    assert [*filter(None, launched_dots(found["backward"]))] == [["f16"]] * 5


@pytest.mark.long
def test_a_large_inference_is_one_launch():
    def attend(*tensors):
        q, k, v = (each.transpose(1, 2) for each in tensors)
        return F.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(1, 2).flatten(2)

    tensors = [torch.empty(2, 256, 4, 64, dtype=torch.bfloat16) for _ in range(3)]
    assert launched_dots(partitions(attend, *tensors, fallback=False)["inference"]) == [
        ["bf16"] * 2
    ]


@pytest.mark.long
def test_the_fused_kernel_gives_the_logsumexp_for_any_length():
    def expected(q, k, v):
        output, logsumexp = reference(q, k, v, diagonal=k.shape[2] - q.shape[2])
        return output, logsumexp.masked_fill(logsumexp == -inf, inf)

    ours, close = compiled(flash, dynamic=None), {"atol": 1e-2, "rtol": 1e-2}
    ours(*of_any_length(*operands(20, 30, 32, 4, 2, torch.float16)))
    with torch.compiler.set_stance("fail_on_recompile"):
        for lengths in ((131, 70), (5, 67)):
            assert_matches(ours, expected, operands(*lengths, 32, 4, 2, torch.float16), **close)


@pytest.mark.gpu
@pytest.mark.parametrize("name", ["FLASH_ATTENTION", "EFFICIENT_ATTENTION", "CUDNN_ATTENTION"])
def test_on_a_gpu(name):
    from torch.nn.attention import SDPBackend, sdpa_kernel

    if not torch.cuda.is_available():
        pytest.skip("PyTorch is not built for CUDA")
    arguments = [
        x.detach().cuda().requires_grad_() for x in operands(200, 200, 64, dtype=torch.half)
    ]
    with sdpa_kernel(getattr(SDPBackend, name)):
        attend = partial(F.scaled_dot_product_attention, is_causal=True)
        assert_matches_eager(lambda *x: attend(*x), *arguments, atol=2e-2, rtol=2e-2)
