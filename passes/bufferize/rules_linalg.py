"""linalg, and the elementwise ops of other dialects."""

from collections.abc import Sequence
from dataclasses import replace

from xdsl.dialects.builtin import IntegerType, Signedness, UnrealizedConversionCastOp
from xdsl.ir import Attribute, Operation, SSAValue

from ...dialect.errors import listed, name_of
from ..convert.properties import Unsupported
from .bufferizer import Bufferizer, bufferizes, no_bufferization
from .buffers import TensorBuffer
from .layouts import is_ranked, is_tensor, memref_for
from .operands import first_init, is_structured_on_tensors


@bufferizes("linalg", "*")
def structured(op: Operation, b: Bufferizer) -> list[TensorBuffer]:
    if not is_structured_on_tensors(op):
        raise no_bufferization()
    inputs = [_input(op, value, b) for value in op.operands[: first_init(op)]]
    inits = [b.buffer(value) for value in op.operands[first_init(op) :]]
    in_place = [
        (result in b.live.needed_inits or op in b.live.in_parallel)
        and not init.is_view
        and b.may_update(init)
        for result, init in zip(op.results, inits, strict=True)
    ]
    is_plain_fill = name_of(op) == "linalg.fill" and len(inputs) == 1 and in_place == [False]
    if is_plain_fill and inputs[0].type == inits[0].type.element_type:
        return [b.filled(inits[0].type, inits[0].sizes, inputs[0])]
    outputs: list[TensorBuffer] = []
    for result, init, is_in_place in zip(op.results, inits, in_place, strict=True):
        if is_in_place:
            outputs.append(replace(init, elements=()))
        elif result in b.live.needed_inits or (init.fill and result not in b.live.used):
            outputs.append(b.copied(init))
        else:
            outputs.append(b.allocate(init.type, init.sizes))
    new = b.build.like(op, [*inputs, *map(b.memref, outputs)], (), b.regions(op))
    if len(outputs) == 1 and op not in b.live.with_effects:
        b.build.optional.append(new)
    return outputs


def _input(op: Operation, value: SSAValue, b: Bufferizer) -> SSAValue:
    if not is_tensor(value.type):
        return b.value(value)
    buffer = b.buffer(value)
    # Fusion inlines a fill that is next to its reader, but must store one from before a loop.
    return b.memref(b.copied(buffer) if buffer.fill and op not in b.live.in_parallel else buffer)


@bufferizes("arith", "*")
@bufferizes("math", "*")
def elementwise(op: Operation, b: Bufferizer) -> list[TensorBuffer]:
    types = [memref_for(type) for type in op.result_types]
    tensors = [value for value in op.operands if is_tensor(value.type)]
    ranks = {len(memref_for(value.type).shape) for value in (*tensors, *op.results)}
    if not (tensors and types) or len(ranks) > 1 or op.regions:
        given = f"{listed(op.operand_types)} -> {listed(op.result_types)}"
        raise Unsupported(f"needs operands and results of one shape, not {given}")
    inputs = [_input(op, value, b) for value in tensors]
    outputs = [b.allocate(type, b.buffer(tensors[0]).sizes) for type in types]

    def body(elements: Sequence[SSAValue]) -> Sequence[SSAValue]:
        rest = iter(elements)
        operands = [next(rest) if is_ranked(v.type) else b.value(v) for v in op.operands]
        if name_of(op) == "tensor.bitcast":
            return [_bitcast(operands[0], types[0].element_type, b)]
        return b.build.like(op, operands, [type.element_type for type in types]).results

    b.build.generic(inputs, [*map(b.memref, outputs)], body)
    return outputs


bufferizes("tensor", "bitcast")(elementwise)


def _bitcast(value: SSAValue, type: Attribute, b: Bufferizer) -> SSAValue:
    """arith takes only signless integers."""

    def signless(type: Attribute) -> Attribute:
        if isinstance(type, IntegerType):
            return IntegerType(type.bitwidth, Signedness.SIGNLESS)
        return type

    def relabelled(value: SSAValue, type: Attribute) -> SSAValue:
        if value.type == type:
            return value
        return b.build.value(UnrealizedConversionCastOp.get([value], [type]))

    value = relabelled(value, signless(value.type))
    if value.type != signless(type):
        value = b.build.pure("arith.bitcast", [value], signless(type))
    return relabelled(value, type)
