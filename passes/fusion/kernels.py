"""Finds the functions that stand for a grid's work, and replaces them with kernels."""

from functools import partial

from xdsl.dialects.builtin import ArrayAttr, ModuleOp, StringAttr, SymbolRefAttr
from xdsl.ir import Operation

from ... import dialect as nv
from ...dialect import OpError
from ...dialect.builder.control import terms_of
from ...dialect.builder.op_builder import OpBuilder
from ...dialect.errors import listed, name_of
from ...dialect.traversal import block_of
from ..convert.converter import on_behalf_of
from ..convert.functions import tidy
from ..convert.properties import Unsupported, find, items
from ..convert.purity import only_computes
from ..convert.symbols import Symbols, erase_if_unused, fresh_name, is_private, symbol_of
from ..convert.views import converted_type
from .planner import Callees, Planner, is_parallel_work


def make_kernels(module: ModuleOp, index_bits: int) -> dict[str, OpError]:
    """A function that cannot become one is left as it is; the result says why, by its name."""
    symbols = Symbols(module)
    with_work = symbols.reaching(is_parallel_work)
    device = symbols.reached_from(symbols.holding(lambda op: isinstance(op, nv.NvOp)))
    host = symbols.host_only() - device
    candidates = with_work - device - host
    inlined = {symbols.callee(op) for function in candidates for op in function.walk()}
    callees = Callees(with_work, symbols.reaching(partial(_has_effect, symbols)))
    kernels: dict[Operation, nv.KernelOp] = {}
    failures: dict[str, OpError] = {}
    absorbed: set[Operation] = set()
    for old in (function for function in symbols.functions if function in candidates):
        if old in inlined and (is_private(old) or _returned(old)):
            continue
        try:
            with on_behalf_of(old):
                kernel = _empty_kernel(old)
                c = Planner(kernel, symbols, index_bits, callees)
                with OpBuilder(kernel.body.block, None, old).active():
                    c.block(old.regions[0], terms_of(kernel.args))
                    c.finish()
            tidy(kernel, c.must_wrap, index_bits)
        except OpError as error:
            failures[symbol_of(old) or ""] = error
        else:
            kernels[old] = kernel
            absorbed |= c.absorbed
    still_called = symbols.reached_from([*host, *(symbols.by_name[name] for name in failures)])
    taken, renamed = set(symbols.by_name), dict[Operation, str]()
    for old, kernel in kernels.items():
        OpBuilder.before(old).move(kernel)
        if old in still_called:
            renamed[old] = fresh_name(f"{symbol_of(old)}_host", taken)
            old.properties["sym_name"] = StringAttr(renamed[old])
        else:
            block_of(old).erase_op(old, safe_erase=False)
    for call in (op for function in still_called for op in function.walk()):
        if (callee := symbols.callee(call)) and callee in renamed:
            call.properties["callee"] = SymbolRefAttr(renamed[callee])
    erase_if_unused(module, absorbed)
    return failures


def _has_effect(symbols: Symbols, op: Operation) -> bool:
    return not (only_computes(op) or symbols.callee(op) or name_of(op) in ("func.func", "scf.if"))


def _returned(function: Operation) -> list[object]:
    end = function.regions[0].blocks[-1].last_op
    return list(end.operand_types) if end else []


def _empty_kernel(function: Operation) -> nv.KernelOp:
    types = function.regions[0].blocks[0].arg_types
    if any(type.name == "tensor" for type in types):
        raise Unsupported("takes tensors; bufferize them, as mlir-opt --one-shot-bufferize does")
    if returned := _returned(function):
        raise Unsupported(
            f"returns {listed(returned)}, but a kernel returns nothing; write results to "
            "arguments, as mlir-opt --buffer-results-to-out-params makes it do"
        )
    kernel = nv.KernelOp(symbol_of(function) or "", [*map(converted_type, types)])
    kernel.location = function.location
    if given := items(find(function, "arg_attrs")):
        kernel.properties["arg_attrs"] = ArrayAttr(given)
    return kernel
