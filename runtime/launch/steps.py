"""A host function as plain data, which is quick to execute and can be cached."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, cast

from xdsl.dialects.builtin import MemRefType
from xdsl.ir import Attribute, Block, Operation, SSAValue

from ... import dialect as nv
from ...dialect import KernelAbi
from ...dialect.numerics.dtypes import lane_dtype
from ...dialect.ops.constant import constant_of
from ...dialect.ops.host.arithmetic import is_host_arithmetic, is_integer
from ...dialect.ops.host.launches import KernelCallOp
from ...dialect.traversal import blocks_of, body_of, is_terminator, ops_within
from ...dialect.types.layout import element_bits, given_strides, layout_of, sizes_of
from ..errors import Position
from .arguments import Raw


class Step(NamedTuple):
    """One op. Its operands and results are the numbers of registers."""

    name: str
    operands: tuple[int, ...]
    results: tuple[int, ...]
    detail: Any
    bodies: "tuple[Body, ...]"


class Body(NamedTuple):
    arguments: tuple[int, ...]
    steps: tuple[Step, ...]
    passed: tuple[int, ...]
    """By its terminator."""


class HostCode(NamedTuple):
    abi: KernelAbi
    result_types: tuple[Attribute, ...]
    body: Body
    registers: tuple[object, ...]
    """As they are at the start, with the constants."""
    kernels: frozenset[str]
    """Those that it launches."""


class BufferShape(NamedTuple):
    """What a memref's type says. None stands for an operand."""

    sizes: list[int | None]
    strides: list[int | None] | None
    bits: int
    index_bits: int
    """The width in which its elements must be countable."""


def integer_range(type: Attribute, index_bits: int) -> range | None:
    """None for a type whose values the host only passes on."""
    return lane_dtype(type).integer_range(index_bits) if is_integer(type) else None


def host_code(
    function: nv.HostFuncOp,
    abi: KernelAbi,
    globals: Mapping[str, Attribute],
    index_bits: int,
    position_of: Callable[[Operation], Position],
) -> HostCode:
    """Its launches must have been expanded. `globals` has the type of each."""
    numbers: dict[SSAValue, int] = {}
    registers: list[object] = []

    def define(values: tuple[SSAValue, ...]) -> tuple[int, ...]:
        for value in values:
            numbers[value] = len(registers)
            registers.append(_constant(value))
        return tuple(numbers[value] for value in values)

    def body(block: Block) -> Body:
        arguments, steps = define(block.args), list[Step]()
        for op in body_of(block):
            operands, results = tuple(numbers[v] for v in op.operands), define(tuple(op.results))
            if not isinstance(op, nv.ConstantOp):
                name = "arithmetic" if is_host_arithmetic(op) else op.name
                detail = _detail(op, globals, index_bits, position_of)
                steps.append(Step(name, operands, results, detail, (*map(body, blocks_of(op)),)))
        passed = end.operands if (end := block.last_op) and is_terminator(end) else ()
        return Body(arguments, tuple(steps), tuple(numbers[value] for value in passed))

    steps = body(function.body.block)
    kernels = frozenset(op.text for op in ops_within(function) if isinstance(op, KernelCallOp))
    return HostCode(abi, function.function_type.outputs.data, steps, tuple(registers), kernels)


def _constant(value: SSAValue) -> object:
    if (constant := constant_of(value)) is None:
        return None
    if is_integer(value.type):
        return constant.value
    return Raw(constant.bits.to_bytes(layout_of(value.type).size, "little"))


def _shape(value: SSAValue, index_bits: int) -> BufferShape:
    type = cast(MemRefType, value.type)
    bits = element_bits(type.element_type, index_bits)
    # No kernel indexes the allocation that holds all temporaries.
    is_only_viewed = all(isinstance(use.operation, nv.HostViewOp) for use in value.uses)
    width = 64 if is_only_viewed else index_bits
    return BufferShape(sizes_of(type), given_strides(type), bits, width)


def _detail(
    op: Operation,
    globals: Mapping[str, Attribute],
    index_bits: int,
    position_of: Callable[[Operation], Position],
) -> object:
    match op:
        case _ if is_host_arithmetic(op):
            # Overflow of index is undefined, so the bytes of an allocation can pass its width.
            width = index_bits if isinstance(op, nv.CastOp) else 64
            return op.name, integer_range(op.result_types[0], width)
        case nv.DimOp() | nv.HostStrideOp():
            return op.dimension.data
        case nv.HostAllocOp() | nv.HostViewOp():
            return _shape(op.result, index_bits), position_of(op)
        case nv.WorkspaceOp():
            return op.text, _shape(op.result, index_bits)
        case nv.GetGlobalOp():
            if globals.get(op.text) != op.result.type:
                op.fail(f"needs an nv.global @{op.text} of {op.result.type}")
            return op.text, _shape(op.result, index_bits)
        case nv.LoadOp() if op.results[0].type == op.memref.element_type:
            return integer_range(op.results[0].type, index_bits), position_of(op)
        case nv.AssertOp():
            return op.message.data, position_of(op)
        case nv.AssertEqualOp():
            return op.text, constant_of(op.expected) is None
        case nv.EnqueueOp() | nv.OptionOp() | nv.AssertWithinOp():
            return op.text
        case nv.LaunchOp():
            return op.text, bool(op.shape)
        case nv.IsAlignedOp():
            return tuple(op.operand_types)
        case nv.HostPrintOp():
            return cast(MemRefType, op.buffer.type).element_type
        case nv.ForOp() if not op.binding.is_parallel:
            return position_of(op)
        case nv.HostCopyOp() | nv.IfOp() | nv.WhileOp() | nv.IsDisjointOp():
            return None
        case _:
            raise nv.OpError(op, "is device code in a host function; run nv-outline-kernels first")
