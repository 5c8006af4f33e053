"""Rewrites what CUDA has no spelling for into ops that it has, keeping every bit."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ArrayAttr, IntegerAttr, ModuleOp, i64
from xdsl.ir import Attribute, BlockArgument, Operation, OpResult, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

from ..dialect import CastOp, ConstantOp, DType, KernelOp, Kind, ScalarOp, TmaCopyOp, marks
from ..dialect.errors import describe
from ..dialect.numerics.cast_rules import is_lossless
from ..dialect.numerics.dtypes import F16, F32, F64, lane_count, lane_dtype, shaped_like
from ..dialect.traversal import ops_within
from ..dialect.types.tensor_maps import TENSOR_MAP
from ..lowering.rules_scalar import pair_helper, paired_arithmetic
from .device_code import modules_in


def legalize(root: Operation) -> None:
    for op in list(ops_within(root)):
        if isinstance(op, ScalarOp):
            type = op.operands[0].type
            is_half = lane_count(type) is not None and lane_dtype(type).kind is Kind.HALF
            if is_half and not paired_arithmetic(op):
                _compute_in_f32(op)
        elif isinstance(op, CastOp) and (lane_count(op.input.type) or 0) > 1:
            _cast_through_pairs(op)
        elif isinstance(op, TmaCopyOp) and op.map is None:
            _pass_tensor_map(op)


def _pass_tensor_map(op: TmaCopyOp) -> None:
    array = op.in_global[0]
    kernel = array.owner.parent_op()
    if not (isinstance(array, BlockArgument) and isinstance(kernel, KernelOp)):
        op.fail(f"needs an argument of the kernel, for a tensor map; {describe(array)} is none")
    numbers = ArrayAttr(IntegerAttr(n, i64) for n in op.tensor_map(array.index).numbers)
    map = next(
        (a for a in kernel.args if kernel.marks_of(a).get(marks.TENSOR_MAP) == numbers), None
    )
    if map is None:
        map = kernel.body.block.insert_arg(TENSOR_MAP, len(kernel.args))
        map.name_hint = f"{array.name_hint or 'array'}_map"
        kernel.mark(map, marks.TENSOR_MAP, numbers)
    operands = op.source, op.source_indices, op.target, op.target_indices, None, op.barrier, map
    mapped = op.build(operands=operands, properties={"nan": op.nan}, attributes=op.attributes)
    mapped.location = op.location
    Rewriter.replace_op(op, mapped)


def _insert_cast(
    value: SSAValue, type: Attribute, before: Operation, origin: Operation
) -> OpResult:
    cast = CastOp.create(operands=(value,), result_types=(type,), location=origin.location)
    assert before.parent is not None
    before.parent.insert_op_before(cast, before)
    return cast.results[0]


def _widen(value: SSAValue, type: Attribute, user: Operation) -> SSAValue:
    if isinstance(value, OpResult) and isinstance(value.op, ConstantOp):
        constant = ConstantOp(list(value.op.value.data.numbers), type)
        constant.location = value.op.location
        assert user.parent is not None
        user.parent.insert_op_before(constant, user)
        return constant.result
    wide = _insert_cast(value, type, user, user)
    if value.name_hint:
        wide.name_hint = f"{value.name_hint}_f32"
    return wide


def _compute_in_f32(op: ScalarOp) -> None:
    operands, result = tuple(op.operands), op.results[0]
    wide_type = shaped_like(operands[0].type, F32.type)
    widened = {value: _widen(value, wide_type, op) for value in dict.fromkeys(operands)}
    wide_operands = [widened[value] for value in operands]
    if lane_dtype(result.type).kind is not Kind.HALF:
        op.operands = wide_operands
        return
    wide = op.create(
        operands=wide_operands,
        result_types=(wide_type,),
        properties=op.properties,
        attributes=op.attributes,
        location=op.location,
    )
    assert op.parent is not None
    op.parent.insert_op_before(wide, op)
    narrow = _insert_cast(wide.results[0], result.type, op, op)
    if result.name_hint:
        wide.results[0].name_hint = f"{result.name_hint}_f32"
    Rewriter.replace_op(op, (), (narrow,))


def _pair_stop(source: DType, target: DType) -> DType | None:
    """An exact stop on the way, to which two lanes are converted at once."""
    if source is target or pair_helper(source, target) or target.format is None:
        return None
    stop = F32 if source.kind is Kind.HALF else F16
    return (
        stop
        if pair_helper(source, stop) and is_lossless(source, stop) and target is not F64
        else None
    )


def _cast_through_pairs(op: CastOp) -> None:
    target = lane_dtype(op.result.type)
    while stop := _pair_stop(lane_dtype(op.input.type), target):
        middle = _insert_cast(op.input, shaped_like(op.input.type, stop.type), op, op)
        if op.input.name_hint:
            middle.name_hint = f"{op.input.name_hint}_{stop}"
        op.operands = (middle,)


@dataclass(frozen=True)
class LegalizePass(ModulePass):
    """Widens vectors of halves where needed, pairs up casts, and asks for tensor maps."""

    name = "nv-legalize"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for module in modules_in(op):
            legalize(module)
