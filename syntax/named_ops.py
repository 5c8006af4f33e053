"""What MLIR's named linalg ops mean: their indexing maps, and which body they have.

A row gives the loops in order, and the loops that index each operand, as einsum does. In the first
operand, `h` stands for `h * stride + H * dilation` if there is a loop `H`. A loop is a reduction
exactly if the output lacks it.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple, cast

from xdsl.dialects.builtin import AffineMapAttr, ArrayAttr, DenseIntOrFPElementsAttr
from xdsl.ir import Attribute, Operation
from xdsl.ir.affine import AffineDimExpr, AffineExpr, AffineMap

from ..dialect.errors import name_of
from .unregistered import find

MEMOIZED = "linalg.memoized_indexing_maps"
"""Where MLIR keeps the maps of an op that does not have them as a property."""

_CONTRACTIONS = {
    "matmul": "mnk: mk kn mn",
    "matmul_transpose_a": "mnk: km kn mn",
    "matmul_transpose_b": "mnk: mk nk mn",
    "batch_matmul": "bmnk: bmk bkn bmn",
    "batch_matmul_transpose_a": "bmnk: bkm bkn bmn",
    "batch_matmul_transpose_b": "bmnk: bmk bnk bmn",
    "batch_reduce_matmul": "bmnk: bmk bkn mn",
    "matvec": "mk: mk k m",
    "vecmat": "nk: k kn n",
    "batch_matvec": "bmk: bmk bk bm",
    "batch_vecmat": "bnk: bk bkn bn",
    "dot": "k: k k -",
    "mmt4d": "mnkijl: mkil nkjl mnij",
    "batch_mmt4d": "bmnkijl: bmkil bnkjl bmnij",
    "conv_1d": "wW: w W w",
    "conv_2d": "hwHW: hw HW hw",
    "conv_3d": "dhwDHW: dhw DHW dhw",
}
_CONVOLUTIONS = {
    "conv_1d_nwc_wcf": "nwfWc: nwc Wcf nwf",
    "conv_1d_ncw_fcw": "nfwcW: ncw fcW nfw",
    "conv_2d_nhwc_hwcf": "nhwfHWc: nhwc HWcf nhwf",
    "conv_2d_nhwc_fhwc": "nhwfHWc: nhwc fHWc nhwf",
    "conv_2d_nchw_fchw": "nfhwcHW: nchw fcHW nfhw",
    "conv_2d_ngchw_fgchw": "ngfhwcHW: ngchw fgcHW ngfhw",
    "conv_2d_ngchw_gfchw": "ngfhwcHW: ngchw gfcHW ngfhw",
    "conv_2d_nhwgc_gfhwc": "nhwgfHWc: nhwgc gfHWc nhwgf",
    "conv_3d_ndhwc_dhwcf": "ndhwfDHWc: ndhwc DHWcf ndhwf",
    "conv_3d_ncdhw_fcdhw": "nfdhwcDHW: ncdhw fcDHW nfdhw",
    "depthwise_conv_1d_nwc_wc": "nwcW: nwc Wc nwc",
    "depthwise_conv_1d_ncw_cw": "nwcW: ncw cW ncw",
    "depthwise_conv_1d_nwc_wcm": "nwcmW: nwc Wcm nwcm",
    "depthwise_conv_2d_nhwc_hwc": "nhwcHW: nhwc HWc nhwc",
    "depthwise_conv_2d_nchw_chw": "nhwcHW: nchw cHW nchw",
    "depthwise_conv_2d_nhwc_hwcm": "nhwcmHW: nhwc HWcm nhwcm",
    "depthwise_conv_3d_ndhwc_dhwc": "ndhwDHWc: ndhwc DHWc ndhwc",
    "depthwise_conv_3d_ncdhw_cdhw": "ndhwDHWc: ncdhw cDHW ncdhw",
    "depthwise_conv_3d_ndhwc_dhwcm": "ndhwmDHWc: ndhwc DHWcm ndhwcm",
}
_QUANTIZED_CONVOLUTIONS = (
    "conv_2d_nhwc_hwcf conv_2d_nhwc_fhwc conv_2d_nchw_fchw conv_2d_nhwgc_gfhwc conv_2d_ngchw_gfchw "
    "conv_3d_ndhwc_dhwcf depthwise_conv_2d_nhwc_hwc depthwise_conv_2d_nhwc_hwcm"
)
_POOLINGS = {
    "nwc": ("nwcW: nwc W nwc", "sum max min max_unsigned min_unsigned"),
    "ncw": ("ncwW: ncw W ncw", "sum max"),
    "nhwc": ("nhwcHW: nhwc HW nhwc", "sum max min max_unsigned min_unsigned"),
    "nchw": ("nchwHW: nchw HW nchw", "sum max"),
    "ndhwc": ("ndhwcDHW: ndhwc DHW ndhwc", "sum max min"),
}
_ELEMENTWISE = (
    "exp log abs ceil floor negf reciprocal round sqrt rsqrt square tanh erf "
    "add sub mul div div_unsigned max min powf select"
)
_WITH_CAST = "copy matmul matmul_transpose_a matmul_transpose_b"
WITH_OWN_MAPS = [
    f"linalg.{name}"
    for name in ("matmul", "batch_matmul", "batch_reduce_matmul", "contract", "elementwise")
]
"""Those that have the property `indexing_maps`."""


class NamedOp(NamedTuple):
    body: str
    """A name in `named_bodies.py`."""
    loops: str = ""
    """Empty if the maps depend on the operands' ranks, or on properties."""
    inherent: str = ""


def _with_zero_points(loops: str) -> str:
    inputs, _, output = loops.rpartition(" ")
    return f"{inputs} - - {output}"


def _rows() -> dict[str, NamedOp]:
    window = "strides dilations"
    rows = {name: NamedOp(name) for name in _ELEMENTWISE.split()}
    rows |= {name: NamedOp("contraction", loops) for name, loops in _CONTRACTIONS.items()}
    rows |= {name: NamedOp("contraction", loops, window) for name, loops in _CONVOLUTIONS.items()}
    quantized = {f"{name}_q": name for name in _QUANTIZED_CONVOLUTIONS.split()}
    quantized |= {f"quantized_{name}": name for name in ("matmul", "batch_matmul")}
    for name, plain in quantized.items():
        rows[name] = NamedOp(
            "quantized", _with_zero_points(rows[plain].loops), rows[plain].inherent
        )
    for layout, (loops, kinds) in _POOLINGS.items():
        for kind in kinds.split():
            rows[f"pooling_{layout}_{kind}"] = NamedOp(f"pool_{kind}", loops, window)
    rows |= {
        "fill": NamedOp("cast"),
        "copy": NamedOp("cast"),
        "fill_rng_2d": NamedOp("random", "mn: - - - mn"),
        "contract": NamedOp("contraction"),
        "elementwise": NamedOp("kind", "", "kind indexing_maps"),
        "transpose": NamedOp("move"),
        "broadcast": NamedOp("move"),
    }
    for name in _WITH_CAST.split():
        rows[name] = rows[name]._replace(inherent="cast")
    for name in ("matmul", "batch_matmul", "batch_reduce_matmul", "contract"):
        rows[name] = rows[name]._replace(inherent="cast indexing_maps")
    return {f"linalg.{name}": row for name, row in rows.items()}


NAMED_OPS = _rows()


def default_maps(op: Operation) -> Attribute | None:
    """Those that the op's row gives, if any. Raises ValueError for strides that do not fit."""
    if (row := NAMED_OPS.get(name_of(op))) is None or not row.loops:
        return None
    count = sum(map(str.isupper, row.loops.partition(":")[0]))
    strides, dilations = (
        _window(name, find(op, name) if name in row.inherent else None, count)
        for name in ("strides", "dilations")
    )
    return _maps(row.loops, strides, dilations)


def _window(name: str, given: Attribute | None, count: int) -> tuple[int, ...]:
    if given is None:
        return (1,) * count
    numbers = cast(Any, given).get_values() if isinstance(given, DenseIntOrFPElementsAttr) else ()
    if len(numbers) != count or not all(isinstance(number, int) for number in numbers):
        raise ValueError(f"needs dense<...> : tensor<{count}xi64> for {name}, not {given}")
    return tuple(numbers)


@lru_cache(256)
def _maps(row: str, strides: Sequence[int], dilations: Sequence[int]) -> Attribute:
    loops, _, operands = row.partition(": ")
    axes = {letter: AffineDimExpr(n) for n, letter in enumerate(loops)}
    first, *others = ([*subscript.strip("-")] for subscript in operands.split())

    def scaled(letter: str, factor: int) -> AffineExpr:
        return axes[letter] if factor == 1 else axes[letter] * factor

    moving = zip((x for x in first if x.upper() in axes), strides, dilations, strict=True)
    windows = {x: scaled(x, stride) + scaled(x.upper(), dilation) for x, stride, dilation in moving}
    results = [[windows.get(x, axes[x]) for x in first], *([axes[x] for x in o] for o in others)]
    return ArrayAttr([AffineMapAttr(AffineMap(len(loops), 0, tuple(each))) for each in results])
