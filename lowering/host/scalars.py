"""The host's ops that only compute a value, as C++ expressions. arithmetic.cuh has their names."""

from collections.abc import Sequence
from typing import cast

from xdsl.ir import Operation, SSAValue

from ... import dialect as nv
from ...dialect.numerics.dtypes import I1, INDEX, dtype_of
from ...dialect.ops.constant import constant_of
from ...dialect.ops.host.arithmetic import is_host_arithmetic, is_integer
from ...dialect.ops.host.conditions import BufferTestOp
from ...dialect.types.layout import layout_of
from .parameters import Parameters

_HINTS = {
    **{"add": "sum", "sub": "difference", "mul": "product", "min": "least", "max": "most"},
    **{"div": "quotient", "ceildiv": "quotient", "mod": "rest", "remainder": "rest"},
}


def is_expression(op: Operation) -> bool:
    """Whether it can be left out, or moved to where its value is used."""
    if isinstance(op, nv.OptionOp):
        return op.default is not None
    is_query = isinstance(op, nv.ConstantOp | nv.DimOp | nv.HostStrideOp | BufferTestOp)
    return is_query or is_host_arithmetic(op)


def name_hint(value: SSAValue) -> str:
    if value.name_hint:
        return value.name_hint
    if isinstance(op := value.owner, nv.OptionOp):
        return op.text
    if dtype_of(value.type) is I1:
        return "condition"
    return _HINTS.get(op.name.rpartition(".")[2], "value") if isinstance(op, Operation) else "value"


def function_for(name: str, type: str) -> str:
    return f"host::{name}" if type == "int64_t" else f"host::{name}<{type}>"


def expression(op: Operation, operands: Sequence[str], parameters: Parameters) -> str:
    result = op.results[0]
    if isinstance(op, nv.ConstantOp):
        return _constant(result, parameters)
    if isinstance(op, nv.DimOp | nv.HostStrideOp):
        return (
            f"{operands[0]}.{'size' if isinstance(op, nv.DimOp) else 'stride'}({op.dimension.data})"
        )
    if isinstance(op, nv.IsAlignedOp):
        return f"host::areAligned({{{', '.join(operands)}}})"
    if isinstance(op, nv.IsDisjointOp):
        return f"host::isDisjoint({operands[0]}, {{{', '.join(operands[1:])}}})"
    if isinstance(op, nv.OptionOp):
        option, _, axis = op.text.partition(".")
        given = [str("xyz".index(axis)), *operands] if axis else operands
        is_always_known = option in ("rank", "ranks", "multiprocessors")
        return f"call.{option}({'' if is_always_known else ', '.join(given)})"
    name, source = op.name.rpartition(".")[2], parameters.value_type(op.operands[-1].type)
    if name not in ("cast", "bitcast"):
        return f"{function_for(name, source)}({', '.join(operands)})"
    if dtype_of(result.type) is I1:
        return f"{function_for('ne', source)}({operands[0]}, 0)"
    is_index = dtype_of(result.type) is INDEX
    target = parameters.index if is_index else parameters.value_type(result.type)
    return operands[0] if target == source else f"({target}){operands[0]}"


def _constant(value: SSAValue, parameters: Parameters) -> str:
    constant = constant_of(value)
    assert constant is not None
    if not is_integer(value.type):
        data = constant.bits.to_bytes(layout_of(value.type).size, "little")
        escaped = "".join(f"\\x{byte:02x}" for byte in data)
        type = parameters.value_type(value.type)
        return f'host::fromBytes<{type}>("{escaped}") /* {constant.value} */'
    number = cast(int, constant.value)
    if dtype_of(value.type) is I1:
        return "true" if number else "false"
    return integer_text(number)


def integer_text(number: int) -> str:
    # The least value has no literal, since its magnitude does not fit the type.
    return "INT64_MIN" if number == -(2**63) else f"{number}{'ULL' * (number >= 2**63)}"
