"""Replaces the functions of a module, once it is known which of them can be."""

from collections import defaultdict
from typing import NamedTuple

from xdsl.dialects.builtin import (
    ArrayAttr,
    DictionaryAttr,
    FunctionType,
    IntegerAttr,
    ModuleOp,
    UnitAttr,
)
from xdsl.ir import Attribute, Operation, Region, SSAValue

from ...dialect import OpError
from ...dialect.builder.op_builder import OpBuilder
from ...dialect.errors import name_of
from ...dialect.traversal import block_of, callee_name, symbol_name
from ..convert.properties import Unsupported, find, items
from ..convert.symbols import symbol_of
from ..device_code import symbols_used
from . import rules_control, rules_linalg, rules_packing, rules_tensor, rules_views
from .bufferizer import Bufferizer
from .builder import MemRefBuilder
from .globals import Globals
from .layouts import buffer_type, is_tensor
from .liveness import mentions_tensor, touches_tensor

_RULES = (rules_control, rules_linalg, rules_packing, rules_tensor, rules_views)


class _Replacement(NamedTuple):
    function: Operation
    bufferizer: Bufferizer | None
    """None for a declaration."""


def bufferize_functions(module: ModuleOp) -> dict[str, OpError]:
    symbols = {name: op for op in module.ops if (name := symbol_of(op)) is not None}
    globals = Globals(symbols)
    errors: dict[Operation, OpError] = {}
    replacements: dict[Operation, _Replacement] = {}
    for op in module.ops:
        if isinstance(op, ModuleOp):
            continue
        user = next(filter(touches_tensor, op.walk()), None)
        if op.name != "func.func":
            if user:
                errors[op] = OpError(user, "is on tensors, so it must be in a func.func")
        elif user or mentions_tensor(_type_of(op)):
            try:
                replacements[op] = _bufferized(op, globals)
            except OpError as error:
                errors[op] = error
    if errors:
        _spread(errors, symbols, list(replacements))
    kept = {old: new for old, new in replacements.items() if old not in errors}
    changed = {symbol_name(function) for function in kept}
    for op in [op for failed in errors for op in failed.walk() if callee_name(op) in changed]:
        _bridge(op)
    for old, (new, bufferizer) in kept.items():
        if bufferizer:
            bufferizer.take_regions()
        OpBuilder.before(old).move(new)
        block_of(old).erase_op(old)
    if globals.block.first_op and kept:
        functions = [new for new, _ in kept.values()]
        used = {name for function in functions for name in symbols_used(function)}
        for op in [op for op in globals.block.ops if symbol_of(op) in used]:
            OpBuilder.before(functions[0]).move(op)
    return {symbol_of(op) or name_of(op): error for op, error in errors.items()}


def _type_of(function: Operation) -> FunctionType:
    type = function.properties["function_type"]
    assert isinstance(type, FunctionType)
    return type


def _bufferized(function: Operation, globals: Globals) -> _Replacement:
    type, body, bufferizer = _type_of(function), Region(), None
    try:
        inputs, outputs = ([*map(buffer_type, types)] for types in (type.inputs, type.outputs))
        if function.regions[0].blocks:
            bufferizer = Bufferizer(function, globals)
            body = bufferizer.region(function.regions[0])
    except Unsupported as error:
        raise OpError(function, str(error)) from None
    properties = {**function.properties, "function_type": FunctionType.from_lists(inputs, outputs)}
    # MLIR refuses the attribute on a declaration.
    if body.blocks and any(map(is_tensor, type.inputs)):
        properties["arg_attrs"] = _argument_attributes(function)
    new = function.create(
        properties=properties,
        attributes=function.attributes,
        location=function.location,
        regions=[body],
    )
    return _Replacement(new, bufferizer)


def _argument_attributes(function: Operation) -> Attribute:
    given, marked = iter(items(find(function, "arg_attrs"))), list[Attribute]()
    for type in _type_of(function).inputs:
        own = next(given, None)
        entries = dict(own.data) if isinstance(own, DictionaryAttr) else {}
        if is_tensor(type):
            entries["bufferization.writable"] = IntegerAttr.from_bool(False)
        marked.append(DictionaryAttr(entries))
    return ArrayAttr(marked)


def _spread(
    errors: dict[Operation, OpError], symbols: dict[str, Operation], others: list[Operation]
) -> None:
    """A function that keeps tensors in its type fails its callers, and so does a reference."""

    def referenced(root: Operation) -> list[Operation]:
        found = filter(None, map(symbols.get, symbols_used(root)))
        return [op for op in found if op.name == "func.func" and mentions_tensor(_type_of(op))]

    for failed, error in list(errors.items()):
        for op in failed.walk():
            if not op.regions and not callee_name(op):
                for function in referenced(op):
                    errors.setdefault(function, error)
    callers: dict[Operation, list[Operation]] = defaultdict(list)
    for function in others:
        for callee in referenced(function):
            callers[callee].append(function)
    for failed in (pending := list(errors)):
        for caller in callers[failed]:
            if caller not in errors:
                errors[caller] = errors[failed]
                pending.append(caller)


def _bridge(call: Operation) -> None:
    """Keeps a call valid in a function that still has tensors, once its callee takes memrefs."""
    if not touches_tensor(call):
        return
    build = MemRefBuilder(block_of(call), call)
    build.anchor = call

    def converted(name: str, value: SSAValue, type: Attribute, flag: str) -> SSAValue:
        if value.type == type:
            return value
        return build.pure(f"bufferization.{name}", [value], type, {flag: UnitAttr()})

    operands = [converted("to_buffer", v, buffer_type(v.type), "read_only") for v in call.operands]
    new = build.like(call, operands, [*map(buffer_type, call.result_types)])
    for old, result in zip(call.results, new.results, strict=True):
        old.replace_all_uses_with(converted("to_tensor", result, old.type, "restrict"))
    block_of(call).erase_op(call)
