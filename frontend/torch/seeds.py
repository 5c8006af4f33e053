"""Keeps random ops right when a graph is split into a forward and a backward.

A checkpointed op must give the backward the forward's numbers. PyTorch would save and restore the
generator's state around it, and so run it itself. Instead it gets a seed as an operand, which makes
it pure, and the seed is saved.
"""

from collections.abc import Callable, Generator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

import torch
from torch._functorch.compile_utils import get_aten_target, rand_ops
from torch._functorch.partitioners import must_recompute
from torch.fx import Graph, Node
from torch.utils.checkpoint import CheckpointPolicy

from .nodes import device_of, is_random, tensors_of
from .rules.table import aten

_config: Any = import_module("torch._functorch.config")


def seeded(op: Callable[..., Any], seed: torch.Tensor, *arguments: Any, **keywords: Any) -> Any:
    """What a node with this target means. It only runs for a CPU op beside a GPU."""
    random: Any = torch.random
    with random.fork_rng([seed.device] * seed.is_cuda):
        generators = torch.cuda.default_generators
        generator = generators[seed.device.index] if seed.is_cuda else torch.default_generator
        generator.manual_seed(int(seed))
        return op(*arguments, **keywords)


@contextmanager
def keeping_random_numbers(
    joint: Graph, why_not_ours: Callable[[Node, torch.device], object]
) -> Generator[None]:
    """For the partitioner, whose CSE would merge the random ops that it does not know."""
    for node in [node for node in joint.nodes if is_random(node) and must_recompute(node)]:
        if (device := device_of(node)) and not why_not_ours(node, device):
            _give_seed(node, device)
    unknown = [n.target for n in joint.nodes if is_random(n) and get_aten_target(n) not in rand_ops]
    with _config.patch(cse=_config.cse and len(set(unknown)) == len(unknown)):
        yield


def _give_seed(node: Node, device: torch.device) -> None:
    op: Any = node.target
    with node.graph.inserting_before(node):
        seed = node.graph.call_function(aten.randint.low, (0, 2**63 - 1, []), {"device": device})
    value = tensors_of(node)[0].new_empty((), dtype=torch.int64)
    seed.meta = {"val": value, "recompute": CheckpointPolicy.MUST_SAVE}
    node.target, node.args = seeded, (op, seed, *node.args)
