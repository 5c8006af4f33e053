"""Calls that pass Dynamo's guards, but for which a compiled graph would give wrong results.

Dynamo does not notice that two inputs have become views of the same memory, or that an input has a
tangent. And autograd may give a backward graph a gradient that has no elements in memory.
"""

import warnings
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import wraps
from typing import Any

import torch
from torch._guards import TracingContext
from torch.fx import Graph, GraphModule

from ...runtime.torch_ops.memory import may_overlap
from .placement import UnsupportedOperator

_torch: Any = torch
_forward_ad: Any = torch.autograd.forward_ad


def written_inputs(count: int) -> list[int]:
    """The numbers of the inputs that the graph being compiled may update."""
    context = TracingContext.try_get()
    facts: Any = context and context.fw_metadata
    if not facts:
        return []
    inputs: Sequence[Any] = facts.input_info
    written = [number for number, each in enumerate(inputs) if each.mutates_data]
    # AOTAutograd renumbers them if it merges aliases or takes subclasses apart.
    is_renumbered = len(inputs) != count or any(
        hasattr(each, "attrs") for each in facts.subclass_inp_meta
    )
    return [*range(count)] if written and is_renumbered else written


def checked(
    compiled: Callable[..., Any],
    module: GraphModule,
    examples: Sequence[Any],
    written: Collection[int],
    fallback: bool,
) -> Callable[..., Any]:
    """Runs Dynamo's own graph for the calls that the compiled one is not made for."""
    plain = [number for number, each in enumerate(examples) if written and _is_plain(each)]
    traced = set(_overlaps(examples, plain, written))

    def why_not(inputs: Sequence[Any]) -> str | None:
        if _forward_ad._current_level >= 0 and any(map(_has_tangent, inputs)):
            return "an input has a tangent of forward-mode autograd; use torch.func.jvp inside it"
        if not traced.issuperset(_overlaps(inputs, plain, written)):
            return (
                "it updates an input that overlaps another, which it did not when it was compiled; "
                "pass a clone"
            )
        return None

    @wraps(compiled)
    def call(*inputs: Any) -> Any:
        if (reason := why_not(inputs)) is None:
            return compiled(*inputs)
        if not fallback:
            raise UnsupportedOperator(f"xdsl_nv cannot run this call of a graph: {reason}")
        warnings.warn(f"xdsl_nv leaves this call of a graph to PyTorch: {reason}", stacklevel=2)
        return module(*inputs)

    return call


def _is_plain(value: Any) -> bool:
    is_tensor = type(value) in (torch.Tensor, torch.nn.Parameter)
    return is_tensor and value.layout is torch.strided and _torch._C._has_storage(value)


def _has_tangent(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and _forward_ad.unpack_dual(value).tangent is not None


def _overlaps(
    inputs: Sequence[Any], plain: Sequence[int], written: Collection[int]
) -> Iterator[frozenset[int]]:
    """Pairs with a written input. Sorted by address, so that a flat buffer's views cost little."""
    if len({_torch._C._storage_id(inputs[number]) for number in plain}) == len(plain):
        return
    reaching = list[int]()
    for number in sorted(plain, key=lambda number: inputs[number].data_ptr()):
        if inputs[number].numel():
            reaching = [each for each in reaching if may_overlap(inputs[each], inputs[number])]
            pairs = (frozenset((each, number)) for each in reaching)
            yield from (pair for pair in pairs if any(each in written for each in pair))
            reaching.append(number)


def materialise_gradients(graph: Graph) -> None:
    """For the incoming gradients of a backward graph."""
    inputs = graph.find_nodes(op="placeholder")
    for node in inputs:
        if str(node.target).startswith("tangents"):
            with graph.inserting_after(inputs[-1]):
                stored = graph.call_function(materialised, (node,))
            node.replace_all_uses_with(stored)
            stored.args = (node,)


def materialised(gradient: Any) -> Any:
    """That of `sgn` is zeros without memory, and that of `conj().imag` is negated lazily."""
    if not isinstance(gradient, torch.Tensor):
        return gradient
    own: Any = gradient
    if own._is_zerotensor():
        return torch.empty_strided(
            own.shape, own.stride(), dtype=own.dtype, device=own.device
        ).zero_()
    return gradient.resolve_neg()
