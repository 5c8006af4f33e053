"""Keeps what a forward saves for its backward from being overwritten.

In `y = w * (b * 2); b += 1`, PyTorch's partitioner saves `b`, and has the backward compute `b * 2`
again. It means the value that `b` had at first, so that is copied.
"""

from typing import Any

from torch.fx import Graph, Node

from .nodes import base_of, example
from .rules.table import aten


def copy_overwritten(forward: Graph, backward: Graph, first_saved: int) -> None:
    """An input that the backward writes too is saved for that purpose, and so stays itself."""
    if not (written := _written(forward) - _written(backward)):
        return
    last_input = max(forward.find_nodes(op="placeholder"))
    output: Any = forward.output_node()
    results = list(output.args[0])
    for number, node in enumerate(results[first_saved:], first_saved):
        if isinstance(node, Node) and base_of(node).name in written:
            with forward.inserting_after(max(node, last_input)):
                results[number] = copy = forward.call_function(aten.clone.default, (node,))
            value = example(node)
            copy.meta["val"] = value.new_empty_strided(value.shape, value.stride())
    output.args = (type(output.args[0])(results),)


def _written(graph: Graph) -> set[str]:
    writes = graph.find_nodes(op="call_function", target=aten.copy_.default)
    return {each.args[0].name for each in writes}
