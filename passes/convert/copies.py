"""Decomposes bufferization.clone and memref.realloc into an allocation and a copy."""

from collections.abc import Sequence

from xdsl.dialects import arith, memref
from xdsl.dialects.builtin import DYNAMIC_INDEX, IndexType, IntegerAttr, MemRefType
from xdsl.ir import Operation, SSAValue

from ...dialect.builder.op_builder import OpBuilder
from ...dialect.errors import counted, name_of
from ...dialect.types.layout import sizes_of
from ..rewriting import replace
from .properties import Unsupported
from .rules_memory import memref_of


def decompose_copy(op: Operation) -> None:
    if not op.operands or len(op.results) != 1:
        raise Unsupported("needs a memref, and one result")
    (source, *given), type = op.operands, memref_of(op.results[0])
    is_clone = name_of(op) == "bufferization.clone"
    dynamic = [n for n, size in enumerate(sizes_of(type)) if size is None]
    if len(given) != (count := 0 if is_clone else len(dynamic)):
        raise Unsupported(f"needs {counted(count, 'size')}, not {len(given)}")
    if {len(memref_of(source).shape), len(type.shape)} != {len(type.shape) if is_clone else 1}:
        raise Unsupported(f"cannot make {type} of {source.type}")
    with OpBuilder.before(op).active():
        sizes = [_size(source, n) for n in dynamic] if is_clone else given
        plain = MemRefType(type.element_type, type.shape, memory_space=type.memory_space)
        target = memref.AllocOp(sizes, [], plain).memref
        memref.CopyOp(*((source, target) if is_clone else _common_parts([source, target])))
        result = target if plain == type else memref.CastOp.get(target, type).results[0]
    replace(op, [result])


def _size(buffer: SSAValue, axis: int) -> SSAValue:
    return memref.DimOp(buffer, arith.ConstantOp(IntegerAttr(axis, IndexType()))).result


def _common_parts(buffers: Sequence[SSAValue]) -> list[SSAValue]:
    length = arith.MinSIOp(_size(buffers[0], 0), _size(buffers[1], 0)).result

    def start_of(buffer: SSAValue) -> SSAValue:
        whole = memref_of(buffer)
        type = MemRefType(whole.element_type, [DYNAMIC_INDEX], whole.layout, whole.memory_space)
        return memref.SubviewOp.get(buffer, [0], [length], [1], type).result

    return [*map(start_of, buffers)]
