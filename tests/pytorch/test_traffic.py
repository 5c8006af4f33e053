"""The patterns of models for which no large tensor need be stored."""

import re

import pytest
import torch
from torch.nn import functional

from support.compiled import assert_matches_eager, compiled
from support.linalg_models import ops_of
from xdsl_nv import dialect as nv

pytestmark = pytest.mark.long


def programs_of(folder, function, *arguments, tolerances=(), **options):
    ours = compiled(function, debug=folder, **options)
    assert_matches_eager(function, *arguments, ours=ours, **dict(tolerances))
    return [path.read_text() for path in sorted(folder.glob("*/*.mlir"))]


def stored_by(text):
    (stores,) = ops_of(text, nv.StoreOp)
    return [str(buffer.type)[7:-1] for buffer in dict.fromkeys(op.buffer for op in stores)]


def test_a_cross_entropy_stores_nothing_of_the_logits_size_but_their_gradient(tmp_path):
    def loss(logits, labels):
        return functional.cross_entropy(logits.float().view(-1, 333), labels)

    logits = torch.randn(2, 5, 333).bfloat16().requires_grad_()
    labels = torch.tensor([0, 332, -100, *range(7)])
    forward, backward = map(stored_by, programs_of(tmp_path, loss, logits, labels))
    assert [each for each in forward + backward if "333" in each] == ["2x5x333xbf16"]


def test_the_gradient_of_a_rotation_of_halves_is_one_store(tmp_path):
    def rotated(x, cos, sin):
        return x * cos + torch.cat([-x[..., 8:], x[..., :8]], -1) * sin

    x, (cos, sin) = torch.randn(3, 5, 16, requires_grad=True), torch.randn(2, 5, 16)
    _, backward = programs_of(tmp_path, rotated, x, cos.clone(), sin.clone())
    assert stored_by(backward) == ["3x5x16xf32"]


def test_the_gradients_of_slices_with_gaps_steps_and_no_elements():
    def slices(x):
        return [
            x[:, part] * 2 for part in (slice(2, 5), slice(1, None, 3), slice(4, 4), slice(-3, 99))
        ]

    assert_matches_eager(slices, torch.randn(3, 9, requires_grad=True))


def test_a_widening_is_left_to_the_program_that_reads_it(tmp_path):
    def function(x, weight):
        wide = (x @ weight).float().sigmoid()
        return wide * ((wide * 2).bfloat16() @ weight)

    x, weight = (torch.randn(2, 128, 128) / 4).bfloat16()
    texts = programs_of(
        tmp_path,
        function,
        x.clone(),
        weight.clone(),
        fallback=True,
        tolerances={"atol": 0.05, "rtol": 0.01},
    )
    results = sorted(re.search(r"-> \((.*)\) \{", text)[1] for text in texts)
    assert results == ["tensor<128x128xbf16>", "tensor<128x128xf32>"]
