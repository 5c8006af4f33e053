"""Upstream's ops that only a host can execute, and the functions of MLIR's runner library."""

import re
from collections.abc import Callable, Sequence
from math import prod
from typing import cast

from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    MemRefType,
    NoneAttr,
    StridedLayoutAttr,
    SymbolRefAttr,
    UnitAttr,
    i64,
)
from xdsl.ir import Operation, SSAValue

from ... import dialect as nv
from ...dialect.builder import Term, constant
from ...dialect.builder.control import branch, index, values_of
from ...dialect.builder.terms import placed
from ...dialect.errors import listed, name_of
from ...dialect.marks import COMPUTED, TENSOR_MAP
from ...dialect.traversal import callee_name
from ...dialect.types.layout import element_bits, is_memref, sizes_of
from ..convert.converter import Converted
from ..convert.dense import dense_bytes, splat_of
from ..convert.properties import Unsupported, find, need, same_length, segments
from ..convert.rules_memory import memref_of
from ..convert.views import View, converted_type
from .planner import HostPlanner, HostRule
from .views import host_buffer

RULES: dict[str, HostRule] = {}
_PRINTS_MEMREF = re.compile(r"printMemref(\dd)?(I8|I16|I32|I64|Ind|B?F16|F32|F64|C32|C64)")
_FORMATS = {
    **{"printI64": "%d", "printU64": "%u"},
    **dict.fromkeys(("printF16", "printBF16", "printF32", "printF64"), "%g"),
    **{"printOpen": "( ", "printClose": " )", "printComma": ", ", "printNewline": "\n"},
}


def _converts(*names: str) -> Callable[[HostRule], HostRule]:
    def register(rule: HostRule) -> HostRule:
        RULES.update(dict.fromkeys(names, rule))
        return rule

    return register


def _operands(op: Operation, count: int | None = None) -> list[SSAValue]:
    """Without its tokens."""
    found = [value for value in op.operands if "gpu.async.token" not in str(value.type)]
    if count not in (None, len(found)):
        raise Unsupported(f"needs {count} operands besides its tokens, not {len(found)}")
    return found


def _buffer(value: SSAValue, c: HostPlanner) -> Term:
    return host_buffer(c.view(value), cast(MemRefType, converted_type(memref_of(value))))


@_converts("gpu.wait", "gpu.dealloc", "gpu.host_register", "gpu.host_unregister")
def nothing(op: Operation, c: HostPlanner) -> None:
    """Every buffer is on the device, all work is in order, and what is unused is freed."""


@_converts("gpu.alloc")
def alloc(op: Operation, c: HostPlanner) -> list[Converted]:
    if not op.results:
        raise Unsupported("needs a result")
    result = op.results[0]
    return [c.allocate(memref_of(result), c.indices(_operands(op)), result.name_hint)]


@_converts("gpu.memcpy")
def memcpy(op: Operation, c: HostPlanner) -> None:
    target, source = _operands(op, 2)
    types = memref_of(source), memref_of(target)
    same_length("dimensions", *(type.shape for type in types))
    is_dense = all(isinstance(type.layout, NoneAttr) for type in types)
    if is_dense and element_bits(types[0].element_type) % 8 == 0:
        c.end_run()
        placed(nv.HostCopyOp(_buffer(source, c).value, _buffer(target, c).value))
    else:
        c.copy_elements(op, c.view(source), c.view(target))


@_converts("gpu.memset")
def memset(op: Operation, c: HostPlanner) -> None:
    target, value = _operands(op, 2)
    c.copy_elements(op, c.term(value), c.view(target))


@_converts("gpu.launch_func")
def launch(op: Operation, c: HostPlanner) -> None:
    _, *sizes, shared, arguments, stream = segments(op, op.operands, 13)
    if any(sizes[6:]) or stream:
        raise Unsupported("cannot have clusters, or a stream of its own")
    if not isinstance(symbol := need(op, "kernel"), SymbolRefAttr):
        raise Unsupported(f"needs the name of a kernel, not {symbol}")
    name = (symbol.root_reference, *symbol.nested_references)[-1].data
    kernel = c.symbols.by_name.get(name)
    if not isinstance(kernel, nv.KernelOp) or kernel.family:
        raise Unsupported(f"@{name} must be a kernel of this module, without variants")
    given = [a for a in kernel.args if not {COMPUTED, TENSOR_MAP} & kernel.marks_of(a).keys()]
    same_length("arguments and parameters", arguments, given)
    c.end_run()
    values = [
        host_buffer(c.view(value), type) if is_memref(type := parameter.type) else c.term(value)
        for value, parameter in zip(arguments, given, strict=True)
    ]
    if [value.type for value in values] != (types := [parameter.type for parameter in given]):
        raise Unsupported(f"@{name} takes {listed(types)}")
    shape = [c.term(value).to(i64) for each in (*sizes, shared) for value in each]
    shape += [] if shared else [constant(0, i64)]
    placed(nv.LaunchOp(name, values_of(values), values_of(shape)))


@_converts("arith.select")
def choose_buffer(op: Operation, c: HostPlanner) -> Sequence[Converted]:
    condition, one, other = _operands(op, 3)
    return branch(c.term(condition), lambda: [_buffer(one, c)], lambda: [_buffer(other, c)])


@_converts("ub.poison")
def any_buffer(op: Operation, c: HostPlanner) -> list[Converted]:
    """It is only passed along, as lifted branches do with a buffer that is not defined yet."""
    type = cast(MemRefType, converted_type(memref_of(op.results[0])))
    sizes = [index(0)] * sizes_of(type).count(None)
    return [c.allocate(MemRefType(type.element_type, type.shape), sizes, "undefined")]


@_converts("func.call")
def runner_function(op: Operation, c: HostPlanner) -> None:
    name = callee_name(op) or ""
    if op.results or not (name in _FORMATS or _PRINTS_MEMREF.fullmatch(name)):
        raise Unsupported(
            f"@{name} has no body, and is none of the printing functions of MLIR's runner library"
        )
    c.end_run()
    if name in _FORMATS:
        return placed(nv.PrintfOp(_FORMATS[name], values_of(c.terms(op.operands))))
    view = c.view(*_operands(op, 1))
    rank = len(view.sizes)
    strided = StridedLayoutAttr([None] * rank, None)
    type = MemRefType(view.storage.element, [DYNAMIC_INDEX] * rank, strided)
    placed(nv.HostPrintOp(host_buffer(view, type).value))


@_converts("memref.get_global")
def get_global(op: Operation, c: HostPlanner) -> list[View]:
    if not isinstance(reference := need(op, "name"), SymbolRefAttr) or len(op.results) != 1:
        raise Unsupported(f"needs the name of a global, not {reference}, and one result")
    name, type = reference.root_reference.data, memref_of(op.results[0])
    symbol = c.symbols.by_name.get(name)
    if symbol is None or name_of(symbol) != "memref.global" or find(symbol, "type") != type:
        raise Unsupported(f"@{name} must be a memref.global of {type}")
    if None in sizes_of(type) or not isinstance(type.layout, NoneAttr):
        raise Unsupported(f"@{name} must be static and row-major, unlike {type}")
    c.absorbed.add(symbol)

    def make() -> nv.GlobalOp:
        data = _initial_bytes(symbol, type, c.index_bits)
        plain = MemRefType(type.element_type, type.shape)
        made = nv.GlobalOp(name, plain, data, find(symbol, "constant") is not None)
        if data is not None and len(data) != made.size(c.index_bits):
            raise Unsupported(f"@{name} has {len(data)} bytes, which do not make {type}")
        return made

    return [c.global_view(name, make)]


def _initial_bytes(symbol: Operation, type: MemRefType, index_bits: int) -> bytes | None:
    initial, element = find(symbol, "initial_value"), type.element_type
    if isinstance(initial, UnitAttr):
        return None
    if initial is not None and (value := splat_of(initial, element)) is not None:
        bits = element_bits(element, index_bits)
        # Eight elements fill whole bytes, however narrow they are.
        eight = sum((value.bits % (1 << bits)) << n * bits for n in range(8))
        count = prod(type.get_shape())
        return (eight.to_bytes(bits, "little") * -(-count // 8))[: -(-count * bits // 8)]
    if initial is None or (data := dense_bytes(initial, element, index_bits)) is None:
        raise Unsupported("needs a global whose elements are in this file; pass it as an argument")
    return data
