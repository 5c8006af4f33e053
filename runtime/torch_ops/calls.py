"""A call of a kernel while PyTorch records a graph: it becomes a call of the kernel's operator.

Dynamo traces this code, but for the functions that are marked. Other tracers just run it.
"""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import torch

from ..errors import ArgumentError, CompileError
from ..launch.array_dtypes import ir_type, numpy_dtype
from ..launch.packing import PackedArray
from .internals import assume_constant_result, graph_break, without_dynamo
from .operators import Template, operator_for
from .outputs import Result
from .results import evaluated
from .templates import Plain, Splitter

if TYPE_CHECKING:
    from ..tracing import Traceable


class SplitCall(NamedTuple):
    template: Plain
    operands: list[Any]
    forms: tuple[Any, ...]
    constants: list[Any]


def split(
    kernel: "Traceable", arguments: Sequence[Any], keywords: Mapping[str, Any], merges: bool
) -> SplitCall:
    splitter = Splitter(merges)
    fixed = _compiled_in(kernel, (*range(len(arguments)), *keywords))
    nodes = [splitter.split(v, n in fixed) for n, v in enumerate(arguments)]
    named = [(n, splitter.split(v, n in fixed)) for n, v in keywords.items()]
    operands = splitter.operands
    forms = [(v.dtype, v.dim()) if isinstance(v, torch.Tensor) else None for v in operands]
    template = tuple(nodes), tuple(named)
    return SplitCall(template, operands, tuple(forms), splitter.constants)


def call(kernel: "Traceable", arguments: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
    template, operands, forms, constants = split(kernel, arguments, keywords, merges=True)
    if torch.compiler.is_dynamo_compiling():
        plan = _plan_or_refusal(kernel, template, forms, *constants)
    elif _is_recorded(kernel, template, operands):
        plan = _plan(kernel, template, forms, constants)
    else:
        return _outside_the_graph(kernel, arguments, keywords)
    if isinstance(plan, str):
        graph_break(plan)
        return _outside_the_graph(kernel, arguments, keywords)
    name, results, formulas, copied = plan
    if torch.is_grad_enabled():
        # As in an eager call, autograd does not see it.
        operands = [_detached(each) for each in operands]
    returned = getattr(torch.ops.xdsl_nv, name).default(*operands)
    tensors = [returned] if len(results) + len(copied) == 1 else returned or ()
    for position, tensor in zip(copied, tensors[len(results) :], strict=True):
        operands[position].copy_(tensor)
    known: dict[int, Any] = {}
    values = [
        _value(Result(*result), tensor, formulas, operands, known)
        for result, tensor in zip(results, tensors[: len(results)], strict=True)
    ]
    return tuple(values) if len(values) > 1 else values[0] if values else None


def _is_recorded(kernel: "Traceable", template: Plain, operands: Sequence[Any]) -> bool:
    """Dynamo may give up on `call` and run it. And NumPy's arrays alone are no part of a graph."""
    traced = torch.Tensor | torch.SymInt | torch.SymFloat | torch.SymBool
    has_others = any(node.kind == "refused" for node in Template.of(template).walk())
    is_ours = not has_others or any(isinstance(each, traced) for each in operands)
    return is_ours and kernel._is_recorded(operands)  # pyright: ignore[reportPrivateUsage]


def _detached(operand: Any) -> Any:
    is_tracked = isinstance(operand, torch.Tensor) and operand.requires_grad
    return operand.detach() if is_tracked else operand


def _value(
    result: Result, tensor: Any, formulas: Any, operands: Sequence[Any], known: dict[int, Any]
) -> Any:
    """What an eager call gives. A number that follows from the sizes stays known to the tracer."""
    if result.shape is None:
        if result.number is None:
            return tensor.item()
        return evaluated(formulas, result.number, operands, known)
    if result.packed is None:
        return tensor
    shape = [evaluated(formulas, n, operands, known) for n in result.shape if n is not None]
    # Dynamo cannot trace the constructor's checks.
    packed = object.__new__(PackedArray)
    object.__setattr__(packed, "data", tensor)
    object.__setattr__(packed, "shape", tuple(shape))
    object.__setattr__(packed, "dtype", _numpy_dtype(result.packed))
    return packed


@assume_constant_result
def _numpy_dtype(name: str) -> Any:
    return numpy_dtype(ir_type(name))


@assume_constant_result
def _compiled_in(kernel: "Traceable", arguments: Sequence[int | str]) -> tuple[int | str, ...]:
    return tuple(filter(kernel._is_compiled_in, arguments))  # pyright: ignore[reportPrivateUsage]


def _plan(
    kernel: "Traceable", template: Plain, forms: Sequence[Any], constants: Sequence[Any]
) -> Any:
    """The operator as plain tuples, which Dynamo takes for constants."""
    operator = operator_for(kernel, template, forms, constants)
    results = operator.outputs.results
    formulas = operator.outputs.formulas if results else ()
    return operator.name, (*map(tuple, results),), (*map(tuple, formulas),), operator.copied


@assume_constant_result
def _plan_or_refusal(
    kernel: "Traceable", template: Plain, forms: Sequence[Any], *constants: Any
) -> Any:
    try:
        return _plan(kernel, template, forms, constants)
    except (ArgumentError, CompileError, TypeError) as error:
        return str(error)


@without_dynamo
def _outside_the_graph(
    kernel: "Traceable", arguments: Sequence[Any], keywords: Mapping[str, Any]
) -> Any:
    return kernel._run_untraced(arguments, keywords)  # pyright: ignore[reportPrivateUsage]
