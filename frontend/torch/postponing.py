"""Finds the ops of a program that are better left to a later one.

A program must end when one of PyTorch's ops needs a result. If only our later ops read `g.float()`,
it would be a waste to store that now: they can read `g`, and widen it themselves.
"""

from collections.abc import Collection, Iterator

import torch
from torch.fx import Node

from .linalg.sizes import size_of
from .nodes import example, is_random, is_write, tensors_of
from .placement import Place, Placement
from .rules.table import aten


def postponed(
    pending: Collection[Node], finished: Collection[Node], placement: Placement
) -> list[Node]:
    """In their order. The program may compute them too, for its own use."""
    if any(map(is_write, pending)):
        return []
    # For each op that could wait, the tensors of its size that it would then read.
    sources: dict[Node, set[Node]] = {}
    for node in filter(_is_elementwise, pending):
        if all(placement.places[each] is Place.PROGRAM for each in placement.readers(node)):
            own = {x for base in _operands(node, placement) for x in sources.get(base, [base])}
            saved = example(node).itemsize - sum(example(each).itemsize for each in own)
            if saved > 0 or (saved == 0 and not any(each in pending for each in own)):
                sources[node] = own
    found: dict[Node, None] = {}
    for node in reversed(sources):
        readers = (each for each in placement.readers(node) if each not in finished)
        if any(each in found or each not in pending for each in readers):
            found[node] = None
    return [*reversed(found)]


def _is_elementwise(node: Node) -> bool:
    is_pointwise = torch.Tag.pointwise in getattr(node.target, "tags", ())
    is_known = (is_pointwise or node.target is aten._to_copy.default) and not is_random(node)
    return is_known and isinstance(example(node), torch.Tensor)


def _operands(node: Node, placement: Placement) -> Iterator[Node]:
    """Those that are not broadcast, or the tensors that they are views of."""
    elements = size_of(example(node).numel())
    for operand in filter(tensors_of, node.all_input_nodes):
        if size_of(example(operand).numel()) == elements:
            while placement.places[operand] is Place.VIEW:
                operand = operand.all_input_nodes[0]
            yield operand
