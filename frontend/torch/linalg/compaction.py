"""Finds the true elements of a mask, whose number the host must wait for."""

import torch

from .buffers import Buffer
from .control import if_else, parallel, when
from .scalars import Scalar, index, scalar
from .scans import cumsum
from .shapes import reshape, with_shape
from .sizes import Size, count, is_static
from .tensors import Tensor
from .types import INDEX


def true_positions(x: Tensor, number: Size) -> Tensor:
    """Of the elements that are not zero, in row-major order.

    `number` is the symbol for how many there are, which the function can use from then on.
    """
    length = count(x.shape)
    dtype = torch.int32 if is_static(length) and length < 2**31 else torch.int64
    ranks = cumsum(reshape(x, [length]), 0, dtype, lambda element: element.to(torch.bool))

    def before(at: Scalar) -> Scalar:
        found = if_else(at > 0, lambda: [ranks.at(at - 1)], lambda: [scalar(0, dtype)])
        return found[0].to(INDEX)

    positions = Buffer.allocate([before(index(length))], dtype)
    with parallel(length) as (at,), when((rank := before(at)) < ranks.at(at).to(INDEX)):
        positions.store(at, rank)
    (result := with_shape(positions.read(), [number])).offer_sizes()
    return result
