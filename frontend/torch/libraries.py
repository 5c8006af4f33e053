"""Which matmuls, convolutions and attention stay with PyTorch's libraries."""

from collections.abc import Callable
from math import prod
from typing import Any

from torch.fx import Node
from torch.fx.node import map_arg

from .linalg.sizes import Size, is_static, size_of
from .nodes import example
from .options import Options
from .rules.table import Op, aten

_LARGE = 1 << 21
"""The number of products from which the back end, too, takes a matmul to be large."""


def _elements(*sizes: Any) -> Size:
    return prod(map(size_of, sizes))


def _in_matmul(a: Any, b: Any, *_: object) -> Size:
    return _elements(*a.shape, b.shape[-1])


_PRODUCTS: dict[Op, Callable[..., Size]] = {
    aten.mm: _in_matmul,
    aten.bmm: _in_matmul,
    aten.addmm: lambda _, *operands: _in_matmul(*operands),
    aten.baddbmm: lambda _, *operands: _in_matmul(*operands),
}
"""From an op's arguments, how many multiplications it makes."""


def stays_with_library(node: Node, options: Options) -> bool:
    """A size that is not known counts as large."""
    counter = _PRODUCTS.get(getattr(node.target, "overloadpacket", None))
    if counter is None or not (options.fallback and options.libraries):
        return False
    products = counter(*map_arg(node.args, example))
    return not is_static(products) or products >= _LARGE
