"""Makes the choices between us and PyTorch's libraries that need more than a look at one node."""

from collections.abc import Sequence

from torch.fx import Graph, GraphModule, Node

from .conversion import Converter
from .libraries import CHOICE, arguments_of, why_large, why_library
from .linalg.types import Unsupported
from .nodes import device_of, is_view, source_of
from .options import Options
from .rules.attention import ATTENTIONS
from .trials import why_slower


def pair_attention(joint: Graph, options: Options) -> None:
    """Gives an attention and its gradient to the same side, since they share a seed.

    The nodes keep the choice when the graph is split into a forward and a backward.
    """
    for ops in ATTENTIONS:
        pairs: dict[Node, list[Node]] = {}
        for node in joint.find_nodes(op="call_function", target=ops.backward):
            if (origin := _origin(arguments_of(node)["logsumexp"])).target is ops.forward:
                pairs.setdefault(origin, []).append(node)
        for origin, gradients in pairs.items():
            _choose([origin, *gradients], options)


def time_libraries(module: GraphModule, options: Options) -> None:
    """With the option `autotune`, takes each large op that our kernels are faster at."""
    graphs = (each.graph for each in module.modules() if isinstance(each, GraphModule))
    for node in (node for graph in graphs for node in graph.nodes if options.autotune):
        reason = why_large(node, options)
        if reason and CHOICE not in node.meta and why_library(node, options) == reason:
            _choose([node], options)


def _origin(node: Node) -> Node:
    """The op that made it, before any views."""
    while is_view(node := source_of(node)):
        node = node.all_input_nodes[0]
    return node


def _choose(nodes: Sequence[Node], options: Options) -> None:
    reason = next(filter(None, map(_why_unsupported, nodes)), None)
    if not reason and (reason := why_large(nodes[0], options)) and options.autotune:
        reason = why_slower(nodes[:2], options, untimed=reason)
    for node in nodes:
        node.meta[CHOICE] = reason


def _why_unsupported(node: Node) -> str | None:
    try:
        if device := device_of(node):
            Converter(device).convert(node)
    except Unsupported as reason:
        return str(reason)
    return None
