"""Functions that MLIR's math dialect lacks, and that ours has."""

from functools import partial

import torch

from ..linalg.scalars import Scalar, call
from ..linalg.tensors import Tensor
from ..linalg.types import TensorType, Unsupported, computed_in
from .elementwise import computed, formula
from .table import aten, converts


def _gcd(x: Scalar, y: Scalar) -> Scalar:
    """Widened, since the op would read an unsigned byte as signed."""
    return call("nv.gcd", *(each.to(torch.int64) for each in (x, y)))


formula(partial(call, "nv.erfinv"), aten.erfinv)
formula(partial(call, "nv.lgamma"), aten.lgamma)
formula(_gcd, aten.gcd)


@converts(aten.nextafter)
def next_after(out: TensorType, x: Tensor, towards: Tensor) -> Tensor:
    if computed_in(out.dtype) != out.dtype:
        raise Unsupported(f"it has {out.dtype}")
    return computed(out, out.dtype, partial(call, "nv.nextafter"), x, towards)
