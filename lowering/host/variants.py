"""The choice among a kernel's fast variants, as host IR.

nv.launch @k(%x, %y)   =>   %aligned = nv.host.is_aligned %x, %y
                            %disjoint = nv.host.is_disjoint %y, %x
                            nv.if (%aligned and %disjoint) { nv.launch @k_fast(%x, %y) }
                            else { nv.launch @k(%x, %y) }
"""

from collections.abc import Mapping
from functools import cache
from typing import cast

from xdsl.dialects.builtin import MemRefType
from xdsl.ir import SSAValue

from ... import dialect as nv
from ...dialect import ArgumentAbi, KernelAbi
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
    def test(op: type[BufferTestOp], name: str, *positions: int) -> SSAValue:
        return builder.value(op(*(values[n] for n in positions)), name)

    for variant in (abi[name] for name in general.variants):
        # What the general kernel needs too decides nothing. Each launch checks that for itself.
        aligned, restrict = (
            [n for n in wanted if n not in given]
            for wanted, given in zip(variant.conditions, general.conditions, strict=True)
        )
        conditions = [test(nv.IsAlignedOp, "are_aligned", *aligned)] if aligned else []
        for position in restrict:
            others = (n for n in buffers if n != position)
            conditions.append(test(nv.IsDisjointOp, "is_disjoint", position, *others))
        branch = builder.insert(nv.IfOp(builder.all(conditions), [], []))
        fast, builder = (builder.inside(region.block) for region in branch.regions)
        pairs = zip(values, variant.given, strict=True)
        arguments = [_seen_as(value, argument, fast) for value, argument in pairs]
        fast.insert(nv.LaunchOp(variant.name, arguments, launch.shape))
    builder.move(launch)


def _seen_as(buffer: SSAValue, argument: ArgumentAbi, builder: OpBuilder) -> SSAValue:
    """An aligned array's last stride is no longer dynamic."""
    if buffer.type == (type := argument.type):
        return buffer
    memref = cast(MemRefType, type)
    extents = [
        builder.value(op(buffer, n))
        for op, numbers in ((nv.DimOp, sizes_of(memref)), (nv.HostStrideOp, given_strides(memref)))
        for n, number in enumerate(numbers or ())
        if number is None
    ]
    view = nv.HostViewOp(type, buffer, builder.constant(0), extents)
    return builder.value(view, argument.name)
