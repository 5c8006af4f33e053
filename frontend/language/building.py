"""From a function and a call's arguments to a module."""

from collections.abc import Callable, Collection, Mapping
from inspect import BoundArguments, Signature, unwrap
from types import FunctionType
from typing import Any, NamedTuple

import numpy as np
from xdsl.dialects.builtin import ModuleOp, UnitAttr
from xdsl.ir import Attribute, SSAValue
from xdsl.rewriter import Rewriter

from ... import dialect as nv
from ...dialect.builder import KernelBuilder
from ...dialect.numerics.dtypes import F32, F64, INDEX
from ...dialect.ops.control.structured import loops_in
from ...dialect.ops.kernel.op import Synchronization
from ...dialect.types.layout import is_memref
from ...dialect.xdsl_internals import implicitly
from ...lowering.names import is_kernel_name
from ...passes.rewriting import remove_dead_code, replace
from ...runtime.errors import ArgumentError, CompileError
from ...runtime.launch.array_dtypes import ir_type
from ...runtime.launch.views import Refusal, view_of
from .advice import reworded
from .arrays import Array
from .calls import call
from .joins import name_values
from .parameters import array_type, is_always_constant, python_number
from .scopes import Scope
from .source import Site, definition_of
from .statements import refusal_of_result
from .trace import Trace
from .values import Weak, kind_of


class Properties(NamedTuple):
    """The options that are part of the IR."""

    schedule: nv.Schedule | None = None
    restrict: Collection[str] = ()
    max_threads: int | None = None
    block_size: int | tuple[int, ...] | None = None
    synchronization: Synchronization | None = None


class Built(NamedTuple):
    module: ModuleOp
    name: str
    parameters: list[str]
    """Those that the kernel takes at run time."""
    device: int | None
    """That of its arrays, if it has any."""
    is_current: Callable[[], bool]
    limits: dict[str, range]
    """The values that an int may have, which takes a narrower type somewhere."""


def _kernel_name(name: str) -> str:
    name = "".join(c if c.isascii() and c.isalnum() else "_" for c in name).strip("_")
    return name if is_kernel_name(name) else f"kernel_{name}".rstrip("_")


def build(
    function: FunctionType,
    signature: Signature,
    arguments: Mapping[str, Any],
    constants: Collection[str],
    properties: Properties,
) -> Built:
    name, types, devices = _kernel_name(function.__name__), dict[str, Attribute](), set[int]()
    for parameter, value in arguments.items():
        try:
            if parameter not in constants and not is_always_constant(value):
                types[parameter] = _type_of(value, devices)
        except Refusal as refusal:
            raise ArgumentError(f"@{name}: %{parameter} {refusal}") from None
    if unknown := [n for n in properties.restrict if n not in types or not is_memref(types[n])]:
        raise ArgumentError(f"@{name}: restrict names {unknown[0]!r}, which is none of its arrays")
    with implicitly(None):
        builder = _builder(name, types, properties)
    site = Site(*definition_of(unwrap(function)))
    trace, values = Trace(builder, site, call), dict(arguments)
    trace.scope = Scope(site.source, function, frozenset())
    builder.op.location = trace.location()
    for parameter, term in zip(types, builder.args, strict=True):
        term.value.name_hint = None
        name_values(term, parameter)
        if python_number(arguments[parameter]):
            term = Weak(term.value)
        if term.type == INDEX.type:
            trace.limits[term.value] = INDEX.integer_range()
        values[parameter] = Array(term) if is_memref(term.type) else term
    _trace(trace, function, BoundArguments(signature, values))  # pyright: ignore[reportArgumentType]
    limits = {p: trace.limits.get(t.value) for p, t in zip(types, builder.args, strict=True)}
    _finish(builder.op)
    with implicitly(None):
        module = ModuleOp([builder.op])
    narrow = {p: r for p, r in limits.items() if r is not None and r != INDEX.integer_range()}
    device = max(devices, default=None)
    return Built(module, name, list(types), device, trace.guards.compiled(), narrow)


def _type_of(value: Any, devices: set[int]) -> Attribute:
    if type := python_number(value):
        return type
    if isinstance(value, np.generic):
        return ir_type(value.dtype)  # pyright: ignore
    if isinstance(value, tuple | list | dict):
        raise Refusal(f"is {kind_of(value)}; annotate it nv.Const, or pass an array")  # pyright: ignore
    view = view_of(value, None)
    devices.add(view.device)
    return array_type(view)


def _builder(name: str, types: Mapping[str, Attribute], properties: Properties) -> KernelBuilder:
    # A parameter may have the name of one of the builder's own keywords.
    named: dict[str, Any] = {f"a{n}": type for n, type in enumerate(types.values())}
    restrict = [f"a{n}" for n, parameter in enumerate(types) if parameter in properties.restrict]
    builder = KernelBuilder(name, restrict=restrict, max_threads=properties.max_threads, **named)
    if properties.schedule is not None:
        builder.set_schedule(**properties.schedule.given)
    if properties.block_size is not None:
        builder.require_block(properties.block_size)
    if properties.synchronization is not None:
        builder.set_synchronization(properties.synchronization)
    return builder


def _trace(trace: Trace, function: FunctionType, bound: BoundArguments) -> None:
    try:
        with trace.active():
            result = call(function, *bound.args, **bound.kwargs)
    except Exception as error:
        # The interpreter's own frames would bury the message.
        raise _located(trace, error).with_traceback(None) from None
    if result is not None:
        raise trace.error(refusal_of_result(result))


def _located(trace: Trace, error: Exception) -> CompileError:
    if isinstance(error, CompileError):
        return error
    if isinstance(error, RecursionError):
        return trace.error(
            "these calls nest too deeply; helpers are inlined, so a recursion must end on constants"
        )
    is_worded = isinstance(error, nv.OpError | TypeError | ValueError | IndexError | AttributeError)
    message = str(error) if is_worded else f"{error.__class__.__name__}: {error}"
    return trace.error(reworded(message))


def _finish(kernel: nv.KernelOp) -> None:
    # What is beside a parallel loop runs once, even if that loop turns out to be dead.
    is_parallel = any(loop.binding.is_parallel for loop in loops_in(kernel))
    remove_dead_code(kernel)
    if is_parallel and not any(loop.binding.is_parallel for loop in loops_in(kernel)):
        kernel.runs_once = UnitAttr()
    for argument in kernel.args:
        if argument.type == F64.type:
            _narrow(kernel, argument)


def _narrow(kernel: nv.KernelOp, argument: SSAValue) -> None:
    """A float that is used only as f32 is converted on the host."""
    users = [use.operation for use in argument.uses]
    if users and all(isinstance(op, nv.CastOp) and op.results[0].type == F32.type for op in users):
        narrow = Rewriter.replace_value_with_new_type(argument, F32.type)
        for op in users:
            replace(op, [narrow])
