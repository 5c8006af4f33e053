"""Which matmuls, convolutions and attention stay with PyTorch's libraries."""

from collections.abc import Callable
from math import prod
from typing import Any

from torch.fx import Node
from torch.fx.node import map_arg

from .linalg.sizes import Size, is_static, size_of
from .nodes import example
from .options import Options
from .rules.attention import ATTENTIONS
from .rules.table import Op, aten

CHOICE = "xdsl_nv_library"
"""The key in a node's `meta` of a choice that is already made: why it is PyTorch's, or None."""
_LARGE = 1 << 21
"""The number of products from which the back end, too, takes a matmul to be large."""
_SEEDS = {each.forward: each.seeds for each in ATTENTIONS}
_TAKE_SEEDS = {each.backward for each in ATTENTIONS if each.seeds}


def _elements(*sizes: Any) -> Size:
    return prod(map(size_of, sizes))


def _in_matmul(a: Any, b: Any, *_: object) -> Size:
    return _elements(*a.shape, b.shape[-1])


def _in_convolution(node: Node) -> Size:
    """Each element of the result is a sum over a filter; if transposed, each of the input is."""
    given = map_arg(arguments_of(node), example)
    other = given["grad_output"] if "grad_output" in given else example(node)
    return _elements(
        *(given["input"] if given["transposed"] else other).shape, *given["weight"].shape[1:]
    )


def _in_attention(node: Node) -> Size:
    given = map_arg(arguments_of(node), example)
    return _elements(*given["query"].shape, given["key"].shape[-2])


def _matmul_from(first: int) -> Callable[[Node], Size]:
    return lambda node: _in_matmul(*map_arg(node.args[first:], example))


_PRODUCTS: dict[Op, Callable[[Node], Size]] = {
    **dict.fromkeys((aten.mm, aten.bmm), _matmul_from(0)),
    **dict.fromkeys((aten.addmm, aten.baddbmm), _matmul_from(1)),
    **dict.fromkeys((aten.convolution, aten.convolution_backward), _in_convolution),
    **{op.overloadpacket: _in_attention for x in ATTENTIONS for op in (x.forward, x.backward)},
}
"""How many multiplications an op makes, or its first matmul if it has several."""


def arguments_of(node: Node) -> dict[str, Any]:
    """Those that are given, by their names in the schema."""
    op: Any = node.target
    names = (each.name for each in op._schema.arguments)
    return {**dict(zip(names, node.args, strict=False)), **node.kwargs}


def why_large(node: Node, options: Options) -> str | None:
    """A size that is not known counts as large."""
    counter = _PRODUCTS.get(getattr(node.target, "overloadpacket", None))
    if counter is None or not (options.fallback and options.libraries):
        return None
    is_large = not is_static(products := counter(node)) or products >= _LARGE
    return 'it is large, and "libraries" is True' if is_large else None


def seed_readers(node: Node) -> list[Node]:
    """The nodes that use the random state of an attention forward."""
    seeds = _SEEDS.get(node.target, ())
    return [
        reader for each in node.users if seeds and each.args[1] in seeds for reader in each.users
    ]


def why_library(node: Node, options: Options) -> str | None:
    """Our random state means nothing to PyTorch's attention, nor theirs to ours."""
    if CHOICE in node.meta:
        return node.meta[CHOICE]
    if node.target in _TAKE_SEEDS or seed_readers(node):
        return "its forward and its backward, which share a seed, were not traced together"
    return why_large(node, options)
