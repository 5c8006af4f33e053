"""The choice among a kernel's fast variants, as host IR.

nv.launch @k(%x, %y)   =>   %aligned = nv.host.is_aligned %x, %y
                            %disjoint = nv.host.is_disjoint %y, %x
                            nv.if (%aligned and %disjoint) { nv.launch @k_fast(%x, %y) }
                            else { nv.launch @k(%x, %y) }
"""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import cast

from xdsl.dialects.builtin import MemRefType, UnitAttr
from xdsl.ir import Attribute, SSAValue

from ... import dialect as nv
from ...dialect import KernelAbi
from ...dialect.abi.alignment import transposed_type
from ...dialect.builder.op_builder import OpBuilder
from ...dialect.ops.host.conditions import BufferTestOp
from ...dialect.types.layout import given_strides, is_memref, sizes_of


def choose_variant(launch: nv.LaunchOp, abi: Mapping[str, KernelAbi]) -> None:
    """The launch itself stays, in the last branch."""
    general, values = abi[launch.text], launch.arguments
    if not general.variants:
        return
    builder = OpBuilder.before(launch)
    buffers = [n for n, value in enumerate(values) if is_memref(value.type)]

    @cache
    def test(op: type[BufferTestOp], name: str, *operands: SSAValue) -> SSAValue:
        return builder.value(op(*operands), name)

    @cache
    def transposed(n: int, order: tuple[int, ...]) -> SSAValue:
        type = transposed_type(values[n].type, order)
        return _seen_as(values[n], type, general.given[n].name, builder, order)

    for variant in (abi[name] for name in general.variants):
        views = [transposed(n, argument.transposed) for n, argument in enumerate(variant.given)]
        # What the general kernel needs too decides nothing. Each launch checks that for itself.
        aligned, restrict = (
            [n for n in wanted if n not in given]
            for wanted, given in zip(variant.conditions[:2], general.conditions[:2], strict=True)
        )
        tested = [views[n] for n in aligned]
        conditions = [test(nv.IsAlignedOp, "are_aligned", *tested)] if tested else []
        for position in restrict:
            others = (views[n] for n in buffers if n != position)
            conditions.append(test(nv.IsDisjointOp, "is_disjoint", views[position], *others))
        branch = builder.insert(nv.IfOp(builder.all(conditions), [], []))
        fast, builder = (builder.inside(region.block) for region in branch.regions)
        pairs = zip(views, variant.given, strict=True)
        arguments = [_seen_as(view, each.type, each.name, fast) for view, each in pairs]
        fast.insert(nv.LaunchOp(variant.name, arguments, launch.shape)).chosen = UnitAttr()
    builder.move(launch)


def _seen_as(
    buffer: SSAValue, type: Attribute, name: str, builder: OpBuilder, order: Sequence[int] = ()
) -> SSAValue:
    """With its dimensions in that order; or aligned, so that its last stride is not dynamic."""
    if buffer.type == type and not order:
        return buffer
    memref = cast(MemRefType, type)
    extents = [
        builder.value(op(buffer, order[n] if order else n))
        for op, numbers in ((nv.DimOp, sizes_of(memref)), (nv.HostStrideOp, given_strides(memref)))
        for n, number in enumerate(numbers or ())
        if number is None
    ]
    view = nv.HostViewOp(type, buffer, builder.constant(0), extents)
    return builder.value(view, name)
