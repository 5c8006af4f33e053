"""Runs a function through `torch.compile`, and compares it with eager mode."""

import warnings

import torch
from torch.utils._pytree import tree_leaves, tree_map_only


def compiled(function, dynamic=False, **options):
    """With nothing left to PyTorch, unless the options say so."""
    torch.compiler.reset()
    warnings.filterwarnings("ignore", "xdsl_nv runs CPU tensors")
    options = {"fallback": False, **options}
    return torch.compile(
        function, backend="xdsl_nv", fullgraph=True, dynamic=dynamic, options=options
    )


def copied(tensor):
    """With the same strides and offset, even where it has gaps or overlaps itself."""
    copy = tensor.new_empty(0).set_(
        tensor.untyped_storage().clone(), tensor.storage_offset(), tensor.shape, tensor.stride()
    )
    return copy.requires_grad_(tensor.requires_grad)


def strides_of(tensor):
    return [step for step, size in zip(tensor.stride(), tensor.shape, strict=True) if size > 1]


def assert_same(found, expected, strides=True, **tolerances):
    torch.testing.assert_close(found, expected, equal_nan=True, **tolerances)
    for one, other in zip(tree_leaves(found), tree_leaves(expected), strict=True):
        if strides and isinstance(one, torch.Tensor) and one.numel():
            assert strides_of(one) == strides_of(other)


def outcome(function, arguments):
    """The results, the arguments afterwards, and the gradients of those that ask for one."""
    arguments = tree_map_only(torch.Tensor, copied, arguments)
    results = function(*arguments)
    leaves, ends = (
        [each for each in tree_leaves(tree) if getattr(each, "requires_grad", False)]
        for tree in (arguments, results)
    )
    if not (leaves and ends):
        return results, arguments, []
    generator = torch.Generator().manual_seed(0)
    weights = [torch.randn(end.shape, generator=generator).to(end) for end in ends]
    return results, arguments, torch.autograd.grad(ends, leaves, weights, allow_unused=True)


def assert_matches_eager(function, *arguments, ours=None, **tolerances):
    """`ours` is the compiled function, for a test that has options or makes several calls."""
    found, expected = (outcome(each, arguments) for each in (ours or compiled(function), function))
    assert_same(found[:2], expected[:2], **tolerances)
    assert_same(found[2], expected[2], **tolerances | {"strides": False})
