"""The rival of each case of examples/suite that has one."""

from collections.abc import Callable, Sequence
from functools import partial

from . import copies, elementwise, formats, long_rows, rows, stencils, sums
from .launch import Array, Launch

SUITE_RIVALS: dict[str, Callable[..., Launch | tuple[Launch, ...]]] = {
    "bias_gelu": elementwise.bias_gelu,
    "swiglu": elementwise.swiglu,
    "rope": elementwise.rope,
    "softmax_128": rows.short_softmax,
    "softmax_4096": rows.softmax,
    "softmax_131072": long_rows.long_softmax,
    "residual_rms_norm": rows.residual_rms_norm,
    "layer_norm": rows.layer_norm,
    "layer_norm_backward": rows.layer_norm_backward,
    "cross_entropy_50257": long_rows.cross_entropy,
    "cross_entropy_32000": long_rows.cross_entropy,
    "column_sums": sums.column_sums,
    "sum_all": sums.sum_all,
    "argmax": long_rows.argmax,
    "transpose": copies.tiled_transpose,
    "permute_heads": copies.permute_heads,
    "stencil": stencils.stencil,
    **{
        f"{format}_{direction}": partial(formats.convert, format, direction)
        for direction, others in {"quantize": (), "dequantize": ("int4",)}.items()
        for format in ("mxfp8", "mxfp4", "nvfp4", *others)
    },
}


def _plain(argument: Array) -> Array:
    """Packed elements and e8m0 as bytes."""
    if not hasattr(argument, "view") and hasattr(argument, "data"):
        return argument.data
    if "e8m0" not in str(getattr(argument, "dtype", "")):
        return argument
    if hasattr(argument, "new_zeros"):
        import torch

        return argument.view(torch.uint8)
    return argument.view("uint8")


def launches_of(name: str, arguments: Sequence[object]) -> tuple[Launch, ...]:
    """The arguments are those of the case's bound loops."""
    found = SUITE_RIVALS[name](*map(_plain, arguments))
    return found if isinstance(found, tuple) else (found,)
