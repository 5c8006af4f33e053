"""The Core ATen operators, and which entries of PyTorch's `op_db` have samples of each."""

from functools import cache

import torch

NOT_COMPILED = {
    "_fft_c2r": "It takes complex numbers.",
    "_fft_r2c": "It gives complex numbers.",
}
"""With `"fallback": False`, these are refused. Every sample of any other operator compiles."""

WITHOUT_GRADIENT = {"grid_sampler_2d"}
"""Entries whose backward op is not Core ATen, and has no rule."""

_FUNCTIONAL = (
    *("adaptive_avg_pool1d", "avg_pool1d", "avg_pool2d", "avg_pool3d", "elu", "embedding"),
    *("gelu", "hardtanh", "leaky_relu", "relu"),
)
_ENTRIES = {
    **{name: f"nn.functional.{name}" for name in _FUNCTIONAL},
    **{f"reflection_pad{n}d": "nn.functional.pad.reflect" for n in (1, 2, 3)},
    **{f"replication_pad{n}d": "nn.functional.pad.replicate" for n in (2, 3)},
    **{f"_adaptive_avg_pool{n}d": f"nn.functional.adaptive_avg_pool{n}d" for n in (2, 3)},
    **{f"max_pool{n}d_with_indices": f"nn.functional.max_pool{n}d" for n in (2, 3)},
    "_adaptive_avg_pool2d_backward": "nn.functional.adaptive_avg_pool2d",
    "_cdist_forward": "cdist",
    "_embedding_bag": "nn.functional.embedding_bag",
    "_fft_c2r": "fft.irfft",
    "_fft_r2c": "fft.rfft",
    "_log_softmax": "log_softmax log_softmax.with_dtype",
    "_native_batch_norm_legit_no_training": "nn.functional.batch_norm",
    "_pdist_forward": "nn.functional.pdist",
    "_softmax": "softmax softmax.with_dtype",
    "_to_copy": "to float bfloat16 half long bool",
    "alias": "alias_copy",
    "avg_pool2d_backward": "nn.functional.avg_pool2d",
    "col2im": "nn.functional.unfold",
    "convolution": " ".join(
        f"nn.functional.conv{kind}{n}d" for kind in ("", "_transpose") for n in (1, 2, 3)
    ),
    "convolution_backward": "nn.functional.conv2d",
    "copy": "nn.functional.pad.circular",
    "div": "div.no_rounding_mode div.trunc_rounding div.floor_rounding",
    "embedding_dense_backward": "nn.functional.embedding",
    "empty": "empty",
    "index": "__getitem__",
    "max": "max.reduction_with_dim",
    "min": "min.reduction_with_dim",
    "native_dropout": "nn.functional.dropout",
    "native_group_norm": "nn.functional.group_norm",
    "native_group_norm_backward": "nn.functional.group_norm",
    "native_layer_norm_backward": "native_layer_norm",
    "scatter_reduce": " ".join(
        f"scatter_reduce.{kind}" for kind in ("sum", "prod", "mean", "amax", "amin")
    ),
    "squeeze": "squeeze squeeze.multiple",
    "upsample_bilinear2d": "nn.functional.interpolate.bilinear",
    "upsample_nearest2d": "nn.functional.interpolate.nearest",
}

OWN_SAMPLES = {
    "_local_scalar_dense": lambda x: x * x.argmax().item(),
    "rand": lambda x: (x + torch.rand(x.shape)).floor(),
    "randperm": lambda x: torch.randperm(x.shape[0]).sort().values,
    "sym_is_contiguous": lambda x: x + torch.ops.aten.sym_is_contiguous(x),
    "sym_numel": lambda x: x + torch.ops.aten.sym_numel(x),
    "sym_size": lambda x: x + torch.ops.aten.sym_size(x, 0),
    "sym_storage_offset": lambda x: x + torch.ops.aten.sym_storage_offset(x[1:]),
    "sym_stride": lambda x: x + torch.ops.aten.sym_stride(x, 0),
}
"""For those that `op_db` has no traceable samples of, a function of a matrix of whole numbers."""


@cache
def core_operators():
    """By PyTorch's own tag. An operator's overloads count as one."""

    def overload(name):
        packet, _, own = name.removeprefix("aten::").partition(".")
        return getattr(getattr(torch.ops.aten, packet), own or "default")

    names = (name for name in torch._C._dispatch_get_all_op_names() if name.startswith("aten::"))
    tagged = (op for op in map(overload, names) if torch.Tag.core in op.tags)
    return sorted({op.overloadpacket.__name__ for op in tagged})


def entries_of(operator):
    return [] if operator in OWN_SAMPLES else _ENTRIES.get(operator, operator).split()
