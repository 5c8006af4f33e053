"""Finds the functions that are whole programs, and replaces them with host functions."""

from functools import partial
from typing import cast

from xdsl.dialects.builtin import (
    ArrayAttr,
    DictionaryAttr,
    FunctionType,
    MemRefType,
    ModuleOp,
    StringAttr,
    SymbolRefAttr,
)
from xdsl.ir import Attribute, Operation

from ... import dialect as nv
from ...dialect import OpError
from ...dialect.builder.op_builder import OpBuilder
from ...dialect.marks import RESTRICT
from ...dialect.traversal import block_of
from ...dialect.types.layout import is_memref
from ..convert.converter import on_behalf_of
from ..convert.functions import convert_callees, tidy, verify_converted
from ..convert.preparation import prepare
from ..convert.properties import find, items, need
from ..convert.symbols import Symbols, fresh_name, is_private, replace_functions, symbol_of
from ..convert.views import converted_type
from ..device_code import is_device_op, symbols_used
from ..fusion.planner import callees_in, is_parallel_work
from .merging import structure_of
from .outlining import outline_kernels
from .planner import HostPlanner, needs_the_host
from .rules import RULES


def make_host_functions(
    module: ModuleOp, index_bits: int, outlines: bool = False
) -> dict[str, OpError]:
    """A function that cannot become one is left as it is; the result says why, by its name.

    With `outlines`, that also holds for one whose device code cannot be moved into kernels.
    """
    symbols = Symbols(module)
    for function in symbols.reached_from(_programs(symbols)):
        prepare(function)
    programs = _programs(symbols := Symbols(module))
    callees, for_host = callees_in(symbols), symbols.reaching(partial(needs_the_host, symbols))
    # A recursive function cannot be inlined, but a thread can call one that takes no buffer.
    recursive = symbols.reaching_recursion() - {*callees.with_work} - for_host
    callees = callees._replace(all={*callees.all} - set(filter(_has_only_values, recursive)))
    called = {symbols.callee(op) for function in programs for op in function.walk()}
    made: dict[Operation, Operation] = {}
    failures: dict[str, OpError] = {}
    absorbed, globals, taken = set[Operation](), dict[str, nv.GlobalOp](), set(symbols.by_name)
    for old in (function for function in symbols.functions if function in programs):
        if old in called and is_private(old):
            continue
        try:
            with on_behalf_of(old):
                new = _empty_function(old)
                c = HostPlanner(new, symbols, index_bits, callees, RULES, for_host)
                with OpBuilder(new.body.block, None, old).active():
                    c.convert_function(old)
            convert_callees(module, c, taken)
            tidy(new, c.must_wrap, index_bits)
            kernels = outline_kernels(new, taken) if outlines else ()
            # Most of a deep model's kernels are equal, and verifying is slow.
            for each in (new, *{structure_of(kernel): kernel for kernel in kernels}.values()):
                verify_converted(each)
        except OpError as error:
            failures[symbol_of(old) or ""] = error
            continue
        for kernel in kernels:
            OpBuilder.before(old).move(kernel)
        made[old] = new
        globals |= c.globals
        absorbed |= c.absorbed
    staying = [symbols.by_name[name] for name in failures]
    replace_functions(module, symbols, made, staying, absorbed & {*symbols.functions} - {*staying})
    _replace_globals(module, symbols, globals, taken)
    return failures


def _programs(symbols: Symbols) -> set[Operation]:
    device = symbols.reached_from(symbols.holding(is_device_op))
    called = symbols.called()
    entries = (
        function for function in symbols.functions if _is_entry(function, function in called)
    )
    return {*symbols.reaching(is_parallel_work), *symbols.host_only(), *entries} - device


def _is_entry(function: Operation, is_called: bool) -> bool:
    """Whether it is a program even without parallel work.

    That holds for @main, for a function of tensors, and for any that mlir-runner could start at.
    """
    type = find(function, "function_type")
    marks = (cast(DictionaryAttr, each).data for each in items(find(function, "arg_attrs")))
    return (
        symbol_of(function) == "main"
        or not (is_called or is_private(function) or function.regions[0].blocks[0].args)
        or (isinstance(type, FunctionType) and any(map(is_memref, type.outputs)))
        or any("bufferization.writable" in each for each in marks)
    )


def _has_only_values(function: Operation) -> bool:
    type = find(function, "function_type")
    return isinstance(type, FunctionType) and not any(
        "memref" in each.name for each in (*type.inputs, *type.outputs)
    )


def _empty_function(old: Operation) -> nv.HostFuncOp:
    def result(type: Attribute) -> Attribute:
        type = converted_type(type)
        return MemRefType(type.element_type, type.shape) if is_memref(type) else type

    inputs = [*map(converted_type, old.regions[0].blocks[0].arg_types)]
    outputs = [*map(result, cast(FunctionType, need(old, "function_type")).outputs)]
    new = nv.HostFuncOp(symbol_of(old) or "", inputs, outputs)
    new.location = old.location
    marks = cast(ArrayAttr[DictionaryAttr] | None, find(old, "arg_attrs")) or ()
    new.restrict(*(a for a, each in zip(new.args, marks, strict=False) if RESTRICT in each.data))
    return new


def _replace_globals(
    module: ModuleOp, symbols: Symbols, globals: dict[str, nv.GlobalOp], taken: set[str]
) -> None:
    """Where upstream's code still uses the original, the new one takes another name."""
    hosts = {op for op in module.ops if isinstance(op, nv.HostFuncOp)}
    used = {n for op in module.ops if globals and op not in hosts for n in symbols_used(op)}
    renamed = {name: fresh_name(name, taken) for name in globals if name in used}
    for name, new in globals.items():
        OpBuilder.before(old := symbols.by_name[name]).insert(new)
        new.sym_name = StringAttr(renamed.get(name, name))
        if name not in used:
            block_of(old).erase_op(old)
    for op in (op for host in hosts if renamed for op in host.body.block.ops):
        if isinstance(op, nv.GetGlobalOp) and op.text in renamed:
            op.label = SymbolRefAttr(renamed[op.text])
