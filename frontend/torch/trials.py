"""Times an op alone on a GPU, in PyTorch's library and as our program, and records the winner."""

import operator
import warnings
from collections.abc import Callable, Hashable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from statistics import median
from typing import Any

import torch
from torch.fx import Graph, GraphModule, Node
from torch.fx.node import map_arg
from torch.utils._pytree import tree_leaves

from ...runtime.compile.cache import Cache
from ...runtime.gpu.driver import Gpu
from ...runtime.timing import time_launches
from ...runtime.tuning.winners import Record, SizeClass
from .layouts import Layout, storage_size
from .libraries import CHOICE, arguments_of
from .linalg.sizes import Size, is_static, size_of
from .nodes import device_of, example, tensors_of
from .options import Options
from .partition import Partition
from .programs import load_all
from .rules.attention import ATTENTIONS

_REASONS = {
    "ours": None,
    "library": "it was timed, and PyTorch's library is faster",
    "differs": "it was tried, and our result differs from that of PyTorch's library",
}
# Of the error's norm. PyTorch's convolutions use tf32 by default.
_TOLERANCES = {torch.float64: 1e-9, torch.float32: 5e-3, torch.float16: 5e-3, torch.bfloat16: 4e-2}
_outcomes: dict[Hashable, str] = {}


def why_slower(nodes: Sequence[Node], options: Options, untimed: str) -> str | None:
    """Of one op, or of an attention and its backward. Gives `untimed` if they cannot be timed."""
    device = device_of(nodes[0])
    if device is None or (gpu := _gpu_of(device)) is None:
        return untimed
    if not all(map(_can_be_compared, nodes)) or (hints := _hints(nodes)) is None:
        return untimed
    theirs = _alone(nodes, hints)
    ours = Partition(theirs, options)
    inputs = [example(node) for node in theirs.graph.find_nodes(op="placeholder")]
    layouts = [Layout.of(each) for each in inputs if isinstance(each, torch.Tensor)]
    shapes = [[_hinted(size, hints) for size in each.shape] for each in layouts]
    code = ascii([*(each.key for each in ours.programs), theirs.code, *_library_settings()])
    if (key := (gpu.name, code, sizes := SizeClass.of_shapes(shapes))) not in _outcomes:
        record = Record(Cache.from_environment(options.cache), gpu, "library", code, sizes)
        if (outcome := record.read(0)) not in _REASONS:
            # A new thread has none of the tracing modes, so its tensors are real.
            with ThreadPoolExecutor(1) as thread:
                trial = thread.submit(_outcome, theirs, ours, inputs, hints, gpu, device)
            try:
                record.write(outcome := trial.result())
            except torch.OutOfMemoryError:
                return untimed
        _outcomes[key] = outcome
    if _outcomes[key] == "differs":
        warnings.warn(
            f"xdsl_nv leaves {nodes[0].target} to PyTorch: {_REASONS['differs']}", stacklevel=1
        )
    return _REASONS[_outcomes[key]]


def _gpu_of(device: torch.device) -> Gpu | None:
    return Gpu.open(device.index) if device.type == "cuda" else None


def _seconds(gpu: Gpu, device: torch.device, calls: Sequence[Callable[[], object]]) -> list[float]:
    with torch.cuda.device(device):
        stream: Any = torch.cuda.current_stream()
        return [*map(median, time_launches(gpu, stream.cuda_stream, calls))]


def _library_settings() -> list[object]:
    backends: Any = torch.backends
    precisions = backends.cuda.matmul.fp32_precision, backends.cudnn.conv.fp32_precision
    choices = backends.cudnn.enabled, backends.cudnn.benchmark, backends.cudnn.deterministic
    return [torch.__version__, backends.cudnn.version(), *precisions, *choices]


def _can_be_compared(node: Node) -> bool:
    """With dropout, the two sides draw different masks."""
    dtypes = (each.dtype for each in tensors_of(node.all_input_nodes[0]))
    return not arguments_of(node).get("dropout_p") and all(each in _TOLERANCES for each in dtypes)


# The graph


def _hints(nodes: Sequence[Node]) -> dict[Size, Any] | None:
    """Each symbol as a `torch.SymInt` that has its traced value, unless one depends on data."""
    numbers: list[Any] = []
    for value in (example(each) for node in nodes for each in node.all_input_nodes):
        numbers += (*value.shape, *value.stride()) if isinstance(value, torch.Tensor) else [value]
    if any(isinstance(each, torch.SymFloat | torch.SymBool) for each in numbers):
        return None
    sizes: list[Any] = [each for each in numbers if isinstance(each, torch.SymInt)]
    found: dict[Size, Any] = {}
    for size in (each.node for each in sizes):
        for symbol in sorted(size.expr.free_symbols, key=str):
            if (hint := size.shape_env.backed_var_to_val.get(symbol)) is None:
                return None
            found[symbol] = size.shape_env.create_symintnode(symbol, hint=int(hint))
    return found


def _hinted(size: Size, hints: Mapping[Size, Any]) -> int:
    values = {symbol: each.node.hint for symbol, each in hints.items()}
    return int(size if is_static(size) else size.subs(values))


def _alone(nodes: Sequence[Node], hints: Mapping[Size, Any]) -> GraphModule:
    """Its sizes are as dynamic as the nodes', so the same kernels are timed as would run."""
    graph, new, results = Graph(), dict[Node, Node](), list[Node]()

    def holding(node: Node, value: Any) -> Node:
        node.meta["val"] = value
        return node

    def parameter(value: Any) -> Node:
        with graph.inserting_before():
            return holding(graph.placeholder(f"input{len(graph.nodes)}"), value)

    for each in hints.values():
        parameter(each)
    shared: dict[str, Any] = {}
    for node in nodes:
        for name, old in arguments_of(node).items():
            if isinstance(old, Node) and old not in new:
                new[old] = shared.get(name) or parameter(example(old))
        new |= {old: parameter(example(old)) for old in node.all_input_nodes if old not in new}
        copy = graph.create_node(
            "call_function", node.target, *map_arg((node.args, node.kwargs), new.__getitem__)
        )
        holding(copy, values := example(node)).meta[CHOICE] = None
        if isinstance(values, torch.Tensor):
            results.append(copy)
            continue
        parts = {
            n: holding(graph.call_function(operator.getitem, (copy, n)), value)
            for n, value in enumerate(values)
            if isinstance(value, torch.Tensor)
        }
        if ops := next((each for each in ATTENTIONS if each.forward is node.target), None):
            names = zip(
                ("out", "logsumexp", "philox_seed", "philox_offset"),
                (0, 1, *ops.seeds),
                strict=False,
            )
            shared = {**arguments_of(copy), **{name: parts[n] for name, n in names}}
        results += [parts[0]] if ops else parts.values()
    graph.output(results)
    graph.eliminate_dead_code()
    return GraphModule({}, graph)


# The trial


def _outcome(
    theirs: GraphModule,
    ours: Partition,
    examples: Sequence[Any],
    hints: Mapping[Size, Any],
    gpu: Gpu,
    device: torch.device,
) -> str:
    load_all(ours.programs)
    generator = torch.Generator(device).manual_seed(0)
    inputs = [_real(each, hints, generator) for each in examples]
    calls = [partial(each.forward, *inputs) for each in (ours.module, theirs)]
    if not all(map(_agree, *(tree_leaves(call()) for call in calls))):
        return "differs"
    own, library = _seconds(gpu, device, calls)
    return "ours" if own < library else "library"


def _real(value: Any, hints: Mapping[Size, Any], generator: torch.Generator) -> Any:
    if not isinstance(value, torch.Tensor):
        return _hinted(size_of(value), hints)
    shape, strides = ([_hinted(size, hints) for size in each] for each in Layout.of(value)[:2])
    size = storage_size(shape, strides)
    numbers = torch.randn(size, generator=generator, device=generator.device)
    return numbers.to(value.dtype).as_strided(shape, strides)


def _agree(found: torch.Tensor, expected: torch.Tensor) -> bool:
    error, whole = (each.double().square().sum().sqrt() for each in (found - expected, expected))
    return bool(error <= whole * _TOLERANCES[expected.dtype])
