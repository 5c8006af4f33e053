"""Decomposes linalg.softmax into ops that fusion makes one launch of."""

from collections.abc import Callable, Sequence
from math import inf
from typing import TypeAlias, cast

from xdsl.dialects import arith, math, memref
from xdsl.dialects.builtin import (
    AffineMapAttr,
    AnyFloat,
    FloatAttr,
    IndexType,
    IntegerAttr,
    MemRefType,
    f32,
)
from xdsl.dialects.linalg.attrs import IteratorTypeAttr
from xdsl.dialects.linalg.ops import GenericOp, YieldOp
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.ir.affine import AffineDimExpr, AffineMap

from ...dialect import marks
from ...dialect.builder.op_builder import OpBuilder
from ...dialect.numerics.dtypes import lane_dtype
from ...dialect.traversal import block_of
from ...dialect.types.layout import sizes_of
from .properties import Unsupported, integer
from .rules_arith import FLOATS, require
from .rules_memory import memref_of

_Body: TypeAlias = Callable[[Sequence[SSAValue]], SSAValue | Operation]


def decompose_softmax(op: Operation) -> None:
    """Floats narrower than f32 are computed in f32, and rounded once."""
    if len(op.operands) != 2:
        raise Unsupported(f"needs 2 operands, not {len(op.operands)}")
    (x, y), axis = op.operands, integer(op, "dimension")
    type, rank = memref_of(x), len(memref_of(x).shape)
    require(element := cast(AnyFloat, type.element_type), FLOATS)
    if (memref_of(y).element_type, len(memref_of(y).shape)) != (element, rank):
        raise Unsupported(f"needs operands of one rank and element type, not {type} and {y.type}")
    if axis not in range(rank):
        raise Unsupported(f"{type} has no dimension {axis}")
    wide = element if lane_dtype(element).width() >= 32 else f32
    all_axes, row_axes = range(rank), [n for n in range(rank) if n != axis]

    def temporary(name: str, axes: Sequence[int]) -> SSAValue:
        dynamic = [n for n in axes if sizes_of(type)[n] is None]
        numbers = (arith.ConstantOp(IntegerAttr(n, IndexType())) for n in dynamic)
        sizes = [memref.DimOp(x, number).result for number in numbers]
        shape = [type.get_shape()[n] for n in axes]
        buffer = memref.AllocOp(sizes, [], MemRefType(wide, shape)).memref
        buffer.name_hint = name
        return buffer

    def generic(buffers: Sequence[SSAValue], body: _Body) -> None:
        """The last buffer is the output. One of lower rank has an element for each row."""
        ranks = [len(memref_of(buffer).shape) for buffer in buffers]
        loops = max(ranks)
        used = [range(loops) if own == loops else row_axes for own in ranks]
        maps = [AffineMapAttr(AffineMap(loops, 0, tuple(map(AffineDimExpr, a)))) for a in used]
        kinds = [
            IteratorTypeAttr.parallel() if n in used[-1] else IteratorTypeAttr.reduction()
            for n in range(loops)
        ]
        block = Block(arg_types=[memref_of(buffer).element_type for buffer in buffers])
        with OpBuilder(block, None, op).active():
            YieldOp(body(block.args))
        made = GenericOp(buffers[:-1], buffers[-1:], Region(block), maps, kinds)
        if pin := op.attributes.get(marks.SCHEDULE):
            made.attributes[marks.SCHEDULE] = pin

    def widened(value: SSAValue) -> SSAValue | Operation:
        return value if wide == element else arith.ExtFOp(value, wide)

    def narrowed(value: Operation) -> Operation:
        return value if wide == element else arith.TruncFOp(value, element)

    with OpBuilder.before(op).active():
        lowest, zero, one = (arith.ConstantOp(FloatAttr(n, wide)) for n in (-inf, 0, 1))
        weights = temporary("weights", all_axes)
        largest, total = (temporary(name, row_axes) for name in ("largest", "total"))
        generic([largest], lambda _: lowest)
        generic([x, largest], lambda a: arith.MaximumfOp(a[1], widened(a[0])))
        generic([x, largest, weights], lambda a: math.ExpOp(arith.SubfOp(widened(a[0]), a[1])))
        generic([total], lambda _: zero)
        generic([weights, total], lambda a: arith.AddfOp(a[1], a[0]))
        generic([total], lambda a: arith.DivfOp(one, a[0]))
        generic([weights, total, y], lambda a: narrowed(arith.MulfOp(a[0], a[1])))
        for buffer in (weights, largest, total):
            memref.DeallocOp.get(buffer)
    block_of(op).erase_op(op)
