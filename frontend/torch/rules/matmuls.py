"""Matmuls. Their operands keep their dtype, so that the narrow ones reach the tensor cores."""

from collections.abc import Callable
from typing import Any

from ..linalg.scalars import Scalar, scalar
from ..linalg.tensors import Tensor, cast, elementwise, full, named
from ..linalg.types import TensorType, Unsupported, computed_in
from .table import aten, converts, decomposes, rewrites

decomposes(aten._addmm_activation)

_BY_RANKS = {(1, 1): "dot", (2, 1): "matvec", (2, 2): "matmul", (3, 3): "batch_matmul"}


def matmul(a: Tensor, b: Tensor) -> Tensor:
    """The result is widened."""
    if a.dtype != b.dtype:
        raise Unsupported("its operands have different dtypes")
    shape = a.shape[:-1] + (b.shape[-1:] if b.rank > 1 else ())
    return named(_BY_RANKS[a.rank, b.rank], [a, b], full(shape, 0, computed_in(a.dtype)))


@converts(aten.mm, aten.bmm, aten.mv, aten.dot)
def product(out: TensorType, a: Tensor, b: Tensor, *_: object) -> Tensor:
    return matmul(a, b)


@converts(aten._int_mm)
def product_of_bytes(out: TensorType, a: Tensor, b: Tensor) -> Tensor:
    return matmul(cast(a, out.dtype), cast(b, out.dtype))


@converts(aten.addmm.default, aten.baddbmm.default, aten.addmv)
def product_and_sum(
    out: TensorType, addend: Tensor, a: Tensor, b: Tensor, *, beta: Any, alpha: Any
) -> Tensor:
    def times(factor: Any) -> Callable[[Scalar], Scalar]:
        return lambda x: x if factor == 1 else scalar(factor, x.dtype) * x

    def added(total: Scalar, own: Scalar) -> Scalar:
        return times(alpha)(total) + times(beta)(own.to(total.dtype))

    if beta == 0:  # Then not even a NaN of the addend counts.
        return elementwise(times(alpha), matmul(a, b))
    return elementwise(added, matmul(a, b), addend)


@rewrites(aten.addbmm)
def summed_over_batch(addend: Any, a: Any, b: Any, **factors: Any) -> Any:
    """The batch is a part of K."""
    return aten.addmm(addend, a.transpose(0, 1).flatten(1), b.flatten(0, 1), **factors)
